"""What our own models learn from, and how much each example counts."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phish_assets.features.activity import activity, first_days, has_enough_history
from phish_assets.features.flows import Floats, Indices
from phish_assets.models.populations import populations
from phish_assets.store.dataset import DAY, Dataset
from phish_assets.store.derived_files import memoize

YOUNG_DAYS = 7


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
    """Each account as it is now and, for early warning, again as it was in its first week."""
    weights = _account_weights(dataset, rows)
    if not young_weight:
        return Examples(dataset, rows, weights)
    young = first_days(dataset, YOUNG_DAYS)
    shorter = (activity(young)["of_value"] < activity(dataset)["of_value"]).to_numpy()
    differs = (has_enough_history(young) & shorter)[rows]
    return Examples(
        _at_both_ages(dataset),
        np.concatenate([rows, rows[differs] + len(dataset)]),
        np.concatenate([weights, weights[differs] * young_weight]),
    )


@memoize
def _at_both_ages(dataset: Dataset) -> Dataset:
    copies = first_days(dataset, YOUNG_DAYS).histories.with_columns(pl.col("owner") + len(dataset))
    return Dataset(pl.concat([dataset.accounts] * 2), pl.concat([dataset.histories, copies]))


def _account_weights(dataset: Dataset, rows: Indices) -> Floats:
    """Small normal populations count more, as each must meet the false-alarm budget on its own. So do the
    newest phishing accounts, as scams change. Accounts too short for a verdict count little."""
    weights = np.where(has_enough_history(dataset)[rows], 1.0, 0.1)
    groups = [members[rows] for members in populations(dataset).values() if members[rows].any()]
    largest = max(members.sum() for members in groups)
    for members in groups:
        weights[members] *= np.clip(largest / members.sum() / 2, 1, 4)
    phishing, first = dataset.is_phishing[rows], activity(dataset)["first"].to_numpy()[rows]
    weights[phishing & (first > first[phishing].max() - 365 * DAY)] *= 2
    return weights
