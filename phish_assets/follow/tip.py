"""The blocks that have not landed yet, kept in step with the node through new blocks and reorgs."""

import time
from collections.abc import Callable, Sequence
from datetime import timedelta
from itertools import pairwise

import polars as pl

from phish_assets.chain.facts import conform
from phish_assets.chain.grants import GRANTS, open_approvals
from phish_assets.chain.token_facts import Facts
from phish_assets.crawl.blocks import PIECE
from phish_assets.crawl.context import CrawlContext
from phish_assets.crawl.discovery import lead_finder
from phish_assets.crawl.watchlist import watched_addresses
from phish_assets.engine.screening import Piece, observe_blocks
from phish_assets.follow import head
from phish_assets.follow.claims import Claimant
from phish_assets.follow.handover import hand_over, on_the_chain
from phish_assets.follow.window import head_screen
from phish_assets.frames import among
from phish_assets.sources.live.blocks import best_method, fetch_blocks, with_logs
from phish_assets.sources.live.failures import ConfigurationError, TransientError
from phish_assets.sources.live.logs import show_transfers
from phish_assets.sources.live.methods import Method
from phish_assets.sources.live.rpc import Block
from phish_assets.store.locks import locked
from phish_assets.store.warehouse import query

LONGEST_CATCH_UP = timedelta(hours=36)  # a longer gap is left to the night, so that today's news comes first
_SECOND_LOOKS = 2  # before a block is taken with fewer logs than it should have
_LOG_DELAY = 0.2  # seconds
_APPROVALS = pl.Schema({**GRANTS, "block_number": pl.Int64()})


class Tip:
    """`next` is the first block that has not been screened. It `is_current` if the node had no later one."""

    def __init__(self, context: CrawlContext, first_block: int | None, tell: Callable[[str], None]) -> None:
        finalized = context.head.number
        assert context.node
        self.node, self._context, self._home, self._tell = context.node, context, context.home, tell
        self.best_method = self._warned = best_method(self.node, context.settings.scan_method)
        self.is_current, self._claimant = False, Claimant(context.home)
        context.bind_store()
        head.runs_folder(self._home).mkdir(parents=True, exist_ok=True)
        hand_over(context)
        self._reload()
        self.next = self._runs[-1].blocks.stop if self._runs else self._first_unscanned(first_block, finalized)
        self._last_hash = self._runs[-1].hashes[-1] if self._runs else None

    @property
    def blocks(self) -> range:
        return range(self._runs[0].first if self._runs else self.next, self.next)

    def runs_since(self, block: int) -> int:
        return sum(run.first >= block for run in self._runs)

    def advance(self, last_block: int | None) -> bool:
        """Screen some of the new blocks, or go back to where a reorg left the chain. Return whether either was due."""
        if self._runs and not self._runs[0].folder.exists():  # it has landed
            self._reload()
        newest = self.node.header("latest")
        if not newest:
            raise self.node.endpoint.failure(TransientError, "has no newest block")
        number = int(newest.number, 16)
        held = next((run.hashes[number - run.first] for run in reversed(self._runs) if number in run.blocks), None)
        if held and held != str(newest.hash).lower():
            return self._go_back()
        end = min(number, number if last_block is None else last_block) + 1
        numbers = range(self.next, end)[: self._home.chain.blocks_in(PIECE)]
        if numbers:
            blocks = fetch_blocks(self.node, numbers)
            if not _follows(self._last_hash, blocks[0]):
                return self._go_back()
            if not all(_follows(parent.hash, child) for parent, child in pairwise(blocks)):
                raise self.node.endpoint.failure(TransientError, "sent blocks from both sides of a reorg")
            self._screen(blocks)
        was_current, self.is_current = self.is_current, self.next >= end
        return bool(numbers) or self.is_current != was_current

    def claims(self, told: pl.DataFrame) -> pl.DataFrame:
        return self._claimant.claims_on(self._screening.evidence, self._approvals, told)

    def _first_unscanned(self, block: int | None, finalized: int) -> int:
        """Return the first block from this one on that no scan has read, or by default the one after the last scan."""
        scans = query(self._home, "SELECT first_block, last_block FROM scans_facts ORDER BY ALL")
        if block is None:
            reach = finalized - self._home.chain.blocks_in(LONGEST_CATCH_UP)
            return 1 + int(max((last for last in scans["last_block"] if last >= reach), default=finalized))
        for first, last in scans.iter_rows():
            block = last + 1 if first <= block <= last else block
        return int(block)

    def _reload(self) -> None:
        """Start again from what is on disk. This is also what keeps the memory flat."""
        self._screening, self._find_leads = head_screen(self._home), lead_finder(self._context)
        self._method = self.best_method
        with locked(self._home, "head"):
            self._runs = head.saved_runs(self._home)
            pieces = [head.piece_of(self._runs)] if self._runs else []
            self._approvals = head.approvals_of(self._runs) if self._runs else _APPROVALS.to_frame()
        self._screening.add(pieces)
        head.publish_evidence(self._home, self._screening.evidence)

    def _go_back(self) -> bool:
        dropped = self._runs[len(kept := on_the_chain(self.node, self._runs)) :]
        if not dropped and self._runs:
            raise self.node.endpoint.failure(TransientError, "sent a block that does not follow its last one")
        head.remove_runs(self._home, dropped[::-1])
        self.next = dropped[0].first if dropped else self.next
        self._last_hash, self.is_current = kept[-1].hashes[-1] if kept else None, False
        self._tell(f"A reorg: reading again from block {self.next:,}.")
        self._reload()
        return True

    def _screen(self, blocks: Sequence[Block]) -> None:
        if not all(block.hash for block in blocks):
            raise self.node.endpoint.failure(ConfigurationError, "gives no block hashes, so a reorg would go unseen")
        facts, method = self._facts_of(blocks)
        piece = observe_blocks(facts, self._home.chain)
        approvals, hashes = self._watched_approvals(facts, piece), [str(block.hash).lower() for block in blocks]
        run = head.save_run(self._home, self.next, hashes, method, piece, self._find_leads(facts), approvals)
        self._runs.append(run)
        self.next, self._last_hash = run.blocks.stop, hashes[-1]
        self._approvals = pl.concat([self._approvals, approvals])
        self._screening.add([piece])
        head.publish_evidence(self._home, self._screening.evidence)

    def _facts_of(self, blocks: Sequence[Block]) -> tuple[Facts, Method]:
        """A node may serve a block a moment before its logs, and then answers that there are none."""
        for look in range(_SECOND_LOOKS + 1):
            time.sleep(_LOG_DELAY * look)
            facts, method = with_logs(self.node, blocks, self._method)
            has_logs = int(blocks[-1].number, 16) in facts["token_transfers"]["block_number"]
            if method == self._method and (method != Method.logs or has_logs or not show_transfers(blocks[-1:])):
                break
        if method not in (self._method, self._warned):
            self._tell(method.blind_spot)
            self._warned = method
        self._method = method
        return facts, method

    def _watched_approvals(self, facts: Facts, piece: Piece) -> pl.DataFrame:
        owners = piece.grants.filter(among("owner", watched_addresses(self._home)))["owner"].unique()
        if owners.is_empty():
            return _APPROVALS.to_frame()
        places = facts["transactions"].select("hash", "block_number")
        return conform(open_approvals(facts, owners.to_list(), self._home.chain).join(places, on="hash"), _APPROVALS)


def _follows(parent_hash: str | None, block: Block) -> bool:
    return not parent_hash or not block.parent_hash or parent_hash.lower() == block.parent_hash.lower()
