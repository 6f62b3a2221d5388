"""The night's jobs, and what starts them.

The schedule starts `scoring`. Its success starts `training`, and a promotion there starts `rescoring`. Each is a run
of its own, so whatever happens to training, the alerts are out.
"""

from datetime import date
from typing import Any

import dagster as dg

from phish_assets.defs.dead_runs import NIGHTLY_TAGS
from phish_assets.defs.resources import Store
from phish_assets.settings import Settings
from phish_assets.store.home import Home
from phish_assets.store.warehouse import query

_RUNNING = dg.DefaultSensorStatus.RUNNING
_SECONDS_BETWEEN_TICKS = 10
_NIGHT = dg.AssetSelection.all().materializable()
_SCORING = dg.AssetSelection.groups("features", "detection", "measurement", "review", "upkeep").upstream() & _NIGHT


def _job(name: str, assets: dg.AssetSelection, description: str) -> Any:
    return dg.define_asset_job(name, assets, description=description, run_tags=NIGHTLY_TAGS)


nightly = _job("nightly", _NIGHT, "A whole crawl date in one run: scoring and training. Use it to backfill.")
scoring = _job("scoring", _SCORING, "One crawl date, from the sources to the alerts and the report.")
training = _job("training", _NIGHT - _SCORING, "Trains and compares a scored date's models, and may promote one.")
rescoring = _job(
    "rescoring", dg.AssetSelection.assets("champion").downstream() & _SCORING, "Scores a date again, by the champion."
)

_start = Settings().schedule_time
nightly_schedule = dg.build_schedule_from_partitioned_job(
    scoring,
    name="nightly_schedule",
    hour_of_day=_start.hour,
    minute_of_hour=_start.minute,
    default_status=dg.DefaultScheduleStatus.RUNNING,
)


@dg.run_status_sensor(
    run_status=dg.DagsterRunStatus.SUCCESS,
    monitored_jobs=[scoring],
    request_job=training,
    default_status=_RUNNING,
    minimum_interval_seconds=_SECONDS_BETWEEN_TICKS,
)
def after_scoring(context: dg.RunStatusSensorContext) -> dg.RunRequest:
    """Trains a date's models once its alerts are out."""
    return dg.RunRequest(context.dagster_run.run_id, partition_key=context.partition_key)


@dg.asset_sensor(
    asset_key=dg.AssetKey("model_comparison"),
    job=rescoring,
    default_status=_RUNNING,
    minimum_interval_seconds=_SECONDS_BETWEEN_TICKS,
)
def after_training(
    context: dg.SensorEvaluationContext, asset_event: dg.EventLogEntry, store: Store
) -> dg.RunRequest | dg.SkipReason:
    """Scores the newest date again after a promotion. Otherwise it adds the comparison to its date's report."""
    run, compared = context.instance.get_run_by_id(asset_event.run_id), asset_event.asset_materialization
    if not (run and run.remote_job_origin and compared and compared.partition):
        return dg.SkipReason("`phish run` sees to this itself.")
    if not (due := due_after_training(store.home, date.fromisoformat(compared.partition))):
        return dg.SkipReason("The date has no report yet.")
    day, assets = due
    return dg.RunRequest(
        run.run_id, partition_key=str(day), asset_selection=assets, asset_check_keys=[] if assets else None
    )


def due_after_training(home: Home, day: date) -> tuple[date, list[dg.AssetKey] | None] | None:
    """Return the date on which `rescoring` has work after a comparison, and its assets if not all of them."""
    from phish_assets.training.dated_champions import night_to_rescore

    if outdated := night_to_rescore(home):
        return outdated, None
    shown = query(
        home, "FROM alert_nights SEMI JOIN model_comparison USING (crawl_date) WHERE crawl_date = $day", day=day
    )
    return (day, [dg.AssetKey("nightly_report")]) if shown.height else None
