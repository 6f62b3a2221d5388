"""Accounts with their histories: what every feature, graph and model is computed from."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
import polars as pl
from filelock import FileLock
from numpy.typing import NDArray

from phish_assets.store.derived_files import (
    UNREADABLE,
    Arrays,
    read_arrays,
    read_table,
    verified,
    write_arrays,
    write_table,
)
from phish_assets.store.merge import merge_copies

T = TypeVar("T")
DAY = 86_400
LEAST_TRANSACTIONS = 5  # of non-zero value

ACCOUNTS = pl.Schema(
    {
        "address": pl.String(),
        "label": pl.String(),
        "source": pl.String(),  # of the label
        "collector": pl.String(),  # the source of the history
        "complete": pl.Boolean(),
    }
)


class Dataset:
    """`accounts` has a row per account. `histories` has a row per account and transaction, in time order:

    owner (the account's row number), time (Unix seconds), sender, receiver (null for a contract that the
    account created), value and fee (ETH, as sent), failed (false if unknown), kind, hash, occurrence,
    created_address, and whether the owner `sent` or `received` it (a self-transfer is both).

    What is derived from a dataset is kept in memory and, if the dataset has a `folder`, on disk.
    """

    def __init__(self, accounts: pl.DataFrame, histories: pl.DataFrame | None, folder: Path | None = None) -> None:
        self.accounts, self.folder = accounts, folder
        self._derived: dict[str, Any] = {} if histories is None else {"histories": histories}

    @classmethod
    def kept_in(cls, folder: Path) -> "Dataset":
        """Its histories are read only if something has to be derived from them."""
        return cls(read_table(folder / "accounts.parquet"), None, folder)

    @staticmethod
    def is_kept_in(folder: Path) -> bool:
        with suppress(*UNREADABLE):
            return all(verified(folder / name) for name in ("accounts.parquet", "histories.parquet"))
        return False

    def keep_in(self, folder: Path) -> "Dataset":
        write_table(self.histories, folder / "histories.parquet")
        write_table(self.accounts, folder / "accounts.parquet")
        return Dataset(self.accounts, self.histories, folder)

    @classmethod
    def of(cls, accounts: pl.DataFrame, transactions: pl.DataFrame) -> "Dataset":
        """From merged transactions, each with the `account` in whose history it stands."""
        owners = accounts.lazy().select(account="address").with_row_index("owner")
        account = pl.col("account")
        receiver = pl.coalesce("to_address", pl.when(pl.col("created_address") == account).then(account))
        histories = (
            transactions.lazy()
            .join(owners, on="account")
            .select(
                "owner",
                time=pl.col("block_time").dt.epoch("s"),
                sender="from_address",
                receiver=receiver,
                value=pl.col("value_wei").cast(pl.Float64) / 1e18,
                fee=pl.col("fee_wei").cast(pl.Float64) / 1e18,
                failed=pl.col("failed").fill_null(False),
                kind="kind",
                hash="hash",
                occurrence="occurrence",
                created_address="created_address",
                sent=pl.col("from_address") == account,
                received=receiver.eq_missing(account),
            )
            .sort("owner", "time", "sent", "value", "sender", "receiver", "hash", "occurrence")
        )
        return cls(accounts, histories.collect())

    @classmethod
    def of_copies(cls, accounts: pl.DataFrame, copies: pl.DataFrame) -> "Dataset":
        """From transactions as a source delivered them. No account's rows affect another's history."""
        return cls.of(accounts, merge_copies(copies.with_columns(crawl_date=date.min), within=["account"]))

    def __len__(self) -> int:
        return self.accounts.height

    @property
    def histories(self) -> pl.DataFrame:
        return self.remember("histories", lambda: read_table(cast(Path, self.folder) / "histories.parquet"))

    @property
    def digest(self) -> str:
        kept = self.table("digest", lambda: pl.DataFrame({"digest": [digest_of(self.accounts, self.histories)]}))
        return str(kept.item())

    @cached_property
    def is_phishing(self) -> NDArray[np.bool_]:
        return self.accounts["label"].eq_missing("phishing").to_numpy()

    @property
    def activity(self) -> pl.DataFrame:
        """Per account: its `transactions`, how many were `of_value`, and its `first` and `last` time."""

        def count() -> pl.DataFrame:
            counted = self.histories.group_by("owner").agg(
                transactions=pl.len(),
                of_value=(pl.col("value") > 0).sum(),
                first=pl.col("time").min(),
                last=pl.col("time").max(),
            )
            return self.per_account(counted).with_columns(pl.col("transactions", "of_value").fill_null(0))

        return self.table("activity", count)

    @cached_property
    def has_enough_history(self) -> NDArray[np.bool_]:
        """Whether there is enough history for a verdict."""
        return (self.activity["of_value"] >= LEAST_TRANSACTIONS).to_numpy()

    @cached_property
    def populations(self) -> dict[str, NDArray[np.bool_]]:
        """Which accounts are the normal ones of each source."""
        source = self.accounts.select(pl.when(pl.col("label") == "normal").then("source")).to_series()
        return {name: source.eq_missing(name).to_numpy() for name in source.drop_nulls().unique().sort()}

    def per_account(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Line up a frame that has at most one row per `owner` with `accounts`; absent accounts get nulls."""
        owners = pl.DataFrame({"owner": pl.int_range(len(self), dtype=pl.UInt32, eager=True)})
        return owners.join(rows, on="owner", how="left", maintain_order="left").drop("owner")

    def first_days(self, days: float) -> "Dataset":
        """Each history as it stood that long after its first transaction."""

        def cut() -> Dataset:
            age = pl.col("time") - pl.col("time").min().over("owner")
            return Dataset(self.accounts, self.histories.filter(age <= days * DAY))

        return self.remember(f"first_{days}_days", cut)

    def table(self, name: str, build: Callable[[], pl.DataFrame]) -> pl.DataFrame:
        """A derived table, built once."""
        return self._kept(f"{name}.parquet", build, read_table, write_table)

    def arrays(self, name: str, build: Callable[[], Arrays]) -> Arrays:
        """Derived arrays, built once."""
        return self._kept(f"{name}.npz", build, read_arrays, write_arrays)

    def remember(self, name: str, build: Callable[[], T]) -> T:
        """Something derived that is quicker to build again than to store."""
        if name not in self._derived:
            self._derived[name] = build()
        return self._derived[name]

    def _kept(
        self,
        name: str,
        build: Callable[[], Any],
        read: Callable[[Path], Any],
        write: Callable[[Any, Path], Any],
    ) -> Any:
        def read_or_build() -> Any:
            if self.folder is None:
                return build()
            target = self.folder / name
            target.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{target}.lock"):  # a second process waits for the first, and does not build it again
                with suppress(*UNREADABLE):
                    return read(target)
                write(built := build(), target)
            return built

        return self.remember(name, read_or_build)


def digest_of(*frames: pl.DataFrame) -> str:
    digest = hashlib.sha256()
    for frame in frames:
        digest.update(frame.hash_rows().to_numpy().tobytes())
    return digest.hexdigest()[:16]
