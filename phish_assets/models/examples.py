"""What our own models learn from, and how much each example counts."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phish_assets.features.flows import Floats, Indices
from phish_assets.store.dataset import DAY, Dataset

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
    young = dataset.first_days(YOUNG_DAYS)
    differs = (young.has_enough_history & (young.activity["of_value"] < dataset.activity["of_value"]).to_numpy())[rows]

    def both_ages() -> Dataset:
        copies = young.histories.with_columns(pl.col("owner") + len(dataset))
        return Dataset(pl.concat([dataset.accounts] * 2), pl.concat([dataset.histories, copies]))

    return Examples(
        dataset.remember("both_ages", both_ages),
        np.concatenate([rows, rows[differs] + len(dataset)]),
        np.concatenate([weights, weights[differs] * young_weight]),
    )


def _account_weights(dataset: Dataset, rows: Indices) -> Floats:
    """Small normal populations count more, as each must meet the false-alarm budget on its own. So do the
    newest phishing accounts, as scams change. Accounts too short for a verdict count little."""
    weights = np.where(dataset.has_enough_history[rows], 1.0, 0.1)
    populations = [members[rows] for members in dataset.populations.values() if members[rows].any()]
    largest = max(members.sum() for members in populations)
    for members in populations:
        weights[members] *= np.clip(largest / members.sum() / 2, 1, 4)
    phishing, first = dataset.is_phishing[rows], dataset.activity["first"].to_numpy()[rows]
    weights[phishing & (first > first[phishing].max() - 365 * DAY)] *= 2
    return weights
