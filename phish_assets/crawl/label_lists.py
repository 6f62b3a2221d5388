"""Follows the configured label lists, landing only what each has changed."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date, timedelta

import polars as pl

from phish_assets.clock import now
from phish_assets.errors import PhishError
from phish_assets.frames import among
from phish_assets.sources.files import SANCTION
from phish_assets.sources.live.lists import OtherChain, fetch_list
from phish_assets.sources.live.settings import LiveSettings
from phish_assets.store.conflicts import require_chain
from phish_assets.store.home import Home
from phish_assets.store.recording import catch_up, record
from phish_assets.store.warehouse import query, reading

# A list that loses more than this share of its entries is likelier broken or tampered with than corrected.
_MOST_LOST = 0.2
_FEWEST_DROPPED = 3  # a short list may drop one or two
_WATCHED_FOR = timedelta(days=30)  # so that it cannot lose them a little each night either

_LABELS = "SELECT address, label, kind FROM source_labels_on($day) WHERE source = $source"
# Each date states all of an address's names.
_NAMES = """
SELECT DISTINCT address, name, service FROM names_facts WHERE source = $source AND crawl_date <= $day
QUALIFY crawl_date = max(crawl_date) OVER (PARTITION BY address) AND name IS NOT NULL
"""
_TRUSTED_SINCE = """
SELECT coalesce(max(crawl_date) FILTER (accepted), min(crawl_date), $day) FROM list_reads_facts
WHERE name = $name AND problem IS NULL AND crawl_date <= $day
"""


@dataclass(frozen=True)
class ListUpdate:
    name: str
    labels: int = 0
    names: int = 0
    changed: int = 0
    dropped: int = 0
    skipped: list[str] = field(default_factory=list)  # why each bad entry could not be read
    problem: str | None = None


def update_lists(home: Home, day: date, settings: LiveSettings) -> list[ListUpdate]:
    """Read every configured list, and return what each changed."""
    require_chain(home)
    catch_up(home, day)
    return [_update(home, day, name, settings, accept=False) for name in settings.lists]


def accept_lists(home: Home, day: date, settings: LiveSettings, names: Collection[str]) -> list[ListUpdate]:
    """Read the named lists, and take them as they are now, however much they have lost."""
    if unknown := [name for name in names if name not in settings.lists]:
        configured = ", ".join(settings.lists) or "none"
        raise PhishError(f"PHISH_LABEL_LISTS has no list named {unknown[0]}. It has {configured}.")
    catch_up(home, day)
    return [_update(home, day, name, settings, accept=True) for name in names]


def _update(home: Home, day: date, name: str, settings: LiveSettings, accept: bool) -> ListUpdate:
    source = f"list:{name}"  # never an import's name, whose labels the list would seem to have dropped
    read, problem = {"name": name, "read_at": now(), "accepted": accept}, None
    with reading(home):
        since = max(day - _WATCHED_FOR, query(home, _TRUSTED_SINCE, name=name, day=day).item())
        (held_labels, held_names), earlier = _held(home, source, day), _held(home, source, since)
    try:
        labels, names, skipped = fetch_list(name, settings)
        if not accept:
            _refuse_a_great_loss(name, _entries(held_labels, held_names), _entries(labels, names), "")
            _refuse_a_great_loss(name, _entries(*earlier), _entries(labels, names), f" on {since}")
    except OtherChain as error:  # whatever it gave before is taken back
        labels, names, skipped = held_labels.clear(), held_names.clear(), []
        problem = f"The list {name} is not used: {error}"
    except PhishError as error:
        problem = f"{error} It keeps its last good state."
        record(home, source, day, {"list_reads": pl.DataFrame([read | {"problem": problem}])})
        return ListUpdate(name, problem=problem)
    label_changes, name_changes = _changes(held_labels, labels), _name_changes(held_names, names)
    dropped = label_changes["label"].null_count() + name_changes["name"].null_count()
    changed = label_changes.height + name_changes.height - dropped
    counts = {"entries": labels.height + names.height, "changed": changed, "dropped": dropped, "skipped": len(skipped)}
    news = {"labels": label_changes.with_columns(stated_at=now()), "names": name_changes}
    record(
        home,
        source,
        day,
        news
        | {"list_reads": pl.DataFrame([read | counts | {"problem": problem}], schema_overrides={"problem": pl.String})},
    )
    return ListUpdate(name, labels.height, names.height, changed, dropped, skipped, problem)


def _held(home: Home, source: str, day: date) -> tuple[pl.DataFrame, pl.DataFrame]:
    return query(home, _LABELS, day=day, source=source), query(home, _NAMES, day=day, source=source)


def _entries(labels: pl.DataFrame, names: pl.DataFrame) -> pl.DataFrame:
    """Return what a list says of each address, leaving out the wording of names and notes."""
    standing = pl.when("service").then(pl.lit("service")).otherwise(pl.lit("named"))
    return pl.concat([labels.select("address", "label"), names.select("address", label=standing).unique()])


def _refuse_a_great_loss(name: str, held: pl.DataFrame, listed: pl.DataFrame, when: str) -> None:
    lost = held.join(listed, on=["address", "label"], how="anti")
    flipped = lost.join(listed, on="address", how="semi").height
    if lost.height > _MOST_LOST * held.height and (flipped or lost.height >= _FEWEST_DROPPED):
        raise PhishError(
            f"The list {name} has dropped {lost.height - flipped:,} and relabelled {flipped:,} of the {held.height:,} "
            f"addresses that it had{when}. If that is right, run `phish lists --accept {name}`."
        )


def _name_changes(held: pl.DataFrame, listed: pl.DataFrame) -> pl.DataFrame:
    """Return all names of each address whose names changed. A row of nulls takes back what they do not replace."""
    changed = pl.concat([held, listed]).filter(pl.struct(pl.all()).is_unique())["address"]
    slots = [rows.select("address", sanction=pl.col("name") == SANCTION) for rows in (held, listed)]
    gone = slots[0].join(slots[1], on=["address", "sanction"], how="anti").select("address").unique()
    return pl.concat([listed.filter(among("address", changed)), gone], how="diagonal").sort("address", "name")


def _changes(held: pl.DataFrame, listed: pl.DataFrame) -> pl.DataFrame:
    """Return the listed rows that are news, and a row of nulls for each address that is no longer listed."""
    news = listed.join(held, on=held.columns, how="anti", nulls_equal=True)
    gone = held.select("address").join(listed, on="address", how="anti")
    return pl.concat([news, gone], how="diagonal").sort("address")
