"""Assets that raise alerts, watch for drift and call the webhook."""

from typing import TYPE_CHECKING

import dagster as dg
import polars as pl

from phish_assets.alerts.queue import Queue
from phish_assets.defs.partitions import crawl_date
from phish_assets.defs.resources import Configuration, Store
from phish_assets.defs.shared import RETRIES, WARN, Result, check_specs, nightly_asset, preview, result
from phish_assets.store.warehouse import replace_date

if TYPE_CHECKING:
    from phish_assets.alerts.drift import Check


def _warning(check: "Check") -> dg.AssetCheckResult:
    measured = {} if check.value is None else {"value": check.value, "limit": check.limit}
    return dg.AssetCheckResult(
        check_name=check.name, passed=check.passed, description=check.text, metadata=measured, severity=WARN
    )


@nightly_asset(
    "review",
    {"duckdb"},
    deps=["scores", "findings", "campaigns"],
    check_specs=check_specs(
        "alerts", {"alert_spike": "The night has not many more new finds than the nights before it."}
    ),
)
def alerts(context: dg.AssetExecutionContext, store: Store, settings: Configuration) -> Result:
    """The Ethereum accounts that any detector flags, ranked for review, with what is new, changed and cleared since
    the night before. Listed accounts, known services, look-alikes that nobody has paid and those that an analyst has
    labelled are kept apart. `phish desk` shows them."""
    from phish_assets.alerts.drift import alert_spike
    from phish_assets.alerts.flagging import raise_alerts
    from phish_assets.engine.choosing import night_model

    home, day, review = store.home, crawl_date(context), settings.review
    budget = review.review_budget
    raise_alerts(store.snapshot(context), day, night_model(home, day))
    queue = Queue.of(home, day)
    shown = queue.view("open").select("rank", "id", pl.col("kinds").list.join(", "), "status", "score", "eth_received")
    metadata = {"queue": preview(shown), **queue.counts, "notice": queue.summary(budget)}
    return result(store, shown, metadata, _warning(alert_spike(home, day, review)))


@nightly_asset(
    "review",
    {"duckdb"},
    deps=["alerts"],
    check_specs=check_specs(
        "feature_drift",
        {
            "score_drift": "Scores are spread as on the nights before.",
            "input_drift": "The accounts resemble the normal ones that the champion was trained on.",
        },
    ),
)
def feature_drift(context: dg.AssetExecutionContext, store: Store, settings: Configuration) -> Result:
    """How far the accounts' payments lie from those of the normal accounts that the champion was trained on: a
    Kolmogorov-Smirnov distance, from 0 to 1, for each of its inputs."""
    from phish_assets.alerts import drift
    from phish_assets.engine.choosing import night_model

    home, day, review = store.home, crawl_date(context), settings.review
    distances = drift.feature_distances(store.snapshot(context), night_model(home, day).usual)
    replace_date(home, day, feature_drift=distances)
    checks = drift.score_drift(home, day, review), drift.input_drift(home, day, review)
    return result(store, distances, {"furthest": preview(drift.drifted_features(home, day))}, *map(_warning, checks))


@nightly_asset(
    "review",
    {"slack"},
    retry_policy=RETRIES,
    deps=["alerts"],
    check_specs=check_specs("alert_deliveries", {"delivered": "The webhook accepted every alert that was due."}),
)
def alert_deliveries(context: dg.AssetExecutionContext, store: Store, settings: Configuration) -> Result:
    """Posts attacks on watched accounts, and today's alerts, to PHISH_WEBHOOK_URL, each once.
    What fails is tried again by the next run."""
    from phish_assets.alerts.webhook import deliver, why_idle

    home, day, review = store.home, crawl_date(context), settings.review
    idle = why_idle(home, day, review)
    sent, problem = deliver(home, day, review, settings.live)
    return result(
        store,
        (idle, sent, problem),
        {"status": f"idle: {idle}"} if idle else {"sent": sent},
        dg.AssetCheckResult(passed=not problem, description=problem, severity=WARN),
    )
