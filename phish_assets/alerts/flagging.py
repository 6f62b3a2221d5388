"""Turns findings into the rows from which alerts are derived."""

from datetime import date
from functools import partial

import polars as pl
from polars import col

from phish_assets.alerts.victims import find_watch_hits
from phish_assets.chain.chains import Chain
from phish_assets.chain.facts import TIME
from phish_assets.detectors.finding import steps_of
from phish_assets.detectors.payment_scam import predictions
from phish_assets.detectors.registry import detectors, version_of
from phish_assets.errors import PhishError
from phish_assets.features.money import is_payment
from phish_assets.features.payments import value
from phish_assets.frames import among
from phish_assets.models.package import Model
from phish_assets.pages.findings import findings_on, is_by_themes, losses_by_address
from phish_assets.store.dataset import Dataset
from phish_assets.store.derived_files import cached_on_disk, fingerprint
from phish_assets.store.home import Home
from phish_assets.store.nights import last_night
from phish_assets.store.records import LABELS
from phish_assets.store.snapshots import Snapshot
from phish_assets.store.standings import load_standings
from phish_assets.store.warehouse import query, replace_date

_LOADED = "SELECT batch, part FROM loaded_facts WHERE left(batch, 10)::DATE <= $day ORDER BY ALL"


def raise_alerts(snapshot: Snapshot, crawl_date: date, model: Model) -> None:
    home = snapshot.home
    scores = query(home, "SELECT address, verdict, complete, model FROM scores WHERE crawl_date = $day", day=crawl_date)
    held = snapshot.accounts.select("address").hstack(snapshot.table(takings))
    # The model's themes are no evidence for an account that only its tokens or the rule on mixers flag.
    themes = snapshot.table(partial(predictions, model=model)).select(pl.when(verdict="phishing").then("themes"))
    held = held.hstack(themes).join(scores, "address", "left")
    if held.height != scores.height or not held["model"].eq_missing(model.version).all():
        raise PhishError(
            f"The scores of {crawl_date} are missing or out of date. Materialize findings and scores for that date, "
            f"or run `phish run --date {crawl_date}`."
        )
    findings = findings_on(home, crawl_date)
    hits = find_watch_hits(home, crawl_date, findings)
    listings = load_standings(home, crawl_date).about(findings["address"])["address", "listing"]
    campaigns = query(home, "SELECT address, campaign FROM campaigns WHERE crawl_date = $day", day=crawl_date)
    alerts = alerts_of(findings, held.drop("verdict", "model"), hits["address"], home.chain)
    alerts = alerts.join(listings, on="address").join(campaigns, on="address", how="left")
    night = {
        "model": model.version,
        "threshold": model.threshold,
        "scored": scores.height,
        "judged": scores.remove(verdict="too_little_history").height,
        "basis": basis(home, crawl_date),
        "labels": _labels_known(home),
    }
    replace_date(
        home,
        crawl_date,
        flagged_accounts=alerts.with_columns(col("themes").fill_null([])),
        takings=held.select("address", "eth_received", "senders", "last_active"),
        watch_hits=hits,
        alert_nights=pl.DataFrame([night]),
    )


def alerts_of(findings: pl.DataFrame, held: pl.DataFrame, attackers: pl.Series, chain: Chain) -> pl.DataFrame:
    """Return each address's findings as one row, the strongest first, with its row of the `held` accounts' takings.

    The `attackers` are those that hit a watched account.
    """
    steps = steps_of(findings.remove(is_by_themes))
    alerts = (
        findings.sort(-col("score"), "kind")
        .group_by("address")
        .agg(
            col("score").max(),
            col("reasons").str.join("; "),
            col("urgent").any(),
            kinds="kind",
            planted=col("minor").all(),
        )
    )
    seen = steps.group_by("address").agg(
        victims=col("victim").drop_nulls().n_unique().cast(pl.Int64).replace(0, None),
        last_step=col("block_time").max(),
    )
    for details in (seen, losses_by_address(steps, chain), held):
        alerts = alerts.join(details, on="address", how="left")
    hits_watched = among("address", attackers)
    return alerts.with_columns(
        hits_watched=hits_watched,
        planted=col("planted") & ~hits_watched,
        last_active=pl.max_horizontal("last_active", "last_step"),
        stake=pl.max_horizontal("eth_received", "worth"),
    ).drop("last_step", "worth")


def basis(home: Home, day: date) -> str:
    """Return a digest of all that a date's findings rest on, but for labels."""
    versions = [version_of(detector) for detector in detectors().values()]
    return fingerprint(query(home, _LOADED, day=day), versions, repr(home.detectors))


def _labels_known(home: Home) -> int:
    """Return how many labels the night's findings surely knew: not those that were given while it ran."""
    labels, night = LABELS.whole(home), last_night(home)
    return (
        labels.filter(col("stated_at") < night.started_at) if night and night.status == "running" else labels
    ).height


@cached_on_disk
def takings(dataset: Dataset) -> pl.DataFrame:
    """Return the coin that each account was paid, by how many senders, and when it last sent anything or was paid.

    Dust and failed transfers do not count: anyone can send those to an account that is long dead.
    """
    is_paid = is_payment() & col("received")
    by_account = dataset.histories.lazy().group_by("owner")
    totals = by_account.agg(
        eth_received=value.filter(is_paid).sum().round(6),
        senders=col("sender").filter(is_paid).n_unique(),
        last_active=pl.from_epoch(col("time").filter(is_paid | col("sent")).max()).cast(TIME),
    )
    return dataset.per_account(totals.collect(engine="in-memory")).with_columns(
        col("eth_received", "senders").fill_null(0)
    )
