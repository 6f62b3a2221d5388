"""T2A2vec's transaction network: all held histories joined into one directed multigraph."""

from dataclasses import dataclass

import polars as pl

from phish_assets.features.flows import moved_value
from phish_assets.store.dataset import Dataset
from phish_assets.store.derived_files import (
    cached_on_disk,
)

TYPE_WEIGHTS = {"transfer": 1, "call": 2, "create": 3}  # an unknown type weighs 1


@dataclass(frozen=True)
class Multidigraph:
    """`nodes` has each node's address; the first `held` are the dataset's accounts, in its order.

    `edges` has a row per transaction: source, target, amount (ETH moved), time and type (its weight).
    """

    nodes: pl.DataFrame
    edges: pl.DataFrame
    held: int


def multidigraph(dataset: Dataset) -> Multidigraph:
    return Multidigraph(network_nodes(dataset), network_edges(dataset), len(dataset))


def _receiver() -> pl.Expr:
    """Where a source does not name the contract that was created, one node stands for all of the sender's."""
    return pl.coalesce("receiver", "created_address", "created by " + pl.col("sender")).alias("receiver")


@cached_on_disk
def network_nodes(dataset: Dataset) -> pl.DataFrame:
    seen = pl.concat([dataset.histories["sender"], dataset.histories.select(_receiver()).to_series()])
    return pl.concat([dataset.accounts["address"], seen]).unique(maintain_order=True).to_frame("address")


@cached_on_disk
def network_edges(dataset: Dataset) -> pl.DataFrame:
    numbered = network_nodes(dataset).lazy().with_row_index("node")
    return (
        dataset.histories.lazy()
        .with_columns(_receiver())
        .join(numbered.select(sender="address", source="node"), on="sender", maintain_order="left")
        .join(numbered.select(receiver="address", target="node"), on="receiver", maintain_order="left")
        # A transaction between two held accounts stands in both histories.
        .unique(["source", "target", "time", "value", "hash", "occurrence"], keep="first", maintain_order=True)
        .select(
            "source",
            "target",
            amount=moved_value(),
            time="time",
            type=pl.col("kind").replace_strict(TYPE_WEIGHTS, default=1, return_dtype=pl.Int8),
        )
        .collect()
    )
