"""Where money went, or came from: hop by hop, until a service or a limit."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from statistics import median
from typing import NamedTuple

import polars as pl
from polars import col

from phish_assets.chain.facts import TIME
from phish_assets.chain.token_facts import FACT_COVERAGE
from phish_assets.detectors.standings import Standings
from phish_assets.errors import PhishError
from phish_assets.frames import among
from phish_assets.investigation.attribution import Attribution, Leg
from phish_assets.investigation.exposure import MIXER
from phish_assets.investigation.ledger import Ledger, spans_in, transfers_in
from phish_assets.investigation.legs import KEY, in_order, netted, sources_of, starts_at
from phish_assets.investigation.network import NOBODY
from phish_assets.sources.files import parse_address

HOPS = 4
MOST_ACCOUNTS = 50  # followed on one hop, the largest first
LEAST_SHARE = 0.001  # of an asset's traced amount, for an account to be followed
MOST_PEERS = 200  # an unnamed account that deals with more is taken for a service
MIN_PEER_USD = 25  # for a dealing to count towards that
MIN_SWEPT = 0.8  # of its balance, that a deposit address usually passes on at once

_TEXT, _TEXTS = pl.String(), pl.List(pl.String)
_AMOUNT = {"asset": _TEXT, "amount": pl.Float64(), "token": _TEXT}
HOP_ROWS = pl.Schema(
    {"hop": pl.Int64(), "from_address": _TEXT, "to_address": _TEXT, "name": _TEXT, **_AMOUNT}
    | {"since": TIME, "transactions": _TEXTS}
)
END_ROWS = pl.Schema(
    {"end": _TEXT, "address": _TEXT, "name": _TEXT, **_AMOUNT, "accounted": pl.Boolean()}
    | {"deposit_addresses": _TEXTS, "transactions": _TEXTS}
)


class End(NamedTuple):
    accounted: bool
    forward: str  # how it reads between an amount and an address
    backward: str


ENDS = {
    "service": End(True, "reached the service", "came from the service"),
    "mixer": End(True, "went into the mixer", "came out of the mixer"),
    "bridge": End(True, "left over the bridge", "came over the bridge"),
    "returned": End(True, "came back to", "had first come from"),
    "swapped": End(True, "was swapped for another asset by", "was bought with another asset by"),
    "no_owner": End(True, "was burned at", "was newly issued from"),
    "kept": End(True, "was spent on fees or is still held by", ""),
    "unseen": End(False, "", "has no source in the history that is held of"),
    "busy": End(False, "went to a busy account that no list names:", "came from a busy account that no list names:"),
    "not_held": End(
        False,
        "went to an account whose history of it is not held:",
        "came from an account whose history is not held:",
    ),
    "hop_limit": End(False, "was not followed past the last hop, at", "was not followed past the last hop, at"),
    "too_small": End(False, "was too small a part to follow, at", "was too small a part to follow, at"),
}
_BY_NAME = {"mixer": MIXER, "bridge": re.compile(r"bridge", re.I)}
_TRADES_ON_CHAIN = re.compile(
    r"swap|router|\bdex\b|1inch|\b0x\b|aggregat|settlement|curve|balancer|kyber|seaport", re.I
)
_HASH = re.compile(r"0x[0-9a-f]{64}")

Fetch = Callable[[Sequence[str]], object]  # may add these accounts' histories to the store of a ledger


@dataclass(frozen=True)
class Trace:
    """`hops` has what moved between each two accounts, and `ends` where it stopped. Amounts are in whole units.

    `started` has the amount traced of each asset, with what swaps turned it into. An asset's `ends` add up to it.
    A hop's `name` is that of the account further from the start.
    """

    address: str  # where it starts; in a transaction, the account with the largest part
    hops: pl.DataFrame
    ends: pl.DataFrame
    started: pl.DataFrame
    hashes: Sequence[str] = ()  # the transactions at which it starts, unless that is the whole of a history
    backward: bool = False

    @cached_property
    def totals(self) -> pl.DataFrame:
        """Each asset with its traced `amount`, and how much of that is `unaccounted` for."""
        lost = self.ends.group_by("asset", maintain_order=True).agg(
            unaccounted=col("amount").filter(~col("accounted")).sum().round_sig_figs(12)
        )
        return self.started.join(lost, "asset", maintain_order="right")

    def words(self, end: str) -> str:
        """Return how a way of ending reads between an amount and an address."""
        return ENDS[end].backward if self.backward else ENDS[end].forward


def parse_subject(text: str) -> str:
    """Return a transaction's hash or an address, in lower case."""
    if _HASH.fullmatch(subject := text.strip().lower()):
        return subject
    if subject.startswith("0x") and len(subject) > 54:
        raise PhishError(f"{text.strip()[:80]} is no transaction hash, which is 0x and 64 hexadecimal digits.")
    return parse_address(text)


