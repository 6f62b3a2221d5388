"""Fetches many accounts at once, and lands them as it goes."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

import polars as pl

from phish_assets.chain.facts import COVERAGE, EXPLORER
from phish_assets.crawl.checkpoints import CHECKPOINTS, Advance, Checkpoint, State, advance
from phish_assets.crawl.context import CrawlContext
from phish_assets.sources.live.failures import ConfigurationError, Stop
from phish_assets.store.recording import record

_MOST_UNSAVED_ROWS = 500_000
_FAILURES_OF_AN_OUTAGE = 20


class Outage(Stop):
    """So many accounts failed in a row that the fault must be the explorer's."""


@dataclass
class Histories:
    context: CrawlContext
    reached: dict[str, Checkpoint] = field(default_factory=dict)  # by address
    transactions: int = 0

    def in_state(self, state: State) -> list[Checkpoint]:
        return [point for point in self.reached.values() if point.state == state]

    def fetch(self, accounts: Sequence[Checkpoint]) -> None:
        """Advance the accounts in order, until the day's calls run out. A kill loses only the unsaved calls."""
        explorer, settings, last_block = self.context.explorer, self.context.settings, self.context.finalized.number

        def advance_one(point: Checkpoint) -> Advance | None:
            if explorer.endpoint.stopped:
                return None
            step = advance(explorer, point, last_block, settings.max_account_transactions)
            idle = step.checkpoint.state == State.unfinished and step.checkpoint.until_block == point.until_block
            return None if idle else step

        unsaved: list[Advance] = []
        unsaved_rows, saved_at, failures = 0, time.monotonic(), 0
        try:
            with explorer.endpoint.map_concurrently(advance_one, accounts) as steps:
                for step in filter(None, steps):
                    unsaved.append(step)
                    unsaved_rows += step.transactions.height
                    failures = failures + 1 if step.checkpoint.state == State.failed else 0
                    if failures == _FAILURES_OF_AN_OUTAGE:
                        cause = f"failed on {failures} accounts in a row. {step.checkpoint.problem}"
                        explorer.endpoint.failure(Outage, cause)
                    if unsaved_rows > _MOST_UNSAVED_ROWS or time.monotonic() - saved_at > settings.crawl_save_seconds:
                        self._save(unsaved)
                        unsaved, unsaved_rows, saved_at = [], 0, time.monotonic()
        finally:
            self._save(unsaved)
        if isinstance(explorer.endpoint.stopped, ConfigurationError | Outage):
            raise explorer.endpoint.stopped

    def _save(self, steps: list[Advance]) -> None:
        if not steps:
            return
        spans = [span for step in steps if (span := step.coverage(self.context.finalized))]
        facts = {
            "transactions": pl.concat([step.transactions for step in steps], rechunk=True),
            "coverage": pl.DataFrame(spans, schema=COVERAGE),
            "checkpoints": pl.DataFrame([asdict(step.checkpoint) for step in steps], schema=CHECKPOINTS),
        }
        record(self.context.home, EXPLORER, self.context.day, facts)
        self.reached |= {step.checkpoint.address: step.checkpoint for step in steps}
        self.transactions += facts["transactions"].height
