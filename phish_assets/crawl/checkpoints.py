"""Takes one kind of an account's rows from its checkpoint to the finalized block, or as far as it can be taken.

An explorer's index can lag behind the chain without saying so. Each reading therefore begins well before the last
one ended, and is itself confirmed by a later one.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

import polars as pl

from phish_assets.chain.facts import TIME
from phish_assets.chain.token_facts import Facts
from phish_assets.clock import now
from phish_assets.crawl import ACTIONS
from phish_assets.errors import PhishError
from phish_assets.sources.files import facts_from_api_rows
from phish_assets.sources.live.explorer import Explorer, Row, block_of
from phish_assets.sources.live.failures import BadRequest, Stop
from phish_assets.sources.live.paging import BlockTooFull, whole_blocks
from phish_assets.sources.live.rpc import Height, utc

OVERLAP = timedelta(days=2)  # an index may also have holes, which it fills later
CONFIRMED_AFTER = timedelta(hours=20)  # short enough for the next night
PENDING = "The explorer has not indexed all of their blocks yet. The rows that it has are held."


class State(StrEnum):
    whole = "whole"
    unfinished = "unfinished"  # the crawl stopped first
    cut_short = "cut_short"  # too large to hold
    failed = "failed"


CHECKPOINTS = pl.Schema(
    {
        **dict.fromkeys(["address", "kind", "state", "problem"], pl.String()),
        **dict.fromkeys(["until_block", "newest_block", "unconfirmed_block", "transactions"], pl.Int64()),
        **dict.fromkeys(["last_active", "checked_at"], TIME),
        "recent_blocks": pl.List(pl.Int64()),
    }
)


@dataclass(frozen=True)
class Checkpoint:
    """How far one kind of an account's rows has been read. The migrations explain each field."""

    address: str
    kind: str = "transactions"
    watched: bool = False
    until_block: int = -1
    newest_block: int | None = None
    recent_blocks: list[int] = field(default_factory=list)
    unconfirmed_block: int | None = None
    transactions: int = 0
    last_active: datetime | None = None
    state: State = State.unfinished
    problem: str | None = None
    checked_at: datetime | None = None

    @property
    def key(self) -> tuple[str, str]:
        return self.address, self.kind

    @property
    def last_block(self) -> int:
        """The newest block that has been read, even if a gap lies before it."""
        return max(self.until_block, self.newest_block or -1)

    @property
    def rows_name(self) -> str:
        return self.kind.replace("nft", "NFT").replace("erc", "ERC-").replace("_", " ")

    @classmethod
    def from_rows(cls, rows: pl.DataFrame) -> list["Checkpoint"]:
        """Return a checkpoint for each of a query's rows. One that release 0.1.0 left starts again, for call data."""
        known = rows.select(column.name for column in fields(cls) if column.name in rows.columns)
        return [
            cls(row["address"], row["kind"], row["watched"]) if row["recent_blocks"] is None else cls(**row)
            for row in known.iter_rows(named=True)
        ]


