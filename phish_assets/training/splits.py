"""Which accounts train and which test. An address alone decides, so the answer is the same in every store."""

import hashlib
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phish_assets.features.activity import activity, has_enough_history
from phish_assets.features.flows import Indices
from phish_assets.models.populations import is_dismissed
from phish_assets.store.dataset import Dataset
from phish_assets.store.derived_files import cached_on_disk, memoize

FOLDS = 5
LEAST_TO_TRAIN, LEAST_TO_TEST = 20, 5  # accounts of each class


@dataclass(frozen=True)
class Split:
    train: Indices
    test: Indices


def usable(dataset: Dataset) -> NDArray[np.bool_]:
    """Return which accounts have a label and at least one transaction."""
    return (dataset.accounts["label"].is_not_null() & (activity(dataset)["transactions"] > 0)).to_numpy()


def sampled(dataset: Dataset) -> NDArray[np.bool_]:
    """Return the usable accounts that may be measured on: all but dismissed alerts."""
    return usable(dataset) & ~is_dismissed(dataset)


def labels_digest(dataset: Dataset) -> str:
    """Return a digest of the labelled accounts and the length of their histories, which no edit of ours changes."""
    known = dataset.accounts.select("address", "label", activity(dataset)["transactions"]).drop_nulls("label")
    return hashlib.sha256(known.sort("address").write_csv().encode()).hexdigest()[:16]


@cached_on_disk
def held_out(dataset: Dataset) -> Split:
    """One address in five is a test account. No nightly or bundled model trains on it."""
    test = is_held_out(dataset.accounts["address"])
    return Split(np.flatnonzero(usable(dataset) & ~test), np.flatnonzero(sampled(dataset) & test))


def is_held_out(addresses: pl.Series) -> NDArray[np.bool_]:
    """Return which addresses no model trains on."""
    return np.asarray(_address_numbers(addresses) % 5 == 0)


@memoize
def fold_numbers(dataset: Dataset) -> Indices:
    """Return each account's fold, which is independent of the hold-out."""
    return _address_numbers(dataset.accounts["address"]) // 5 % FOLDS


def class_counts(dataset: Dataset, rows: Indices) -> tuple[int, int]:
    """Return how many of the rows are phishing, and how many normal."""
    phishing = int(dataset.is_phishing[rows].sum())
    return phishing, len(rows) - phishing


def shortfall(dataset: Dataset) -> str | None:
    """Return why there is too little to train on, if there is."""
    split = held_out(dataset)
    train, test = (
        class_counts(dataset, split.train[(has_enough_history(dataset) & sampled(dataset))[split.train]]),
        class_counts(dataset, split.test),
    )
    if min(train) >= LEAST_TO_TRAIN and min(test) >= LEAST_TO_TEST:
        return None
    return (
        f"Too little data to train: of the labelled accounts whose history is held, {train[0]} phishing and "
        f"{train[1]} normal ones have enough transactions to learn from, and {test[0]} and {test[1]} are held out. "
        f"Training needs {LEAST_TO_TRAIN} and {LEAST_TO_TEST} of each class, dismissed alerts aside. "
        "Add some with `phish import`."
    )


def _address_numbers(addresses: pl.Series) -> Indices:
    digests = (hashlib.sha256(address.encode()).digest() for address in addresses)
    return np.array([int.from_bytes(digest[:4]) for digest in digests], dtype=np.int64)
