"""Assets that load landed facts into the warehouse."""

import dagster as dg

from phish_assets.chain.token_facts import KINDS, MERGED
from phish_assets.defs.partitions import crawl_date
from phish_assets.defs.resources import Store
from phish_assets.defs.shared import WARN, Result, check_specs, nightly_asset, preview, result, table_metadata
from phish_assets.store.checks import malformed_rows, new_repeated_keys
from phish_assets.store.load import load
from phish_assets.store.recording import catch_up
from phish_assets.store.snapshots import take_snapshot
from phish_assets.store.warehouse import query, reading

_FILES = "FROM loaded_facts WHERE left(batch, 10)::DATE <= $day AND part IN $parts"
_SOURCES = ["simulated_chain", "label_lists", "live_crawl", "imports"]


@nightly_asset("facts", {"duckdb"}, deps=_SOURCES)
def labeled_accounts(context: dg.AssetExecutionContext, store: Store) -> Result:
    """Which addresses are phishing or normal: one label each, with its source and the date we learnt it. The analyst
    beats a list, and a phishing list beats an assumed normal."""
    catch_up(store.home, day := crawl_date(context))
    labels = query(store.home, "FROM labeled_accounts_on($day)", day=day)
    counts = labels.group_by("source", "label").len("accounts").sort("source", "label")
    return result(store, labels, {"dagster/row_count": labels.height, "by source": preview(counts, limit=50)})


def _fact_asset(name: str) -> dg.AssetsDefinition:
    kind = KINDS[name]
    coverage = "coverage" if name == "transactions" else "fact_coverage"
    held = f"SELECT count(*) FROM {coverage}_on($day)" + (f" WHERE kind = '{name}'" * (name != "transactions"))
    counting = f"""
        SELECT count(*) AS "dagster/row_count", count(*) FILTER (crawl_date = $day) AS "new on this date",
            ({held}) AS "histories held"
        FROM {name}_on($day)
    """

    @nightly_asset(
        "facts",
        {"duckdb"},
        name=name,
        description=kind.description,
        deps=_SOURCES,
        check_specs=[
            *check_specs(name, {"keys_unique": "No fact stands twice."}, blocking=True),
            *check_specs(name, {"well_formed": "New rows have a time, and sound addresses and amounts."}),
        ],
    )
    def facts(context: dg.AssetExecutionContext, store: Store) -> Result:
        home, day = store.home, crawl_date(context)
        load(home, day, skip={*MERGED, "coverage", "fact_coverage"} - {name, coverage})
        with reading(home):
            counts = query(home, counting, day=day).row(0, named=True)
            files = query(home, _FILES, day=day, parts=[name, coverage])
            some = query(home, f"FROM {name}_on($day) LIMIT 5", day=day)
            repeated, malformed = new_repeated_keys(home, day, name), malformed_rows(home, day, name)
        return result(
            store,
            files,
            table_metadata(some, kind.shown) | counts,
            dg.AssetCheckResult(
                check_name="keys_unique", passed=not repeated, description=f"{repeated:,} {name} repeat a key."
            ),
            dg.AssetCheckResult(
                check_name="well_formed",
                passed=not malformed,
                severity=WARN,
                description=f"{malformed:,} new {name} lack a time, or hold a bad address or amount.",
            ),
        )

    return facts


fact_assets = [_fact_asset(name) for name in MERGED]


@nightly_asset("facts", {"parquet"}, deps=["transactions", "internal_transfers", "labeled_accounts"])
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
    return result(store, snapshot.accounts.drop("shard", "row", "shard_rows", strict=False), metadata)
