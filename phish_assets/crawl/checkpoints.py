"""Takes one account from its checkpoint to the finalized block, or as far as it can be taken."""

from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from typing import Any

import polars as pl

from phish_assets.chain.facts import TIME, TRANSACTIONS
from phish_assets.clock import now
from phish_assets.errors import PhishError
from phish_assets.sources.files import facts_from_api_rows
from phish_assets.sources.live.explorer import Explorer, Row
from phish_assets.sources.live.failures import BadRequest, Stop
from phish_assets.sources.live.paging import BlockTooFull, whole_blocks
from phish_assets.sources.live.rpc import Block


class State(StrEnum):
    whole = "whole"
    unfinished = "unfinished"  # the crawl stopped first
    cut_short = "cut_short"  # too large to hold
    failed = "failed"


CHECKPOINTS = pl.Schema(
    {"address": str, "until_block": int, "transactions": int, "last_active": TIME}
    | {"state": str, "problem": str, "checked_at": TIME}
)


@dataclass(frozen=True)
class Checkpoint:
    address: str
    until_block: int = -1
    transactions: int = 0
    last_active: datetime | None = None
    state: State = State.unfinished
    problem: str | None = None
    checked_at: datetime | None = None

    @classmethod
    def from_rows(cls, rows: pl.DataFrame) -> list["Checkpoint"]:
        """Return a checkpoint for each of a query's rows, in which an account that was never fetched has nulls."""
        known = rows.select("address", "until_block", "transactions", "last_active").iter_rows(named=True)
        return [cls(**{name: value for name, value in row.items() if value is not None}) for row in known]


@dataclass(frozen=True)
class Advance:
    """The new checkpoint, and the transactions between the old one and it."""

    checkpoint: Checkpoint
    transactions: pl.DataFrame

    def coverage(self, finalized: Block) -> dict[str, Any] | None:
        """Return what may now be said of the history held, or None if that has not changed."""
        point = self.checkpoint
        whole = point.state == State.whole
        if not whole and self.transactions.is_empty():
            return None
        until = max(finalized.time, point.last_active or finalized.time) if whole else point.last_active
        return {"address": point.address, "until": until, "until_block": point.until_block, "complete": whole}


def advance(explorer: Explorer, point: Checkpoint, last_block: int, max_transactions: int) -> Advance:
    """Return the account's news. A failed call raises nothing: the whole blocks that came before it are kept."""
    pages, state, problem = [TRANSACTIONS.to_frame()], State.whole, None
    try:
        for reached, rows in whole_blocks(explorer, point.address, point.until_block + 1, last_block):
            if rows:
                pages.append(_transactions(explorer, point.address, rows))
                point = replace(point, last_active=pages[-1].select(pl.max("block_time")).item())
            point = replace(point, until_block=reached, transactions=point.transactions + len(rows))
            if point.transactions > max_transactions:
                state, problem = State.cut_short, f"It has more than {max_transactions:,} transactions."
                break
    except Stop:
        state = State.unfinished
    except PhishError as error:
        state, problem = State.cut_short if isinstance(error, BlockTooFull) else State.failed, str(error)
    return Advance(replace(point, state=state, problem=problem, checked_at=now()), pl.concat(pages))


def _transactions(explorer: Explorer, address: str, rows: list[Row]) -> pl.DataFrame:
    try:
        transactions = facts_from_api_rows("txlist", rows)["transactions"]
    except PhishError as error:
        raise explorer.endpoint.failure(BadRequest, f"sent rows that cannot be read: {error}") from None
    own = pl.any_horizontal(pl.col("from_address", "to_address", "created_address") == address)
    if transactions.filter(own).unique("hash").height != len(rows):
        raise explorer.endpoint.failure(BadRequest, "sent rows that are repeated, unreadable or another account's")
    return transactions.select(TRANSACTIONS.names())
