"""The window against which a new block is screened: the home's recent moves, and those of the head."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial

import polars as pl

from phish_assets.chain.facts import conform
from phish_assets.chain.moves import MOVES
from phish_assets.engine.evidence_store import kept_windowed, recent_moves
from phish_assets.engine.screening import REACH, Screen
from phish_assets.store.home import Home
from phish_assets.store.window import RecentMoves


@dataclass(frozen=True)
class HeadMoves(RecentMoves):
    """Reads the home's moves, and holds further ones in memory: a block enters the home only once it is final."""

    _head: list[pl.DataFrame] = field(default_factory=list)

    def add(self, moves: pl.DataFrame, scan: str) -> None:
        self._head[:] = [pl.concat([*self._head, conform(moves, MOVES)], rechunk=True)]

    def drop_blocks(self, numbers: pl.Series, first: datetime, last: datetime) -> None:
        self._head[:] = [moves.remove(pl.col("block_number").is_in(numbers.implode())) for moves in self._head]

    def between(self, first: datetime, last: datetime) -> pl.LazyFrame:
        return pl.concat([super().between(first, last), *(moves.lazy() for moves in self._head)])

    def prune(self, lookback: timedelta) -> None:
        """The follower starts a new screen whenever blocks have landed."""


def head_screen(home: Home) -> Screen:
    """Return a screen that knows what the home has kept by now, and changes nothing of it."""
    return Screen(HeadMoves(recent_moves(home).folder), home.chain, partial(_kept_once, home, []))


def _kept_once(home: Home, read: list[pl.DataFrame], first: datetime, last: datetime) -> pl.DataFrame:
    """The head only grows, so the first span that is asked for begins earliest."""
    if not read:
        read.append(kept_windowed(home, first, last + REACH))
    return read[0].filter(pl.col("block_time").is_between(first, last))
