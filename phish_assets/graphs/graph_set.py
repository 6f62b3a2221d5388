"""Many small graphs in a few flat arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phish_assets.features.flows import Indices, offsets
from phish_assets.store.dataset import Dataset
from phish_assets.store.derived_files import cached_on_disk


@dataclass(frozen=True)
class GraphSet:
    """Graph `g` owns the nodes from `node_offsets[g]`, its centre first, and the transactions from
    `transaction_offsets[g]`, in time order.

    `paths` has a row per transaction with the nodes that it passes: sender and receiver in a homogeneous graph;
    sender, its own node and receiver in an ATGraph. Each step of a path is an edge.
    """

    node_offsets: Indices
    transaction_offsets: Indices
    paths: NDArray[np.integer]
    node_features: NDArray[np.float32]
    transaction_features: NDArray[np.float32]

    @classmethod
    def concat(cls, sets: Sequence["GraphSet"]) -> "GraphSet":
        starts = offsets(np.array([graphs.nodes for graphs in sets]))
        return cls(
            offsets(np.concatenate([np.diff(graphs.node_offsets) for graphs in sets])),
            offsets(np.concatenate([np.diff(graphs.transaction_offsets) for graphs in sets])),
            np.concatenate([graphs.paths + start for graphs, start in zip(sets, starts, strict=False)]),
            np.concatenate([graphs.node_features for graphs in sets]),
            np.concatenate([graphs.transaction_features for graphs in sets]),
        )

    def __len__(self) -> int:
        return len(self.node_offsets) - 1

    @property
    def nodes(self) -> int:
        return int(self.node_offsets[-1])

    @property
    def edges(self) -> tuple[Indices, Indices]:
        return self.paths[:, :-1].astype(np.int64).ravel(), self.paths[:, 1:].astype(np.int64).ravel()

    def take(self, graphs: Indices) -> "GraphSet":
        """Return these graphs, in this order."""
        sizes, counts = np.diff(self.node_offsets)[graphs], np.diff(self.transaction_offsets)[graphs]
        nodes = ranges(self.node_offsets[graphs], sizes)
        transactions = ranges(self.transaction_offsets[graphs], counts)
        shift = np.repeat(offsets(sizes)[:-1] - self.node_offsets[graphs], counts)
        paths = self.paths[transactions] + shift[:, None]
        features = self.node_features[nodes], self.transaction_features[transactions]
        return GraphSet(offsets(sizes), offsets(counts), paths, *features)

    __getitem__ = take

    def thinned(self, most: int | None) -> "GraphSet":
        """Return the graphs with at most this many transactions each, evenly spread over its history, and the nodes
        that they touch. Node features still describe the whole history."""
        if most is None:
            return self
        counts = np.diff(self.transaction_offsets)
        kept = np.minimum(counts, most)
        position = ranges(np.zeros_like(kept), kept) * np.repeat(counts - 1, kept) // np.repeat(kept - 1, kept).clip(1)
        transactions = np.repeat(self.transaction_offsets[:-1], kept) + position
        touched = np.zeros(self.nodes, dtype=bool)
        touched[self.node_offsets[:-1]] = touched[self.paths[transactions]] = True
        renumbered = offsets(touched)
        features = self.node_features[touched], self.transaction_features[transactions]
        return GraphSet(renumbered[self.node_offsets], offsets(kept), renumbered[self.paths[transactions]], *features)


@cached_on_disk
def graph_sizes(dataset: Dataset, build: Callable[[Dataset], GraphSet]) -> pl.DataFrame:
    """Build the graphs, and return each one's number of nodes, edges and transactions."""
    graphs = build(dataset)
    paths, steps = np.diff(graphs.transaction_offsets), graphs.paths.shape[1] - 1
    return pl.DataFrame({"nodes": np.diff(graphs.node_offsets), "edges": paths * steps, "transactions": paths})


def ranges(starts: Indices, lengths: Indices) -> Indices:
    """Return `range(start, start + length)` for each pair, joined."""
    return np.arange(lengths.sum()) + np.repeat(starts - offsets(lengths)[:-1], lengths)
