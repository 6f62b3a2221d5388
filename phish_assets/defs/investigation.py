"""Assets that group accounts into campaigns and publish the block list."""

import dagster as dg
import polars as pl

from phish_assets.defs.partitions import crawl_date
from phish_assets.defs.resources import Compute, Store
from phish_assets.defs.scores import night_assessment
from phish_assets.defs.shared import Result, nightly_asset, preview, result
from phish_assets.files import atomic_file


@nightly_asset("detection", {"duckdb", "scipy"}, deps=["findings"])
def campaigns(context: dg.AssetExecutionContext, store: Store, compute: Compute) -> Result:
    """Groups of Ethereum accounts that work together: they share a cash-out address, a creator or a gas funder, pay
    one another, or split a theft. An account that is firmly tied to a flagged one gets a `linked` finding."""
    from phish_assets.investigation.campaigns import find_campaigns, store_campaigns

    found = find_campaigns(store.home, crawl_date(context), night_assessment(context, store, compute))
    store_campaigns(store.home, crawl_date(context), found)
    sizes = found.members.group_by("campaign", maintain_order=True).agg(accounts=pl.len())
    counts = {"campaigns": sizes.height, "links": found.links.height, "linked accounts": found.findings.height}
    return result(
        store,
        (found.links, found.findings),
        {"largest": preview(sizes), "dagster/row_count": found.members.height, **counts},
    )


@nightly_asset("review", {"duckdb"}, deps=["campaigns"])
def blocklist(context: dg.AssetExecutionContext, store: Store) -> Result:
    """The Ethereum addresses that an analyst has confirmed as phishing, one a line, and as a GraphSense TagPack."""
    from phish_assets.investigation.blocklist import as_addresses, as_tagpack, block_list

    # Always as of now: a backfill must not take accounts off a list that other systems read.
    rows, target = block_list(store.home), store.home.reports / "blocklist.txt"
    for path, text in ((target, as_addresses(rows)), (target.with_suffix(".yaml"), as_tagpack(rows, store.home))):
        with atomic_file(path) as draft:
            draft.write_text(text, encoding="utf-8")
    shown = preview(rows.select("address", "since"))
    metadata = {"dagster/row_count": rows.height, "file": dg.MetadataValue.path(target), "accounts": shown}
    return result(store, rows, metadata)
