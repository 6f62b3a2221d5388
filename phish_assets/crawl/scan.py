"""The night's scan: each finalized block is read once, for the detectors and for discovery."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from typing import Any

import polars as pl

from phish_assets.chain.token_facts import Facts
from phish_assets.crawl import ACTIONS
from phish_assets.crawl.blocks import NO_BLOCKS, Map, affordable_blocks, read_pieces
from phish_assets.crawl.context import CrawlContext, connect
from phish_assets.crawl.discovery import (
    DISCOVERY,
    Leads,
    discover,
    lead_finder,
    load_suspects,
    remove_folder,
    waiting_leads,
)
from phish_assets.crawl.health import ScanReport
from phish_assets.sources.live.failures import ConfigurationError, SourceError
from phish_assets.sources.live.settings import LiveSettings
from phish_assets.store.home import Home
from phish_assets.store.load import load
from phish_assets.store.locks import locked
from phish_assets.store.recording import record
from phish_assets.store.warehouse import query, reading

FIRST_SCAN = timedelta(days=1)
_SAVED_TOGETHER = timedelta(hours=36)  # so that an ordinary night ranks its candidates over all of its blocks
_JUDGED_TOGETHER = timedelta(hours=12)  # bounds the memory that digests take
_NODE_SHARE = 0.9  # of its calls. The rest rule out contracts, and sample normal accounts

SCANS = pl.Schema(
    {"first_block": pl.Int64(), "last_block": pl.Int64(), "method": pl.String(), "transactions": pl.Int64()}
)

_SCANNED = """
SELECT first_block, last_block FROM scans_facts
UNION ALL SELECT first_block, first_block - 1 FROM scan_start_facts
ORDER BY ALL
"""
_CALLS_FIRST_IN_LINE = """
SELECT (SELECT count(*) FROM watchlist_on($day)) * $kinds
    + (SELECT count(*) FROM labeled_accounts_on($day) ANTI JOIN checkpoints USING (address))
"""


@dataclass(frozen=True)
class Screening:
    """What the detectors do with blocks. They are passed in, since the crawler knows none of them."""

    digest: Callable[[Facts], Any]  # returns what they need of one piece. It may run on a worker
    # Takes digests with their blocks, stores findings, and returns the suspects, best first. It may get a block twice.
    keep: Callable[[Sequence[Any], Sequence[range]], Sequence[str]]
    # Lands the finalized blocks that `phish follow` has screened, and returns those that it will land later.
    hand_over: Callable[[CrawlContext], Sequence[range]] = lambda context: ()


def scan(
    home: Home,
    day: date,
    settings: LiveSettings,
    screening: Screening,
    each: Map = map,
    tell: Callable[[str], None] = lambda _: None,
) -> ScanReport:
    """Scan the finalized blocks that no scan has read, newest first, and return the report.

    Only a wrong key, plan or chain raises a `SourceError`. Blocks that could not be read wait for the next run.
    """
    with locked(home, "crawl"), connect(home, day, settings) as context:
        load(home, day)  # an imported account is followed once its coverage is loaded
        run = _Scan(context, screening, each, tell, ScanReport())
        try:
            run.catch_up()
        except SourceError as error:
            context.problems.append(f"The scan stopped. {error}")
            if isinstance(error, ConfigurationError):
                raise
        except BaseException as error:
            context.problems.append(f"The scan was interrupted. {type(error).__name__}: {error}"[:300])
            raise
        finally:
            run.report.save(context)
        return run.report


@dataclass
class _Scan:
    context: CrawlContext
    screening: Screening
    each: Map
    tell: Callable[[str], None]
    report: ScanReport
    failure: str | None = None  # of the first piece that could not be read
    fallback: str | None = None

    def catch_up(self) -> None:
        context, report = self.context, self.report
        report.finalized_block, report.finalized_time = context.head
        context.bind_store()
        followed = [(blocks.start, blocks.stop - 1) for blocks in self.screening.hand_over(context)]
        with reading(context.home):
            scanned = sorted([*query(context.home, _SCANNED).rows(), *followed])
            affordable, find_leads = _affordable_tonight(context), lead_finder(context)
        unread = _gaps(scanned or [_start(context)], context.head.number + 1)
        report.blocks_left = sum(map(len, unread))
        tonight, digest = min(report.blocks_left, affordable), partial(_digest, find_leads, self.screening.digest)
        at_once = context.home.chain.blocks_in(_SAVED_TOGETHER)
        for done in range(0, max(1, tonight), at_once):
            self._read(_newest(unread, done, min(tonight, done + at_once)), digest, tonight)
        if self.fallback:
            context.problems.append(f"Some blocks came from the explorer, without logs. {self.fallback}")
        if report.blocks_left:
            limits = "That is more than the day's calls or PHISH_SCAN_BLOCKS_PER_NIGHT allow."
            cause = self.failure or (limits if context.node or context.explorer.has_proxy else NO_BLOCKS)
            context.problems.append(f"{report.blocks_left:,} blocks are left to scan. {cause}")

    def _read(self, ranges: list[range], digest: Callable[[Facts], tuple[Leads, Any]], tonight: int) -> None:
        """Hand the blocks to the detectors, and only then land the scan's position, so that a kill skips none."""
        context, report = self.context, self.report
        scanned, blocks, waiting = [], 0, waiting_leads(context.home)
        leads, suspects = [Leads.load(folder) for folder in waiting], [load_suspects(folder) for folder in waiting]
        digests: dict[range, Any] = {}
        for piece in read_pieces(context, ranges, digest, self.each):
            self.failure, self.fallback = self.failure or piece.problem, self.fallback or piece.fallback
            if piece.digest is None:
                continue
            scanned.append((piece.blocks[0], piece.blocks[-1], piece.method.value, piece.transactions))
            leads.append(piece.digest[0])
            digests[piece.blocks] = piece.digest[1]
            blocks += len(piece.blocks)
            self.tell(f"Scanned {report.blocks_scanned + blocks:,} of {tonight:,} blocks.")
            if sum(map(len, digests)) >= context.home.chain.blocks_in(_JUDGED_TOGETHER):
                suspects.append(self.screening.keep([*digests.values()], [*digests]))
                digests = {}
        if digests:
            suspects.append(self.screening.keep([*digests.values()], [*digests]))
        if not leads:
            return
        scans = pl.DataFrame(scanned, SCANS, orient="row")
        found = discover(context, leads, suspects)
        record(context.home, DISCOVERY, context.day, {"scans": joined_scans(scans), **found})
        for folder in waiting:
            remove_folder(folder)
        report.blocks_scanned, report.blocks_left = report.blocks_scanned + blocks, report.blocks_left - blocks
        report.transactions_scanned += int(scans["transactions"].sum())
        report.candidates_found += found["candidates"].height


