"""The night's jobs, and what starts them."""

import dagster as dg

from phish_assets.settings import Settings

NIGHTLY_TAGS = {"phish/job": "nightly"}  # tells our runs from others in a shared Dagster instance

_NIGHT = dg.AssetSelection.all() - dg.AssetSelection.tag("on_demand", "true")

nightly = dg.define_asset_job(
    "nightly",
    selection=_NIGHT,
    run_tags=NIGHTLY_TAGS,
    description="One crawl date, from the sources to the alerts and the report.",
)

_start = Settings().schedule_time
nightly_schedule = dg.build_schedule_from_partitioned_job(
    nightly, hour_of_day=_start.hour, minute_of_hour=_start.minute, default_status=dg.DefaultScheduleStatus.RUNNING
)

_TRAINING = dg.AssetSelection.groups("training_set", "embeddings", "models") | dg.AssetSelection.assets(
    "audits", "model_comparison"
)
without_training = dg.define_asset_job(
    "without_training",
    selection=_NIGHT - _TRAINING,
    run_tags=NIGHTLY_TAGS,
    description="One crawl date, scored by the current champion.",
)


@dg.run_failure_sensor(
    monitored_jobs=[nightly], request_job=without_training, default_status=dg.DefaultSensorStatus.RUNNING
)
def killed_nights(context: dg.RunFailureSensorContext) -> dg.RunRequest | None:
    """Runs a night again without training if its process was killed, say for want of memory, so that alerts come."""
    run = context.dagster_run
    if context.get_step_failure_events() or "dagster/partition" not in run.tags:
        return None
    return dg.RunRequest(run.run_id, partition_key=run.tags["dagster/partition"])
