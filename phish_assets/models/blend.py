"""The behaviour model and the centred network together. They err on different accounts."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl

from phish_assets.features.flows import Floats, Indices
from phish_assets.models.behaviour import BehaviourClassifier, credence
from phish_assets.models.centred import CentredClassifier
from phish_assets.models.estimator import Estimator, fitted, probability, restore_estimator, save_estimator
from phish_assets.store.dataset import Dataset


@dataclass(kw_only=True)
class BlendClassifier(Estimator):
    network_share: float = 0.45

    def fit(self, dataset: Dataset, rows: Indices) -> Self:
        self._trees = fitted(BehaviourClassifier(seed=self.seed), dataset, rows)
        self._network = fitted(CentredClassifier(seed=self.seed), dataset, rows)
        return self

    def predict(self, dataset: Dataset, rows: Indices) -> Floats:
        trees, network = self._trees.log_odds(dataset, rows), self._network.log_odds(dataset, rows)
        return probability((1 - self.network_share) * trees + self.network_share * network) * credence(dataset, rows)

    def contributions(self, dataset: Dataset, rows: Indices) -> pl.DataFrame:
        """The trees' alone: the network has no features to credit."""
        return self._trees.contributions(dataset, rows)

    def save(self, folder: Path) -> None:
        save_estimator(self._trees, folder / "behaviour")
        save_estimator(self._network, folder / "centred")

    def restore(self, folder: Path) -> Self:
        self._trees = restore_estimator(BehaviourClassifier, folder / "behaviour")
        self._network = restore_estimator(CentredClassifier, folder / "centred")
        return self
