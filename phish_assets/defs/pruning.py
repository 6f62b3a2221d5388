"""The asset that keeps an unattended home from growing."""

from datetime import UTC, datetime, timedelta

import dagster as dg

from phish_assets.defs.dead_runs import NIGHTLY_TAGS
from phish_assets.defs.partitions import crawl_date
from phish_assets.defs.resources import Configuration, MLflow, Store
from phish_assets.defs.shared import RETRIES, Result, nightly_asset, result
from phish_assets.models.registry import RECIPES
from phish_assets.store.pruning import prune_datasets, prune_evidence, prune_tables


@nightly_asset("upkeep", {"duckdb", "mlflow"}, deps=["nightly_report"], retry_policy=RETRIES)
def pruned_home(context: dg.AssetExecutionContext, store: Store, settings: Configuration, mlflow: MLflow) -> Result:
    """Housekeeping: deletes old dates' derived files, per-account rows, models, expired evidence from blocks and
    repeated Dagster runs. Ethereum data as it was collected, every champion and each partition's status stay."""
    home, keep = store.home, settings.pipeline
    prune_tables(home, keep.keep_table_dates, spare=crawl_date(context))
    deleted = {
        "runs": prune_runs(context.instance, datetime.now(UTC) - timedelta(days=keep.keep_table_dates)),
        "folders": prune_datasets(home, keep.keep_dates),
        "files of evidence": prune_evidence(home),
    }
    tracker = mlflow.tracker(home)
    deleted["models"] = sum(tracker.prune_models(name, keep.keep_models) for name in RECIPES)
    return result(store, list(deleted.values()), deleted)


def prune_runs(instance: dg.DagsterInstance, before: datetime) -> int:
    """Delete our old runs whose work a later run did again with success. The others hold their partitions' status."""
    redone, deleted = set(), 0
    for record in instance.get_run_records(dg.RunsFilter(tags=NIGHTLY_TAGS)):  # newest first
        run = record.dagster_run
        work = run.job_name, run.tags.get("dagster/partition"), frozenset(run.asset_selection or ())
        if work in redone and record.update_timestamp < before:
            instance.delete_run(run.run_id)
            deleted += 1
        elif run.is_success and not run.parent_run_id:
            redone.add(work)
    return deleted
