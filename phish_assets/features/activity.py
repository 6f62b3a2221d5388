"""How much history each account has."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phish_assets.store.dataset import DAY, Dataset
from phish_assets.store.derived_files import cached_on_disk, memoize

LEAST_TRANSACTIONS = 5  # of non-zero value


@cached_on_disk
def activity(dataset: Dataset) -> pl.DataFrame:
    """Return each account's `transactions`, how many were `of_value`, and its `first` and `last` time."""
    counted = dataset.histories.group_by("owner").agg(
        transactions=pl.len(),
        of_value=(pl.col("value") > 0).sum(),
        first=pl.col("time").min(),
        last=pl.col("time").max(),
    )
    return dataset.per_account(counted).with_columns(pl.col("transactions", "of_value").fill_null(0))


def has_enough_history(dataset: Dataset) -> NDArray[np.bool_]:
    """Return whether each account has enough history for a verdict."""
    return (activity(dataset)["of_value"] >= LEAST_TRANSACTIONS).to_numpy()


@memoize
def first_days(dataset: Dataset, days: float) -> Dataset:
    """Return each history as it stood that long after its first transaction."""
    ends = dataset.histories.group_by("owner").agg(end=pl.col("time").min() + days * DAY)
    histories, internal = (
        rows.join(ends, on="owner", maintain_order="left").filter(pl.col("time") <= pl.col("end")).drop("end")
        for rows in (dataset.histories, dataset.internal)
    )
    return Dataset(dataset.accounts, histories, internal)
