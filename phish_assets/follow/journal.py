"""The events: each change in what the follower claims. They are written down first, and delivered from there."""

import hashlib
import json
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import polars as pl
from polars import col

from phish_assets.chain.facts import TIME, conform
from phish_assets.clock import now
from phish_assets.follow.claims import APPROVAL, CLAIMS, FINDING, MOST_CITED, WITHDRAWN
from phish_assets.store.home import Home
from phish_assets.store.records import Table

# `number` counts up. `withdraws` is the id of the event that no longer holds.
EVENTS = Table(
    "events",
    pl.Schema({"number": pl.Int64(), "id": pl.String(), **CLAIMS, "withdraws": pl.String(), "told_at": TIME}),
    indexed=["number", "key"],
)
# By whether an event is minor: how long it is checked, so that it can be withdrawn, and how long it is remembered.
CHECKED_FOR = {False: timedelta(days=7), True: timedelta(hours=2)}
KEPT_FOR = {False: timedelta(days=30), True: timedelta(days=3)}
_GRADE = ["urgent", "minor"]


class Journal:
    """`told` are the recent events that still stand."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self.last_number = last_number(home)
        newest_block = EVENTS.read(home, last=1)["block_number"].max() or 0
        spans = [self._horizon(minor, newest_block) for minor in (True, False)]
        recent = EVENTS.read(home, "block_number >= iif(minor, ?, ?) AND told_at >= ?", *spans, now() - KEPT_FOR[False])
        self.told = _standing(recent)

    def tell(self, claims: pl.DataFrame, head: range, is_current: bool) -> None:
        """Write an event for each difference between the claims that hold and what was told.

        Until the follower `is_current`, nothing of a later block is taken back: it may only be waiting to be read.
        """
        is_checked = col("block_number") >= pl.when("minor").then(self._horizon(True, head.stop)).otherwise(
            self._horizon(False, head.stop)
        )
        is_due = pl.lit(is_current) | (col("block_number") < head.stop)
        # An approval is known only until its block lands.
        is_known = (col("kind") != APPROVAL) | (col("block_number") >= head.start)
        gone = self.told.filter(is_due, is_known).join(claims, on="key", how="anti")
        withdrawals = gone.with_columns(type=pl.lit(WITHDRAWN), withdraws="id")
        news = pl.concat([withdrawals, conform(self._changed(claims, is_due), EVENTS.schema)])
        if news.height:
            news = self._numbered(news.sort(col("type") != WITHDRAWN, "block_number", "minor", "key"))
            EVENTS.append(self.home, news)
            self.last_number += news.height
        self.told = _standing(pl.concat([self.told, news])).filter(is_checked).rechunk()

    def prune(self) -> None:
        """Forget old events, but never the last: it holds the count."""
        moments = [now() - KEPT_FOR[minor] for minor in (True, False)]
        EVENTS.delete(self.home, "told_at < iif(minor, ?, ?) AND number < ?", *moments, self.last_number)

    def _changed(self, claims: pl.DataFrame, is_due: pl.Expr) -> pl.DataFrame:
        """Return the claims that are new, have another grade, or have lost a transaction that was cited."""
        unknown = claims.join(self.told, on="key", how="anti")
        told = pl.concat([self.told, _standing(self._history(unknown["key"]))])
        told = told.select("key", col(*_GRADE, "transactions", "block_number").name.prefix("told_"), is_due=is_due)
        regraded = pl.any_horizontal(col(name) != col(f"told_{name}") for name in _GRADE)
        lost_some = col("told_transactions").list.set_difference("transactions").list.len() > 0
        changed = claims.join(told, on="key", how="left").filter(
            col("is_due").is_null() | col("is_due") & (regraded | lost_some)
        )
        return changed.with_columns(
            col("transactions", "victims").list.tail(MOST_CITED),
            col("block_number").fill_null(col("told_block_number")),
        )

    def _numbered(self, news: pl.DataFrame) -> pl.DataFrame:
        """An id follows from what is said and how often it was said before, so that a repeat has the same one."""
        earlier = dict(self._history(news["key"])["key"].value_counts().iter_rows())
        said = news.select("key", "type", *_GRADE, col("transactions").list.last()).iter_rows()
        texts = (json.dumps([self.home.chain.id, earlier.get(row[0], 0), *row]) for row in said)
        ids = [f"evt_{hashlib.sha256(text.encode()).hexdigest()[:32]}" for text in texts]
        return news.with_columns(
            id=pl.Series(ids), number=self.last_number + 1 + pl.int_range(pl.len(), dtype=pl.Int64), told_at=now()
        )

    def _history(self, keys: pl.Series) -> pl.DataFrame:
        if keys.is_empty():
            return EVENTS.schema.to_frame()
        return EVENTS.read(self.home, "key IN (SELECT value FROM json_each(?))", json.dumps(keys.to_list()))

    def _horizon(self, minor: bool, block: Any) -> int:
        return int(block) - self.home.chain.blocks_in(CHECKED_FOR[minor])


def last_number(home: Home) -> int:
    return int(EVENTS.read(home, last=1)["number"].sum())


def suspects_in(home: Home, blocks: range) -> list[str]:
    """Return the addresses of the findings that were told of some blocks and still stand, the most suspect first."""
    told = _standing(EVENTS.read(home, "NOT minor AND block_number BETWEEN ? AND ?", blocks[0], blocks[-1]))
    return told.filter(type=FINDING).sort(-col("score"), "address")["address"].unique(maintain_order=True).to_list()


def events_between(home: Home, after: int, last: int) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield the number and the published form of each event."""
    rows = EVENTS.read(home, "number > ? AND number <= ?", after, last)
    shown = rows.drop("key", "told_at").with_columns(col("block_time").dt.strftime("%FT%TZ"), chain_id=home.chain.id)
    for event in shown.iter_rows(named=True):
        yield event.pop("number"), event


def _standing(events: pl.DataFrame) -> pl.DataFrame:
    return events.unique("key", keep="last", maintain_order=True).remove(type=WITHDRAWN)
