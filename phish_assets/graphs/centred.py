"""Our ATGraph: payments and other effects as typed nodes, a marked centre, and time from the first payment."""

import numpy as np
import polars as pl

from phish_assets.features.flows import flows
from phish_assets.features.money import money, other_effects
from phish_assets.features.payments import MAX_DIGITS, inward, payments, time, value
from phish_assets.graphs.graph_set import GraphSet
from phish_assets.store.dataset import DAY, EFFECT_KINDS, Dataset
from phish_assets.store.derived_files import cached_on_disk, memoize

ACCOUNT_FEATURES = ["in_degree", "out_degree", "in_value", "out_value", "lifetime", "mean_gap"]

PAYMENT_FEATURES = {
    "inward": inward,
    "amount": value.log10().clip(-3, 2),
    "against_usual": (value / value.median().over("owner", "inward")).log10(),
    "share_of_side": (value / value.sum().over("owner", "inward")).sqrt(),
    "passes_on": (value / pl.col("previous_value") - 1).abs() < 0.03,
    "digits": pl.col("digits"),
    "round": pl.col("digits") <= 2,
    "ragged": pl.col("digits") == MAX_DIGITS,
    "typed": pl.col("typed"),
    "same_amount": pl.col("same_amount").log(),
    "new_peer": pl.col("first_with_peer"),
    "peer_for": ((time - pl.col("peer_since")) / DAY).log1p(),
    "after_inward": pl.col("after_inward"),
    "age": (time.clip(0) / 3600).log1p(),
    **{name: (pl.col(name) / 60).log1p() for name in ("gap", "side_gap", "until_outward", "since_inward")},
    "nothing_sent_after": pl.col("until_outward").is_null(),
}
# A transaction's features are those of a payment, and then a mark for each kind. The coin's payments have no mark.
TRANSACTION_FEATURES = [*PAYMENT_FEATURES, *EFFECT_KINDS]


@memoize
def typed_transactions(dataset: Dataset, masked: tuple[str, ...] = ()) -> pl.DataFrame:
    """Return each account's payments and other effects in time order, with their `kind` and `PAYMENT_FEATURES`.

    Effects of the `masked` kinds are left out. One that is no payment has only its direction and its age.
    """
    kind = pl.when(pl.col("asset").is_null()).then(pl.lit("coin")).otherwise(pl.lit("token"))
    features = {name: feature.cast(pl.Float32) for name, feature in PAYMENT_FEATURES.items()}
    paid = payments(dataset).select(
        "row", "owner", "time", "value", peer="peer_hash", received=inward, kind=kind, **features
    )
    others = other_effects(dataset).remove(pl.col("kind").is_in(masked))
    if others.is_empty():
        return paid
    start = dataset.per_account(money(dataset).filter("paid").group_by("owner").agg(time.min()))["time"]
    since_start = time - pl.lit(start).gather(pl.col("owner")).fill_null(time.min().over("owner"))
    others = others.select("row", "owner", since_start, "value", "peer", "received", "kind").with_columns(
        inward=pl.col("received").cast(pl.Float32), age=PAYMENT_FEATURES["age"].cast(pl.Float32)
    )
    return pl.concat([paid, others], how="diagonal").sort("owner", "time", maintain_order=True)


@cached_on_disk
def centred_graphs(dataset: Dataset, masked: tuple[str, ...] = ()) -> GraphSet:
    """Return each account's graph. Account nodes have `ACCOUNT_FEATURES` and a last column that marks the centre."""
    rows, received = typed_transactions(dataset, masked), pl.col("received")
    ends = {"sender": pl.when(received).then("peer"), "receiver": pl.when(~received).then("peer")}
    edges = rows.select("owner", "time", value.fill_null(0), received, **ends, sent=~received, failed=False)
    graphs = flows(Dataset(dataset.accounts, edges))
    is_centre = np.isin(np.arange(graphs.nodes), graphs.centres)
    accounts = [*(np.log1p(graphs.statistics[name]) for name in ACCOUNT_FEATURES), is_centre]
    marked = rows.with_columns((pl.col("kind") == kind).alias(kind) for kind in EFFECT_KINDS)
    return GraphSet(
        node_offsets=graphs.node_offsets,
        transaction_offsets=graphs.edge_offsets,
        paths=np.column_stack([graphs.source, graphs.target]),
        node_features=np.column_stack(accounts).astype(np.float32),
        transaction_features=marked[TRANSACTION_FEATURES].cast(pl.Float32).fill_null(0).to_numpy(order="c"),
    )
