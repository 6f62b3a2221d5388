"""Turns a night's scores into the dated rows from which alerts are derived."""

from datetime import date

import polars as pl

from phish_assets.alerts.reasons import leading_themes, theme_weights
from phish_assets.errors import PhishError
from phish_assets.features.payments import inward, payments, value
from phish_assets.models.package import Model
from phish_assets.store.dataset import Dataset
from phish_assets.store.home import Home
from phish_assets.store.warehouse import query, replace_date

_SCORES = """
SELECT scores.*, coalesce(listing, 'find') AS listing
FROM scores LEFT JOIN listings_on($day) USING (address)
WHERE crawl_date = $day
"""


def raise_alerts(home: Home, crawl_date: date, dataset: Dataset, model: Model) -> None:
    scores = query(home, _SCORES, day=crawl_date)
    accounts = dataset.accounts.select("address").with_row_index("owner")
    scores = scores.join(accounts, on="address", how="full", coalesce=True).sort("owner")
    if scores["owner"].has_nulls() or not scores["model"].eq_missing(model.version).all():
        raise PhishError(
            f"The scores of {crawl_date} are missing or out of date. Materialize scores for that date, or run "
            f"`phish run --date {crawl_date}`."
        )
    flagged = scores.filter(verdict="phishing")
    rows = flagged["owner"].cast(pl.Int64).to_numpy()
    weights = theme_weights(model.detector.contributions(dataset, rows))  # type: ignore[attr-defined]
    themes = pl.Series([leading_themes(account, flagged=True) for account in weights], dtype=pl.List(pl.String))
    alerts = flagged.select("address", "score", "complete", "listing", "reasons", themes=themes)
    replace_date(home, "flagged_accounts", crawl_date, alerts.hstack(takings(dataset)[rows]))
    night = {
        "model": model.version,
        "threshold": model.threshold,
        "scored": scores.height,
        "judged": int(dataset.is_judged.sum()),
    }
    # Last, since this row is what makes the night visible.
    replace_date(home, "alert_nights", crawl_date, pl.DataFrame([night]))


def takings(dataset: Dataset) -> pl.DataFrame:
    """Per account: the ETH that it was paid, and by how many senders. Dust and failed transfers do not count."""
    received = payments(dataset).filter(inward).group_by("owner")
    totals = received.agg(eth_received=value.sum().round(6), senders=pl.col("peer").n_unique())
    return dataset.per_account(totals).fill_null(0)
