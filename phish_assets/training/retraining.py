"""Which histories a night's models are trained on.

The answer depends on the facts alone, and not on which nights were run, so that backfills agree in any order.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import polars as pl

from phish_assets.features.behaviour import behaviour_features
from phish_assets.features.profile import Profile
from phish_assets.files import atomic_file
from phish_assets.settings import Settings
from phish_assets.store.dataset import Dataset
from phish_assets.store.derived_files import UNREADABLE
from phish_assets.store.home import Home
from phish_assets.store.snapshots import Snapshot, missing, open_dataset, open_snapshot, take_snapshot
from phish_assets.store.warehouse import named_query, query
from phish_assets.training.splits import shortfall


@dataclass(frozen=True)
class Trigger:
    """Models are trained on the store as it was on `crawl_date`."""

    crawl_date: date
    why: str


def planned_trigger(arrivals: Mapping[date, tuple[int, int]], night: date, settings: Settings) -> Trigger:
    """The last date that called for training. `arrivals` has each date's new labels, and how many are the analyst's."""
    day = min([night, *arrivals])
    trigger, known, fresh = Trigger(day, "the first labels"), arrivals.get(day, (0, 0))[0], 0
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


def choose_training_set(home: Home, night: date) -> tuple[Dataset, Trigger]:
    """Decide for a night whose snapshot has been taken. `training_set` then finds the dataset again."""
    settings = Settings()
    arrivals = {day: (labels, mine) for day, labels, mine in query(home, named_query("label_arrivals")).iter_rows()}
    trigger = planned_trigger(arrivals, night, settings)
    chosen = tonight = open_snapshot(home, night).sample(settings.training_rows)
    if trigger.crawl_date < night:
        chosen = take_snapshot(home, trigger.crawl_date).sample(settings.training_rows)
        if shortfall(chosen.dataset()):
            chosen, trigger = tonight, Trigger(night, "too little data before")
        elif (distance := drift(chosen, tonight)) > settings.retrain_drift:
            chosen, trigger = tonight, Trigger(night, f"a drift of {distance:.2f} in the labelled accounts")
    dataset = chosen.dataset()
    assert dataset.folder is not None
    with atomic_file(home.datasets / f"{night}.training") as pointer:
        pointer.write_text(dataset.folder.name)
    return dataset, trigger


def training_set(home: Home, night: date) -> Dataset:
    try:
        return open_dataset(home.datasets / (home.datasets / f"{night}.training").read_text())
    except UNREADABLE as error:
        raise missing("training_histories", night) from error


def drift(before: Snapshot, after: Snapshot) -> float:
    """The largest Kolmogorov-Smirnov distance of any behavioural feature of the labelled accounts."""

    def profile(snapshot: Snapshot) -> Profile:
        features = snapshot.table(behaviour_features).filter(snapshot.accounts["label"].is_not_null())
        return Profile.of(features.select(pl.all().fill_null(-1e30)), np.ones(features.height))

    was, now = profile(before), profile(after)
    return max((was.distance(now, feature) for feature in now.percentiles), default=0.0)
