"""T2A2vec's transaction network: all held histories joined into one directed multigraph."""

from dataclasses import dataclass

import polars as pl

from phish_assets.features.flows import moved_value
from phish_assets.store.dataset import EFFECT_KINDS, Dataset
from phish_assets.store.derived_files import cached_on_disk

TYPE_WEIGHTS = {"transfer": 1, "call": 2, "create": 3}  # an unknown type weighs 1
EDGE_KINDS = pl.Enum(["coin", *EFFECT_KINDS])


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


def effect_multidigraph(dataset: Dataset) -> Multidigraph:
    """Return the network over all effects. An edge has its source and target, its `worth` in the coin (null if that
    is unknown), its `age` in seconds since the first edge of a held account at its ends, and its `kind`."""
    account = pl.lit(dataset.accounts["address"]).gather(pl.col("owner"))
    received, peer = pl.col("received"), pl.col("peer")
    coin = dataset.histories.remove("failed").filter(pl.col("value") > 0).with_columns(_receiver(), kind=pl.lit("coin"))
    effects = dataset.effects.drop_nulls("peer").with_columns(
        sender=pl.when(received).then(peer).otherwise(account), receiver=pl.when(received).then(account).otherwise(peer)
    )
    key = ["kind", "sender", "receiver", "time", "hash", "value", "asset", "amount"]
    rows = pl.concat([coin, effects], how="diagonal").select(
        *key, age=pl.col("time") - pl.col("time").min().over("owner"), repeat=pl.int_range(pl.len()).over("owner", *key)
    )
    # A move between two held accounts stands in both histories.
    rows = rows.group_by(*key, "repeat", maintain_order=True).agg(pl.col("age").max())
    nodes = pl.concat([dataset.accounts["address"], rows["sender"], rows["receiver"]]).unique(maintain_order=True)
    number = pl.col("sender", "receiver").cast(pl.Enum(nodes)).to_physical().cast(pl.UInt32)
    edges = rows.with_columns(number).select(
        source="sender", target="receiver", worth="value", age="age", kind=pl.col("kind").cast(EDGE_KINDS)
    )
    return Multidigraph(nodes.to_frame("address"), edges, len(dataset))


def counterparties(dataset: Dataset) -> pl.DataFrame:
    """Return each `owner` with each `peer` that it had a transaction with."""
    peer = pl.when("received").then("sender").otherwise(_receiver())
    return dataset.histories.select("owner", peer=peer).unique(maintain_order=True)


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
