"""Histories in shards: folders that never change, each with some accounts' facts and all that is derived from them.

While an account's facts stay the same, each date finds its features, graphs, scores and evidence in place.
"""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from functools import cached_property
from pathlib import Path

import polars as pl
from polars import col

from phish_assets.chain.facts import TIME, conform
from phish_assets.chain.token_facts import Facts
from phish_assets.chain.units import digests, held_accounts, histories
from phish_assets.code_version import code_version
from phish_assets.frames import among, reindex_by_address
from phish_assets.store.derived_files import (
    UNREADABLE,
    StoredDataset,
    fingerprint,
    is_sound,
    read_table,
    save_dataset,
    write_table,
)
from phish_assets.store.facts import read_facts
from phish_assets.store.histories import dataset_of
from phish_assets.store.home import Home
from phish_assets.store.increments import held_on, loaded_files, touched_by
from phish_assets.store.locks import locked
from phish_assets.store.warehouse import reading

MOST_SMALL_SHARDS = 16

# `complete` is null for an account of which only other facts than transactions are held.
PLACES = pl.Schema(
    {"address": pl.String(), "complete": pl.Boolean(), "history_until": TIME, "transactions": pl.Int64()}
    | {"history": pl.UInt64(), "shard": pl.String(), "row": pl.UInt32(), "shard_rows": pl.Int64()}
)


class Shard(StoredDataset):
    """Some accounts without their labels, as labels change while a history stays the same."""

    @cached_property
    def facts(self) -> Facts:
        return Facts({kind: read_table(self.folder / f"{kind}.parquet") for kind in _kinds_in(self.folder)})


def update(home: Home, crawl_date: date) -> tuple[pl.DataFrame, int]:
    """Return the PLACES of all accounts that are held by a date, and how many of them had to be written."""
    with locked(home, "datasets"):
        with reading(home):
            held, files = held_on(home, crawl_date), loaded_files(home, crawl_date)
            tokens = read_facts(home, crawl_date, kinds=["tokens"])["tokens"]
            before, touched = _nearest(home, crawl_date, files, tokens)
            before = before.filter(among("address", held))
            doubtful = before if touched is None else before.filter(among("address", touched))
            kept = before.join(doubtful, "address", "anti")
            facts = _read(home, crawl_date, read := _lacking(held, kept), held)
            kept = pl.concat([kept, *_unchanged(home, facts, doubtful)])
            kept = _worth_keeping(kept, home) if kept.height < len(held) else kept
            kept = kept.filter(among("shard", [name for name in {*kept["shard"]} if _is_sound(home.datasets / name)]))
            if not (new := _lacking(held, kept)).is_in(read.implode()).all():
                facts = _read(home, crawl_date, new, held)
        written = (_write(home, unit) for unit in histories(facts, new, home.unit_rows))
        places = pl.concat([kept, *written]).sort("address")
        _record(home, crawl_date, "files").unlink(missing_ok=True)
        for name, rows in {"places": places, "tokens": tokens, "files": files}.items():  # the last makes them valid
            write_table(rows, _record(home, crawl_date, name))
    return places, len(new)


def _record(home: Home, crawl_date: date, name: str) -> Path:
    """Return the table of a date's `places`, or of the landed `files` or the `tokens` that those reflect."""
    return home.datasets / f"{crawl_date}.{name}.parquet"


def _nearest(
    home: Home, crawl_date: date, files: pl.DataFrame, tokens: pl.DataFrame
) -> tuple[pl.DataFrame, pl.Series | None]:
    """Return the places of the nearest date that has any, and whose facts may differ on this one: None for anyone's."""
    dates = (date.fromisoformat(path.name[:10]) for path in home.datasets.glob("*.places.parquet"))
    for day in sorted(dates, key=lambda day: (abs(day - crawl_date), day)):
        with suppress(*UNREADABLE):
            places, seen, named = (read_table(_record(home, day, name)) for name in ("places", "files", "tokens"))
            break
    else:
        return PLACES.to_frame(), None
    places = places.filter(col("shard").str.contains(code_version(update)))
    if places.is_empty():
        return PLACES.to_frame(), None
    return places, touched_by(home, crawl_date, _differing(files, seen), _differing(tokens, named)["token"])


def _differing(rows: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([rows, others]).unique(keep="none")


def _lacking(held: pl.Series, places: pl.DataFrame) -> pl.Series:
    return held.filter(~held.is_in(places["address"].implode()))


def _read(home: Home, crawl_date: date, accounts: pl.Series, held: pl.Series) -> Facts:
    """Return at least these accounts' facts. If they are most of those held, a search costs more than it saves."""
    if accounts.is_empty():
        return Facts()
    return read_facts(home, crawl_date, None if 2 * len(accounts) > len(held) else accounts.to_list())


def _unchanged(home: Home, facts: Facts, places: pl.DataFrame) -> Iterator[pl.DataFrame]:
    ends = reindex_by_address(facts["coverage"], places["address"])["until"]
    for unit in histories(facts, places["address"].filter(ends.eq_missing(places["history_until"])), home.unit_rows):
        accounts = held_accounts(unit)
        now = pl.DataFrame({"address": accounts, "history": digests(unit, accounts)})
        yield places.join(now, now.columns, "semi")


def _worth_keeping(places: pl.DataFrame, home: Home) -> pl.DataFrame:
    """Return the places but for those in mostly outdated shards and in too many small ones, which can then go."""
    places = places.filter(2 * col("transactions").sum().over("shard") >= col("shard_rows"))
    is_small = col("shard_rows") < home.unit_rows // 8
    return places.remove(is_small) if places.filter(is_small)["shard"].n_unique() > MOST_SMALL_SHARDS else places


def _write(home: Home, unit: Facts) -> pl.DataFrame:
    """Write a new shard, and return its accounts' places."""
    accounts = held_accounts(unit)
    dataset = dataset_of(unit, accounts, home.chain)
    sizes = dataset.per_account(dataset.histories.group_by("owner").len("transactions")).fill_null(0)
    spans = reindex_by_address(unit["coverage"], accounts).select("address", "complete", history_until="until")
    known = spans.hstack(sizes).with_columns(history=digests(unit, accounts))
    folder = home.datasets / f"shard-{code_version(update)}-{fingerprint(known)}"
    kinds = [kind for kind, rows in unit.items() if rows.height]
    for name, rows in {"kinds": pl.DataFrame({"kind": kinds}), **{kind: unit[kind] for kind in kinds}}.items():
        write_table(rows, folder / f"{name}.parquet")
    save_dataset(dataset, folder)
    places = known.with_row_index("row").with_columns(shard=pl.lit(folder.name), shard_rows=dataset.histories.height)
    return conform(places, PLACES)


def _kinds_in(folder: Path) -> list[str]:
    return read_table(folder / "kinds.parquet")["kind"].to_list()


def _is_sound(folder: Path) -> bool:
    with suppress(*UNREADABLE):
        return is_sound(folder, _kinds_in(folder))
    return False
