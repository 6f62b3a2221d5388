"""An embedding, with the time that it took."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]


@dataclass(frozen=True)
class Embedding:
    vectors: Vectors  # a row per account
    seconds: float


def timed(embed: Callable[..., Vectors], *arguments: Any) -> Embedding:
    started = time.perf_counter()
    return Embedding(embed(*arguments), time.perf_counter() - started)
