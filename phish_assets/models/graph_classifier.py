"""What our graph classifiers share, short of torch."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from phish_assets.features.flows import Indices
from phish_assets.graphs.graph_set import GraphSet
from phish_assets.models.estimator import Estimator
from phish_assets.store.dataset import Dataset
from phish_assets.store.derived_files import Arrays


@dataclass(kw_only=True)
class GraphClassifier(Estimator):
    """A network over each account's own graph. All that it learns is in `weights`.

    A few huge graphs would take most of an epoch, so each is thinned to `most_transactions`; None keeps all.
    """

    layers: int = 2
    width: int = 64
    epochs: int = 20
    batch_size: int = 64
    learning_rate: float = 1e-2
    weight_decay: float = 0.0
    most_transactions: int | None = 8

    def __post_init__(self) -> None:
        self.weights: Arrays = {}

    @abstractmethod
    def all_graphs(self, dataset: Dataset) -> GraphSet: ...

    def graphs(self, dataset: Dataset, rows: Indices) -> GraphSet:
        return self.all_graphs(dataset).thinned(self.most_transactions).take(rows)

    def save(self, folder: Path) -> None:
        np.savez(folder / "weights.npz", allow_pickle=False, **self.weights)

    def restore(self, folder: Path) -> Self:
        with np.load(folder / "weights.npz", allow_pickle=False) as archive:
            self.weights = dict(archive)
        return self


def batches(graphs: GraphSet, size: int) -> Iterator[GraphSet]:
    for start in range(0, len(graphs), size):
        yield graphs.take(np.arange(start, min(start + size, len(graphs))))


def scaling(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return each column's mean and spread, for `standardised`. NaN marks a value that does not apply."""
    mean, spread = (measure(values, axis=0, dtype=np.float64) for measure in (np.nanmean, np.nanstd))
    return np.array([mean, spread.clip(1e-3)], dtype=np.float32)


def standardised(values: NDArray[np.float32], scale: NDArray[np.float32]) -> NDArray[np.float32]:
    scaled = np.ascontiguousarray((values - scale[0]) / scale[1])
    scaled[np.isnan(scaled)] = 0
    return scaled
