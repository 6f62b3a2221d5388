"""Assets that turn histories into numbers."""

import dagster as dg
import numpy as np
import polars as pl

from phish_assets import plots
from phish_assets.defs.partitions import crawl_date
from phish_assets.defs.resources import Compute, Store
from phish_assets.defs.shared import Result, nightly_asset, picture, preview, result
from phish_assets.features import behaviour, papers
from phish_assets.store.snapshots import Snapshot
from phish_assets.store.warehouse import replace_date, replace_table


def _checks(asset: str) -> list[dg.AssetCheckSpec]:
    return [
        dg.AssetCheckSpec("keys_unique", asset=asset, blocking=True, description="One row per account."),
        dg.AssetCheckSpec("finite", asset=asset, blocking=True, description="No feature is NaN or infinite."),
    ]


def _reported(store: Store, snapshot: Snapshot, rows: pl.DataFrame, plotted: str) -> Result:
    broken = [column.name for column in rows.select(pl.selectors.float()) if not column.is_finite().all()]
    labels, values = snapshot.accounts["label"].fill_null("unlabelled"), np.log10(1 + rows[plotted].to_numpy())
    by_label = {label: values[(labels == label).to_numpy()] for label in labels.unique().sort()}
    return result(
        store,
        {
            "dagster/row_count": rows.height,
            "features": rows.width - 1,
            "preview": preview(rows, 5),
            plotted: picture(plots.histograms(by_label, f"log10(1 + {plotted})")),
        },
        dg.AssetCheckResult(check_name="keys_unique", passed=rows["address"].is_unique().all()),
        dg.AssetCheckResult(
            check_name="finite", passed=not broken, description=f"Not finite: {', '.join(broken) or 'none'}."
        ),
    )


@nightly_asset("features", {"duckdb", "polars"}, deps=["account_histories"], check_specs=_checks("account_features"))
def account_features(context: dg.AssetExecutionContext, store: Store, compute: Compute) -> Result:
    """ATGraph's 13 features and T2A2vec's 18 for each held account. The views `atgraph_features` and
    `t2a2vec_features` show each paper's set."""
    snapshot = store.snapshot(context)
    with compute.over_shards() as each:
        rows = snapshot.accounts.select("address").hstack(snapshot.table(papers.account_features, each))
    replace_date(store.home, "account_features", crawl_date(context), rows)
    return _reported(store, snapshot, rows, "in_value")


@nightly_asset("features", {"duckdb", "polars"}, deps=["account_histories"], check_specs=_checks("behaviour_features"))
def behaviour_features(context: dg.AssetExecutionContext, store: Store, compute: Compute) -> Result:
    """Who pays each account, in what amounts and rhythm, and what happens to the money next. The table holds
    the newest crawl date only."""
    snapshot = store.snapshot(context)
    with compute.over_shards() as each:
        rows = snapshot.accounts.select("address").hstack(snapshot.table(behaviour.behaviour_features, each))
    replace_table(store.home, "behaviour_features", crawl_date(context), rows)
    return _reported(store, snapshot, rows, "distinct_senders")
