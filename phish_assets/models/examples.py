"""What our own models learn from, and how much each example counts."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phish_assets.features.activity import activity, first_days, has_enough_history, is_payment
from phish_assets.features.flows import Floats, Indices
from phish_assets.features.payments import time, value
from phish_assets.models.populations import populations
from phish_assets.store.dataset import DAY, Dataset
from phish_assets.store.derived_files import memoize

YOUNG_DAYS, LATER_DAYS = 7, 180
SHORT_WEIGHT, LATER_WEIGHT, SMALLER_WEIGHT = 0.1, 0.5, 0.15
MOST_COPIED = 200  # payments, so that a few huge histories do not double the work


@dataclass(frozen=True)
class Examples:
    dataset: Dataset
    rows: Indices
    weights: Floats

    @classmethod
    def unweighted(cls, dataset: Dataset, rows: Indices) -> "Examples":
        return cls(dataset, rows, np.ones(len(rows)))

    @property
    def phishing(self) -> NDArray[np.bool_]:
        return self.dataset.is_phishing[self.rows]


def training_examples(dataset: Dataset, rows: Indices, young_weight: float) -> Examples:
    """Return each account as it is, and lighter copies that stand in for accounts that the data lacks.

    For early warning, each comes again as it was in its first week. Labelled normal accounts tend to be older and
    richer than ordinary ones, so they also come without their first months, and with smaller amounts.
    """
    weights, normal = _account_weights(dataset, rows), ~dataset.is_phishing[rows]
    copies = _with_copies(dataset)
    whole, young, later, smaller = (rows + copy * len(dataset) for copy in range(4))
    counts, enough = activity(copies)["payments"].to_numpy(), has_enough_history(copies)
    shares = [
        np.where(enough[whole], 1.0, SHORT_WEIGHT) * (counts[whole] > 1),
        young_weight * (enough[young] & (counts[young] < counts[whole])),
        LATER_WEIGHT * (enough[later] & normal),
        SMALLER_WEIGHT * (enough[smaller] & normal),
    ]
    weights = np.concatenate([weights * share for share in shares])
    return Examples(copies, np.concatenate([whole, young, later, smaller])[weights > 0], weights[weights > 0])


@memoize
def _with_copies(dataset: Dataset) -> Dataset:
    """Return the accounts four times over: whole, young, later and smaller."""
    paid = dataset.histories.filter(is_payment())
    age, is_early = time - time.min().over("owner"), pl.int_range(pl.len()).over("owner") < MOST_COPIED
    young = first_days(dataset, YOUNG_DAYS)
    copies = [
        (dataset.histories.filter(value > 0), dataset.internal),
        (young.histories.filter(value > 0), young.internal),
        (paid.filter(age > LATER_DAYS * DAY).filter(is_early), dataset.internal.clear()),
        (paid.filter(is_early).with_columns(value / 10), dataset.internal.clear()),
    ]
    histories, internal = (
        pl.concat(rows.with_columns(pl.col("owner") + copy * len(dataset)) for copy, rows in enumerate(kind))
        for kind in zip(*copies, strict=True)
    )
    return Dataset(pl.concat([dataset.accounts] * len(copies)), histories, internal)


def _account_weights(dataset: Dataset, rows: Indices) -> Floats:
    """Return more weight for small normal populations, as each must meet the false-alarm budget on its own, and
    for the newest phishing accounts, as scams change."""
    weights = np.ones(len(rows))
    groups = [members[rows] for members in populations(dataset).values() if members[rows].any()]
    largest = max(members.sum() for members in groups)
    for members in groups:
        weights[members] *= np.clip(largest / members.sum() / 2, 1, 4)
    phishing, first = dataset.is_phishing[rows], activity(dataset)["first"].to_numpy()[rows]
    weights[phishing & (first > first[phishing].max() - 365 * DAY)] *= 2
    return weights
