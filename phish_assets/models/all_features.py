"""Our entry for the papers' benchmarks: boosted trees on everything that their models may see."""

from dataclasses import dataclass

import polars as pl

from phish_assets.features.activity import activity
from phish_assets.features.behaviour import behaviour_features
from phish_assets.features.flows import Indices
from phish_assets.features.papers import account_features
from phish_assets.models.behaviour import BehaviourClassifier
from phish_assets.models.examples import Examples
from phish_assets.store.dataset import Dataset


@dataclass(kw_only=True)
class AllFeaturesClassifier(BehaviourClassifier):
    """Behaviour, both papers' features, and the first and last timestamp. It reads amounts and the date, so it
    wins benchmarks by their shortcuts and is no detector to run."""

    trees: int = 600
    extra_trees: bool = False
    max_bin: int = 255
    min_data_in_leaf: int = 10
    lambda_l2: float = 1.0

    def inputs(self, dataset: Dataset) -> pl.DataFrame:
        parts = behaviour_features(dataset), account_features(dataset), activity(dataset).select("first", "last")
        return pl.concat(parts, how="horizontal").cast(pl.Float64)

    def examples(self, dataset: Dataset, rows: Indices) -> Examples:
        return Examples.unweighted(dataset, rows)
