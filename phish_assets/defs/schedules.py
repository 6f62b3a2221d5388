"""The night's job and its schedule."""

import dagster as dg

from phish_assets.settings import Settings

NIGHTLY_TAGS = {"phish/job": "nightly"}  # tells our runs from others in a shared Dagster instance

nightly = dg.define_asset_job(
    "nightly",
    selection=dg.AssetSelection.all() - dg.AssetSelection.tag("on_demand", "true"),
    run_tags=NIGHTLY_TAGS,
    description="One crawl date, from the sources to the alerts and the report.",
)

_start = Settings().schedule_time
nightly_schedule = dg.build_schedule_from_partitioned_job(
    nightly, hour_of_day=_start.hour, minute_of_hour=_start.minute, default_status=dg.DefaultScheduleStatus.RUNNING
)
