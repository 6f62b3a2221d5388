"""What is usual for a group of accounts, without keeping any of them."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from phish_assets.features.flows import Floats

LEVELS = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class Profile:
    """Percentiles 0 to 100 of each feature, over the accounts that have it."""

    percentiles: dict[str, list[float]]

    @classmethod
    def of(cls, features: pl.DataFrame, weights: Floats | None = None) -> "Profile":
        percentiles, weights = {}, np.ones(features.height) if weights is None else weights
        for column in features:
            known = column.is_not_null().to_numpy()
            if known.any():
                values = np.quantile(column.to_numpy()[known], LEVELS, weights=weights[known], method="inverted_cdf")
                percentiles[column.name] = [float(f"{value:.6g}") for value in values]
        return cls(percentiles)

    def median(self, feature: str) -> float:
        return self.percentiles[feature][50]

    def share_below(self, feature: str, value: float) -> float:
        return float(np.mean(np.array(self.percentiles[feature]) < value))

    def share_above(self, feature: str, value: float) -> float:
        return float(np.mean(np.array(self.percentiles[feature]) > value))

    def distance(self, other: "Profile", feature: str) -> float:
        """Kolmogorov-Smirnov: 0 for the same distribution, 1 for two that do not overlap."""
        ours, theirs = self.percentiles[feature], other.percentiles[feature]
        points = ours + theirs
        gaps = np.searchsorted(ours, points, side="right") - np.searchsorted(theirs, points, side="right")
        return float(np.abs(gaps).max() / len(LEVELS))


def drift(before: Profile, after: Profile) -> dict[str, float]:
    """Return the Kolmogorov-Smirnov distance of each feature that both profiles have."""
    return {name: before.distance(after, name) for name in after.percentiles if name in before.percentiles}
