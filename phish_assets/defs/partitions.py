"""The crawl date, by which every asset is partitioned."""

from datetime import date

import dagster as dg

from phish_assets.settings import Settings

# end_offset makes today a partition, and the one that the schedule picks.
CRAWL_DATES = dg.DailyPartitionsDefinition(start_date=Settings().first_date.isoformat(), end_offset=1)


def crawl_date(context: dg.AssetExecutionContext | dg.AssetCheckExecutionContext) -> date:
    return date.fromisoformat(context.partition_key)
