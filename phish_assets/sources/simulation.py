"""A seeded simulated chain that grows day by day. Its figures say nothing about real accounts.

Each day a cohort of accounts is born. An account's whole life follows from the seed and its birthday, so any
span of days can be generated on its own, in any order, with the same result.
"""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel

from phish_assets.chain.facts import COVERAGE, LABELS, TIME, TRANSACTIONS, conform
from phish_assets.sources.simulated_scenes import Stage, play

HOUR, DAY = 1 / 24, 1.0  # the simulation counts time in days
LONGEST_LIFE = 60
_KINDS = {"phishing": "payment_scam"}  # of a cohort's labels


@dataclass
class Life:
    """One account acting out a role. Each event is (day, sender, receiver, ETH, kind)."""

    address: str
    random: np.random.Generator
    events: list[tuple[float, str, str | None, float, str]] = field(default_factory=list)

    def stranger(self) -> str:
        return "0x" + self.random.bytes(20).hex()

    def one_of(self, group: str, size: int) -> str:
        """A member of a group that many accounts deal with, the first ones most often."""
        return _hex(f"{group} {int(size * self.random.random() ** 2)}", 40)

    def amount(self, typical: float, spread: float = 1.0, round_share: float = 0.5) -> float:
        eth = typical * self.random.lognormal(0, spread)
        return float(f"{eth:.1g}") if self.random.random() < round_share else eth

    def days(self, fewest: int, most: int, mean: float) -> list[float]:
        return sorted(self.random.exponential(mean, self.random.integers(fewest, most)).tolist())

    def receive(self, day: float, sender: str, eth: float) -> None:
        self.events.append((day, sender, self.address, eth, "transfer"))

    def spend(self, day: float, receiver: str | None, share: float, kind: str = "transfer") -> None:
        """Send a share of the balance. Call it in time order, after the day's receipts."""
        balance = sum(eth if to == self.address else -eth for at, _, to, eth, _ in self.events if at <= day)
        if balance > 0.002:
            self.events.append((day, self.address, receiver, (balance - 0.001) * share, kind))

    def sweep(self, receiver: Callable[[], str], delay: float, chance: float) -> None:
        receipts = [day for day, _, to, _, _ in self.events if to == self.address]
        chosen = [day for day in receipts if day == max(receipts) or self.random.random() < chance]
        for day in sorted(day + self.random.exponential(delay) for day in chosen):
            self.spend(day, receiver(), 1.0)


def user(life: Life) -> None:
    """Withdraws from an exchange, pays friends, uses contracts, and now and then deploys one."""
    exchange, friend, typical = life.one_of("exchange", 8), life.stranger(), life.amount(0.5)
    for day in [0, *life.days(1, 8, 15 * DAY)]:
        life.receive(day, exchange if life.random.random() < 0.75 else friend, life.amount(typical, 0.7, 0.25))
    for day in life.days(2, 16, 18 * DAY):
        choice = life.random.random()
        if choice < 0.02:
            life.spend(day, None, 0, "create")
        elif choice < 0.6:
            life.spend(day, life.one_of("contract", 30), life.random.choice([0, 0.1, 0.4]), "call")
        else:
            life.spend(day, friend if choice < 0.85 else life.stranger(), life.random.uniform(0.1, 0.9))


def deposit_address(life: Life) -> None:
    """An exchange sweeps whatever its customer sends."""
    customers, exchange = [life.stranger() for _ in range(life.random.integers(1, 4))], life.one_of("exchange", 8)
    for day in [0, *life.days(2, 12, 14 * DAY)]:
        life.receive(day, str(life.random.choice(customers)), life.amount(1.0))
    life.sweep(lambda: exchange, HOUR, 1.0)


def bot(life: Life) -> None:
    life.receive(0, life.one_of("exchange", 8), life.amount(3.0))
    period, contract = life.random.uniform(4 * HOUR, DAY), life.one_of("contract", 30)
    for beat in range(1, life.random.integers(15, 60)):
        life.spend(beat * period, contract, 0.02, "call")


def sale(life: Life) -> None:
    """An honest collection or sale: many strangers pay, as they would a scam."""
    price, pace = life.amount(0.3, round_share=1), life.random.uniform(1, 12) * DAY
    for day in [0, *life.days(4, 40, pace)]:
        life.receive(day, life.one_of("public", 20_000), price if life.random.random() < 0.6 else life.amount(price))
    life.sweep(lambda: life.one_of("exchange", 8), 3 * DAY, 0.1)


def giveaway(life: Life) -> None:
    """'Send one, get two back': round amounts within hours."""
    for day in [0, *life.days(3, 35, life.random.uniform(0.2, 2) * DAY)]:
        life.receive(day, life.one_of("public", 20_000), life.amount(1.0, 1.2, 0.8))
    life.sweep(lambda: life.one_of("launderer", 200), 0.5 * DAY, 0.08)


def fake_wallet(life: Life) -> None:
    """Stolen keys: whole balances arrive and are moved on at once."""
    for day in [0, *life.days(3, 25, life.random.uniform(2, 10) * DAY)]:
        life.receive(day, life.one_of("public", 20_000), life.amount(0.6, 1.8, 0.05))
    life.sweep(life.stranger, 2 * HOUR, 0.3)


