"""How much history each account has."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phish_assets.features.money import money
from phish_assets.store.dataset import DAY, Dataset
from phish_assets.store.derived_files import cached_on_disk, memoize

LEAST_PAYMENTS = 5  # to say that an account looks ordinary
LEAST_PAYMENTS_TO_FLAG = 3  # two victims and a cash-out can already look like a scam
LEAST_PAYERS_TO_FLAG = 2  # in a short history; every new wallet is funded by one payer, and spends it


@cached_on_disk
def activity(dataset: Dataset) -> pl.DataFrame:
    """Return each account's `transactions`, `payments` and `payers` in any asset, and its `first` and `last` time."""
    counted = dataset.histories.group_by("owner").agg(
        transactions=pl.len(),
        first=pl.col("time").min(),
        last=pl.col("time").max(),
    )
    paid = (
        money(dataset)
        .group_by("owner")
        .agg(payments=pl.col("paid").sum(), payers=pl.col("peer").filter("paid", "received").n_unique())
    )
    table = dataset.per_account(counted).hstack(dataset.per_account(paid))
    return table.select(pl.col("transactions", "payments", "payers").fill_null(0), "first", "last")


def has_enough_history(dataset: Dataset) -> NDArray[np.bool_]:
    """Return whether each account has enough history for a verdict either way."""
    return (activity(dataset)["payments"] >= LEAST_PAYMENTS).to_numpy()


def can_be_flagged(dataset: Dataset) -> NDArray[np.bool_]:
    """Return whether each account has enough history for a score above the threshold to count."""
    counts = activity(dataset)
    is_telling = (counts["payments"] >= LEAST_PAYMENTS_TO_FLAG) & (counts["payers"] >= LEAST_PAYERS_TO_FLAG)
    return has_enough_history(dataset) | is_telling.to_numpy()


@memoize
def first_days(dataset: Dataset, days: float) -> Dataset:
    """Return each history as it stood that long after its first transaction."""
    return dataset.during(until=activity(dataset)["first"] + int(days * DAY))
