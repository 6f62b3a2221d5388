"""Skip-gram with negative sampling, over walks. It holds no lock, so several embeddings can train at once."""

import numba
import numpy as np
from numpy.typing import NDArray

from phish_assets.embeddings.timed import Vectors

NEGATIVES, FIRST_RATE, LAST_RATE, SAMPLE = 5, 0.025, 1e-4, 1e-3  # word2vec's defaults
_NOISE_SLOTS = 2**18


def train(walks: NDArray[np.int32], vectors: Vectors, window: int, seed: int) -> None:
    """Refine the nodes' vectors in place, by one pass over the walks."""
    random, counts = np.random.default_rng(seed), np.bincount(walks.ravel(), minlength=len(vectors))
    # A hub is mostly skipped, as word2vec skips a frequent word.
    rarity = SAMPLE * walks.size / counts.clip(1)
    is_kept = random.random(walks.shape, np.float32) < (np.sqrt(rarity) + rarity)[walks]
    weights = np.cumsum(counts**0.75)
    noise = np.searchsorted(weights, (np.arange(_NOISE_SLOTS) + 0.5) * (weights[-1] / _NOISE_SLOTS)).astype(np.int32)
    negatives = noise[random.integers(_NOISE_SLOTS, size=(len(walks), NEGATIVES))]
    _train(walks, is_kept, negatives, vectors, np.zeros_like(vectors), window)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _train(
    walks: NDArray[np.int32],
    is_kept: NDArray[np.bool_],
    negatives: NDArray[np.int32],
    vectors: Vectors,
    contexts: Vectors,
    window: int,
) -> None:
    """All pairs of a walk share its negatives, so that one step against a negative stands for several."""
    nodes, step = np.empty(walks.shape[1], np.int32), np.empty(vectors.shape[1], np.float32)
    for walk in range(len(walks)):
        rate, length = FIRST_RATE + (LAST_RATE - FIRST_RATE) * walk / len(walks), 0
        for place in range(walks.shape[1]):
            nodes[length] = walks[walk, place]
            length += is_kept[walk, place]
        for place in range(length if length > 1 else 0):
            node, first, end = nodes[place], max(0, place - window), min(length, place + window + 1)
            step[:] = 0
            for other in range(first, end + NEGATIVES):
                if other == place:
                    continue
                is_near = other < end
                context = nodes[other] if is_near else negatives[walk, other - end]
                product = np.float32(0)
                for axis in range(len(step)):
                    product += vectors[node, axis] * contexts[context, axis]
                belief = 1 / (1 + np.exp(-min(max(product, np.float32(-8)), np.float32(8))))
                pull = np.float32(rate * (1 - belief) if is_near else -rate * belief * (end - first - 1))
                for axis in range(len(step)):
                    step[axis] += pull * contexts[context, axis]
                for axis in range(len(step)):
                    contexts[context, axis] += pull * vectors[node, axis]
            for axis in range(len(step)):
                vectors[node, axis] += step[axis]
