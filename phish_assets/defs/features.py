"""Assets that turn histories into numbers."""

import dagster as dg
import numpy as np
import polars as pl

from phish_assets import plots
from phish_assets.code_version import code_version
from phish_assets.defs.partitions import crawl_date
from phish_assets.defs.resources import Compute, Store
from phish_assets.defs.shared import Result, check_specs, nightly_asset, picture, result, table_metadata
from phish_assets.features.behaviour import behaviour_features
from phish_assets.features.papers import account_features
from phish_assets.store.warehouse import replace_date, replace_table

FEATURE_TABLES = {"account_features": account_features, "behaviour_features": behaviour_features}
_CHECKS = {"keys_unique": "One row per account.", "finite": "No feature is NaN or infinite."}


def _feature_table(name: str, shown: list[str], description: str, keeps_dates: bool = True) -> dg.AssetsDefinition:
    @nightly_asset(
        "features",
        {"duckdb", "polars"},
        name=name,
        deps=["account_histories"],
        description=description,
        code_version=code_version(FEATURE_TABLES[name]),
        check_specs=check_specs(name, _CHECKS, blocking=True),
    )
    def feature_table(context: dg.AssetExecutionContext, store: Store, compute: Compute) -> Result:
        snapshot = store.snapshot(context)
        with compute.over_shards() as each:
            rows = snapshot.accounts.select("address").hstack(snapshot.table(FEATURE_TABLES[name], each))
        if keeps_dates:
            replace_date(store.home, crawl_date(context), **{name: rows})
        else:
            replace_table(store.home, name, crawl_date(context), rows)
        broken = [column.name for column in rows.select(pl.selectors.float()) if not column.is_finite().all()]
        labels, values = snapshot.accounts["label"].fill_null("unlabelled"), np.log10(1 + rows[shown[0]].to_numpy())
        by_label = {label: values[(labels == label).to_numpy()] for label in labels.unique().sort()}
        plot = picture(plots.histograms(by_label, f"log10(1 + {shown[0]})"))
        return result(
            store,
            rows,
            {shown[0]: plot, **table_metadata(rows, ["address", *shown]), "features": rows.width - 1},
            dg.AssetCheckResult(check_name="keys_unique", passed=rows["address"].is_unique().all()),
            dg.AssetCheckResult(
                check_name="finite", passed=not broken, description=f"Not finite: {', '.join(broken) or 'none'}."
            ),
        )

    return feature_table


feature_tables = [
    _feature_table(
        "account_features",
        ["in_value", "out_value", "in_degree", "out_degree"],
        "Counts, ETH amounts, fees and timing of each Ethereum account's transactions: the ATGraph paper's 13 features "
        "and the T2A2vec paper's 18. The views `atgraph_features` and `t2a2vec_features` show each paper's set.",
    ),
    _feature_table(
        "behaviour_features",
        ["distinct_senders", "receipts", "sends", "median_hours_held"],
        "Who pays each Ethereum account, in what amounts and rhythm, and what happens to the money next. The table "
        "holds the newest crawl date only.",
        keeps_dates=False,
    ),
]
