"""The store as of a crawl date, frozen into files so that later steps need no lock."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache, partial
from pathlib import Path

import polars as pl

from phish_assets.chain.facts import TRANSACTIONS
from phish_assets.code_version import code_version
from phish_assets.errors import PhishError
from phish_assets.frames import among
from phish_assets.store import shards
from phish_assets.store.dataset import ACCOUNTS, Dataset
from phish_assets.store.derived_files import (
    UNREADABLE,
    StoredDataset,
    fingerprint,
    is_sound,
    read_table,
    save_dataset,
    write_table,
)
from phish_assets.store.histories import held_accounts
from phish_assets.store.home import Home
from phish_assets.store.locks import locked
from phish_assets.store.shards import Shard

Derive = Callable[[Shard], pl.DataFrame]
Map = Callable[[Callable[[Path], pl.DataFrame], Iterable[Path]], Iterable[pl.DataFrame]]  # `map`, or an executor's


@dataclass(frozen=True)
class Snapshot:
    """`accounts` has the PLACES of shards, and in a labelled snapshot the columns of `held_accounts` too.

    `written` counts the histories that were in no shard yet. One shard at a time is in memory, and a function that
    keeps its result with `cached_on_disk` runs once per shard, ever.
    """

    home: Home
    accounts: pl.DataFrame
    written: int = 0

    def __len__(self) -> int:
        return self.accounts.height

    @property
    def shards(self) -> list[Path]:
        return [self.home.datasets / name for name in self.accounts["shard"].unique().sort()]

    def table(self, derive: Callable[[Dataset], pl.DataFrame], map: Map = map) -> pl.DataFrame:
        """Return a row per account, from a function that gives one from each account's own history."""
        if not len(self):
            return derive(_no_accounts())
        tables = list(map(partial(_derived, derive), self.shards))
        starts = pl.Series([0, *(table.height for table in tables)]).cum_sum()
        return pl.concat(tables)[starts.gather(self.accounts["shard"].rank("dense") - 1) + self.accounts["row"]]

    def rows(self, derive: Derive) -> Iterator[pl.DataFrame]:
        """Yield the rows that a function gives for each shard, but for those whose `owner` has moved to another."""
        for (name,), members in self.accounts.sort("shard").group_by("shard", maintain_order=True):
            rows = derive(Shard(self.home.datasets / name))
            yield rows.filter(among("owner", members["row"]) | pl.col("owner").is_null()).drop("owner")

    def sample(self, most_rows: int) -> "Snapshot":
        """All accounts if they have at most that many transactions. Otherwise labelled accounts first, each label
        of each source with an equal share, in an order fixed by their addresses."""
        rows = pl.col("transactions")
        if self.accounts["transactions"].sum() <= most_rows:
            return self
        chosen = (
            self.accounts.filter(rows <= most_rows // 20)
            .sort(pl.col("address").hash())
            .sort(pl.col("label").is_null(), rows.cum_sum().over("label", "source"), maintain_order=True)
            .filter(rows.cum_sum() <= most_rows)
        )
        return replace(self, accounts=chosen.sort("address"))

    def dataset(self) -> StoredDataset:
        """Return all the histories in one dataset, to train on. Its folder is named by its content."""
        accounts = self.accounts.select(ACCOUNTS.names())
        digest = fingerprint(accounts, self.accounts.select("history"))
        folder = self.home.datasets / f"pooled-{code_version(take_snapshot)}-{digest}"
        with locked(self.home, "datasets"):
            if not is_sound(folder):
                save_dataset(Dataset(accounts, self._pooled("histories"), self._pooled("effects")), folder)
        return open_dataset(folder)

    def _pooled(self, table: str) -> pl.DataFrame:
        parts = [getattr(_no_accounts(), table)]
        for (name,), members in self.accounts.with_row_index("owner").group_by("shard"):
            rows = getattr(StoredDataset(self.home.datasets / name), table)
            owner = pl.col("owner").replace_strict(members["row"], members["owner"], default=None)
            parts.append(rows.with_columns(owner).drop_nulls("owner"))
        return pl.concat(parts).sort("owner", maintain_order=True)


def all_histories(home: Home, crawl_date: date) -> Snapshot:
    """Return every account of which any kind of fact is held, without labels. Only changed histories are written."""
    return Snapshot(home, *shards.update(home, crawl_date))


def take_snapshot(home: Home, crawl_date: date) -> Snapshot:
    """Return the accounts whose transactions are held, with their labels, and keep that for `open_snapshot`."""
    held = all_histories(home, crawl_date)
    labels = held_accounts(home, crawl_date).drop("complete", "history_until")
    accounts = labels.join(held.accounts, "address", maintain_order="left")
    write_table(accounts, _snapshot_file(home, crawl_date))
    return replace(held, accounts=accounts)


def open_snapshot(home: Home, crawl_date: date) -> Snapshot:
    try:
        return Snapshot(home, read_table(_snapshot_file(home, crawl_date)))
    except UNREADABLE as error:
        raise missing("account_histories", crawl_date) from error


def _snapshot_file(home: Home, crawl_date: date) -> Path:
    return home.datasets / f"{crawl_date}.parquet"


def missing(asset: str, crawl_date: date) -> PhishError:
    return PhishError(
        f"The {asset} of {crawl_date} are missing, pruned or damaged. Materialize that asset, or run "
        f"`phish run --date {crawl_date}`."
    )


@lru_cache(maxsize=1)  # the steps of one run share a process, and so each other's fits
def open_dataset(folder: Path) -> StoredDataset:
    return StoredDataset(folder)


def _derived(derive: Derive, shard: Path) -> pl.DataFrame:
    return derive(Shard(shard))


def _no_accounts() -> Dataset:
    return Dataset.of(ACCOUNTS.to_frame(), pl.DataFrame(schema={"account": pl.String, **TRANSACTIONS}))
