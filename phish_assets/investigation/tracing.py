"""Where an account's money went: forward in time, hop by hop, until a service or a limit."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from phish_assets.chain.tokens import known_asset, show_asset
from phish_assets.detectors.standings import Standings
from phish_assets.frames import among
from phish_assets.investigation.attribution import Attribution
from phish_assets.investigation.ledger import Ledger

HOPS = 4
MOST_ACCOUNTS = 50  # followed on one hop, the largest first
LEAST_SHARE = 0.001  # of an asset's traced amount, for an account to be followed
MOST_PEERS = 200  # an unnamed account that deals with more is taken for a service

_TEXT, _HASHES = pl.String(), pl.List(pl.String)
_AMOUNT = {"asset": _TEXT, "amount": pl.Float64(), "token": _TEXT}
HOP_ROWS = pl.Schema(
    {"hop": pl.Int64(), "from_address": _TEXT, "to_address": _TEXT, "name": _TEXT, **_AMOUNT, "transactions": _HASHES}
)
END_ROWS = pl.Schema(
    {"end": _TEXT, "address": _TEXT, "name": _TEXT, **_AMOUNT, "accounted": pl.Boolean()}
    | {"deposit_addresses": pl.List(_TEXT), "transactions": _HASHES}
)
# Each way in which a trace ends: whether the money is then accounted for, and how that reads before an address.
ENDS = {
    "service": (True, "reached the service"),
    "mixer": (True, "went into the mixer"),
    "bridge": (True, "left over the bridge"),
    "returned": (True, "came back to"),
    "swapped": (True, "was swapped for another asset by"),
    "kept": (True, "was spent on fees or is still held by"),
    "busy": (False, "went to a busy account that no list names:"),
    "not_held": (False, "went to an account whose history is not held:"),
    "hop_limit": (False, "was not followed past the last hop, at"),
    "too_small": (False, "was too small a part to follow, at"),
}
MIXER = re.compile(r"tornado|mixer|railgun|blender|aztec", re.I)
_BY_NAME = {"mixer": MIXER, "bridge": re.compile(r"bridge", re.I)}
col = pl.col


@dataclass(frozen=True)
class Trace:
    """`hops` has what moved between each two accounts, and `ends` where it stopped. Amounts are in whole units.

    `started` has the amount traced of each asset: what the account sent, and what swaps turned that into. An
    asset's `ends` add up to it.
    """

    address: str
    hops: pl.DataFrame
    ends: pl.DataFrame
    started: pl.DataFrame


def trace(
    ledger: Ledger,
    standings: Standings,
    address: str,
    hops: int = HOPS,
    fetch: Callable[[Sequence[str]], object] = lambda addresses: None,
) -> Trace:
    """Follow all that an address sent. `fetch` may add the histories of the accounts reached to the ledger's store."""
    names = dict(standings.rows.drop_nulls("name").select("address", "name").iter_rows())
    stops = _named_stops(standings.rows) | {address: "returned"}
    followed: set[str] = set()
    transfers, wanted = pl.DataFrame(), [address]
    while wanted:
        fetch(wanted)
        new, held = ledger.transfers(wanted), ledger.held()
        stops |= _unfollowable(new, [account for account in wanted if account != address], held)
        followed |= {account for account in wanted if account not in stops}
        transfers = pl.concat([transfers, new.filter(_of_any([address, *followed]))]).unique()
        money = Attribution(address, followed, hops).follow(_in_time_order(transfers, address))
        wanted = _next_accounts(money, stops.keys() | followed)
        if len(followed) >= MOST_ACCOUNTS * hops:
            break
    return _described(ledger, money, stops, names)


def _named_stops(standings: pl.DataFrame) -> dict[str, str]:
    stops = {}
    for account, name, is_service in standings.drop_nulls("name").select("address", "name", "service").iter_rows():
        kinds = [kind for kind, words in _BY_NAME.items() if words.search(name) and "exploit" not in name.lower()]
        if kinds or is_service:
            stops[account] = kinds[0] if kinds else "service"
    return stops


def _of_any(accounts: Sequence[str]) -> pl.Expr:
    return col("payer").is_in(accounts) | col("payee").is_in(accounts)


def _unfollowable(transfers: pl.DataFrame, accounts: list[str], held: pl.Series) -> dict[str, str]:
    """A ledger without anyone's whole history, as from blocks, is followed as far as it goes."""
    real = transfers.filter(col("size") >= 0.25)
    sides = [real.select(account="payer", peer="payee"), real.select(account="payee", peer="payer")]
    peers = pl.concat(sides).filter(col("account").is_in(accounts)).unique().group_by("account").len()
    unheld = pl.DataFrame({"account": accounts}, {"account": pl.String}).remove(among("account", held))
    missing = dict.fromkeys(unheld["account"] if len(held) else [], "not_held")
    return missing | dict.fromkeys(peers.filter(col("len") > MOST_PEERS)["account"], "busy")


