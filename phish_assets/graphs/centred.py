"""Our ATGraph: payments in any asset, a marked centre, and times that count from the account's first payment."""

import numpy as np
import polars as pl

from phish_assets.features.flows import flows
from phish_assets.features.payments import MAX_DIGITS, inward, outward, payments, time, value
from phish_assets.graphs.graph_set import GraphSet
from phish_assets.store.dataset import DAY, Dataset
from phish_assets.store.derived_files import cached_on_disk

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
    "age": (time / 3600).log1p(),
    **{name: (pl.col(name) / 60).log1p() for name in ("gap", "side_gap", "until_outward", "since_inward")},
    "nothing_sent_after": pl.col("until_outward").is_null(),
    "token": pl.col("asset").is_not_null(),
}


@cached_on_disk
def centred_graphs(dataset: Dataset) -> GraphSet:
    """Return each account's graph. Account nodes have `ACCOUNT_FEATURES` and a last column that marks the centre."""
    paid = payments(dataset)
    ends = {"sender": pl.when(inward).then("peer"), "receiver": pl.when(outward).then("peer")}
    rows = paid.select("owner", "time", "value", **ends, sent=outward, received=inward, failed=False)
    graphs = flows(Dataset(dataset.accounts, rows))
    is_centre = np.isin(np.arange(graphs.nodes), graphs.centres)
    accounts = [*(np.log1p(graphs.statistics[name]) for name in ACCOUNT_FEATURES), is_centre]
    return GraphSet(
        node_offsets=graphs.node_offsets,
        transaction_offsets=graphs.edge_offsets,
        paths=np.column_stack([graphs.source, graphs.target]),
        node_features=np.column_stack(accounts).astype(np.float32),
        transaction_features=paid.select(**PAYMENT_FEATURES).cast(pl.Float32).fill_null(0).to_numpy(order="c"),
    )
