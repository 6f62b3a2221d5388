"""The asset that keeps an unattended home from growing."""

from datetime import UTC, datetime, timedelta

import dagster as dg

from phish_assets.defs.partitions import crawl_date
from phish_assets.defs.resources import MLflow, Store
from phish_assets.defs.schedules import NIGHTLY_TAGS
from phish_assets.defs.shared import Result, nightly_asset, result
from phish_assets.models.registry import RECIPES
from phish_assets.settings import Settings
from phish_assets.store.pruning import prune_datasets, prune_tables


@nightly_asset("upkeep", {"duckdb", "mlflow"}, deps=["nightly_report"])
def pruned_home(context: dg.AssetExecutionContext, store: Store, mlflow: MLflow) -> Result:
    """Housekeeping: deletes the files, per-account rows, models and Dagster runs of old dates. Ethereum data as it
    was collected, and every champion, stay."""
    settings = Settings()
    prune_tables(store.home, settings.keep_table_dates, spare=crawl_date(context))
    long_ago = datetime.now(UTC) - timedelta(days=settings.keep_table_dates)
    old_runs = context.instance.get_run_ids(dg.RunsFilter(tags=NIGHTLY_TAGS, updated_before=long_ago))
    for run_id in old_runs:
        context.instance.delete_run(run_id)
    folders, tracker = prune_datasets(store.home, settings.keep_dates), mlflow.tracker(store.home)
    models = sum(tracker.prune_models(name, settings.keep_models) for name in RECIPES)
    return result(store, {"runs": len(old_runs), "folders": folders, "models": models})