class Advance:
    """One reading: the new `checkpoint`, and the `pages` of facts between the old one and it."""

    def __init__(self, explorer: Explorer, point: Checkpoint, finalized: Height, max_rows: int) -> None:
        self.checkpoint, self.rows, self.is_idle = point, 0, True
        self.pages: list[Facts] = []
        self._explorer, self._finalized, self._max_rows = explorer, finalized, max_rows
        self._overlap = explorer.chain.blocks_in(OVERLAP)
        self._held = Counter(point.recent_blocks)
        self._pending_from: int | None = None  # the first block of a range that the explorer has not indexed whole

    def run(self) -> "Advance":
        """Read, and return this object. A failed call raises nothing: the whole blocks before it are kept."""
        try:
            state, problem = self._read()
        except Stop:
            state, problem = State.unfinished, None
        except PhishError as error:
            state, problem = State.failed, str(error)
        self.is_idle &= state == State.unfinished
        if self._pending_from is not None and state != State.cut_short:
            self._rewind(self._pending_from)
            state, problem = (State.unfinished, PENDING) if state == State.whole else (state, problem)
        point, last = self.checkpoint, self._finalized.number
        unconfirmed = last if point.unconfirmed_block is None or self.rows else point.unconfirmed_block
        has_waited = last - unconfirmed >= self._explorer.chain.blocks_in(CONFIRMED_AFTER)
        since = point.last_block if self._pending_from is None else point.until_block
        horizon = min(since - self._overlap, max(self._held, default=0) - 1)
        self.checkpoint = replace(
            point,
            state=state,
            problem=problem,
            checked_at=now(),
            unconfirmed_block=None if has_waited and state == State.whole else unconfirmed,
            recent_blocks=sorted(block for block in self._held.elements() if block > horizon),
        )
        return self

    def coverage(self) -> dict[str, Any] | None:
        """Return what may now be said of the rows held, or None if that has not changed."""
        point, whole = self.checkpoint, self.checkpoint.state == State.whole
        if not whole and not self.rows:
            return None
        until = max(self._finalized.time, point.last_active or self._finalized.time) if whole else point.last_active
        return {"address": point.address, "until": until, "until_block": point.last_block, "complete": whole}

    def _rewind(self, block: int) -> None:
        """Keep the rows, but have the next reading start at this block again. Rows that it holds count once."""
        self.checkpoint = replace(self.checkpoint, until_block=min(self.checkpoint.until_block, block - 1))

    def _pages(self, blocks: range) -> Iterator[tuple[int, list[Row]]]:
        point, start = self.checkpoint, blocks.start
        for reached, page in whole_blocks(self._explorer, ACTIONS[point.kind], point.address, blocks):
            if page.is_pending and (self._pending_from is None or blocks.step < 0):
                self._pending_from = start if blocks.step > 0 else blocks[-1]
            yield reached, page.rows
            start = reached + 1

    def _read(self) -> tuple[State, str | None]:
        point, problem = self.checkpoint, f"It has more than {self._max_rows:,} {self.checkpoint.rows_name}."
        try:
            is_whole = point.transactions <= self._max_rows and self._read_onwards()
        except BlockTooFull as error:
            is_whole, problem = False, str(error)
        if not is_whole and point.watched:
            is_whole = self._read_newest()
        return (State.whole, None) if is_whole else (State.cut_short, problem)

    def _read_onwards(self) -> bool:
        """Read oldest first. Return whether that reached the finalized block within the limit on rows."""
        point = self.checkpoint
        first = point.until_block + 1  # a reading that was interrupted goes on where it stopped
        if point.state == State.whole:
            # Only a row proves that the index had come so far, and asking about empty blocks again costs nothing.
            first = max(0, min(first - self._overlap, max(self._held, default=-1) + 1))
        blocks = range(first, self._finalized.number + 1)
        self.checkpoint = replace(point, until_block=first - 1) if blocks else point
        for reached, rows in self._pages(blocks):
            count = self.checkpoint.transactions + self._take(rows)
            self.checkpoint = replace(self.checkpoint, until_block=reached, transactions=count)
            if count > self._max_rows:
                return False
        self.checkpoint = replace(self.checkpoint, newest_block=None)
        return True

    def _read_newest(self) -> bool:
        """Read newest first, back to what is held, within the limit on rows. Return whether that leaves no gap."""
        point, last, taken = self.checkpoint, self._finalized.number, 0
        blocks = range(last, max(-1, point.last_block - self._overlap), -1)
        has_gap = point.newest_block is not None
        try:
            for reached, rows in self._pages(blocks):
                taken += self._take(rows)
                if taken > self._max_rows and reached > point.last_block + 1:
                    has_gap = True
                    break
        except BlockTooFull:
            has_gap = True
        if has_gap:
            self.checkpoint = replace(self.checkpoint, newest_block=last)
        else:
            self.checkpoint = replace(self.checkpoint, until_block=last, transactions=point.transactions + taken)
        return not has_gap

    def _take(self, rows: list[Row]) -> int:
        """Keep the blocks that have more rows than are held of them, and return how many more."""
        gained = Counter(map(block_of, rows)) - self._held
        if rows := [row for row in rows if block_of(row) in gained]:
            self.pages.append(self._facts(rows))
            newest = utc(int(max(rows, key=block_of)["timeStamp"]))
            self.checkpoint = replace(self.checkpoint, last_active=max(newest, self.checkpoint.last_active or newest))
        self._held += gained
        self.rows, self.is_idle = self.rows + gained.total(), False
        return gained.total()

    def _facts(self, rows: list[Row]) -> Facts:
        address, failure = self.checkpoint.address, self._explorer.endpoint.failure
        for row in rows:
            if not any(str(row.get(party)).lower() == address for party in ("from", "to", "contractAddress")):
                raise failure(BadRequest, "sent rows of another account")
        try:
            return facts_from_api_rows(ACTIONS[self.checkpoint.kind], rows, self._explorer.chain)
        except PhishError as error:
            raise failure(BadRequest, f"sent rows that cannot be read: {error}") from None
