"""Embeddings are computed once per dataset, and remember what that cost."""

import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from phish_assets.store.dataset import Dataset
from phish_assets.store.derived_files import Arrays

Vectors = NDArray[np.float32]
Graph = TypeVar("Graph")


class Embedding(NamedTuple):
    vectors: Vectors  # a row per account
    seconds: float


def kept_embedding(
    dataset: Dataset, name: str, graph: Callable[[], Graph], embed: Callable[[Graph], Vectors]
) -> Embedding:
    def build() -> Arrays:
        source = graph()
        started = time.perf_counter()
        return {"vectors": embed(source), "seconds": np.array(time.perf_counter() - started)}

    arrays = dataset.arrays(name, build)
    return Embedding(arrays["vectors"], float(arrays["seconds"]))
