"""Whether a night can be trusted: what was crawled and screened, drift, the models, and the team's record."""

from datetime import date
from typing import Any

import polars as pl

from phish_assets.alerts import drift
from phish_assets.alerts.settings import ReviewSettings
from phish_assets.chain.tokens import known_asset, show_amount
from phish_assets.crawl.health import health
from phish_assets.investigation.screened import screened_on
from phish_assets.pages import charts
from phish_assets.store.home import Home
from phish_assets.store.warehouse import named_query, query

TREND_NIGHTS = 60
_BY_KIND = """
SELECT kind, count(*) AS alerts, count(*) FILTER (urgent) AS urgent
FROM (SELECT unnest(kinds) AS kind, urgent FROM flagged_accounts WHERE crawl_date = $day)
GROUP BY kind ORDER BY kind
"""


def status(home: Home, night: date | None, day: date, settings: ReviewSettings) -> dict[str, Any]:
    """Return what `status.html` shows of a night, if one was run, and of the crawls and lists on a `day`."""
    sources = health(home, day)
    last_crawl = query(home, "SELECT max(crawl_date) FROM crawls WHERE crawl_date <= $day", day=day).item()
    values = {
        "night": None,
        "budget": settings.review_budget,
        "source_problems": list(sources.problems),
        "drift_problems": [],
        "crawls": query(home, "FROM crawls WHERE crawl_date = $day ORDER BY finished_at", day=last_crawl).to_dicts(),
        "lists": sources.lists.to_dicts(),
        "scans": sources.scans.to_dicts(),
        "held": query(home, named_query("held_by_source"), day=day).to_dicts(),
    }
    if night is None:
        return values

    def of_night(table: str, order: str) -> pl.DataFrame:
        return query(home, f"FROM {table} WHERE crawl_date = $day ORDER BY {order}", day=night)

    totals = of_night("alert_nights", "model").row(0, named=True)
    trend, (tonight, earlier) = drift.alert_trend(home, night, TREND_NIGHTS), drift.recent_scores(home, night)
    checks = [check(home, night, settings) for check in (drift.alert_spike, drift.score_drift, drift.input_drift)]
    missed = (
        [f"No crawl ran on {night}. The last one was on {last_crawl}."] if last_crawl and last_crawl < night else []
    )
    return values | {
        "night": totals,
        "source_problems": [*sources.problems, *missed],
        "drift_problems": [check.text for check in checks if not check.passed],
        "checks": checks,
        "features": drift.drifted_features(home, night).head(5).to_dicts(),
        "models": of_night("model_comparison", "auprc DESC, model").to_dicts(),
        "failed_audits": of_night("audits", "audit, model").filter(~pl.col("passed"))["finding"].to_list(),
        "nights": trend.reverse().head(7).to_dicts(),
        "trend_chart": charts.trend(trend),
        "score_chart": len(tonight) and charts.score_shares(tonight, earlier["score"], totals["threshold"]),
        "precision": query(home, named_query("review_precision"), day=night).to_dicts(),
        "scorecard": of_night("detector_scorecard", "kind").filter(pl.col("sign").is_null()).to_dicts(),
        "kinds": query(home, _BY_KIND, day=night).to_dicts(),
        "screened": _screened(home, night),
    }


def _screened(home: Home, night: date) -> dict[str, Any]:
    """Return what the night's whole blocks came to, with the losses in the coin and the major tokens in words."""
    screened = screened_on(home, night)
    is_known = pl.Series([bool(known_asset(asset, home.chain)) for asset in screened.losses["asset"]], dtype=pl.Boolean)
    known = screened.losses.filter(is_known).iter_rows(named=True)
    losses = [row | {"amount": show_amount(row["amount"], row["asset"], home.chain)} for row in known]
    return vars(screened) | {"kinds": screened.kinds.to_dicts(), "losses": losses, "other_assets": (~is_known).sum()}
