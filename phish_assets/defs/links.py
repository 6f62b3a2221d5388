"""Keeps the links between the two UIs pointing at the ports that they are served on now."""

import re

import dagster as dg

from phish_assets.settings import Settings
from phish_assets.store.home import Home

_RECENT = 100  # materializations of each asset
_DAGSTER = re.compile(r"(?<=http://127\.0\.0\.1:)\d+(?=/runs/)")
_MLFLOW = re.compile(r"(?<=http://127\.0\.0\.1:)\d+(?=/#/experiments/)")


def refresh_links(home: Home, instance: dg.DagsterInstance, settings: Settings) -> None:
    """Rewrite MLflow's tags. Dagster's events cannot change, so each date's last is reported again with new links."""
    from phish_assets.training.tracking import Tracker

    client = Tracker.client_of(home)
    experiments = [found.experiment_id for found in client.search_experiments(filter_string="name LIKE 'phish-%'")]
    for run in client.search_runs(experiments) if experiments else []:
        for name, value in run.data.tags.items():
            moved = _DAGSTER.sub(str(settings.dagster_port), value)
            if moved != value and run.data.tags.get("phish.home") == str(home.root):
                client.set_tag(run.info.run_id, name, moved)
    for key in [] if home.tracking_uri.startswith("http") else instance.get_asset_keys():
        made = [record.asset_materialization for record in instance.fetch_materializations(key, _RECENT).records]
        latest = {event.partition: event for event in reversed(made) if event}
        for event in sorted(latest.values(), key=lambda event: event.partition or ""):
            links = {name: entry for name, entry in event.metadata.items() if isinstance(entry, dg.UrlMetadataValue)}
            port = str(settings.mlflow_port)
            renewed = {name: dg.MetadataValue.url(_MLFLOW.sub(port, str(link.url))) for name, link in links.items()}
            if renewed != links:
                metadata = {**event.metadata, **renewed}
                instance.report_runless_asset_event(
                    dg.AssetMaterialization(key, None, metadata, event.partition, event.tags)
                )
