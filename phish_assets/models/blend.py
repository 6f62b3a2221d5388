"""The behaviour model and the centred network together. They err on different accounts."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl

from phish_assets.features.flows import Floats, Indices
from phish_assets.models.behaviour import BehaviourDetector, credence
from phish_assets.models.centred import CentredDetector
from phish_assets.models.detector import Detector, fitted, probability, restore_detector, save_detector
from phish_assets.store.dataset import Dataset


@dataclass(kw_only=True)
class BlendDetector(Detector):
    network_share: float = 0.45

    def fit(self, dataset: Dataset, rows: Indices) -> Self:
        self._trees = fitted(BehaviourDetector(seed=self.seed), dataset, rows)
        self._network = fitted(CentredDetector(seed=self.seed), dataset, rows)
        return self

    def predict(self, dataset: Dataset, rows: Indices) -> Floats:
        trees, network = self._trees.log_odds(dataset, rows), self._network.log_odds(dataset, rows)
        return probability((1 - self.network_share) * trees + self.network_share * network) * credence(dataset, rows)

    def contributions(self, dataset: Dataset, rows: Indices) -> pl.DataFrame:
        """The trees' alone: the network has no features to credit."""
        return self._trees.contributions(dataset, rows)

    def save(self, folder: Path) -> None:
        save_detector(self._trees, folder / "behaviour")
        save_detector(self._network, folder / "centred")

    def restore(self, folder: Path) -> Self:
        self._trees = restore_detector(BehaviourDetector, folder / "behaviour")
        self._network = restore_detector(CentredDetector, folder / "centred")
        return self
