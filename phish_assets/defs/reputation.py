"""The asset that keeps what is known of each spender."""

import dagster as dg

from phish_assets.defs.partitions import crawl_date
from phish_assets.defs.resources import Compute, Store
from phish_assets.defs.shared import Result, nightly_asset, result, table_metadata


@nightly_asset("detection", {"polars", "duckdb"}, deps=["findings", "screened_blocks"])
def reputation(context: dg.AssetExecutionContext, store: Store, compute: Compute) -> Result:
    """Each Ethereum account or contract that owners approve or trade through: when it was first seen, how many
    users it has, and whether they got something back. Checks before signing ask it about a spender."""
    from phish_assets.engine.choosing import night_model
    from phish_assets.engine.reputation import update_reputation

    home, day = store.home, crawl_date(context)
    with compute.over_shards() as each:
        rows = update_reputation(home, day, night_model(home, day), each)
    shown = table_metadata(rows, ["address", "approvers", "repaid", "unpaid"])
    return result(store, rows, {"established": int(rows["established"].sum()), **shown})
