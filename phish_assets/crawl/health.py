"""What each crawl and scan did, and whether the store can be trusted to be current."""

from dataclasses import asdict, dataclass
from datetime import date, datetime, time, timedelta
from typing import TYPE_CHECKING, ClassVar

import polars as pl

from phish_assets.chain.facts import EXPLORER
from phish_assets.clock import now
from phish_assets.sources.live.methods import Method
from phish_assets.store.home import Home
from phish_assets.store.recording import record
from phish_assets.store.warehouse import named_query, query, reading

if TYPE_CHECKING:
    from phish_assets.crawl.context import CrawlContext

STALE_AFTER = timedelta(hours=30)
OLD_LIST_DAYS = 90

_LAST_PROBLEMS = "SELECT first(problems ORDER BY finished_at DESC) FROM {} WHERE crawl_date = $day"
_SCANS = """
SELECT method, sum(last_block - first_block + 1)::BIGINT AS blocks, sum(transactions)::BIGINT AS transactions,
    min(first_block) AS first_block, max(last_block) AS last_block
FROM scans WHERE crawl_date = $day AND method IS NOT NULL GROUP BY method ORDER BY blocks DESC, method
"""


@dataclass
class Report:
    table: ClassVar[str]
    finalized_block: int | None = None
    finalized_time: datetime | None = None
    explorer_calls: int = 0
    node_calls: int = 0
    blocks_scanned: int = 0
    candidates_found: int = 0
    problems: str | None = None

    def save(self, context: "CrawlContext") -> None:
        """Land the report of a run that has ended, with its calls and its problems."""
        self.explorer_calls, self.node_calls = context.calls_made
        self.problems = " ".join(context.problems) or None
        row = asdict(self) | {"finished_at": now()}
        record(context.home, EXPLORER, context.day, {self.table: pl.DataFrame([row])})


@dataclass
class CrawlReport(Report):
    """Its blocks and candidates are those of the scan that came before it."""

    table = "crawls"
    accounts_fetched: int = 0
    transactions_fetched: int = 0
    transfers_fetched: int = 0
    accounts_cut_short: int = 0
    accounts_left: int = 0
    normals_sampled: int = 0

    @property
    def summary(self) -> str:
        cut_short = f" {count:,} accounts were too large and cut short." if (count := self.accounts_cut_short) else ""
        return (
            f"Fetched {self.transactions_fetched:,} transactions and {self.transfers_fetched:,} token, NFT and "
            f"internal transfers of {self.accounts_fetched:,} accounts in {self.explorer_calls:,} explorer calls, and "
            f"sampled {self.normals_sampled:,} normal accounts.{cut_short}"
        )


@dataclass
class ScanReport(Report):
    table = "scan_runs"
    blocks_left: int = 0
    transactions_scanned: int = 0

    @property
    def summary(self) -> str:
        return (
            f"Screened {self.transactions_scanned:,} transactions in {self.blocks_scanned:,} blocks, and found "
            f"{self.candidates_found:,} candidates."
        )


@dataclass(frozen=True)
class Health:
    """How the live sources stood on a date."""

    problems: list[str]  # whole sentences
    crawls: pl.DataFrame  # the date's crawls
    scans: pl.DataFrame  # the date's blocks, by method
    lists: pl.DataFrame  # every list that was ever followed


def health(home: Home, day: date) -> Health:
    """Return the state of crawls, scans and lists on a date."""
    with reading(home):
        lists = followed_lists(home, day)
        tried = query(home, "SELECT name FROM list_reads_facts WHERE crawl_date = $day", day=day)
        of_lists = lists.join(tried, on="name", how="semi", maintain_order="left")["problem"]
        problems = [partial_crawl(home, day), partial_scan(home, day), stale_crawl(home, day), *of_lists]
        crawls = query(home, "FROM crawls WHERE crawl_date = $day ORDER BY finished_at", day=day)
        return Health(list(filter(None, problems)), crawls, scanned_blocks(home, day), lists)


def followed_lists(home: Home, day: date) -> pl.DataFrame:
    """Return each list's size, the entries that it skipped, its age in days, and what went wrong with it last."""
    return query(home, named_query("followed_lists"), day=day)


def scanned_blocks(home: Home, day: date) -> pl.DataFrame:
    """Return the blocks and transactions that were scanned on a date by each method, with its `blind_spot`."""
    blind_spots = {method.value: method.blind_spot for method in Method}
    blind_spot = pl.col("method").replace_strict(blind_spots, return_dtype=pl.String)
    return query(home, _SCANS, day=day).with_columns(blind_spot=blind_spot)


def partial_crawl(home: Home, day: date) -> str | None:
    """Return what the date's last crawl left undone, if anything."""
    problems = query(home, _LAST_PROBLEMS.format(CrawlReport.table), day=day).item()
    return f"The crawl of {day} is partial. {problems}" if problems else None


def partial_scan(home: Home, day: date) -> str | None:
    """Return what the date's last scan left undone, if anything."""
    problems = query(home, _LAST_PROBLEMS.format(ScanReport.table), day=day).item()
    return f"The block scan of {day} is partial. {problems}" if problems else None


def stale_crawl(home: Home, day: date) -> str | None:
    """Return a warning if the store has been crawled or scanned, but by this date no longer keeps up with the chain."""
    newest = "(SELECT max(finalized_time) FROM {} WHERE crawl_date <= $day)".format
    reached = query(home, f"SELECT coalesce({newest('crawls')}, {newest('scan_runs')})", day=day).item()
    if reached is None or min(now(), datetime.combine(day, time.max)) - reached <= STALE_AFTER:
        return None
    return (
        f"The store is stale: the newest block that a crawl reached is from {reached:%Y-%m-%d %H:%M} UTC. "
        "Check that the explorer is still configured, and that it and the node keep up with the chain."
    )
