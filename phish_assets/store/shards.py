"""Histories in shards: folders that never change, each with some accounts and all that is derived from them.

A history is known by its address and a digest of its rows. It is written once, and every date on which it is the
same finds its features, graphs and scores in place.
"""

import shutil
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from phish_assets.chain.facts import conform
from phish_assets.code_version import code_digest
from phish_assets.spill import Spill
from phish_assets.store.dataset import ACCOUNTS, Dataset, digest_of
from phish_assets.store.derived_files import UNREADABLE, read_table

SHARD_ROWS = 250_000
MOST_SMALL_SHARDS = 16
KEY = ["address", "history"]

_PLACES = pl.Schema({"address": str, "history": pl.UInt64, "row": pl.UInt32, "shard": str, "shard_rows": int})


def reusable(datasets: Path, accounts: pl.DataFrame) -> pl.DataFrame:
    """The `shard` and `row` of those of the accounts that need not be written again.

    A shard that is mostly out of date is not reused, nor are many small ones, so that they can be pruned.
    """
    places = pl.concat([_PLACES.to_frame(), *_contents(datasets)]).unique(KEY, keep="last")
    found = accounts.join(places, on=KEY)
    wanted = pl.col("transactions").sum().over("shard")
    found = found.filter(2 * wanted >= pl.col("shard_rows"))
    is_small = pl.col("shard_rows") < SHARD_ROWS // 4
    if found.filter(is_small)["shard"].n_unique() > MOST_SMALL_SHARDS:
        found = found.remove(is_small)
    return found.select("address", "shard", "row")


def write_shards(datasets: Path, accounts: pl.DataFrame, transactions: Spill) -> Iterator[pl.DataFrame]:
    """Write the accounts, whose `transactions` are keyed by account. Yields where they are, as `reusable` does."""
    idle = accounts.filter(transactions=0)
    for rows in transactions.parts(SHARD_ROWS):
        members = pl.concat([accounts.join(rows, left_on="address", right_on="account", how="semi"), idle])
        yield _write_shard(datasets, members, rows)
        idle = idle.clear()
    if idle.height:
        yield _write_shard(datasets, idle, transactions.scan().collect())


def is_sound(folder: Path) -> bool:
    """A damaged shard is deleted."""
    if Dataset.is_kept_in(folder):
        folder.touch()  # spares it from pruning while this run uses it
        return True
    shutil.rmtree(folder, ignore_errors=True)
    return False


def _write_shard(datasets: Path, accounts: pl.DataFrame, transactions: pl.DataFrame) -> pl.DataFrame:
    # No label goes in, as labels change while a history stays the same.
    known = accounts.select(*KEY, "transactions").sort("address")
    folder = datasets / f"shard-{code_digest()}-{digest_of(known)}"
    Dataset.of(conform(known.select("address"), ACCOUNTS).hstack(known.drop("address")), transactions).keep_in(folder)
    return known.select("address", shard=pl.lit(folder.name), row=pl.int_range(pl.len(), dtype=pl.UInt32))


def _contents(datasets: Path) -> Iterator[pl.DataFrame]:
    """Of each shard, oldest first."""
    listings = datasets.glob(f"shard-{code_digest()}-*/accounts.parquet")
    for listing in sorted(listings, key=lambda path: (path.stat().st_mtime_ns, path)):
        try:
            accounts = read_table(listing).with_row_index("row")
        except UNREADABLE:
            continue
        size = pl.col("transactions").sum()
        yield conform(accounts.with_columns(shard=pl.lit(listing.parent.name), shard_rows=size), _PLACES)
