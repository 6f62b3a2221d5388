"""Boosted trees on behaviour."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from phish_assets.errors import PhishError
from phish_assets.features.behaviour import FRAGILE, THEMES, behaviour_features
from phish_assets.features.flows import Floats, Indices
from phish_assets.models.estimator import Estimator, probability
from phish_assets.models.examples import Examples, training_examples
from phish_assets.models.trees import Trees
from phish_assets.store.dataset import Dataset

FEATURES = [name for names in THEMES.values() for name in names]


def credence(dataset: Dataset, rows: Indices) -> Floats:
    """Return the share of each score that stands: half for an account whose payers are all but unseen.

    With two senders at most, and sends of over twice what came from them, nothing shows who pays the account. Few
    labelled accounts are like that, so a model's score for one is a guess, and must not raise an alarm.
    """
    unseen = (pl.col("distinct_senders") <= 2) & (pl.col("eth_sent") > 2 * pl.col("eth_received"))
    return np.where(behaviour_features(dataset).select(unseen).to_series().to_numpy()[rows], 0.5, 1.0)


@dataclass(kw_only=True)
class BehaviourClassifier(Estimator):
    """Random split points and few features a tree keep it from learning one population's quirks."""

    trees: int = 400
    young_weight: float = 0.3
    num_leaves: int = 24
    learning_rate: float = 0.06
    min_data_in_leaf: int = 30
    feature_fraction: float = 0.25
    bagging_fraction: float = 0.7
    lambda_l2: float = 10.0
    extra_trees: bool = True
    max_bin: int = 31

    def inputs(self, dataset: Dataset) -> pl.DataFrame:
        return behaviour_features(dataset)[FEATURES]

    def examples(self, dataset: Dataset, rows: Indices) -> Examples:
        return training_examples(dataset, rows, self.young_weight)

    def fit(self, dataset: Dataset, rows: Indices) -> Self:
        import lightgbm

        fixed = {"objective": "binary", "bagging_freq": 1, "deterministic": True, "force_col_wise": True, "verbose": -1}
        settings = self.settings | {"min_data_in_leaf": min(self.min_data_in_leaf, len(rows) // 50 + 1)}
        del settings["trees"], settings["young_weight"]
        examples = self.examples(dataset, rows)
        inputs = self.inputs(examples.dataset)[examples.rows].drop(FRAGILE)
        data = lightgbm.Dataset(
            inputs.to_numpy(), examples.phishing, weight=examples.weights, feature_name=inputs.columns
        )
        self._trees = Trees(lightgbm.train(fixed | settings, data, self.trees).model_to_string())
        return self

    def predict(self, dataset: Dataset, rows: Indices) -> Floats:
        return probability(self.log_odds(dataset, rows)) * credence(dataset, rows)

    def log_odds(self, dataset: Dataset, rows: Indices) -> Floats:
        return self._trees.log_odds(self._matrix(dataset, rows))

    def contributions(self, dataset: Dataset, rows: Indices) -> pl.DataFrame:
        return pl.from_numpy(self._trees.contributions(self._matrix(dataset, rows)), self._trees.features, orient="row")

    def _matrix(self, dataset: Dataset, rows: Indices) -> Floats:
        return self.inputs(dataset)[self._trees.features][rows].to_numpy()

    def save(self, folder: Path) -> None:
        (folder / "trees.txt").write_text(self._trees.text)

    def restore(self, folder: Path) -> Self:
        self._trees = Trees((folder / "trees.txt").read_text())
        if unknown := set(self._trees.features) - set(FEATURES):
            raise PhishError(
                f"The model in {folder} needs features that this release lacks: {', '.join(sorted(unknown))}."
            )
        return self
