"""Keeps the links between the two UIs pointing at the ports that they are served on now."""

import re

import dagster as dg

from phish_assets.settings import Settings
from phish_assets.store.home import Home

_DAGSTER = re.compile(r"(?<=http://127\.0\.0\.1:)\d+(?=/runs/)")
_MLFLOW = re.compile(r"(?<=http://127\.0\.0\.1:)\d+(?=/#/experiments/)")


def refresh_links(home: Home, instance: dg.DagsterInstance, settings: Settings) -> None:
    """Rewrite MLflow's tags. Dagster's events cannot change, so an observation puts new links over the old."""
    from phish_assets.training.tracking import Tracker

    client = Tracker.client_of(home)
    experiments = [found.experiment_id for found in client.search_experiments(filter_string="name LIKE 'phish-%'")]
    for run in client.search_runs(experiments) if experiments else []:
        for name, value in run.data.tags.items():
            moved = _DAGSTER.sub(str(settings.dagster_port), value)
            if moved != value and run.data.tags.get("phish.home") == str(home.root):
                client.set_tag(run.info.run_id, name, moved)
    for key in [] if home.tracking_uri.startswith("http") else instance.get_asset_keys():
        records = [*instance.fetch_materializations(key, 100).records, *instance.fetch_observations(key, 100).records]
        latest = {record.partition_key: record for record in sorted(records, key=lambda record: record.timestamp)}
        for partition, record in latest.items():
            event = record.asset_materialization or record.asset_observation
            links = (
                {
                    name: str(entry.url)
                    for name, entry in event.metadata.items()
                    if isinstance(entry, dg.UrlMetadataValue)
                }
                if event
                else {}
            )
            moved_links = {name: _MLFLOW.sub(str(settings.mlflow_port), url) for name, url in links.items()}
            if moved_links != links:
                metadata = {name: dg.MetadataValue.url(url) for name, url in moved_links.items()}
                instance.report_runless_asset_event(dg.AssetObservation(key, partition=partition, metadata=metadata))
