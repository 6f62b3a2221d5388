"""The asset that writes the night's page."""

import dagster as dg

from phish_assets.alerts.queue import Queue
from phish_assets.defs.night_status import note_end
from phish_assets.defs.partitions import crawl_date
from phish_assets.defs.resources import Configuration, MLflow, Store
from phish_assets.defs.shared import RETRIES, Result, nightly_asset, result


@nightly_asset("review", {"html", "mlflow"}, deps=["alerts", "feature_drift"], retry_policy=RETRIES)
def nightly_report(context: dg.AssetExecutionContext, store: Store, mlflow: MLflow, settings: Configuration) -> Result:
    """One self-contained page: the queue, what changed, what was screened, crawl health, drift and the models."""
    from phish_assets.pages.report import write_report
    from phish_assets.pages.report_run import log_report

    queue, review = Queue.of(store.home, crawl_date(context)), settings.review
    page = write_report(store.home, queue, review)
    url = log_report(mlflow.tracker(store.home), page, queue.counts, mlflow.tags(context), review.keep_reports)
    metadata = {
        "report": dg.MetadataValue.url(url),
        "file": dg.MetadataValue.path(page),
        "notice": f"The report is {page}",
    }
    note_end(store.home, context.run.run_id)
    return result(store, page.read_text(encoding="utf-8"), metadata)
