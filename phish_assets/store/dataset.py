"""Accounts with their histories: what every feature, graph and model is computed from."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phish_assets.chain.merge import merge_rows

DAY = 86_400

ACCOUNTS = pl.Schema(
    {
        "address": pl.String(),
        "label": pl.String(),
        "source": pl.String(),  # of the label
        "collector": pl.String(),  # the source of the history
        "complete": pl.Boolean(),
    }
)
INTERNAL = pl.Schema({"owner": pl.UInt32(), "time": pl.Int64(), "value": pl.Float64()})


@dataclass(eq=False, repr=False)
class Dataset:
    """`accounts` has a row per account. `histories` has a row per account and transaction, in time order:

    owner (the account's row number), time (Unix seconds), sender, receiver (null for a contract that the
    account created), value and fee (ETH, as sent), failed (false if unknown), kind, hash, occurrence,
    created_address, and whether the owner `sent` or `received` it (a self-transfer is both).

    `internal` has the ETH that contracts moved to an account (a positive `value`) or from it, where that is known.
    """

    accounts: pl.DataFrame
    histories: pl.DataFrame
    internal: pl.DataFrame = field(default_factory=INTERNAL.to_frame)

    @classmethod
    def of(
        cls, accounts: pl.DataFrame, transactions: pl.DataFrame, internal_transfers: pl.DataFrame | None = None
    ) -> "Dataset":
        """Return the dataset of merged transactions, each with the `account` in whose history it stands."""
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
        return Dataset(accounts, histories.collect(engine="in-memory"), _internal(owners, internal_transfers))

    @classmethod
    def of_copies(
        cls, accounts: pl.DataFrame, copies: pl.DataFrame, internal_transfers: pl.DataFrame | None = None
    ) -> "Dataset":
        """Return the dataset of transactions as a source delivered them. No account's rows affect another's history."""
        return cls.of(accounts, merge_rows("transactions", copies, within=["account"]), internal_transfers)

    def __len__(self) -> int:
        return self.accounts.height

    @property
    def is_phishing(self) -> NDArray[np.bool_]:
        return self.accounts["label"].eq_missing("phishing").to_numpy()

    def per_account(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Line up a frame that has at most one row per `owner` with `accounts`; absent accounts get nulls."""
        positions = np.full(len(self), -1)
        positions[rows["owner"].to_numpy()] = np.arange(rows.height)
        values = rows[[name for name in rows.columns if name != "owner"]]
        if np.array_equal(positions, np.arange(len(self))):
            return values
        if not rows.height:
            return values.clear(len(self))
        return values[pl.Series(positions.clip(0), dtype=pl.UInt32).scatter(np.flatnonzero(positions < 0), None)]


def _internal(owners: pl.LazyFrame, transfers: pl.DataFrame | None) -> pl.DataFrame:
    if transfers is None or transfers.is_empty():
        return INTERNAL.to_frame()
    moved = transfers.lazy().filter(
        ~pl.col("failed").fill_null(False), pl.col("from_address").ne_missing(pl.col("to_address"))
    )
    eth = pl.col("value_wei").cast(pl.Float64) / 1e18
    sides = (
        moved.join(owners, left_on=party, right_on="account").select(
            "owner", time=pl.col("block_time").dt.epoch("s"), value=value
        )
        for party, value in (("to_address", eth), ("from_address", -eth))
    )
    return pl.concat(sides).sort(INTERNAL.names()).collect(engine="in-memory")
