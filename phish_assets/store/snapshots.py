"""The store as of a crawl date, frozen into files so that training needs no lock.

A snapshot's folder is named by its content and by the code that derives from it. A night on which nothing
changed therefore finds the last night's features, graphs and embeddings in place.
"""

import shutil
import time
from collections.abc import Sequence
from datetime import date
from functools import lru_cache
from pathlib import Path

import polars as pl

from phish_assets.code_version import code_digest
from phish_assets.errors import PhishError
from phish_assets.files import atomic_file
from phish_assets.store.dataset import ACCOUNTS, DAY, UNREADABLE, Dataset, read_table
from phish_assets.store.home import Home
from phish_assets.store.warehouse import named_query, query


def held_accounts(home: Home, crawl_date: date, addresses: Sequence[str] | None = None) -> pl.DataFrame:
    """The accounts whose history is held by a date, with their labels and `history_until`."""
    return query(home, named_query("held_accounts"), crawl_date=crawl_date, addresses=addresses)


def read_transactions(home: Home, crawl_date: date, addresses: Sequence[str] | None = None) -> pl.DataFrame:
    """Their transactions, each with the `account` in whose history it stands."""
    return query(home, named_query("histories"), crawl_date=crawl_date, addresses=addresses)


def read_dataset(home: Home, crawl_date: date, addresses: Sequence[str] | None = None) -> Dataset:
    """The held accounts, or those of them in `addresses`, as known by a date."""
    accounts = held_accounts(home, crawl_date, addresses).select(ACCOUNTS.names())
    return Dataset.of(accounts, read_transactions(home, crawl_date, addresses))


def stored(home: Home, dataset: Dataset) -> Dataset:
    """The dataset in its folder, where what is derived from it is kept too."""
    folder = home.datasets / f"{code_digest()}-{dataset.digest}"
    kept = Dataset(dataset.accounts, dataset.histories, folder)
    kept.table("accounts", lambda: dataset.accounts)
    kept.table("histories", lambda: dataset.histories)
    folder.touch()
    return open_folder(folder)


def take_snapshot(home: Home, crawl_date: date) -> Dataset:
    dataset = stored(home, read_dataset(home, crawl_date))
    assert dataset.folder is not None
    with atomic_file(_pointer(home, crawl_date)) as pointer:
        pointer.write_text(dataset.folder.name)
    return dataset


def open_snapshot(home: Home, crawl_date: date) -> Dataset:
    try:
        return open_folder(home.datasets / _pointer(home, crawl_date).read_text())
    except UNREADABLE as error:
        raise PhishError(
            f"The histories of {crawl_date} are missing, pruned or damaged. Materialize account_histories for "
            f"that date, or run `phish run --date {crawl_date}`."
        ) from error


def prune_snapshots(home: Home, keep_dates: int) -> int:
    """Delete the files of all but the newest dates, sparing any that a backfill may be using. Returns how many."""
    pointers = sorted(home.datasets.glob("[0-9]*.date"))
    wanted = {pointer.read_text() for pointer in pointers[-keep_dates:]}
    stale = [
        folder
        for folder in home.datasets.glob("*/")
        if folder.name not in wanted and folder.stat().st_mtime < time.time() - DAY / 2
    ]
    for folder in stale:
        shutil.rmtree(folder, ignore_errors=True)
    return len(stale)


def _pointer(home: Home, crawl_date: date) -> Path:
    return home.datasets / f"{crawl_date}.date"


@lru_cache(maxsize=1)  # the steps of one run share a process
def open_folder(folder: Path) -> Dataset:
    return Dataset(read_table(folder / "accounts.parquet"), read_table(folder / "histories.parquet"), folder)