def is_hash(subject: str) -> bool:
    return bool(_HASH.fullmatch(subject))


def is_custodian(name: str | None) -> bool:
    """Return whether a service may hold its customers' money, as a contract for trading does not."""
    return not _TRADES_ON_CHAIN.search(name or "")


def trace(
    ledger: Ledger,
    standings: Standings,
    subject: str,
    hops: int = HOPS,
    fetch: Fetch | None = None,
    backward: bool = False,
) -> Trace:
    """Follow what a transaction moved, or all that an address sent, or `backward` all that it received."""
    walk = _Walk(ledger, standings, hops, fetch, backward)
    if not is_hash(subject):
        return walk.follow([subject], starts_at(subject, backward))
    sources = sources_in(ledger, subject, backward)
    return walk.follow(sources, among("hash", [subject]) & among("near", sources), [subject])


def trace_losses(
    ledger: Ledger, standings: Standings, losses: pl.DataFrame, hops: int = HOPS, fetch: Fetch | None = None
) -> Trace:
    """Follow what left each `victim` in the transaction of its `hash`."""
    victims, hashes = (losses[name].unique(maintain_order=True).to_list() for name in ("victim", "hash"))
    starts = among(col("hash") + col("near"), losses["hash"] + losses["victim"])
    return _Walk(ledger, standings, hops, fetch).follow(victims, starts, hashes)


@dataclass
class _Walk:
    """Reads the accounts that the money reaches, a hop at a time."""

    ledger: Ledger
    standings: Standings
    most_hops: int
    fetch: Fetch | None
    backward: bool = False
    stops: dict[str, str] = field(default_factory=dict)
    followed: set[str] = field(default_factory=set)
    rows: pl.DataFrame = field(default_factory=pl.DataFrame)
    spans: pl.DataFrame = field(default_factory=FACT_COVERAGE.to_frame)
    contracts: set[str] = field(default_factory=set)

    def follow(self, sources: list[str], starts: pl.Expr, hashes: Sequence[str] = ()) -> Trace:
        self.stops, wanted = _named_stops(self.standings.rows), sources
        while wanted:
            self._visit(wanted, are_sources=wanted is sources)
            legs = in_order(self.rows.with_columns(starts=starts), set(sources), self.backward)
            money = Attribution(set(sources), self.followed, self.stops, self.most_hops, self.backward, bool(hashes))
            money.follow(legs)
            is_spent = len(self.followed) - len(sources) >= MOST_ACCOUNTS * self.most_hops
            wanted = [] if is_spent else _next_accounts(money)
        names = dict(self.standings.rows.drop_nulls("name").select("address", "name").iter_rows())
        return Trace(sources[0], *_described(self, money, legs, names), hashes, self.backward)

    def _visit(self, accounts: list[str], are_sources: bool) -> None:
        if self.fetch:
            self.fetch(accounts)
        facts = self.ledger.facts_of(pl.Series(accounts))
        new = netted(transfers_in(facts, self.ledger.chain), self.ledger, self.backward)
        if not are_sources:
            self.stops |= _unfollowable(new, accounts, self.ledger.held(), self.standings)
        self.followed |= {account for account in accounts if are_sources or account not in self.stops}
        takes_part = among("payer", self.followed) | among("payee", self.followed)
        new = new.filter(takes_part | (takes_part.any().over("hash") & col("hash").is_not_null()))
        self.rows = pl.concat([new, self.rows], how="diagonal").unique(KEY, keep="first")
        self.spans = pl.concat([self.spans, spans_in(facts, accounts)])
        sent = facts["transactions"]
        coded = [facts["creations"]["address"], sent["created_address"], sent.filter(kind="call")["to_address"]]
        self.contracts |= set(accounts) & set(pl.concat(coded).unique()) - set(sent["from_address"].unique())

    def holds(self, account: str, asset: str, arrived: datetime) -> bool:
        """Return whether the account's history of an asset is whole, up to and beyond the money's arrival."""
        token, is_nft = self.assets[asset]
        kind = "internal_transfers" if account in self.contracts else "transactions"
        kind = "nft_transfers" if is_nft else "token_transfers" if token else kind
        own = self.spans.filter(address=account)
        whole = own.filter("complete", kind=kind)
        # The coin may have arrived inside a call, which is no row of the account's transactions.
        return bool(whole.height and ((whole if token else own)["until"] >= arrived).any())

    @cached_property
    def assets(self) -> dict[str, tuple[str | None, bool]]:
        return {asset: (token, nft) for asset, token, nft in self.rows.select("asset", "token", "nft").unique().rows()}


