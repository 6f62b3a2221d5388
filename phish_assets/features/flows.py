"""Statistics of what flows into and out of each account of a graph. Both papers' features are among them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phish_assets.store.dataset import Dataset
from phish_assets.store.derived_files import memoize

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Flows:
    """All first-order graphs of a dataset side by side: one edge per row of its histories.

    An account has a node of its own in each graph that it is part of. Graph `g` owns the nodes from
    `node_offsets[g]`, its centre first, and the edges from `edge_offsets[g]`, in time order.
    """

    node_offsets: Indices
    edge_offsets: Indices
    source: Indices
    target: Indices
    time: Floats
    value: Floats  # ETH moved, so zero if the transaction failed

    @property
    def nodes(self) -> int:
        return int(self.node_offsets[-1])

    @property
    def centres(self) -> Indices:
        return self.node_offsets[:-1]

    @cached_property
    def statistics(self) -> dict[str, Floats]:
        """Per node. A self-transfer counts as sent and as received; a statistic of no transactions is zero."""
        received, sent = self._side(self.target), self._side(self.source)
        loops = np.bincount(self.source[self.source == self.target], minlength=self.nodes)
        count = received["degree"] + sent["degree"] - loops
        first, last = np.minimum(received["first"], sent["first"]), np.maximum(received["last"], sent["last"])
        lifetime = np.where(count > 0, last - first, 0)
        sides = {
            f"{side}_{name}": column
            for side, columns in (("in", received), ("out", sent))
            for name, column in columns.items()
            if name not in ("first", "last")
        }
        return sides | {
            "lifetime": lifetime,
            "balance": received["value"] - sent["value"],
            "mean_gap": lifetime / np.maximum(count - 1, 1),
        }

    def _side(self, node: Indices) -> dict[str, Floats]:
        def extreme(pick: np.ufunc, values: Floats, start: float) -> Floats:
            result = np.full(self.nodes, start)
            pick.at(result, node, values)
            return result

        degree = np.bincount(node, minlength=self.nodes).astype(np.float64)
        total = np.bincount(node, self.value, minlength=self.nodes).astype(np.float64)
        first, last = extreme(np.minimum, self.time, np.inf), extreme(np.maximum, self.time, -np.inf)
        return {
            "degree": degree,
            "value": total,
            "mean_value": total / np.maximum(degree, 1),
            "min_value": np.where(degree > 0, extreme(np.minimum, self.value, np.inf), 0),
            "max_value": extreme(np.maximum, self.value, 0.0),
            "mean_gap": np.where(degree > 1, last - first, 0) / np.maximum(degree - 1, 1),
            "first": first,
            "last": last,
        }


def moved_value() -> pl.Expr:
    return pl.when("failed").then(0.0).otherwise("value").alias("value")


def offsets(counts: NDArray[np.integer | np.bool_]) -> Indices:
    """Where each of several runs starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)


@memoize
def flows(dataset: Dataset) -> Flows:
    rows = dataset.histories
    owner, sent, received = (rows[name].to_numpy() for name in ("owner", "sent", "received"))
    # All of an account's creations lead to one node, that of the empty receiver.
    peer = pl.when("sent").then("receiver").otherwise("sender")
    first_meeting = rows.with_row_index().select(pl.col("index").first().over("owner", peer)).to_series().to_numpy()
    brings_node = (first_meeting == np.arange(rows.height)) & ~(sent & received)
    node_offsets = offsets(1 + np.bincount(owner[brings_node], minlength=len(dataset)))
    centre = node_offsets[owner]
    peer_node = np.cumsum(brings_node)[first_meeting] + owner
    return Flows(
        node_offsets=node_offsets,
        edge_offsets=np.searchsorted(owner, np.arange(len(dataset) + 1, dtype=owner.dtype)),
        source=np.where(sent, centre, peer_node),
        target=np.where(received, centre, peer_node),
        time=rows["time"].to_numpy().astype(np.float64),
        value=rows.select(moved_value()).to_series().to_numpy(),
    )
