"""The multidigraph as walks see it: undirected, one entry per pair of accounts, in CSR form."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from phish_assets.features.flows import Indices, offsets
from phish_assets.graphs.multidigraph import Multidigraph, multidigraph
from phish_assets.store.dataset import Dataset
from phish_assets.store.derived_files import memoize


@dataclass(frozen=True)
class Neighbours:
    """The pairs of node `u` are rows `starts[u]` to `starts[u + 1]` of `pairs`, sorted by neighbour.

    A pair has its node, neighbour, count, max_amount, total_amount, max_time and max_type. The first `held`
    nodes are the dataset's accounts.
    """

    starts: Indices
    pairs: pl.DataFrame
    held: int

    @property
    def nodes(self) -> int:
        return len(self.starts) - 1

    @classmethod
    def of(cls, graph: Multidigraph, leaves: bool) -> "Neighbours":
        """Without `leaves`, an account that is not held and has one neighbour is left out: a walk that reaches
        it can only turn back."""
        source, target = pl.col("source"), pl.col("target")
        one_way = (
            graph.edges.filter(source != target)
            .group_by(node=pl.min_horizontal(source, target), neighbour=pl.max_horizontal(source, target))
            .agg(
                count=pl.len(),
                max_amount=pl.col("amount").max(),
                total_amount=pl.col("amount").sum().round_sig_figs(12),  # the order of a sum may vary
                max_time=pl.col("time").max(),
                max_type=pl.col("type").max(),
            )
        )
        ends = one_way.select("node", "neighbour").to_numpy().astype(np.int64)
        kept = np.bincount(ends.ravel(), minlength=graph.nodes.height) > (0 if leaves else 1)
        kept[: graph.held] = True
        number = offsets(kept)
        one_way = one_way.with_columns(node=number[ends[:, 0]], neighbour=number[ends[:, 1]]).filter(
            kept[ends[:, 0]] & kept[ends[:, 1]]
        )
        pairs = pl.concat([one_way, one_way.with_columns(node="neighbour", neighbour="node")]).sort("node", "neighbour")
        return cls(offsets(np.bincount(pairs["node"].to_numpy(), minlength=number[-1])), pairs, graph.held)


@memoize
def neighbours(dataset: Dataset, leaves: bool) -> Neighbours:
    return Neighbours.of(multidigraph(dataset), leaves)
