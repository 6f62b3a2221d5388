"""Accounts with their histories: what every feature, graph and model is computed from."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

DAY = 86_400
# A factor, since Polars rounds a division by a constant differently for one row than for many.
COIN_PER_WEI = 1 / 1e18

ACCOUNTS = pl.Schema(
    {
        "address": pl.String(),
        "label": pl.String(),
        "source": pl.String(),  # of the label
        "collector": pl.String(),  # the source of the history
        "complete": pl.Boolean(),
    }
)
# What an account's transactions did beside paying the coin. A kind that was not collected has no rows.
EFFECT_KINDS = ("token", "nft", "internal", "approval", "pull", "sale")
ACCOUNT_EFFECTS = pl.Schema(
    {
        "time": pl.Int64(),
        "kind": pl.String(),  # a `pull` moves another's asset by approval, and a `sale` is what a payer got in return
        "received": pl.Boolean(),
        "value": pl.Float64(),  # very roughly, in the coin; null if the worth is unknown
        "units": pl.Float64(),  # the amount times a power of ten, near `value` if there is one
        "peer": pl.String(),
        "asset": pl.String(),
        "amount": pl.String(),  # in base units
        "hash": pl.String(),
        "signed": pl.Boolean(),  # the account sent the transaction; null if its history cannot tell
        "meant": pl.Boolean(),  # it sent this token by a plain transfer or through a known exchange
    }
)
EFFECTS = pl.Schema({"owner": pl.UInt32(), **ACCOUNT_EFFECTS})


@dataclass(eq=False, repr=False)
class Dataset:
    """`accounts` has a row per account. `histories` has a row per account and transaction, in time order:

    owner (the account's row number), time (Unix seconds), sender, receiver (null for a contract that the
    account created), value and fee (ETH, as sent), failed (false if unknown), kind, hash, occurrence,
    created_address, and whether the owner `sent` or `received` it (a self-transfer is both).

    `effects` has their token, NFT and internal transfers and approvals, in time order too.
    """

    accounts: pl.DataFrame
    histories: pl.DataFrame
    effects: pl.DataFrame = field(default_factory=EFFECTS.to_frame)

    @classmethod
    def of(cls, accounts: pl.DataFrame, transactions: pl.DataFrame, effects: pl.DataFrame | None = None) -> "Dataset":
        """Return the dataset of merged transactions and of effects, each with the `account` whose it is."""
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
                value=pl.col("value_wei").cast(pl.Float64) * COIN_PER_WEI,
                fee=pl.col("fee_wei").cast(pl.Float64) * COIN_PER_WEI,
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
        if effects is None or effects.is_empty():
            return Dataset(accounts, histories.collect(engine="in-memory"))
        owned = effects.lazy().join(owners, on="account").select(EFFECTS.names()).sort(EFFECTS.names())
        return Dataset(accounts, *pl.collect_all([histories, owned], engine="in-memory"))

    @classmethod
    def concat(cls, datasets: "list[Dataset]") -> "Dataset":
        """Return the accounts of all these datasets, one dataset after the other."""
        starts = np.cumsum([0, *map(len, datasets)]).tolist()
        shifted = [
            each.with_rows(partial(pl.DataFrame.with_columns, owner=pl.col("owner") + start))
            for each, start in zip(datasets, starts, strict=False)
        ]
        return Dataset(*(pl.concat(getattr(each, part.name) for each in shifted) for part in fields(Dataset)))

    def with_rows(self, change: Callable[[pl.DataFrame], pl.DataFrame]) -> "Dataset":
        """Return the same accounts, with one change made to both their histories and their effects."""
        return Dataset(self.accounts, change(self.histories), change(self.effects))

    def during(self, since: pl.Series | None = None, until: pl.Series | None = None) -> "Dataset":
        """Return what happened from and until a time for each account. One whose time is null keeps no row."""
        time, owner = pl.col("time"), pl.col("owner")
        is_late_enough = True if since is None else time >= pl.lit(since).gather(owner)
        is_early_enough = True if until is None else time <= pl.lit(until).gather(owner)
        return self.with_rows(lambda rows: rows.filter(is_late_enough, is_early_enough) if rows.height else rows)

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
