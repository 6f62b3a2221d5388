"""Biased random walks over CSR arrays."""

import numba
import numpy as np
import polars as pl
from numpy.typing import NDArray

from phish_assets.features.flows import Floats, Indices
from phish_assets.graphs.neighbours import Neighbours


def _share(column: str) -> pl.Expr:
    """Return a pair's part of its node's total. A node whose weights are all zero treats its neighbours alike."""
    weight = pl.col(column).cast(pl.Float64)
    total = weight.sum().over("node")
    return pl.when(total > 0).then(weight / total).otherwise(1 / pl.len().over("node"))


# The weight of a neighbour. The first three are T2A2vec's equations 13, 11 and 12, normalised.
STRATEGIES = {
    "amount": _share("max_amount"),
    "time": _share("max_time"),
    "type": _share("max_type"),
    "unbiased": 1 / pl.len().over("node"),
    "trans2vec": (_share("total_amount") * _share("max_time")).sqrt(),
}


def random_walks(
    graph: Neighbours, strategy: str, origins: Indices, length: int, seed: int, p: float = 1.0, q: float = 1.0
) -> NDArray[np.int32]:
    """Return a walk of `length` nodes from each origin, which must have a neighbour. `p` and `q` are node2vec's."""
    weights = graph.pairs.select(STRATEGIES[strategy].cast(pl.Float32)).to_series().to_numpy().astype(np.float64)
    cumulative = np.concatenate([[0], np.cumsum(weights)])
    neighbours = graph.pairs["neighbour"].to_numpy(writable=True)
    return _walk(graph.starts, neighbours, cumulative, origins, length, 1 / p, 1 / q, np.random.default_rng(seed))


@numba.njit(cache=True, nogil=True)
def _walk(
    starts: Indices,
    neighbours: Indices,
    cumulative: Floats,
    origins: Indices,
    length: int,
    back: float,
    away: float,
    random: np.random.Generator,
) -> NDArray[np.int32]:
    walks = np.empty((len(origins), length), dtype=np.int32)
    likeliest = max(back, 1.0, away)
    for row in range(len(origins)):
        previous, node = -1, origins[row]
        walks[row, 0] = node
        for step in range(1, length):
            low, high = starts[node], starts[node + 1]
            # Rejection sampling gives node2vec's bias without a table per edge, which a hub would make huge.
            while True:
                point = cumulative[low] + random.random() * (cumulative[high] - cumulative[low])
                candidate = neighbours[_last_at_most(cumulative, low, high, point)]
                if previous < 0 or high - low == 1 or back == away == 1.0:
                    break
                if candidate == previous:
                    bias = back
                else:
                    nearest = _last_at_most(neighbours, starts[previous], starts[previous + 1], candidate)
                    bias = 1.0 if neighbours[nearest] == candidate else away
                if random.random() * likeliest < bias:
                    break
            previous, node = node, candidate
            walks[row, step] = node
    return walks


@numba.njit(cache=True, nogil=True)
def _last_at_most(ascending: Floats | Indices, low: int, high: int, bound: float) -> int:
    """Return the last position in `low:high` whose value is at most `bound`, or else `low`."""
    while high - low > 1:
        middle = (low + high) // 2
        if ascending[middle] <= bound:
            low = middle
        else:
            high = middle
    return low
