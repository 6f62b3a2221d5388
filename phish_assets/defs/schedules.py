"""The night's job and its schedule."""

import dagster as dg

nightly = dg.define_asset_job(
    "nightly",
    selection=dg.AssetSelection.all() - dg.AssetSelection.tag("on_demand", "true"),
    description="One crawl date, from the sources to the scores.",
)

nightly_schedule = dg.build_schedule_from_partitioned_job(
    nightly, hour_of_day=2, default_status=dg.DefaultScheduleStatus.RUNNING
)
