"""What a home knows of addresses, held in memory so that a check never waits for the store."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import polars as pl
from polars import col

from phish_assets.chain.chains import Chain
from phish_assets.chain.known_contracts import SHARED_CONTRACTS
from phish_assets.chain.tokens import major_tokens
from phish_assets.clock import today
from phish_assets.detectors.dismissals import reopened_by
from phish_assets.detectors.finding import NO_FINDINGS
from phish_assets.detectors.standings import Standings
from phish_assets.engine.judging import judge
from phish_assets.engine.observing import OBSERVED
from phish_assets.engine.policy import Policy, load_policy
from phish_assets.engine.recall import head_evidence, head_file, kept_evidence, landed_evidence
from phish_assets.engine.reputation import established_spenders
from phish_assets.engine.stored import Observations, latest_observations
from phish_assets.investigation.check.request import Decision
from phish_assets.investigation.decisions import standing_decisions
from phish_assets.store.home import Home
from phish_assets.store.locks import StoreBusy
from phish_assets.store.records import LABELS
from phish_assets.store.standings import load_standings
from phish_assets.store.warehouse import revision

MOST_BAITED = 100_000  # addresses with only minor evidence, such as look-alikes that nobody has paid: the newest
RENEWAL_SECONDS = 0.25
_RENEWAL_SHARE = 0.1  # of the time, at most, so that renewing leaves the processor to the checks


class Verdict(NamedTuple):
    decision: Decision
    reason: str


@dataclass(frozen=True)
class Knowledge:
    standings: Standings = field(default_factory=Standings)
    policy: Policy = field(default_factory=Policy)
    findings: pl.DataFrame = field(default_factory=NO_FINDINGS.clone)
    verdicts: dict[str, Verdict] = field(default_factory=dict)  # of those of whom anything is said
    has_lists: bool = False
    established: frozenset[str] = frozenset()  # spenders from which many users got a fair return

    @classmethod
    def of(
        cls, standings: Standings, policy: Policy | None = None, evidence: pl.DataFrame | None = None
    ) -> "Knowledge":
        """Return what follows from the lists and from OBSERVED evidence."""
        policy, findings = policy or Policy(), NO_FINDINGS
        if evidence is not None and evidence.height:
            findings = judge(evidence, standings, policy).findings
        standings = reopened_by(standings, findings)
        decided = standing_decisions(standings, findings)
        # A night also flags by its model and by links, neither of which is worked out again here.
        by_night = standings.flagged.filter(~standings.flagged.is_in(decided["address"].implode()))
        verdicts = dict.fromkeys(by_night, Verdict("review", "it was flagged by the last night's run"))
        for (decision, reason), alike in decided.group_by("decision", "decision_reason"):
            verdicts |= dict.fromkeys(alike["address"].to_list(), Verdict(decision, reason))
        return cls(standings, policy, findings, verdicts, has_lists=len(standings.blocked) > 0)

    @property
    def chain(self) -> Chain:
        return self.standings.chain

    def suspicion(self, address: str | None) -> Verdict | None:
        """Return what speaks against an address. Thieves use the major protocols too, which taints none of them."""
        verdict = self.verdicts.get(address or "")
        if not verdict or verdict.decision == "allow" or (verdict.decision == "review" and self.is_major(address)):
            return None
        return verdict

    def is_major(self, address: str | None) -> bool:
        return address in SHARED_CONTRACTS or address in major_tokens(self.chain)

    def is_trusted(self, address: str | None) -> bool:
        """Return whether this is a major protocol, a known service, or cleared by an analyst."""
        verdict = self.verdicts.get(address or "")
        return self.is_major(address) or (verdict is not None and verdict.decision == "allow")

    def findings_on(self, address: str) -> pl.DataFrame:
        return self.findings.filter(address=address).sort(-col("score"), "kind")


def load_knowledge(home: Home, addresses: Sequence[str], stored: pl.DataFrame | None = None) -> Knowledge:
    """Return all that the home knows of these addresses. `stored` is the evidence in the histories that it holds."""
    evidence = [kept_evidence(home, today(), addresses, beside=stored, everyone=False), stored]
    knowledge = Knowledge.of(load_standings(home), load_policy(home), _joined(evidence))
    return replace(knowledge, established=established_spenders(home))


def _joined(parts: Sequence[pl.DataFrame | None]) -> pl.DataFrame:
    return pl.concat([OBSERVED.to_frame(), *(part.select(*OBSERVED) for part in parts if part is not None)])


class Memory:
    """Follows a home without writing to it. While the store is busy, labels and the chain's head still arrive."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self.knowledge = Knowledge(Standings(chain=home.chain))
        self.problem: str | None = None  # why the last renewal failed
        self._standings, self._landed = self.knowledge.standings, OBSERVED.to_frame()
        self._established = frozenset[str]()
        self._store_seen: object = None
        self._seen: object = None
        self._stored: Observations | None = None
        self._renewing = threading.Lock()

    def renew(self) -> Knowledge:
        """Take in whatever has changed. Only the first call waits for a busy store."""
        with self._renewing:
            home = self.home
            if self._store_seen is None:
                self._read_store(home)
            elif self._store_seen != (revision(home), today()):
                with suppress(StoreBusy):
                    self._read_store(replace(home, lock_timeout_seconds=0))
            labels, stored = LABELS.whole(home), latest_observations(home)
            seen = (self._store_seen, labels.height, _changed_at(head_file(home)))
            if seen != self._seen or stored is not self._stored:
                evidence = _joined([self._landed, head_evidence(home), stored.evidence if stored else None])
                knowledge = Knowledge.of(self._standings.with_labels(labels), load_policy(home), evidence)
                self.knowledge = replace(knowledge, established=self._established)
                self._seen, self._stored = seen, stored
            return self.knowledge

    def _read_store(self, home: Home) -> None:
        seen = (revision(home), today())
        self._standings, self._landed = load_standings(home), landed_evidence(home, today(), MOST_BAITED)
        self._established, self._store_seen = established_spenders(home), seen

    @contextmanager
    def kept_current(self) -> Iterator[None]:
        stop = threading.Event()
        thread = threading.Thread(target=self._keep_current, args=[stop], daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def _keep_current(self, stop: threading.Event) -> None:
        took = 0.0
        while not stop.wait(max(RENEWAL_SECONDS, took / _RENEWAL_SHARE - took)):
            started = time.monotonic()
            try:
                self.renew()
                self.problem = None
            except Exception as error:  # what is in memory still serves, and the health check tells
                if self.problem is None:
                    logging.getLogger(__name__).exception("The home could not be read again.")
                self.problem = type(error).__name__
            took = time.monotonic() - started


def _changed_at(path: Path) -> int | None:
    with suppress(FileNotFoundError):
        return path.stat().st_mtime_ns
    return None
