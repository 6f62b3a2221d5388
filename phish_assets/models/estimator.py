"""The interface of every method, whether it runs each night or only in a study."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phish_assets.features.flows import Floats, Indices
from phish_assets.store.dataset import Dataset
from phish_assets.store.derived_files import (
    memoize,
)


@dataclass(kw_only=True)
class Estimator(ABC):
    """A recipe, and once fitted a model. Its dataclass fields are its settings, and are logged as parameters.

    `rows` are positions in `dataset.accounts`. `fit` may read the labels of those rows only.
    """

    seed: int = 0

    # False if a score rests on the whole network, so that a history cannot be judged as it stood earlier.
    scores_new_accounts: ClassVar[bool] = True

    @abstractmethod
    def fit(self, dataset: Dataset, rows: Indices) -> Self: ...

    @abstractmethod
    def predict(self, dataset: Dataset, rows: Indices) -> Floats:
        """A score from 0 to 1 for each row; higher is more like phishing."""

    def contributions(self, dataset: Dataset, rows: Indices) -> pl.DataFrame | None:
        """Return what each behavioural feature adds to each row's log-odds, or None if the model gives no reasons."""
        return None

    def payment_pushes(self, dataset: Dataset, rows: Indices) -> pl.DataFrame | None:
        """Return some of these accounts' `payments`, each with its `push` on the log-odds, if the model can tell."""
        return None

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


E = TypeVar("E", bound=Estimator)


def fitted(recipe: E, dataset: Dataset, rows: Indices) -> E:
    """Return a fitted copy of the recipe. A blend and its members ask for the same fits, which are made once."""
    known, key = fits(dataset), (repr(recipe), rows.tobytes())
    if key not in known:
        known[key] = replace(recipe).fit(dataset, rows)
    return cast(E, known[key])


@memoize
def fits(dataset: Dataset) -> dict[tuple[str, bytes], Estimator]:
    """Return the fits that have been made on this dataset, by recipe and rows."""
    return {}


def save_estimator(estimator: Estimator, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    estimator.save(folder)
    (folder / "settings.json").write_text(json.dumps(estimator.settings, indent=1) + "\n")


def restore_estimator(kind: Callable[..., E], folder: Path) -> E:
    return kind(**json.loads((folder / "settings.json").read_text())).restore(folder)


def signed_log(values: NDArray[Any]) -> NDArray[Any]:
    """Tames amounts and durations that span many orders of magnitude."""
    return np.asarray(np.copysign(np.log1p(np.abs(values)), values))


def probability(log_odds: Floats) -> Floats:
    """Rounding first removes the last bits, which depend on the order of sums and so on the batch."""
    return 1 / (1 + np.exp(-log_odds.round(8)))
