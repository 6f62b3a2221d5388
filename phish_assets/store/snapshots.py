"""The store as of a crawl date, frozen into files so that later steps need no lock."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache, partial
from pathlib import Path

import polars as pl

from phish_assets.chain.facts import TRANSACTIONS
from phish_assets.code_version import code_version
from phish_assets.errors import PhishError
from phish_assets.store import shards
from phish_assets.store.dataset import ACCOUNTS, Dataset
from phish_assets.store.derived_files import (
    UNREADABLE,
    StoredDataset,
    fingerprint,
    read_table,
    save_dataset,
)
from phish_assets.store.home import Home
from phish_assets.store.locks import locked

Derive = Callable[[Dataset], pl.DataFrame]
Map = Callable[[Callable[[Path], pl.DataFrame], Iterable[Path]], Iterable[pl.DataFrame]]  # `map`, or an executor's


@dataclass(frozen=True)
class Snapshot:
    """`accounts` has the columns of `held_accounts`, the number of `transactions`, their digest as `history`, and
    the `shard` and `row` that hold them. `written` counts the histories that were in no shard yet."""

    home: Home
    accounts: pl.DataFrame
    written: int = 0

    def __len__(self) -> int:
        return self.accounts.height

    @property
    def shards(self) -> list[Path]:
        return [self.home.datasets / name for name in self.accounts["shard"].unique().sort()]

    def table(self, derive: Derive, map: Map = map) -> pl.DataFrame:
        """A row per account, from a function that gives one from each account's own history. One shard at a time
        is in memory, and a function that keeps its result with `cached_on_disk` runs once per shard, ever."""
        if not len(self):
            return derive(_no_accounts())
        tables = list(map(partial(_derived, derive), self.shards))
        starts = pl.Series([0, *(table.height for table in tables)]).cum_sum()
        return pl.concat(tables)[starts.gather(self.accounts["shard"].rank("dense") - 1) + self.accounts["row"]]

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
            if not shards.is_sound(folder):
                save_dataset(Dataset(accounts, self._pooled("histories"), self._pooled("effects")), folder)
        return open_dataset(folder)

    def _pooled(self, table: str) -> pl.DataFrame:
        parts = [getattr(_no_accounts(), table)]
        for (name,), members in self.accounts.with_row_index("owner").group_by("shard"):
            rows = getattr(StoredDataset(self.home.datasets / name), table)
            owner = pl.col("owner").replace_strict(members["row"], members["owner"], default=None)
            parts.append(rows.with_columns(owner).drop_nulls("owner"))
        return pl.concat(parts).sort("owner", maintain_order=True)


def take_snapshot(home: Home, crawl_date: date) -> Snapshot:
    """Return the date's snapshot. Only the histories that changed since the nearest other one are read and written."""
    with locked(home, "datasets"):
        return Snapshot(home, *shards.update(home, crawl_date))


def open_snapshot(home: Home, crawl_date: date) -> Snapshot:
    try:
        return Snapshot(home, read_table(shards.manifest(home, crawl_date)))
    except UNREADABLE as error:
        raise missing("account_histories", crawl_date) from error


def missing(asset: str, crawl_date: date) -> PhishError:
    return PhishError(
        f"The {asset} of {crawl_date} are missing, pruned or damaged. Materialize that asset, or run "
        f"`phish run --date {crawl_date}`."
    )


@lru_cache(maxsize=1)  # the steps of one run share a process, and so each other's fits
def open_dataset(folder: Path) -> StoredDataset:
    return StoredDataset(folder)


def _derived(derive: Derive, shard: Path) -> pl.DataFrame:
    return derive(StoredDataset(shard))


def _no_accounts() -> Dataset:
    return Dataset.of(ACCOUNTS.to_frame(), pl.DataFrame(schema={"account": pl.String, **TRANSACTIONS}))
