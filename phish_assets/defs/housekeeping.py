"""Keeps an unattended home in order: old files and rows are pruned, and runs whose process died are ended."""

from datetime import UTC, datetime, timedelta

import dagster as dg

from phish_assets.defs.partitions import crawl_date
from phish_assets.defs.resources import Store
from phish_assets.defs.shared import Result, nightly_asset, result
from phish_assets.models.registry import RECIPES
from phish_assets.settings import Settings
from phish_assets.store.home import Home
from phish_assets.store.locks import is_free
from phish_assets.store.pruning import prune_datasets, prune_tables

_UNDER_WAY = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]
TIME_TO_START = timedelta(minutes=10)  # by then a run has taken its lock, or never will


@nightly_asset("act", {"duckdb", "mlflow"}, deps=["nightly_report"])
def pruned_home(context: dg.AssetExecutionContext, store: Store) -> Result:
    """The home without the files, per-account rows and models of old dates. Landed facts and champions stay."""
    settings, tracker = Settings(), store.tracker()
    prune_tables(store.home, settings.keep_table_dates, spare=crawl_date(context))
    metadata = {
        "folders": prune_datasets(store.home, settings.keep_dates),
        "models": sum(tracker.prune_models(name, settings.keep_models) for name in RECIPES),
    }
    return result(store, metadata)


@dg.sensor(minimum_interval_seconds=60, default_status=dg.DefaultSensorStatus.RUNNING)
def dead_runs(context: dg.SensorEvaluationContext) -> dg.SkipReason:
    """Ends the runs whose process was killed. Runs queue, so one that stayed open would hold up every night."""
    return dg.SkipReason(f"{fail_dead_runs(Home.configured(), context.instance)} dead run(s) ended.")


def fail_dead_runs(home: Home, instance: dg.DagsterInstance) -> int:
    """A run's process holds the run's lock for as long as it lives. Returns how many runs had lost theirs."""
    late = dg.RunsFilter(statuses=_UNDER_WAY, updated_before=datetime.now(UTC) - TIME_TO_START)
    locks = {
        *home.run_locks.glob("*.lock"),
        *(home.run_locks / f"{run.run_id}.lock" for run in instance.get_runs(late)),
    }
    ended = 0
    for lock in filter(is_free, locks):
        run = instance.get_run_by_id(lock.stem)
        if run and run.status in _UNDER_WAY:
            instance.report_run_failed(run, "The run's process was killed.")
            ended += 1
        lock.unlink(missing_ok=True)
    return ended
