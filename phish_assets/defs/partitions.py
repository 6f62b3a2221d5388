"""The crawl date, by which every asset is partitioned."""

import json
from datetime import date

import dagster as dg

from phish_assets.settings import Settings, configured_home


def _first_date() -> str:
    """A simulated chain has no data before its first night, so earlier dates are not offered."""
    home = configured_home()
    return str(json.loads(home.simulation.read_text())["first_date"] if home.is_simulated else Settings().first_date)


# end_offset makes today a partition, and the one that the schedule picks.
CRAWL_DATES = dg.DailyPartitionsDefinition(start_date=_first_date(), end_offset=1)


Context = dg.AssetExecutionContext | dg.OpExecutionContext


def crawl_date(context: Context) -> date:
    return date.fromisoformat(context.partition_key)
