"""Puts requests before the detectors, as transactions that are about to happen."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import cached_property

import polars as pl
from polars import col

from phish_assets.chain import units
from phish_assets.chain.facts import COVERAGE, TRANSACTIONS, conform
from phish_assets.chain.token_facts import KINDS, Facts
from phish_assets.clock import now
from phish_assets.detectors.detector import Unit
from phish_assets.detectors.registry import signs
from phish_assets.engine.judging import judge
from phish_assets.engine.observing import observe
from phish_assets.frames import among
from phish_assets.investigation.check.facts import position_of
from phish_assets.investigation.check.knowledge import Knowledge
from phish_assets.investigation.check.request import Concern, Request
from phish_assets.investigation.check.rules import beneficiaries

BLOCKING_SCORE = 0.9
_SHARED_ENDING = 3  # characters; the detector looks at no address that shares fewer


def add_signs(requests: Sequence[Request], facts: Facts, knowledge: Knowledge) -> None:
    """Add what the detectors hold against each paid call. Each request is judged alone, so that none sways another."""
    paid = [f"{at}.{index}" for at, each in enumerate(requests) for index, call in enumerate(each.calls) if call.value]
    if not paid:
        return
    if len(paid) < facts["transactions"].height:
        facts = Facts({kind: rows.filter(among("hash", paid)) for kind, rows in facts.items()})
    if (evidence := observe(Unit(facts, knowledge.chain))).is_empty():
        return
    notable = [name for name, sign in signs().items() if sign.score or not sign.brief]
    evidence = evidence.with_columns(request=col("hash").str.split(".").list.first())
    for _, own in evidence.filter(col("sign").is_in(notable).any().over("request")).group_by("request"):
        request = requests[position_of(own["hash"][0])[0]]
        senders = [call.sender for call in request.calls]
        steps = _steps(own.drop("request"), knowledge).remove(among("address", senders))
        request.concerns += _concerns(steps, "once it is sent, the chain would show that {address} {shows}")


def _steps(evidence: pl.DataFrame, knowledge: Knowledge) -> pl.DataFrame:
    """A step that accuses nobody, as the payment might be staged, is a loss to the payer all the same."""
    steps = judge(evidence, knowledge.standings, knowledge.policy).steps.drop_nulls("shows")
    return knowledge.policy.apply(steps.with_columns(col("score").fill_null(0)))


def _concerns(steps: pl.DataFrame, wording: str) -> list[Concern]:
    strongest = steps.sort(-col("score"), "address", "shows").unique(
        ["kind", "address"], keep="first", maintain_order=True
    )
    return [
        Concern(step["kind"], "block" if step["score"] >= BLOCKING_SCORE else "review", wording.format(**step))
        for step in strongest.iter_rows(named=True)
    ]


class History:
    """The user's own transactions, in which a recipient may turn out to be a look-alike or a known thief."""

    def __init__(self, facts: Facts, knowledge: Knowledge) -> None:
        self._facts, self._knowledge = facts, knowledge
        self._judged: dict[tuple[str, str], list[Concern]] = {}

    @cached_property
    def _by_ending(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for kind, rows in self._facts.items():
            for party in KINDS[kind].parties if kind in KINDS else ():
                for address in rows[party].drop_nulls().unique():
                    found.setdefault(address[-_SHARED_ENDING:], set()).add(address)
        return found

    def _alike(self, address: str) -> set[str]:
        return self._by_ending.get(address[-_SHARED_ENDING:], set())

    def account_of(self, request: Request) -> str | None:
        """Return whose history this is: the signer's, or else that of the one account which it holds."""
        if request.signer in self._alike(request.signer):
            return request.signer
        held = Unit(self._facts).accounts
        return held.item() if len(held) == 1 else None

    def concerns(self, request: Request, account: str) -> Iterator[Concern]:
        for recipient in sorted(beneficiaries(request)):
            if self._alike(recipient) and not self._knowledge.is_trusted(recipient):
                if (account, recipient) not in self._judged:
                    self._judged[account, recipient] = self._if_paid(account, recipient)
                yield from self._judged[account, recipient]

    def _if_paid(self, account: str, recipient: str) -> list[Concern]:
        """Return what the detectors would say of the recipient, had the account just paid it a sum that counts."""
        own = units.histories_of(self._facts, pl.Series([account]))
        payment = {"hash": "request", "block_time": now() + timedelta(seconds=1), "kind": "transfer", "failed": False}
        payment |= {"from_address": account, "to_address": recipient, "value_wei": 10**18, "value_exact": True}
        own["transactions"] = pl.concat(
            [conform(own["transactions"], TRANSACTIONS), pl.DataFrame([payment], TRANSACTIONS)]
        )
        own["coverage"] = pl.DataFrame([{"address": account, "complete": True}], COVERAGE)
        own.pop("fact_coverage", None)
        steps = _steps(observe(Unit(own, self._knowledge.chain)), self._knowledge).filter(address=recipient)
        if (earlier := steps.filter(col("hash").ne_missing("request"))).height:
            return _concerns(earlier, "in your history, {address} {shows}")
        imitating = steps.filter(col("counterparty") != recipient)
        return _concerns(imitating, "{address} looks like {counterparty}, with whom you have dealt, but is another")
