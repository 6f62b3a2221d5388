"""The asset that writes the night's page."""

import dagster as dg

from phish_assets.alerts.queue import Queue
from phish_assets.alerts.settings import ReviewSettings
from phish_assets.defs.partitions import crawl_date
from phish_assets.defs.resources import MLflow, Store
from phish_assets.defs.shared import Result, nightly_asset, result, run_tags


@nightly_asset("review", {"html", "mlflow"}, deps=["alerts", "feature_drift"])
def nightly_report(context: dg.AssetExecutionContext, store: Store, mlflow: MLflow) -> Result:
    """One self-contained page: the queue, what changed, what was screened, crawl health, drift and the models."""
    from phish_assets.pages.report import write_report
    from phish_assets.pages.report_run import log_report

    queue, settings = Queue.of(store.home, crawl_date(context)), ReviewSettings()
    page = write_report(store.home, queue, settings)
    url = log_report(mlflow.tracker(store.home), page, queue.counts, run_tags(context), settings.keep_reports)
    metadata = {
        "report": dg.MetadataValue.url(url),
        "file": dg.MetadataValue.path(page),
        "notice": f"The report is {page}",
    }
    return result(store, metadata)