def _digest(find_leads: Callable[[Facts], Leads], digest: Callable[[Facts], Any], facts: Facts) -> tuple[Leads, Any]:
    return find_leads(facts), digest(facts)


def _start(context: CrawlContext) -> tuple[int, int]:
    """Fix where the first scan begins, and return that as a run of no blocks."""
    blocks = min(context.home.chain.blocks_in(FIRST_SCAN), context.settings.scan_limit)
    first = max(0, context.head.number + 1 - blocks)
    record(context.home, DISCOVERY, context.day, {"scan_start": pl.DataFrame({"first_block": [first]})})
    return first, first - 1


def _gaps(scanned: Sequence[tuple[int, ...]], end: int) -> list[range]:
    """Return the blocks before `end` that lie between or after sorted runs, each a first and a last block."""
    gaps, reached = [], scanned[0][0]
    for first, last in [*scanned, (end, end)]:
        gaps.append(range(reached, min(first, end)))
        reached = max(reached, last + 1)
    return [gap for gap in gaps if gap]


def _affordable_tonight(context: CrawlContext) -> int:
    """Return how many blocks tonight can take. The explorer keeps over half of its calls for accounts."""
    explorer = context.explorer.meter
    first_in_line = query(context.home, _CALLS_FIRST_IN_LINE, day=context.day, kinds=len(ACTIONS)).item()
    blocks = max(0, explorer.left() - first_in_line) // 2
    if context.node:
        explorer.allowed = explorer.made + blocks  # should it have to stand in
        blocks = affordable_blocks(context, context.node, _NODE_SHARE * context.node.meter.left())
    return min(context.settings.scan_limit, blocks) if context.block_sources else 0


def _newest(ranges: Sequence[range], start: int, stop: int) -> list[range]:
    """Return the blocks from the `start`th to before the `stop`th, counting from the end of the last range."""
    taken = []
    for numbers in reversed(ranges):
        taken.append(numbers[::-1][max(0, start) : max(0, stop)][::-1])
        start, stop = start - len(numbers), stop - len(numbers)
    return [numbers for numbers in taken if numbers]


def joined_scans(scans: pl.DataFrame) -> pl.DataFrame:
    """Return one row for each run of adjacent pieces that were read alike."""
    method = pl.col("method")
    begins_a_run = (pl.col("first_block") != pl.col("last_block").shift() + 1) | (method != method.shift())
    runs = scans.sort("first_block").group_by(begins_a_run.fill_null(True).cum_sum().alias("run"), maintain_order=True)
    return runs.agg(pl.min("first_block"), pl.max("last_block"), method.first(), pl.sum("transactions")).drop("run")
