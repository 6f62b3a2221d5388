"""Histories in shards: folders that never change, each with some accounts and all that is derived from them.

A history is written once. While its rows stay the same, each date finds its features, graphs and scores in place.
"""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from itertools import starmap
from pathlib import Path

import polars as pl

from phish_assets.chain.facts import conform
from phish_assets.chain.token_facts import KINDS
from phish_assets.code_version import code_version
from phish_assets.features.effects import EFFECT_FACTS
from phish_assets.parts import in_parts
from phish_assets.store.dataset import ACCOUNTS, Dataset
from phish_assets.store.derived_files import UNREADABLE, fingerprint, is_intact, read_table, save_dataset, write_table
from phish_assets.store.facts import parties_of
from phish_assets.store.histories import held_accounts, read_effects, read_transactions
from phish_assets.store.home import Home
from phish_assets.store.landing import Batch
from phish_assets.store.warehouse import query, reading

SHARD_ROWS = 250_000
MOST_SMALL_SHARDS = 16

_PLACES = pl.Schema(
    {"address": str, "transactions": int, "history": pl.UInt64, "shard": str, "row": pl.UInt32, "shard_rows": int}
)
# The kinds of fact that make up a history, and the columns that say whose.
_PARTIES = {name: KINDS[name].parties for name in ("transactions", "coverage", "fact_coverage", *EFFECT_FACTS)}


def update(home: Home, crawl_date: date) -> tuple[pl.DataFrame, int]:
    """Return the date's accounts with their places in shards, and how many of them had to be written."""
    with reading(home):
        accounts = held_accounts(home, crawl_date)
        files = loaded_files(home, crawl_date)
        places = unchanged(home, crawl_date, accounts, files)
        places = _worth_keeping(places) if places.height < accounts.height else places
        sound = [name for name in places["shard"].unique() if is_sound(home.datasets / name)]
        places = places.filter(pl.col("shard").is_in(sound))
        new = accounts.join(places, on="address", how="anti")
        datasets = _read(home, crawl_date, new, everyone=not places.height)
    accounts = accounts.join(pl.concat([places, *(_write(home, each) for each in datasets)]), "address").sort("address")
    _files_of(target := manifest(home, crawl_date)).unlink(missing_ok=True)
    write_table(accounts, target)
    write_table(files, _files_of(target))
    return accounts, new.height


def manifest(home: Home, crawl_date: date) -> Path:
    return home.datasets / f"{crawl_date}.parquet"


def is_sound(folder: Path) -> bool:
    """Return whether the folder holds a whole dataset. A damaged one is deleted."""
    if is_intact(folder):
        folder.touch()  # spares it from pruning while this run uses it
        return True
    shutil.rmtree(folder, ignore_errors=True)
    return False


def _files_of(manifest: Path) -> Path:
    """Return the table of the landed files that a manifest reflects."""
    return manifest.with_suffix(".files.parquet")


def loaded_files(home: Home, crawl_date: date) -> pl.DataFrame:
    """Return the landed files that make up the histories of a date."""
    known = "FROM loaded_facts WHERE left(batch, 10)::DATE <= $day AND part IN $parts"
    return query(home, known, day=crawl_date, parts=list(_PARTIES))


def unchanged(home: Home, crawl_date: date, accounts: pl.DataFrame, files: pl.DataFrame) -> pl.DataFrame:
    """Return the places, in the nearest date's manifest, of those accounts whose history is the same on this date."""
    dates = (date.fromisoformat(path.stem) for path in home.datasets.glob("????-??-??.parquet"))
    for nearest in sorted(dates, key=lambda day: (abs(day - crawl_date), day)):
        with suppress(*UNREADABLE):
            places, seen = read_table(path := manifest(home, nearest)), read_table(_files_of(path))
            break
    else:
        return _PLACES.to_frame()
    places = places.select(*_PLACES).filter(pl.col("shard").str.contains(code_version(update)))
    places = places.join(accounts, on="address", how="semi")
    differing = [(Batch(home.landing / id), part) for id, part in {*files.rows()} ^ {*seen.rows()}]
    if not differing:
        return places
    touched = places
    if all(batch.path(part).exists() for batch, part in differing):  # else one was withdrawn
        touched = places.filter(pl.col("address").is_in(_parties(home, crawl_date, differing).implode()))
    as_now = _read(home, crawl_date, accounts.join(touched, on="address", how="semi"))
    same = (touched.join(_digests(each), ["address", "history"], "semi") for each in as_now)
    return pl.concat([places.join(touched, on="address", how="anti"), *same])


