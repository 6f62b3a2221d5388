"""Which histories a night's models are trained on.

The answer depends on the facts alone, and not on which nights were run, so that backfills agree in any order.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, Protocol

import polars as pl

from phish_assets.features.behaviour import behaviour_features
from phish_assets.features.profile import Profile, drift
from phish_assets.files import atomic_file
from phish_assets.graphs.graph_set import GraphSet
from phish_assets.store.dataset import Dataset
from phish_assets.store.derived_files import UNREADABLE, StoredDataset, derived_file, write_derived
from phish_assets.store.home import Home
from phish_assets.store.snapshots import Snapshot, missing, open_dataset, open_snapshot, take_snapshot
from phish_assets.store.warehouse import named_query, query
from phish_assets.training.splits import shortfall


class RetrainingSettings(Protocol):
    retrain_days: int
    retrain_labels: float
    retrain_drift: float
    training_rows: int


@dataclass(frozen=True)
class Trigger:
    """Models are trained on the store as it was on `crawl_date`."""

    crawl_date: date
    why: str


def planned_trigger(arrivals: Mapping[date, tuple[int, int]], night: date, settings: RetrainingSettings) -> Trigger:
    """Return the last date that called for training. `arrivals` counts each date's labels: all, and the analyst's."""
    day = min([night, *arrivals])
    trigger, known, fresh = Trigger(day, "the first histories"), arrivals.get(day, (0, 0))[0], 0
    while (day := day + timedelta(days=1)) <= night:
        labels, corrections = arrivals.get(day, (0, 0))
        fresh += labels
        causes = {
            "a label by the analyst": corrections > 0,
            f"{fresh:,} new labels": fresh > settings.retrain_labels * known,
            f"{settings.retrain_days} days since the last": (day - trigger.crawl_date).days >= settings.retrain_days,
        }
        if why := next((cause for cause, holds in causes.items() if holds), None):
            trigger, known, fresh = Trigger(day, why), known + fresh, 0
    return trigger


def choose_training_set(
    home: Home, night: date, settings: RetrainingSettings, inputs: Iterable[Callable[[Dataset], Any]] = ()
) -> tuple[StoredDataset, Trigger]:
    """Pool a night's training histories, with the per-account `inputs` that their shards hold.

    `training_set` then finds the dataset again.
    """
    arrivals = {day: (labels, mine) for day, labels, mine in query(home, named_query("label_arrivals")).iter_rows()}
    trigger = planned_trigger(arrivals, night, settings)
    chosen = tonight = open_snapshot(home, night).sample(settings.training_rows)
    if trigger.crawl_date < night:
        chosen = take_snapshot(home, trigger.crawl_date).sample(settings.training_rows)
        if why := _outgrown(chosen, tonight, settings):
            chosen, trigger = tonight, Trigger(night, why)
    dataset = chosen.dataset()
    for derive in inputs:
        if not (target := derived_file(dataset, derive)).exists():
            write_derived(_gathered(chosen, derive) if len(dataset) else derive(dataset), target)
    with atomic_file(home.datasets / f"{night}.training") as pointer:
        pointer.write_text(dataset.folder.name)
    return dataset, trigger


def training_set(home: Home, night: date) -> StoredDataset:
    try:
        return open_dataset(home.datasets / (home.datasets / f"{night}.training").read_text())
    except UNREADABLE as error:
        raise missing("training_histories", night) from error


def _outgrown(earlier: Snapshot, tonight: Snapshot, settings: RetrainingSettings) -> str | None:
    """Return why the earlier histories no longer serve, if they do not."""
    before, now = (each.accounts.drop_nulls("label")["address", "label", "history"] for each in (earlier, tonight))
    if before.equals(now):
        return None
    if shortfall(earlier.dataset()):
        return "too little data before"
    distance = max(drift(_labelled(earlier), _labelled(tonight)).values(), default=0)
    return f"a drift of {distance:.2f} in the labelled accounts" if distance > settings.retrain_drift else None


def _labelled(snapshot: Snapshot) -> Profile:
    """Return the labelled accounts' behaviour. A feature that an account lacks counts as a value of its own."""
    features = snapshot.table(behaviour_features).filter(snapshot.accounts["label"].is_not_null())
    return Profile.of(features.select(pl.all().fill_null(-1e30)))


def _gathered(snapshot: Snapshot, derive: Callable[[Dataset], Any]) -> pl.DataFrame | GraphSet:
    """Return the snapshot's rows of a table, or its graphs, from the files in its shards."""
    shards = snapshot.accounts.with_row_index("owner").partition_by("shard")
    parts = [
        derive(StoredDataset(snapshot.home.datasets / rows["shard"][0]))[rows["row"].to_numpy()] for rows in shards
    ]
    whole = GraphSet.concat(parts) if isinstance(parts[0], GraphSet) else pl.concat(parts)
    return whole[pl.concat(shards)["owner"].arg_sort().to_numpy()]
