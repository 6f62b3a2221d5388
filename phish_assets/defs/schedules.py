"""The night's job and its schedule."""

import dagster as dg

from phish_assets.settings import Settings

nightly = dg.define_asset_job(
    "nightly",
    selection=dg.AssetSelection.all() - dg.AssetSelection.tag("on_demand", "true"),
    description="One crawl date, from the sources to the alerts and the report.",
)

_start = Settings().schedule_time
nightly_schedule = dg.build_schedule_from_partitioned_job(
    nightly, hour_of_day=_start.hour, minute_of_hour=_start.minute, default_status=dg.DefaultScheduleStatus.RUNNING
)
