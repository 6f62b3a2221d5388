"""Follows the configured label lists, landing only what each has changed."""

from dataclasses import dataclass
from datetime import date

import polars as pl

from phish_assets.clock import now
from phish_assets.errors import PhishError
from phish_assets.sources.live.lists import fetch_list
from phish_assets.sources.live.settings import LiveSettings
from phish_assets.store.home import Home
from phish_assets.store.recording import catch_up, record
from phish_assets.store.warehouse import query

_LABELS = "SELECT address, label FROM source_labels_on($day) WHERE source = $source"
_NAMES = """
SELECT address, name, service FROM names_facts WHERE source = $source AND crawl_date <= $day
QUALIFY row_number() OVER (PARTITION BY address ORDER BY crawl_date DESC, name NULLS LAST, service) = 1
    AND name IS NOT NULL
"""


@dataclass(frozen=True)
class ListUpdate:
    name: str
    labels: int = 0
    names: int = 0
    changed: int = 0
    dropped: int = 0
    problem: str | None = None


def update_lists(home: Home, day: date, settings: LiveSettings) -> list[ListUpdate]:
    catch_up(home, day)
    return [_update(home, day, name, settings) for name in settings.lists]


def _update(home: Home, day: date, name: str, settings: LiveSettings) -> ListUpdate:
    try:
        labels, names = fetch_list(name, settings)
    except PhishError as error:
        return ListUpdate(name, problem=f"{error} It keeps its last good state.")
    source = f"list:{name}"  # never an import's name, whose labels the list would seem to have dropped
    label_changes = _changes(query(home, _LABELS, day=day, source=source), labels)
    name_changes = _changes(query(home, _NAMES, day=day, source=source), names)
    record(home, source, day, {"labels": label_changes.with_columns(stated_at=now()), "names": name_changes})
    dropped = label_changes["label"].null_count() + name_changes["name"].null_count()
    return ListUpdate(name, labels.height, names.height, label_changes.height + name_changes.height - dropped, dropped)


def _changes(held: pl.DataFrame, listed: pl.DataFrame) -> pl.DataFrame:
    """The listed rows that are news, and a row of nulls for each address that is no longer listed."""
    news = listed.join(held, on=held.columns, how="anti", nulls_equal=True)
    gone = held.select("address").join(listed, on="address", how="anti")
    return pl.concat([news, gone], how="diagonal").sort("address")
