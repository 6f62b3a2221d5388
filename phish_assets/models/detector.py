"""The interface of every method, whether it runs each night or only in a study."""

import hashlib
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from phish_assets.features.flows import Floats, Indices
from phish_assets.store.dataset import Dataset


@dataclass(kw_only=True)
class Detector(ABC):
    """A recipe, and once fitted a model. Its dataclass fields are its settings, and are logged as parameters.

    `rows` are positions in `dataset.accounts`. `fit` may read the labels of those rows only.
    """

    seed: int = 0

    # False if a score needs the whole network, so that an address outside it cannot be scored.
    scores_new_accounts: ClassVar[bool] = True

    @abstractmethod
    def fit(self, dataset: Dataset, rows: Indices) -> Self: ...

    @abstractmethod
    def predict(self, dataset: Dataset, rows: Indices) -> Floats:
        """A score from 0 to 1 for each row; higher is more like phishing."""

    def embedding_seconds(self, dataset: Dataset) -> float:
        """Compute the label-free embeddings that all fits share, if there are any, and say how long they took."""
        return 0.0

    def save(self, folder: Path) -> None:
        """Write what `fit` learnt, without pickles. Only nightly models need this and `restore`."""
        raise NotImplementedError(f"{type(self).__name__} cannot be saved.")

    def restore(self, folder: Path) -> Self:
        raise NotImplementedError(f"{type(self).__name__} cannot be saved.")

    @property
    def settings(self) -> dict[str, Any]:
        return asdict(self)


D = TypeVar("D", bound=Detector)


def fitted(recipe: D, dataset: Dataset, rows: Indices) -> D:
    """A copy of the recipe, fitted. A blend and its members ask for the same fits, which are made once."""
    key = f"{recipe!r} on {hashlib.sha256(rows.tobytes()).hexdigest()}"
    return dataset.remember(key, lambda: replace(recipe).fit(dataset, rows))


def signed_log(values: NDArray[Any]) -> NDArray[Any]:
    """Tames amounts and durations that span many orders of magnitude."""
    return np.asarray(np.copysign(np.log1p(np.abs(values)), values))


def probability(log_odds: Floats) -> Floats:
    """Rounding first removes the last bits, which depend on the order of sums and so on the batch."""
    return 1 / (1 + np.exp(-log_odds.round(8)))
