"""What each crawl did, and whether the store can be trusted to be current."""

from dataclasses import asdict, dataclass
from datetime import date, datetime, time, timedelta

import polars as pl

from phish_assets.chain.facts import EXPLORER
from phish_assets.clock import now
from phish_assets.store.home import Home
from phish_assets.store.recording import record
from phish_assets.store.warehouse import query

STALE_AFTER = timedelta(hours=30)


@dataclass
class CrawlReport:
    finalized_block: int | None = None
    finalized_time: datetime | None = None
    explorer_calls: int = 0
    node_calls: int = 0
    accounts_fetched: int = 0
    transactions_fetched: int = 0
    accounts_cut_short: int = 0
    accounts_left: int = 0
    normals_sampled: int = 0
    blocks_scanned: int = 0
    candidates_found: int = 0
    problems: str | None = None

    @property
    def summary(self) -> str:
        cut_short = f" {count:,} accounts were too large and cut short." if (count := self.accounts_cut_short) else ""
        return (
            f"Fetched {self.transactions_fetched:,} transactions of {self.accounts_fetched:,} accounts in "
            f"{self.explorer_calls:,} explorer calls, sampled {self.normals_sampled:,} normal accounts, and found "
            f"{self.candidates_found:,} candidates in {self.blocks_scanned:,} blocks.{cut_short}"
        )

    def save(self, home: Home, day: date) -> None:
        record(home, EXPLORER, day, {"crawls": pl.DataFrame([asdict(self) | {"finished_at": now()}])})


def partial_crawl(home: Home, day: date) -> str | None:
    """What the date's last crawl left undone, if anything."""
    last = "SELECT first(problems ORDER BY finished_at DESC) FROM crawls WHERE crawl_date = $day"
    problems = query(home, last, day=day).item()
    return f"The crawl of {day} is partial. {problems}" if problems else None


def stale_crawl(home: Home, day: date) -> str | None:
    """Says so if the store has been crawled, but by this date no longer keeps up with the chain."""
    reached = query(home, "SELECT max(finalized_time) FROM crawls WHERE crawl_date <= $day", day=day).item()
    if reached is None or min(now(), datetime.combine(day, time.max)) - reached <= STALE_AFTER:
        return None
    return (
        f"The store is stale: the newest block that a crawl reached is from {reached:%Y-%m-%d %H:%M} UTC. "
        "Check that the explorer is still configured, and that it and the node keep up with the chain."
    )
