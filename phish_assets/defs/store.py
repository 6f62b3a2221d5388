"""Assets that load landed facts into the warehouse."""

import dagster as dg

from phish_assets.defs.partitions import crawl_date
from phish_assets.defs.resources import Store
from phish_assets.defs.shared import Result, nightly_asset, preview, result
from phish_assets.store.load import load
from phish_assets.store.snapshots import take_snapshot
from phish_assets.store.warehouse import named_query, query


def _keys_unique(asset: str) -> list[dg.AssetCheckSpec]:
    return [dg.AssetCheckSpec("keys_unique", asset=asset, blocking=True, description="No key stands twice.")]


@nightly_asset(
    "facts",
    {"duckdb"},
    deps=["simulated_chain", "label_lists", "live_crawl"],
    check_specs=_keys_unique("labeled_accounts"),
)
def labeled_accounts(context: dg.AssetExecutionContext, store: Store) -> Result:
    """One label per address, with its source and the date we learnt it. The analyst beats a list, and a
    phishing list beats an assumed normal."""
    day = crawl_date(context)
    load(store.home, day, skip={"transactions", "coverage"})
    labels = query(store.home, "FROM labeled_accounts_on($day)", day=day)
    counts = labels.group_by("source", "label").len("accounts").sort("source", "label")
    return result(
        store,
        {"dagster/row_count": labels.height, "by source": preview(counts, limit=50)},
        dg.AssetCheckResult(passed=labels["address"].is_unique().all()),
    )


@nightly_asset("facts", {"duckdb"}, deps=["labeled_accounts"], check_specs=_keys_unique("transactions"))
def transactions(context: dg.AssetExecutionContext, store: Store) -> Result:
    """One row per transaction, the richest copy known by the date, and the coverage table that says whose
    own history is held."""
    day = crawl_date(context)
    files = load(store.home, day)
    counts = query(store.home, named_query("transaction_counts"), day=day).row(0, named=True)
    newest = query(store.home, "FROM transactions_on($day) ORDER BY block_time DESC LIMIT 5", day=day)
    repeated = counts.pop("repeated keys")
    return result(
        store,
        {**counts, "files loaded": files, "newest": preview(newest)},
        dg.AssetCheckResult(passed=repeated == 0, description=f"{repeated} transactions repeat a key."),
    )


@nightly_asset("facts", {"parquet"}, deps=["transactions", "labeled_accounts"])
def account_histories(context: dg.AssetExecutionContext, store: Store) -> Result:
    """Each held account with its own history as of the date, frozen into shards. Later steps read only these,
    and work only on the histories that changed."""
    snapshot = take_snapshot(store.home, crawl_date(context))
    metadata = {
        "accounts": len(snapshot),
        "dagster/row_count": snapshot.accounts["transactions"].sum(),
        "histories written": snapshot.written,
        "shards": len(snapshot.shards),
    }
    return result(store, metadata)
