"""The store as of a crawl date, frozen into files so that later steps need no lock."""

import hashlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import polars as pl

from phish_assets.chain.facts import TRANSACTIONS
from phish_assets.code_version import code_digest
from phish_assets.errors import PhishError
from phish_assets.spill import Spill
from phish_assets.store import shards
from phish_assets.store.dataset import ACCOUNTS, Dataset, digest_of
from phish_assets.store.derived_files import UNREADABLE, read_table, write_table
from phish_assets.store.home import Home
from phish_assets.store.locks import locked
from phish_assets.store.warehouse import Connection, named_query, reading

Derive = Callable[[Dataset], pl.DataFrame]
Map = Callable[[Callable[[Path], pl.DataFrame], Iterable[Path]], Iterable[pl.DataFrame]]  # `map`, or an executor's

_NO_ROWS = pl.Schema({"account": pl.String(), **TRANSACTIONS})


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
        is in memory, and a function that keeps its result with `Dataset.table` runs once per shard, ever."""
        if not len(self):
            return derive(Dataset.of(ACCOUNTS.to_frame(), _NO_ROWS.to_frame()))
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

    def dataset(self) -> Dataset:
        """All the histories in one dataset, to train on. It has a folder, named by its content."""
        accounts = self.accounts.select(ACCOUNTS.names())
        folder = self.home.datasets / f"pooled-{code_digest()}-{digest_of(accounts, self.accounts.select('history'))}"
        with locked(self.home, "datasets"):
            if not shards.is_sound(folder):
                Dataset(accounts, self._histories()).keep_in(folder)
        return open_dataset(folder)

    def _histories(self) -> pl.DataFrame:
        parts = [Dataset.of(ACCOUNTS.to_frame(), _NO_ROWS.to_frame()).histories]
        for (name,), members in self.accounts.with_row_index("owner").group_by("shard"):
            rows = Dataset.kept_in(self.home.datasets / name).histories
            owner = pl.col("owner").replace_strict(members["row"], members["owner"], default=None)
            parts.append(rows.with_columns(owner).drop_nulls("owner"))
        return pl.concat(parts).sort("owner", maintain_order=True)


def take_snapshot(home: Home, crawl_date: date) -> Snapshot:
    """Only the histories that no shard holds are read from the warehouse."""
    with locked(home, "datasets"):
        with reading(home) as connection:
            facts = _facts_digest(connection, crawl_date)
            with suppress(PhishError):
                taken = open_snapshot(home, crawl_date)
                if facts in taken.accounts["facts"] and all(map(shards.is_sound, taken.shards)):
                    return taken
            accounts = _accounts(connection, crawl_date).with_columns(facts=pl.lit(facts))
            places = shards.reusable(home.datasets, accounts)
            sound = [name for name in places["shard"].unique() if shards.is_sound(home.datasets / name)]
            places = places.filter(pl.col("shard").is_in(sound))
            new = accounts.join(places, on="address", how="anti")
            transactions = _transactions(connection, crawl_date, new["address"] if places.height else None)
        places = pl.concat([places, *shards.write_shards(home.datasets, new, transactions)])
        accounts = accounts.join(places, on="address").sort("address")
        write_table(accounts, manifest(home, crawl_date))
    return Snapshot(home, accounts, new.height)


def open_snapshot(home: Home, crawl_date: date) -> Snapshot:
    try:
        return Snapshot(home, read_table(manifest(home, crawl_date)))
    except UNREADABLE as error:
        raise missing("account_histories", crawl_date) from error


def manifest(home: Home, crawl_date: date) -> Path:
    return home.datasets / f"{crawl_date}.parquet"


def missing(asset: str, crawl_date: date) -> PhishError:
    return PhishError(
        f"The {asset} of {crawl_date} are missing, pruned or damaged. Materialize that asset, or run "
        f"`phish run --date {crawl_date}`."
    )


@lru_cache(maxsize=1)  # the steps of one run share a process, and so each other's fits
def open_dataset(folder: Path) -> Dataset:
    return Dataset.kept_in(folder)


def _derived(derive: Derive, shard: Path) -> pl.DataFrame:
    return derive(Dataset.kept_in(shard))


def _facts_digest(connection: Connection, crawl_date: date) -> str:
    known = "SELECT batch || part FROM loaded_facts WHERE left(batch, 10)::DATE <= ? ORDER BY 1"
    return code_digest() + hashlib.sha256(repr(connection.execute(known, [crawl_date]).fetchall()).encode()).hexdigest()


def _accounts(connection: Connection, crawl_date: date) -> pl.DataFrame:
    everyone = {"crawl_date": crawl_date, "addresses": None}
    digests = f"""
        SELECT account AS address, count(*) AS transactions, bit_xor(hash(hash(*COLUMNS(*)))) AS history
        FROM ({named_query("histories")}) GROUP BY account
    """
    held, digested = (connection.sql(sql, params=everyone).pl() for sql in (named_query("held_accounts"), digests))
    return held.join(digested, on="address", how="left").with_columns(pl.col("transactions", "history").fill_null(0))


def _transactions(connection: Connection, crawl_date: date, addresses: pl.Series | None) -> Spill:
    rows = Spill(pl.col("account"), _NO_ROWS)
    if addresses is None or len(addresses):
        wanted = {"crawl_date": crawl_date, "addresses": None if addresses is None else addresses.to_list()}
        batches: Any = connection.sql(named_query("histories"), params=wanted).to_arrow_reader(shards.SHARD_ROWS)
        for batch in batches:
            rows.add(pl.DataFrame(batch))
    return rows
