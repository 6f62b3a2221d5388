"""How much history each account has."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phish_assets.store.dataset import DAY, Dataset
from phish_assets.store.derived_files import cached_on_disk, memoize

# ETH. Anyone can send a smaller amount to any account, or back and forth, so it must neither accuse nor clear one.
DUST = 0.01
LEAST_PAYMENTS = 5  # to say that an account looks ordinary
LEAST_PAYMENTS_TO_FLAG = 3  # two victims and a cash-out can already look like a scam


def is_payment() -> pl.Expr:
    """Return whether a row of a history moved more than dust between the owner and someone else."""
    moved = ~pl.col("failed") & (pl.col("sent") != pl.col("received"))
    return moved & (pl.col("value").round_sig_figs(10) >= DUST)


@cached_on_disk
def activity(dataset: Dataset) -> pl.DataFrame:
    """Return each account's `transactions`, how many were `payments`, and its `first` and `last` time."""
    counted = dataset.histories.group_by("owner").agg(
        transactions=pl.len(),
        payments=is_payment().sum(),
        first=pl.col("time").min(),
        last=pl.col("time").max(),
    )
    return dataset.per_account(counted).with_columns(pl.col("transactions", "payments").fill_null(0))


def has_enough_history(dataset: Dataset) -> NDArray[np.bool_]:
    """Return whether each account has enough history for a verdict either way."""
    return (activity(dataset)["payments"] >= LEAST_PAYMENTS).to_numpy()


def can_be_flagged(dataset: Dataset) -> NDArray[np.bool_]:
    """Return whether each account has enough history for a score above the threshold to count."""
    return (activity(dataset)["payments"] >= LEAST_PAYMENTS_TO_FLAG).to_numpy()


@memoize
def first_days(dataset: Dataset, days: float) -> Dataset:
    """Return each history as it stood that long after its first transaction."""
    ends = dataset.histories.group_by("owner").agg(end=pl.col("time").min() + days * DAY)
    histories, internal = (
        rows.join(ends, on="owner", maintain_order="left").filter(pl.col("time") <= pl.col("end")).drop("end")
        for rows in (dataset.histories, dataset.internal)
    )
    return Dataset(dataset.accounts, histories, internal)
