"""Fetches many accounts at once, and lands them as it goes."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from phish_assets.chain.facts import COVERAGE, EXPLORER
from phish_assets.chain.token_facts import FACT_COVERAGE, Facts
from phish_assets.crawl.checkpoints import CHECKPOINTS, Advance, Checkpoint, State
from phish_assets.crawl.context import CrawlContext
from phish_assets.sources.live.failures import ConfigurationError, Outage
from phish_assets.store.conflicts import without_conflicts
from phish_assets.store.recording import record

_MOST_UNSAVED_ROWS = 500_000
_FAILURES_OF_AN_OUTAGE = 20


@dataclass
class Histories:
    context: CrawlContext
    reached: dict[tuple[str, str], Checkpoint] = field(default_factory=dict)  # by address and kind
    rows: Counter[str] = field(default_factory=Counter)  # that were new, by kind
    given_up: dict[str, str] = field(default_factory=dict)  # the cause, for each kind that the explorer keeps failing

    def accounts(self, state: State) -> set[str]:
        """Return the accounts of which some kind of row was left in this state."""
        return {point.address for point in self.reached.values() if point.state == state}

    def why_stopped(self, kind: str) -> str:
        return self.given_up.get(kind) or str(self.context.explorer.endpoint.stopped)

    def fetch(self, points: Sequence[Checkpoint]) -> None:
        """Advance the checkpoints in order, until the day's calls run out. A kill loses only the unsaved calls."""
        explorer, settings, finalized = self.context.explorer, self.context.settings, self.context.finalized

        def advance(point: Checkpoint) -> Advance | None:
            if explorer.endpoint.stopped or point.kind in self.given_up:
                return None
            step = Advance(explorer, point, finalized, settings.max_account_transactions).run()
            return None if step.is_idle else step

        unsaved: list[Advance] = []
        failures: Counter[str] = Counter()
        unsaved_rows, saved_at = 0, time.monotonic()
        try:
            with explorer.endpoint.map_concurrently(advance, points) as steps:
                for step in filter(None, steps):
                    unsaved.append(step)
                    unsaved_rows += step.rows
                    self._count_failure(step.checkpoint, failures)
                    if unsaved_rows > _MOST_UNSAVED_ROWS or time.monotonic() - saved_at > settings.crawl_save_seconds:
                        self._save(unsaved)
                        unsaved, unsaved_rows, saved_at = [], 0, time.monotonic()
        finally:
            self._save(unsaved)
        if isinstance(explorer.endpoint.stopped, ConfigurationError | Outage):
            raise explorer.endpoint.stopped

    def _count_failure(self, point: Checkpoint, in_a_row: Counter[str]) -> None:
        """Give up a kind that keeps failing. An explorer that lacks internal transfers can still list the rest."""
        in_a_row[point.kind] = in_a_row[point.kind] + 1 if point.state == State.failed else 0
        if in_a_row[point.kind] == _FAILURES_OF_AN_OUTAGE:
            cause = f"failed on {_FAILURES_OF_AN_OUTAGE} accounts in a row. {point.problem}"
            self.given_up[point.kind] = f"The explorer's list of {point.rows_name} {cause}"
            if point.kind == "transactions":
                self.context.explorer.endpoint.failure(Outage, cause)

    def _save(self, steps: list[Advance]) -> None:
        if not steps:
            return
        pages = [page for step in steps for page in step.pages]
        kinds = {kind for page in pages for kind in page}
        fetched = {kind: pl.concat([page[kind] for page in pages if kind in page], rechunk=True) for kind in kinds}
        facts, set_aside = without_conflicts(self.context.home, Facts(fetched))
        spans = [span | {"kind": step.checkpoint.kind} for step in steps if (span := step.coverage())]
        coverage = pl.DataFrame(spans, FACT_COVERAGE)
        notes = {
            "coverage": coverage.filter(kind="transactions").select(*COVERAGE),
            "fact_coverage": coverage.with_columns(pl.col("kind").replace("transactions", "calls")),
            "checkpoints": pl.DataFrame([vars(step.checkpoint) for step in steps], CHECKPOINTS),
            "set_aside": set_aside.select("hash", "problem"),
        }
        record(self.context.home, EXPLORER, self.context.day, {**facts, **notes})
        for step in steps:
            self.reached[step.checkpoint.key] = step.checkpoint
            self.rows[step.checkpoint.kind] += step.rows
        if set_aside.height:
            self.context.problems.append(
                f"{set_aside.height:,} rows from the explorer contradict other copies, and were set aside in the table "
                f"set_aside. {set_aside['problem'][0]}"
            )
