"""Follows money through the transfers of the accounts that it reached, with time or against it.

Mixed funds are attributed pro rata: if a third of what an account holds is traced, so is a third of what it sends.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from datetime import datetime
from itertools import groupby

from phish_assets.chain.tokens import DUST_USD

# What an account must get back for what it gave, for that to be a swap. Our rates are rough, so its own trade may
# look very poor.
FAIR_RETURN, OWN_RETURN = 0.5, 0.02

Holding = tuple[str, str]  # an account and an asset


@dataclass
class Leg:
    """A transfer in whole units. The trace runs from `near` to `far`, which backward is from payee to payer."""

    hash: str | None
    block_time: datetime
    payer: str
    payee: str
    near: str
    far: str
    asset: str
    amount: float
    usd: float | None
    willing: bool  # its payer consented to it
    starts: bool  # all of it is traced
    of_payer: float = 0.0  # its share of what its payer held
    of_payee: float = 0.0  # its share of what its payee then held
    unseen: float = 0.0  # the share of it that its payer had not been seen to hold


@dataclass
class Flow:
    amount: float = 0.0
    since: datetime = datetime.max  # noqa: DTZ901 (the store's times are naive UTC)
    hashes: dict[str | None, None] = field(default_factory=dict)  # an ordered set


@dataclass
class Attribution:
    """For each asset, `started` equals all that is `resting`, was `swapped` or is `unseen`."""

    sources: Set[str]
    followed: Set[str]  # the accounts whose transfers carry traced money on
    stops: Mapping[str, str]  # those whose transfers do not, each with the reason
    most_hops: int
    backward: bool = False
    of_transactions: bool = False  # otherwise all that the source sent, or got, is traced
    flows: dict[tuple[int, str, str, str], Flow] = field(default_factory=lambda: defaultdict(Flow))
    started: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    swapped: dict[Holding, float] = field(default_factory=lambda: defaultdict(float))
    unseen: dict[Holding, float] = field(default_factory=lambda: defaultdict(float))  # backward: of no known origin
    # Traced money by the hop on which it arrived.
    resting: dict[Holding, dict[int, float]] = field(default_factory=lambda: defaultdict(lambda: defaultdict(float)))
    arrived: dict[Holding, datetime] = field(default_factory=dict)  # when the last of it did
    traders: set[str] = field(default_factory=set)  # who swapped anything

    def follow(self, legs: Sequence[Leg]) -> "Attribution":
        """Take in legs in the order of the trace, those of one transaction together."""
        _weigh(legs[::-1] if self.backward else legs)
        for together in _transactions(legs):
            swappers = self._swappers(together) if len(together) > 1 else set()
            self.traders |= swappers
            reached: set[Holding] = set()
            for leg in together:
                # A contract that passes money on at once needs no history.
                passes = (leg.near, leg.asset) in reached and self.stops.get(leg.near, "not_held") == "not_held"
                for hop, amount in self._take(leg, passes).items():
                    self._record(hop + 1, leg, amount)
                    if leg.near in swappers:
                        self._swap(leg, together, hop, amount)
                    else:
                        self._rest(leg.far, leg, hop + 1, amount)
                        reached.add((leg.far, leg.asset))
        return self

    def _take(self, leg: Leg, passes: bool) -> dict[int, float]:
        """Take a leg's traced part from its near end, and return it by hop."""
        if leg.starts:
            self.started[leg.asset] += leg.amount
            return {0: leg.amount}
        if not (passes or leg.near in self.followed) or (leg.near, leg.asset) not in self.resting:
            return {}
        held, share = self.resting[leg.near, leg.asset], leg.of_payee if self.backward else leg.of_payer
        hops = 1 if leg.near in self.sources else self.most_hops  # what came back to a source stays there
        traced = {hop: part * share for hop, part in held.items() if hop < hops and part}
        for hop, part in traced.items():
            held[hop] -= part
        return traced

    def _swap(self, given: Leg, together: list[Leg], hop: int, amount: float) -> None:
        """What comes back in another asset is the same money."""
        self.swapped[given.near, given.asset] += amount
        if given.starts and not self.of_transactions:
            return  # the source's other transfers are traced in full, and must not count twice
        gave = [leg for leg in together if leg.near == given.near]
        priced = sum(leg.usd or 0 for leg in gave)
        weight = (given.usd or 0) / priced if priced else 1 / len(gave)
        for leg in together:
            if leg.far == given.near and leg.asset != given.asset and weight:
                bought = leg.amount * weight * amount / given.amount
                self._record(hop + 1, leg, bought)
                self.started[leg.asset] += bought
                self._rest(given.near, leg, hop, bought)

    def _swappers(self, together: list[Leg]) -> set[str]:
        """Return who gave one asset for another of fair worth. Junk that a thief hands back is no return."""
        paid, got = defaultdict(list), defaultdict(list)
        for leg in together:
            paid[leg.payer].append(leg)
            got[leg.payee].append(leg)
        found = set()
        for account in paid.keys() & got.keys():
            given = {leg.asset for leg in paid[account]}
            returns = [leg for leg in got[account] if leg.asset not in given]
            cost, worth = (sum(leg.usd or 0 for leg in legs) for legs in (paid[account], returns))
            willing = all(leg.willing for leg in paid[account])
            is_fair = worth >= (cost * (OWN_RETURN if willing else FAIR_RETURN) if cost else DUST_USD)
            # Whoever asks about one payment wants that money followed, whatever a lure gave for it.
            is_asked = self.of_transactions and any(leg.starts for leg in paid[account])
            is_purchase = willing and not is_asked and any(leg.usd is None for leg in returns)
            if returns and (is_fair or is_purchase):
                found.add(account)
        return found

    def _rest(self, account: str, leg: Leg, hop: int, amount: float) -> None:
        unseen = amount * leg.unseen if self.backward and account in self.followed else 0.0
        if unseen:
            self.unseen[account, leg.asset] += unseen
        self.resting[account, leg.asset][hop] += amount - unseen
        self.arrived[account, leg.asset] = leg.block_time

    def _record(self, hop: int, leg: Leg, amount: float) -> None:
        flow = self.flows[hop, leg.payer, leg.payee, leg.asset]
        flow.amount += amount
        flow.since = min(flow.since, leg.block_time)
        flow.hashes[leg.hash] = None


def _transactions(legs: Sequence[Leg]) -> Iterator[list[Leg]]:
    # A leg without a hash is a transaction of its own.
    return (list(together) for _, together in groupby(legs, lambda leg: leg.hash or id(leg)))


def _weigh(in_time_order: Sequence[Leg]) -> None:
    """Set each leg's shares. A send larger than the balance that we saw shows unseen income."""
    balances: dict[Holding, float] = defaultdict(float)
    for leg in in_time_order:
        held = balances[leg.payer, leg.asset]
        leg.of_payer, leg.unseen = leg.amount / max(held, leg.amount), max(0.0, 1 - held / leg.amount)
        balances[leg.payer, leg.asset] = max(0.0, held - leg.amount)
        balances[leg.payee, leg.asset] += leg.amount
        leg.of_payee = leg.amount / balances[leg.payee, leg.asset]
