"""The report's copy in MLflow, which also serves it to Dagster: a browser follows no link from a site to a file."""

from collections.abc import Mapping
from pathlib import Path

from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from phish_assets.training.tracking import Tracker


def log_report(tracker: Tracker, page: Path, counts: Mapping[str, int], tags: Mapping[str, str], keep: int) -> str:
    """Log a run with the page and the night's counts. Returns the page's URL. Older runs keep only their counts."""
    client = tracker.client
    with tracker.exclusive("report"):
        with tracker.run("report", {**tags, "report": "kept"}, "The night's alerts, as a page.", resume=True) as run_id:
            client.log_artifact(run_id, str(page))
            for name, count in counts.items():
                client.log_metric(run_id, f"alerts.{name}", count)
        kept = client.search_runs([tracker.experiment_id], "tags.report = 'kept'")
        ours = [run for run in kept if run.data.tags["phish.home"] == str(tracker.home.root)]
        # By date, so that a backfill does not push out the newest nights; a rerun replaces its date's page.
        newest = {run.data.tags["crawl_date"]: run.info.run_id for run in reversed(ours)}
        wanted = {run_id, *(newest[night] for night in sorted(newest)[-keep:])}
        for run in ours:
            if run.info.run_id not in wanted:
                get_artifact_repository(run.info.artifact_uri).delete_artifacts()
                client.set_tag(run.info.run_id, "report", "pruned")
    return tracker.url(run_id, page.name)
