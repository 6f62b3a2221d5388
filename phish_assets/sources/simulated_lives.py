"""What simulated accounts do over their lives: a function for each role."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

HOUR, DAY = 1 / 24, 1.0  # the simulation counts time in days
YEAR = 365 * DAY
_STYLES = [".1g", ".3f", ".8f", ".17g"]  # an amount is round, typed, paid by an exchange, or computed


class Event(NamedTuple):
    """`kind` is a transaction's, or `token` for that worth of a stablecoin, or `internal` for a contract's payout."""

    day: float  # since the account was born, or was sampled
    sender: str
    receiver: str | None
    eth: float
    kind: str = "transfer"


@dataclass
class Life:
    """One account acting out a role."""

    address: str
    random: np.random.Generator
    events: list[Event] = field(default_factory=list)

    def stranger(self) -> str:
        return "0x" + self.random.bytes(20).hex()

    def one_of(self, group: str, size: int) -> str:
        """A member of a group that many accounts deal with, the first ones most often."""
        return made_up_hex(f"{group} {int(size * self.random.random() ** 2)}", 40)

    def amount(self, typical: float, spread: float = 1.0, round_share: float = 0.5) -> float:
        eth = typical * self.random.lognormal(0, spread)
        return float(f"{eth:.1g}") if self.random.random() < round_share else eth

    def days(self, fewest: int, most: int, mean: float) -> list[float]:
        return sorted(self.random.exponential(mean, self.random.integers(fewest, most)).tolist())

    def receive(self, day: float, sender: str, eth: float, kind: str = "transfer") -> None:
        self.events.append(Event(day, sender, self.address, eth, kind))

    def balance(self, day: float, in_tokens: bool = False) -> float:
        moves = (event for event in self.events if event.day <= day and (event.kind == "token") == in_tokens)
        return sum(event.eth if event.receiver == self.address else -event.eth for event in moves)

    def spend(self, day: float, receiver: str | None, share: float, kind: str = "transfer") -> None:
        """Send a share of the balance. Call it in time order, after the day's receipts."""
        if (balance := self.balance(day, in_tokens=kind == "token")) > 0.002:
            self.events.append(Event(day, self.address, receiver, (balance - 0.001) * share, kind))

    def sweep(self, receiver: Callable[[], str], delay: float, chance: float) -> None:
        receipts = [event.day for event in self.events if event.receiver == self.address]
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
        life.events = [event for event in life.events if event.receiver == life.address]
        life.sweep(lambda: life.one_of("launderer", 200), 3 * HOUR, 0.2)


def long_con(life: Life) -> None:
    """A few victims who each pay more than once, as customers do."""
    (deposit_address if life.random.random() < 0.6 else user)(life)


def veteran(life: Life) -> None:
    """A sender of the day, as the crawler samples one: of any age, wealth and habit, with its past before day 0."""
    age = min(life.random.lognormal(6.3, 1.2), 6 * YEAR)
    _past_income(life, age)
    _past_spending(life)
    life.events.append(Event(0, life.address, life.one_of("contract", 30), 0, "call"))


def _past_income(life: Life, age: float) -> None:
    random = life.random
    count = 2 + int(min(random.lognormal(2.2, 1.6), 200))
    wealth, spread = min(random.lognormal(0.5, 3.5), 5000), random.uniform(0, 2.2) ** 2
    payers, written = _circle(life, count), _way_of_writing(life)
    gaps = np.cumsum(random.lognormal(0, random.uniform(0.3, 7), count))
    days = age * min(1, random.lognormal(1, 4)) * gaps / gaps[-1] * random.uniform(0.7, 1) - age
    from_contracts = random.choice([0, 0, 0.4])
    for day in days.tolist():
        kind = "internal" if random.random() < from_contracts else "transfer"
        life.receive(day, payers(), written(min(wealth * random.lognormal(0, spread), 100_000)), kind)


def _past_spending(life: Life) -> None:
    random, receipts = life.random, list(life.events)
    count = int(min(len(receipts) * random.lognormal(0, 1.2), 200))
    delay, unevenness, sweeps = random.lognormal(0, 5), random.uniform(0, 4), random.beta(0.3, 0.6)
    payees, written = _circle(life, count), _way_of_writing(life)
    causes = [receipts[number % len(receipts)] for number in random.permutation(max(count, len(receipts)))[:count]]
    days = [min(cause.day + delay * random.lognormal(0, unevenness), cause.day * random.random()) for cause in causes]
    for day in sorted(days):
        most = life.balance(day) - 0.001
        eth = most if random.random() < sweeps else min(most, written(most * random.random() ** 6))
        payee = receipts[0].sender if random.random() < 0.02 else payees()
        if eth > 0:
            life.events.append(Event(day, life.address, payee, eth))


def _circle(life: Life, dealings: int) -> Callable[[], str]:
    """Return a way to pick a counterparty, from a few regulars or from as many strangers as there are dealings."""
    members = [life.stranger() for _ in range(1 + int(dealings * life.random.random() ** 3))]
    return lambda: members[int(len(members) * life.random.random() ** 2)]


def _way_of_writing(life: Life) -> Callable[[float], float]:
    """Return a way to round amounts, which mostly keeps to one style."""
    habit = life.random.dirichlet([0.25] * len(_STYLES))
    return lambda eth: float(format(eth, life.random.choice(_STYLES, p=habit)))


def wage_earner(life: Life) -> None:
    """A few clients each pay about the same sum in a stablecoin, again and again."""
    _paid_in_tokens(life, growth=(0.9, 1.1))


def fake_investment(life: Life) -> None:
    """As a wage earner, but each of a few victims is talked into paying ever more. No rule knows it."""
    _paid_in_tokens(life, growth=(1.5, 3))


def _paid_in_tokens(life: Life, growth: tuple[float, float]) -> None:
    random, exchange = life.random, life.one_of("exchange", 8)
    life.receive(0, exchange, 0.005)  # for gas
    for payer in [life.stranger() for _ in range(random.integers(2, 4))]:
        worth, pace = life.amount(0.3, 0.6), random.uniform(2, 5) * DAY
        for turn in range(random.integers(3, 6)):
            life.receive((turn + random.random()) * pace, payer, worth, "token")
            worth *= random.uniform(*growth)
    for day in life.days(1, 4, 15 * DAY):
        life.spend(day, exchange, random.uniform(0.3, 1), "token")


Roles = dict[Callable[[Life], None], tuple[float, bool]]  # each role's share of a cohort, and whether it is phishing

COIN_ROLES: Roles = {
    user: (0.38, False),
    deposit_address: (0.14, False),
    bot: (0.05, False),
    sale: (0.05, False),
    giveaway: (0.18, True),
    fake_wallet: (0.13, True),
    fake_sale: (0.04, True),
    long_con: (0.03, True),
}
TOKEN_ROLES: Roles = {wage_earner: (0.5, False), fake_investment: (0.5, True)}
SAMPLED_ROLES: Roles = {veteran: (1.0, False)}


def made_up_hex(text: str, digits: int) -> str:
    return "0x" + hashlib.sha256(text.encode()).hexdigest()[:digits]
