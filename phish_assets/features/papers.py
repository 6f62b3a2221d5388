"""ATGraph's 13 account features (its Table 1) and T2A2vec's 18 (its Table 2)."""

import polars as pl

from phish_assets.features.flows import flows
from phish_assets.store.dataset import Dataset
from phish_assets.store.derived_files import cached_on_disk

ATGRAPH_FEATURES = [
    *(
        f"{side}_{name}"
        for name in ("degree", "value", "mean_value", "min_value", "max_value")
        for side in ("in", "out")
    ),
    "lifetime",
    "balance",
    "mean_gap",
]

# The paper's name for each of our quantities.
T2A2VEC_FEATURES = {
    "NTS": "out_degree",
    "max_VS": "out_max_value",
    "min_VS": "out_min_value",
    "TVS": "out_value",
    "AVS": "out_mean_value",
    "avg_TIS": "out_mean_gap",
    "NTR": "in_degree",
    "max_VR": "in_max_value",
    "min_VR": "in_min_value",
    "TVR": "in_value",
    "AVR": "in_mean_value",
    "avg_TIR": "in_mean_gap",
    "TETF": "total_fee",
    "AETF": "mean_fee",
    "TDFL": "lifetime",
    "TEB": "balance",
    "UAS": "receivers",
    "UAR": "senders",
}


def atgraph_features(dataset: Dataset) -> pl.DataFrame:
    return account_features(dataset).select(ATGRAPH_FEATURES)


def t2a2vec_features(dataset: Dataset) -> pl.DataFrame:
    return account_features(dataset).select(**T2A2VEC_FEATURES)


@cached_on_disk
def account_features(dataset: Dataset) -> pl.DataFrame:
    """Return every quantity of either paper, a row per account. Fees are null unless all of an account's are known."""
    graphs = flows(dataset)
    centres = pl.DataFrame({name: column[graphs.centres] for name, column in graphs.statistics.items()})
    fee = pl.col("fee")
    total_fee = pl.when(fee.null_count() == 0).then(fee.sum()).round_sig_figs(12)  # the order of a sum may vary
    others = dataset.histories.group_by("owner").agg(
        total_fee=total_fee,
        mean_fee=total_fee / pl.len(),
        receivers=pl.col("receiver").filter("sent").n_unique(),
        senders=pl.col("sender").filter("received").n_unique(),
    )
    return centres.hstack(dataset.per_account(others).with_columns(pl.col("receivers", "senders").fill_null(0)))