def _in_time_order(transfers: pl.DataFrame, source: str) -> pl.DataFrame:
    """Sources do not give the order within a block, so there money is taken to move away from the source."""
    depth, reached = {source: 0}, [source]
    pairs = transfers.select("payer", "payee").unique()
    while reached:
        step = depth[reached[0]] + 1
        reached = [to for to in pairs.filter(col("payer").is_in(reached))["payee"].unique() if to not in depth]
        depth |= dict.fromkeys(reached, step)
    order = col("payer").replace_strict(depth, default=-1)
    asset = pl.when(col("token_id").is_null()).then("asset").otherwise(pl.format("{} #{}", "asset", "token_id"))
    together = pl.when(col("hash").is_null()).then(order).otherwise(order.min().over("hash"))
    return transfers.sort("block_time", together, "hash", "step", order, "payee", "amount").with_columns(asset=asset)


def _next_accounts(money: Attribution, settled: set[str]) -> list[str]:
    shares: Counter[str] = Counter()
    for (account, asset), by_hop in money.resting.items():
        if account not in settled:
            movable = sum(amount for hop, amount in by_hop.items() if hop < money.most_hops)
            shares[account] += movable / money.started[asset]  # type: ignore[assignment]
    return [account for account, share in shares.most_common(MOST_ACCOUNTS) if share >= LEAST_SHARE]


def _described(ledger: Ledger, money: Attribution, stops: dict[str, str], names: dict[str, str]) -> Trace:
    tokens = [asset[:42] for asset in money.started if asset]
    told = {token: (symbol, decimals) for token, symbol, decimals in ledger.tokens(tokens).iter_rows()}

    def in_units(asset: str | None, amount: float) -> dict[str, object]:
        token, number = (asset[:42], asset[42:]) if asset else (None, "")
        known, (symbol, decimals) = known_asset(token, ledger.chain), told.get(token, (None, None))
        decimals = 0 if number else known.decimals if known else decimals
        name = show_asset(token, ledger.chain, symbol) + number + (" (base units)" if decimals is None else "")
        return {"asset": name, "amount": float(f"{amount / 10 ** (decimals or 0):.12g}"), "token": token}

    hops = [
        {"hop": hop, "from_address": payer, "to_address": payee, "name": names.get(payee)}
        | in_units(asset, flow.amount)
        | {"transactions": list(filter(None, flow.hashes))}
        for (hop, payer, payee, asset), flow in money.flows.items()
    ]
    ended: dict[tuple[str, str, str | None], float] = defaultdict(float)
    for (account, asset), by_hop in money.resting.items():
        for hop, amount in by_hop.items():
            unfollowed = "hop_limit" if hop >= money.most_hops else "kept" if account in money.followed else "too_small"
            ended[stops.get(account, unfollowed), account, asset] += amount
    ended |= {("swapped", account, asset): amount for (account, asset), amount in money.swapped.items()}
    ends = [
        {"end": end, "address": account, "name": names.get(account), "accounted": ENDS[end][0]}
        | in_units(asset, amount)
        for (end, account, asset), amount in ended.items()
        if amount > 1e-12 * money.started[asset]
    ]
    moves = pl.DataFrame(hops, HOP_ROWS).sort("hop", "asset", -col("amount"), "from_address", "to_address")
    started = pl.DataFrame([in_units(asset, amount) for asset, amount in money.started.items()], _AMOUNT)
    by_size = [col("token").is_not_null(), "asset", -col("amount"), "address"]
    return Trace(money.source, moves, _with_deposits(pl.DataFrame(ends, END_ROWS), moves).sort(by_size), started)


def _with_deposits(ends: pl.DataFrame, hops: pl.DataFrame) -> pl.DataFrame:
    """Add what one would tell a service: its deposit addresses, and the transactions into them and on to it.

    A deposit address is an account on the way that passed all that it moved on to the service.
    """
    only_payee = hops.filter(col("hop") > 1, col("to_address").n_unique().over("from_address") == 1)
    deposits = only_payee.select("asset", address="to_address", deposit="from_address").unique()
    arrivals = hops.select("asset", "transactions", address="to_address")
    paid_in = deposits.join(arrivals, left_on=["deposit", "asset"], right_on=["address", "asset"])
    cited = pl.concat([paid_in, arrivals], how="diagonal").group_by("address", "asset", maintain_order=True)
    found = cited.agg(
        deposit_addresses=col("deposit").drop_nulls().unique().sort(),
        transactions=col("transactions").explode().drop_nulls().unique().sort(),
    )
    rows = ends.drop("deposit_addresses", "transactions").join(found, ["address", "asset"], "left")
    nothing = pl.lit([], pl.List(_TEXT))
    deposit_addresses = pl.when(col("end").is_in(["service", "busy"])).then("deposit_addresses").otherwise(nothing)
    return rows.with_columns(deposit_addresses=deposit_addresses, transactions=col("transactions").fill_null(nothing))
