"""Histories in shards: folders that never change, each with some accounts and all that is derived from them.

A history is written once. While its rows stay the same, each date finds its features, graphs and scores in place.
"""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from pathlib import Path

import polars as pl

from phish_assets.chain.facts import conform
from phish_assets.chain.token_facts import KINDS
from phish_assets.code_version import code_version
from phish_assets.parts import in_parts
from phish_assets.store.dataset import ACCOUNTS, Dataset
from phish_assets.store.derived_files import UNREADABLE, fingerprint, is_intact, read_table, save_dataset, write_table
from phish_assets.store.histories import held_accounts, read_transactions
from phish_assets.store.home import Home
from phish_assets.store.landing import Batch
from phish_assets.store.locks import locked
from phish_assets.store.warehouse import query

SHARD_ROWS = 250_000
MOST_SMALL_SHARDS = 16

_PLACES = pl.Schema(
    {"address": str, "transactions": int, "history": pl.UInt64, "shard": str, "row": pl.UInt32, "shard_rows": int}
)
_PARTIES = {"transactions": KINDS["transactions"].parties, "coverage": ["address"]}  # of what makes up a history


def update(home: Home, crawl_date: date) -> tuple[pl.DataFrame, int]:
    """Return the date's accounts with their places in shards, and how many of them had to be written."""
    with locked(home, "load"):  # so that all queries see the same facts
        accounts = held_accounts(home, crawl_date)
        known = "FROM loaded_facts WHERE left(batch, 10)::DATE <= $day AND part IN $parts"
        files = query(home, known, day=crawl_date, parts=list(_PARTIES))
        places = _unchanged(home, crawl_date, files).join(accounts, on="address", how="semi")
        places = _worth_keeping(places) if places.height < accounts.height else places
        sound = [name for name in places["shard"].unique() if is_sound(home.datasets / name)]
        places = places.filter(pl.col("shard").is_in(sound))
        new = accounts.select("address").join(places, on="address", how="anti")
        rows = read_transactions(home, crawl_date, new["address"].to_list() if places.height else None)
    accounts = accounts.join(pl.concat([places, *_write(home, new, rows)]), on="address").sort("address")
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


def _unchanged(home: Home, crawl_date: date, files: pl.DataFrame) -> pl.DataFrame:
    """Return the places, in the nearest date's manifest, of the histories that are the same on this date."""
    dates = (date.fromisoformat(path.stem) for path in home.datasets.glob("????-??-??.parquet"))
    for nearest in sorted(dates, key=lambda day: (abs(day - crawl_date), day)):
        with suppress(*UNREADABLE):
            places, seen = read_table(path := manifest(home, nearest)), read_table(_files_of(path))
            break
    else:
        return _PLACES.to_frame()
    places = places.select(*_PLACES).filter(pl.col("shard").str.contains(code_version(update)))
    differing = [(Batch(home.landing / id), part) for id, part in {*files.rows()} ^ {*seen.rows()}]
    touched = places
    if all(batch.path(part).exists() for batch, part in differing):  # else one was withdrawn
        touched = places.filter(pl.col("address").is_in(_parties(home, differing).implode()))
    rows = read_transactions(home, crawl_date, touched["address"].to_list())
    return places.join(touched.join(_digests(touched, rows), on=["address", "history"], how="anti"), "address", "anti")


def _parties(home: Home, files: list[tuple[Batch, str]]) -> pl.Series:
    """Return the addresses whose histories these files may change."""
    named = [pl.scan_parquet(batch.path(part), glob=False).select(_PARTIES[part]).unpivot() for batch, part in files]
    # A copy that does not name the contract which it created can still add to that contract's history.
    contracts = query(home, "SELECT DISTINCT created_address AS value FROM transaction_versions").lazy()
    return pl.concat([contracts, *named], how="diagonal").select(pl.col("value").unique()).collect().to_series()


def _worth_keeping(places: pl.DataFrame) -> pl.DataFrame:
    """Return the places but for those in mostly outdated shards and in too many small ones, which can then go."""
    places = places.filter(2 * pl.col("transactions").sum().over("shard") >= pl.col("shard_rows"))
    is_small = pl.col("shard_rows") < SHARD_ROWS // 4
    return places.remove(is_small) if places.filter(is_small)["shard"].n_unique() > MOST_SMALL_SHARDS else places


def _write(home: Home, accounts: pl.DataFrame, transactions: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Write the accounts' histories into new shards, and yield their places."""
    idle = accounts.join(transactions.select(address=pl.col("account").unique()), on="address", how="anti")
    for rows in in_parts(transactions, pl.col("account"), SHARD_ROWS) if transactions.height else [transactions]:
        members, idle = pl.concat([rows.select(address=pl.col("account").unique()), idle]), idle.clear()
        if (known := _digests(members, rows)).height:
            name = f"shard-{code_version(update)}-{fingerprint(known)}"
            # No label goes in, as labels change while a history stays the same.
            save_dataset(Dataset.of(conform(known, ACCOUNTS), rows), home.datasets / name)
            yield conform(known.with_row_index("row").with_columns(shard=pl.lit(name), shard_rows=rows.height), _PLACES)


def _digests(accounts: pl.DataFrame, transactions: pl.DataFrame) -> pl.DataFrame:
    """Return each account, in order, with the number of its `transactions` and their digest as `history`."""
    digests = transactions.select(address="account", history=transactions.hash_rows())
    digests = digests.group_by("address").agg(pl.col("history").bitwise_xor(), transactions=pl.len())
    return accounts.select("address").join(digests, on="address", how="left").fill_null(0).sort("address")