def sources_in(ledger: Ledger, hash: str, backward: bool = False) -> list[str]:
    """Return whose money a transaction moved, or backward who got it."""
    if not len(parties := ledger.parties_of(hash)):
        raise PhishError(f"The transaction {hash} is not held. Import the history of an account that took part in it.")
    # Any party's history has the whole transaction, and a held one is no token with millions of rows.
    party = pl.concat([parties.filter(parties.is_in(ledger.held().implode())).sort(), parties.sort()]).head(1)
    if not (sources := sources_of(netted(ledger.transfers(party).filter(hash=hash), ledger, backward))):
        raise PhishError(
            f"The transaction {hash} moved nothing, as far as is held. It may have failed, only given an approval, "
            "or moved a counterfeit token."
        )
    return sources


def _named_stops(standings: pl.DataFrame) -> dict[str, str]:
    stops = dict.fromkeys(NOBODY, "no_owner")
    for account, name, is_service in standings.drop_nulls("name").select("address", "name", "service").iter_rows():
        kinds = [kind for kind, words in _BY_NAME.items() if words.search(name) and "exploit" not in name.lower()]
        if kinds or is_service:
            stops[account] = kinds[0] if kinds else "service"
    return stops


def _unfollowable(rows: pl.DataFrame, accounts: list[str], held: pl.Series, standings: Standings) -> dict[str, str]:
    """A ledger without anyone's whole history, as from blocks, is followed as far as it goes."""
    real, suspects = rows.filter(col("usd") >= MIN_PEER_USD), standings.suspicions(accounts).drop_nulls("suspicion")
    # Those who pay a suspect are its victims, and no sign of a service.
    paid = real.remove(among("payee", suspects["address"]))
    sides = [real.select(account="payer", peer="payee"), paid.select(account="payee", peer="payer")]
    peers = pl.concat(sides).filter(among("account", accounts)).unique().group_by("account").len()
    unheld = pl.DataFrame({"account": accounts}, {"account": pl.String}).remove(among("account", held))
    missing = dict.fromkeys(unheld["account"] if len(held) else [], "not_held")
    return missing | dict.fromkeys(peers.filter(col("len") > MOST_PEERS)["account"], "busy")


def _next_accounts(money: Attribution) -> list[str]:
    shares: dict[str, float] = defaultdict(float)
    for (account, asset), by_hop in money.resting.items():
        if account not in money.followed and account not in money.stops:
            shares[account] += sum(part for hop, part in by_hop.items() if hop < money.most_hops) / money.started[asset]
    largest = sorted(shares, key=lambda account: (-shares[account], account))[:MOST_ACCOUNTS]
    return [account for account in largest if shares[account] >= LEAST_SHARE]


