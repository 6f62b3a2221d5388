"""Ends the runs whose process was killed. Runs queue, so one that stayed open would hold up every later night.

A run's process holds a lock for as long as it lives, which the system frees however it dies. With the
multiprocess executor that process runs none of our code, and is known only by its id.
"""

import os
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import dagster as dg

from phish_assets.store.locks import hold_for_life, is_free

NIGHTLY_TAGS = {"phish/job": "nightly"}  # tells our runs from others in a shared Dagster instance
_UNDER_WAY = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]
TIME_TO_START = timedelta(minutes=10)  # by then a night has claimed its run, or never will


def claim_run(instance: dg.DagsterInstance, run_id: str) -> Path | None:
    """Return the lock that this process now holds, or nothing if it runs only one of the run's steps."""
    if _process_of(instance, run_id) not in (None, os.getpid()):
        return None
    hold_for_life(lock := run_lock(instance, run_id))
    return lock


def _process_of(instance: dg.DagsterInstance, run_id: str) -> int | None:
    starts = instance.all_logs(run_id, of_type=dg.DagsterEventType.RUN_START)
    return starts[-1].get_dagster_event().pid if starts else None


def _lives(process: int | None) -> bool:
    with suppress(ProcessLookupError, PermissionError):
        if process:
            os.kill(process, 0)  # sends nothing
            return True
    return False


def run_lock(instance: dg.DagsterInstance, run_id: str) -> Path:
    return Path(instance.root_directory, "run_locks", f"{run_id}.lock")


def fail_dead_runs(instance: dg.DagsterInstance) -> int:
    """Returns how many. Other projects' runs in the same instance are left alone."""
    late = dg.RunsFilter(statuses=_UNDER_WAY, tags=NIGHTLY_TAGS, updated_before=datetime.now(UTC) - TIME_TO_START)
    claimed = set(run_lock(instance, "any").parent.glob("*.lock"))
    ended = 0
    for lock in filter(is_free, {*claimed, *(run_lock(instance, run_id) for run_id in instance.get_run_ids(late))}):
        run = instance.get_run_by_id(lock.stem)
        if run and run.status in _UNDER_WAY and (lock in claimed or not _lives(_process_of(instance, run.run_id))):
            instance.report_run_failed(run, "The run's process was killed.")
            ended += 1
        lock.unlink(missing_ok=True)
    return ended


@dg.sensor(minimum_interval_seconds=60, default_status=dg.DefaultSensorStatus.RUNNING)
def dead_runs(context: dg.SensorEvaluationContext) -> dg.SkipReason:
    """Ends the runs whose process was killed."""
    return dg.SkipReason(f"{fail_dead_runs(context.instance)} dead run(s) ended.")
