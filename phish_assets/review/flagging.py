"""Turns a night's scores into the dated rows from which alerts are derived."""

from datetime import date
from functools import partial

import polars as pl

from phish_assets.detectors.payment_scam import predictions
from phish_assets.errors import PhishError
from phish_assets.features.payments import is_payment, value
from phish_assets.models.package import Model
from phish_assets.store.dataset import Dataset
from phish_assets.store.derived_files import cached_on_disk
from phish_assets.store.snapshots import Snapshot
from phish_assets.store.warehouse import query, replace_date

_SCORES = """
SELECT scores.*, coalesce(listing, 'find') AS listing
FROM scores LEFT JOIN listings_on($day) USING (address)
WHERE crawl_date = $day
"""


def raise_alerts(snapshot: Snapshot, crawl_date: date, model: Model) -> None:
    home = snapshot.home
    scores = query(home, _SCORES, day=crawl_date)
    accounts = snapshot.accounts.select("address").with_row_index("owner")
    scores = scores.join(accounts, on="address", how="full", coalesce=True).sort("owner")
    if scores["owner"].has_nulls() or not scores["model"].eq_missing(model.version).all():
        raise PhishError(
            f"The scores of {crawl_date} are missing or out of date. Materialize scores for that date, or run "
            f"`phish run --date {crawl_date}`."
        )
    details = snapshot.table(takings).with_columns(snapshot.table(partial(predictions, model=model))["themes"])
    alerts = scores.hstack(details).filter(verdict="phishing")
    columns = ["address", "score", "complete", "listing", "reasons", *details.columns]
    replace_date(home, "flagged_accounts", crawl_date, alerts.select(columns))
    night = {
        "model": model.version,
        "threshold": model.threshold,
        "scored": scores.height,
        "judged": scores.remove(verdict="too_little_history").height,
    }
    # Last, since this row is what makes the night visible.
    replace_date(home, "alert_nights", crawl_date, pl.DataFrame([night]))


@cached_on_disk
def takings(dataset: Dataset) -> pl.DataFrame:
    """Return the ETH that each account was paid, and by how many senders. Dust and failed transfers do not count."""
    received = dataset.histories.lazy().filter(is_payment(), "received").group_by("owner")
    totals = received.agg(eth_received=value.sum().round(6), senders=pl.col("sender").n_unique())
    return dataset.per_account(totals.collect()).fill_null(0)