def _endings(walk: _Walk, money: Attribution) -> Iterator[tuple[str, str, str, float]]:
    for (account, asset), by_hop in money.resting.items():
        for hop, amount in by_hop.items():
            if account in money.sources and hop:
                end = "returned"
            elif account in walk.stops and hop:
                end = walk.stops[account]
            elif hop >= money.most_hops:
                end = "hop_limit"
            elif account not in walk.followed:
                end = "too_small"
            elif money.backward:
                end = "unseen"
            else:
                end = "kept" if walk.holds(account, asset, money.arrived[account, asset]) else "not_held"
            yield end, account, asset, amount
    for (account, asset), amount in money.unseen.items():
        yield "returned" if account in money.sources and not money.of_transactions else "unseen", account, asset, amount
    yield from (("swapped", *holding, amount) for holding, amount in money.swapped.items())


def _described(
    walk: _Walk, money: Attribution, legs: list[Leg], names: dict[str, str]
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """Return the hops, the endings and what was started with."""

    def of_asset(asset: str, amount: float) -> dict[str, object]:
        return {"asset": asset, "amount": float(f"{amount:.12g}"), "token": walk.assets[asset][0]}

    hops, cited = [], defaultdict(set)
    for (hop, payer, payee, asset), flow in money.flows.items():
        near, far = (payee, payer) if money.backward else (payer, payee)
        hashes = list(filter(None, flow.hashes))
        cited[far, asset, False].update(hashes)
        cited[near, asset, True].update(hashes)
        parties = {"from_address": payer, "to_address": payee, "name": names.get(far)}
        hops.append(
            {"hop": hop, **parties, **of_asset(asset, flow.amount), "since": flow.since, "transactions": hashes}
        )
    ended: dict[tuple[str, str, str], float] = defaultdict(float)
    for end, account, asset, amount in _endings(walk, money):
        ended[end, account, asset] += amount
    ends, deposits = [], {} if money.backward else _deposit_addresses(walk, money, legs, names)
    for (end, account, asset), amount in ended.items():
        if amount > 1e-9 * money.started[asset]:
            through = sorted(deposits.get((account, asset), ())) if end in ("service", "busy") else []
            hashes = sorted(
                cited[account, asset, end == "swapped"].union(*(cited[one, asset, False] for one in through))
            )
            about = {"end": end, "address": account, "name": names.get(account), "accounted": ENDS[end].accounted}
            ends.append(about | of_asset(asset, amount) | {"deposit_addresses": through, "transactions": hashes})
    return (
        pl.DataFrame(hops, HOP_ROWS).sort("hop", "asset", -col("amount"), "from_address", "to_address"),
        pl.DataFrame(ends, END_ROWS).sort(col("token").is_not_null(), "asset", -col("amount"), "address"),
        pl.DataFrame([of_asset(asset, amount) for asset, amount in money.started.items()], _AMOUNT),
    )


def _deposit_addresses(
    walk: _Walk, money: Attribution, legs: list[Leg], names: dict[str, str]
) -> dict[tuple[str, str], set[str]]:
    """Return, by a service's address and an asset, the deposit addresses through which traced money reached it.

    A deposit address does nothing but pass all that it gets to one business. It trades nothing, and calls nothing.
    """

    def business(account: str) -> str:
        """An exchange has many wallets, named as "Kraken 4" is."""
        return re.split(r"[\s:]", names[account])[0] if walk.stops.get(account) == "service" else account

    sends = walk.rows.filter(col("credible"), among("payer", walk.followed - money.sources - money.traders))
    sends = sends.with_columns(called=col("signed") & ~col("plain")).group_by("payer").agg("payee", col("called").any())
    faithful = {payer for payer, payees, called in sends.rows() if not called and len({*map(business, payees)}) == 1}
    sweeps, found = defaultdict(list), defaultdict(set)
    for leg in legs:
        sweeps[leg.payer, leg.payee, leg.asset].append(leg.of_payer)
    for _, payer, payee, asset in money.flows:
        if payer in faithful and is_custodian(names.get(payee)) and median(sweeps[payer, payee, asset]) >= MIN_SWEPT:
            found[payee, asset].add(payer)
    return found
