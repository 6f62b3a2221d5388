"""Lands the followed blocks once they are final, so that the night need not fetch them."""

import sys
from collections.abc import Sequence

import polars as pl

from phish_assets.crawl.context import CrawlContext
from phish_assets.crawl.discovery import DISCOVERY, Leads, leave_leads
from phish_assets.crawl.scan import SCANS, joined_scans
from phish_assets.engine.evidence_store import keep
from phish_assets.follow.head import Run, follower_lock, piece_of, remove_runs, runs_folder, saved_runs
from phish_assets.follow.journal import suspects_in
from phish_assets.sources.live.rpc import RpcClient
from phish_assets.store.locks import is_free, locked
from phish_assets.store.recording import record
from phish_assets.store.warehouse import query

_SCANNED = "SELECT first_block, last_block FROM scans_facts WHERE last_block >= $block"


def hand_over(context: CrawlContext) -> list[range]:
    """Land the finalized runs, and return the blocks that a follower holds or is about to read.

    The night calls this too, so it works whether or not a follower is running.
    """
    home = context.home
    if not runs_folder(home).exists() or not context.head or not context.block_sources:
        return []
    with locked(home, "handover"):
        with locked(home, "head"):
            runs = saved_runs(home)
        due = [run for run in runs if run.blocks[-1] <= context.head.number]
        final = on_the_chain(context.block_sources[0], due)
        if final:
            _land(context, final)
            remove_runs(home, final)
        if not (rest := runs[len(final) :]):
            return []
        if not is_free(follower_lock(home)):  # it will notice a reorg by itself
            return [range(rest[0].first, sys.maxsize)]
        if len(final) < len(due):
            remove_runs(home, rest[::-1])
            return []
        return [run.blocks for run in rest]


def on_the_chain(source: RpcClient, runs: Sequence[Run]) -> list[Run]:
    """Return the runs up to the last one that is still the chain's. A block's hash vouches for all before it."""
    for count in range(len(runs), 0, -1):
        header = source.header(runs[count - 1].blocks[-1])
        if header and str(header.hash).lower() == runs[count - 1].hashes[-1]:
            return list(runs[:count])
    return []


def _land(context: CrawlContext, runs: list[Run]) -> None:
    """The scan's position is recorded last, so that a kill skips no block."""
    home, day = context.home, context.day
    scanned = [range(first, last + 1) for first, last in query(home, _SCANNED, block=runs[0].first).iter_rows()]
    if not (runs := [run for run in runs if not any(run.first in done and run.blocks[-1] in done for done in scanned)]):
        return
    suspects = suspects_in(home, range(runs[0].first, runs[-1].blocks.stop))
    keep(home, day, [piece_of(runs)], [run.blocks for run in runs])
    leave_leads(home, runs[0].folder.name, Leads.load(*(run.folder for run in runs)), suspects)
    scans = pl.DataFrame(
        [(run.first, run.blocks[-1], run.method, run.transactions) for run in runs], SCANS, orient="row"
    )
    record(home, DISCOVERY, day, {"scans": joined_scans(scans)})