def fake_sale(life: Life) -> None:
    """Differs from a real sale only in where the money goes, and not always."""
    sale(life)
    if life.random.random() < 0.5:
        life.events = [event for event in life.events if event[2] == life.address]
        life.sweep(lambda: life.one_of("launderer", 200), 3 * HOUR, 0.2)


def long_con(life: Life) -> None:
    """A few victims who each pay more than once, as customers do."""
    (deposit_address if life.random.random() < 0.6 else user)(life)


# Each role's share of the accounts, and whether it is phishing.
ROLES: dict[Callable[[Life], None], tuple[float, bool]] = {
    user: (0.38, False),
    deposit_address: (0.14, False),
    bot: (0.05, False),
    sale: (0.05, False),
    giveaway: (0.18, True),
    fake_wallet: (0.13, True),
    fake_sale: (0.04, True),
    long_con: (0.03, True),
}


class SimulatedChain(BaseModel, frozen=True):
    """The first crawl, on `first_date`, brings the `backlog_days` before it; each later one brings a day."""

    first_date: date
    seed: int = 7
    backlog_days: int = 75
    accounts_per_day: int = 12

    def crawl(self, crawl_date: date) -> dict[str, pl.DataFrame]:
        """Return the facts that a crawl at the start of that date newly finds."""
        end = (crawl_date - self.first_date).days + self.backlog_days
        start = 0 if crawl_date == self.first_date else end - 1
        rows: list[dict[str, Any]] = []
        labels: list[dict[str, Any]] = []
        for birthday in range(max(0, start - LONGEST_LIFE - 1), end):
            for born, life, label, reported in self._cohort(birthday):
                if label and start <= born + reported < end:
                    labels.append({"address": life.address, "label": label, "kind": _KINDS.get(label)})
                for number, (age, sender, receiver, eth, kind) in enumerate(life.events):
                    if age < LONGEST_LIFE and start <= born + age < end:
                        rows.append(self._transaction(life.address, number, born + age, sender, receiver, eth, kind))
        found = pl.DataFrame(rows, schema={"account": pl.String, **TRANSACTIONS})
        stage = self.scenes(crawl_date)
        facts, until = stage.facts(), pl.lit(self._moment(end) - timedelta(seconds=1), TIME)
        held = pl.DataFrame({"address": [*found["account"].unique(maintain_order=True), *stage.cast]})
        coverage = conform(held.with_columns(until=until, complete=True), COVERAGE)
        kinds = pl.DataFrame({"kind": ["token_transfers", "internal_transfers", "approvals", "calls"]})
        return facts | {
            "transactions": pl.concat([found, facts["transactions"]], how="diagonal"),
            "coverage": coverage,
            "fact_coverage": kinds.join(coverage.tail(len(stage.cast)), how="cross"),
            "labels": conform(pl.DataFrame(labels), LABELS),
            "case_labels": pl.DataFrame({"address": [*stage.culprits], "kind": [*stage.culprits.values()]}),
        }

    def scenes(self, crawl_date: date) -> Stage:
        """Return the scenes of the day before that date. No list names their culprits, so they stay finds."""
        day = (crawl_date - self.first_date).days + self.backlog_days - 1
        return play(self.seed, day, self._moment(day))

    def _cohort(self, birthday: int) -> Iterator[tuple[float, Life, str | None, float]]:
        """Each account's moment of birth, its life, and the label that it gets how many days later."""
        random, roles = np.random.default_rng([self.seed, birthday]), list(ROLES)
        for choice in random.choice(len(roles), self.accounts_per_day, p=[share for share, _ in ROLES.values()]):
            life = Life("0x" + random.bytes(20).hex(), random)
            roles[choice](life)
            label = "phishing" if ROLES[roles[choice]][1] else "normal"
            # Accounts that no list ever names are the ones that the detector is there to find.
            yield birthday + random.random(), life, label if random.random() < 0.9 else None, random.uniform(2, 8)

    def _moment(self, day: float) -> datetime:
        start = datetime.combine(self.first_date - timedelta(days=self.backlog_days), time.min)
        return start + timedelta(seconds=int(day * 86_400) // 12 * 12)

    def _transaction(
        self, account: str, number: int, day: float, sender: str, receiver: str | None, eth: float, kind: str
    ) -> dict[str, Any]:
        digest = _hex(f"{account} {number}", 64)
        return {
            "account": account,
            "hash": digest,
            "block_number": int(day * 7200),
            "block_time": self._moment(day),
            "from_address": sender,
            "to_address": receiver,
            "created_address": None if receiver else digest[:42],
            "value_wei": round(eth * 1e9) * 10**9,
            "value_exact": True,
            "fee_wei": (21_000 if kind == "transfer" else 90_000) * (5 + int(digest[-1], 16)) * 10**9,
            "kind": kind,
            "failed": kind == "call" and digest[-2] == "0",
        }


def _hex(text: str, digits: int) -> str:
    return "0x" + hashlib.sha256(text.encode()).hexdigest()[:digits]