def _parties(home: Home, crawl_date: date, files: list[tuple[Batch, str]]) -> pl.Series:
    """Return the addresses whose histories these files may change."""
    named = (pl.scan_parquet(batch.path(part), glob=False).select(_PARTIES[part]).unpivot() for batch, part in files)
    parties = pl.concat(named).select(pl.col("value").unique()).collect().to_series().drop_nulls()
    # A mint names the buyer alone, and yet makes a sale of the payment in the seller's history.
    if transfers := [batch.path(part) for batch, part in files if part == "token_transfers"]:
        hashes = pl.scan_parquet(transfers, glob=False).select(pl.col("hash").drop_nulls().unique()).collect()
        parties = parties.append(parties_of(home, crawl_date, hashes.to_series(), pl.Series(dtype=pl.String)))
    # A copy that does not name the contract which it created can still add to that contract's history.
    created = query(
        home, "SELECT from_address, created_address FROM transaction_versions WHERE created_address NOTNULL"
    )
    return parties.append(created.filter(pl.col("from_address").is_in(parties.implode()))["created_address"])


def _worth_keeping(places: pl.DataFrame) -> pl.DataFrame:
    """Return the places but for those in mostly outdated shards and in too many small ones, which can then go."""
    places = places.filter(2 * pl.col("transactions").sum().over("shard") >= pl.col("shard_rows"))
    is_small = pl.col("shard_rows") < SHARD_ROWS // 4
    return places.remove(is_small) if places.filter(is_small)["shard"].n_unique() > MOST_SMALL_SHARDS else places


def _read(home: Home, crawl_date: date, accounts: pl.DataFrame, everyone: bool = False) -> Iterator[Dataset]:
    """Read the accounts' histories now, and return them a shard's worth at a time.

    They have no labels, as labels change while a history stays the same.
    """
    if not accounts.height:
        return iter([])
    addresses = None if everyone else accounts["address"].to_list()
    rows, owners = read_transactions(home, crawl_date, addresses), pl.col("account").unique().alias("address")
    effects = read_effects(home, crawl_date, rows, addresses)
    idle = accounts.select("address").join(rows.lazy().select(owners).collect(), on="address", how="anti")

    def dataset(number: int, part: pl.DataFrame) -> Dataset:
        members = pl.concat([part.select(owners), idle.clear() if number else idle])
        members = accounts.select("address", "complete").join(members, on="address", how="semi").sort("address")
        return Dataset.of(conform(members, ACCOUNTS), part, effects)

    return starmap(dataset, enumerate(in_parts(rows, pl.col("account"), SHARD_ROWS) if rows.height else [rows]))


def _write(home: Home, dataset: Dataset) -> pl.DataFrame:
    """Write a new shard, and return its accounts' places."""
    known = _digests(dataset)
    folder = save_dataset(dataset, home.datasets / f"shard-{code_version(update)}-{fingerprint(known)}").folder
    places = known.with_row_index("row").with_columns(shard=pl.lit(folder.name), shard_rows=dataset.histories.height)
    return conform(places, _PLACES)


def _digests(dataset: Dataset) -> pl.DataFrame:
    """Return each account with the number of its `transactions`, and as `history` a digest of all its rows and
    of whether they are complete."""
    rows = pl.concat(
        table.select("owner", history=table.drop("owner").hash_rows(), transactions=int(table is dataset.histories))
        for table in (dataset.histories, dataset.effects, dataset.accounts.select("complete").with_row_index("owner"))
    )
    return dataset.accounts.select("address").hstack(dataset.per_account(rows.group_by("owner").sum()).fill_null(0))
