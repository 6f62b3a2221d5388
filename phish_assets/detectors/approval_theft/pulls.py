"""Pulls: tokens and NFTs that leave a wallet in a transaction of someone else. Most are honest."""

from collections.abc import Iterator

import polars as pl
from polars import col

from phish_assets.chain.effects import CODE_RAN, Consent, gas_for_code, net_changes, quantity
from phish_assets.chain.known_contracts import SHARED_CONTRACTS
from phish_assets.chain.protocols import HONEST_WRAPPERS
from phish_assets.chain.tokens import DUST_USD
from phish_assets.chain.wallets import WALLET_CALLS
from phish_assets.detectors.approval_theft.signs import for_each_role
from phish_assets.detectors.approval_theft.takings import NOBODY, is_split, takes_something, takings
from phish_assets.detectors.detector import Unit
from phish_assets.detectors.expressions import first_of, is_vanity
from phish_assets.frames import among

PULL_SIGNS = ["marked_pull", "plain_pull", "routine_pull"]
# A nonce is the one trace of an account's past that a block holds. In sampled mainnet blocks, pullers past this one
# are exchanges and payment firms almost without exception.
BUSY_NONCE = 5_000
_LEAST_PRICE_USD = 1
_WALLET_SELECTORS = [f"0x{selector}" for selector in WALLET_CALLS]

is_busy = col("nonce").fill_null(0) >= BUSY_NONCE
is_permit = col("way").is_in(["permit", "nested_permit"])
by_vanity = is_vanity("caller") | is_vanity("counterparty")


def observe_pulls(unit: Unit) -> Iterator[pl.DataFrame]:
    """Yield the pulls and permits for which an owner got no fair return, and the contracts that did give one."""
    unpaid = [_permits(unit)]
    if (moves := _unconsented(unit)).height:
        effects = unit.effects.filter(among("hash", moves["hash"]))
        pulled = takings(moves, effects)
        repaid = pulled.filter("repaid", "happened", col("usd") >= DUST_USD, ~among("contract", SHARED_CONTRACTS))
        yield repaid.select("hash", "block_time", sign=pl.lit("fair_return"), address="contract", counterparty="victim")
        unpaid.append(_described(pulled.remove("repaid"), effects))
    if (pulls := pl.concat(unpaid, how="diagonal")).is_empty():
        return
    calls = unit.facts["calls"].filter(among("hash", pulls["hash"]))
    calls = calls.select("hash", "nonce", "selector", idle=gas_for_code() < CODE_RAN)
    pulls = _unwrapped(pulls.join(calls.unique("hash"), on="hash", how="left"), unit)
    marked = pl.lit(False) if moves.is_empty() else is_split | (col("way") == "order")
    pulls = pulls.with_columns(
        happened=pl.when("idle").then(False).otherwise("happened"),
        sign=first_of(marked_pull=marked | by_vanity, routine_pull=is_busy, otherwise="plain_pull"),
    )
    # Logs alone show every payout from a vault as a pull, and those by busy accounts would fill the disk.
    pulls = pulls.remove(way="log", sign="routine_pull").with_columns(nested=col("way") != "direct")
    called = pl.when("nested", ~among("contract", SHARED_CONTRACTS)).then("contract")
    yield for_each_role(pulls.with_columns(called=called), caller="caller", contract="called", receiver="counterparty")


def _unconsented(unit: Unit) -> pl.DataFrame:
    """Return the moves that someone other than their owner asked for, or that only logs show."""
    parties = unit.effects.select("hash", "sender", "contract", "from_address", "asset", "usd", "consent")
    # Whoever pays in a transaction is trading, and so is a busy account whose contract pays.
    paid = parties.filter(col("usd").fill_null(_LEAST_PRICE_USD) >= _LEAST_PRICE_USD, col("sender").is_not_null())
    by_contracts = paid.filter(col("from_address") == col("contract"))["hash"]
    bots = unit.facts["calls"].select("hash", "nonce", "from_address").filter(is_busy, ~is_vanity("from_address"))
    trades = pl.concat(
        [paid.filter(consent=Consent.TRANSACTION.value)["hash"], bots.filter(among("hash", by_contracts))["hash"]]
    )
    # A token may tell any story about a call to itself.
    unasked = parties.with_row_index().filter(col("consent").is_null(), col("asset") != col("contract"))
    hidden = unasked.join(trades.to_frame(), on="hash", how="anti")["index"]
    asked = parties["consent"].is_in([Consent.APPROVAL.value, Consent.ORDER.value]).arg_true()
    return unit.effects[pl.concat([asked, hidden])].filter(takes_something, col("credible").ne_missing(False))


def _described(pulled: pl.DataFrame, effects: pl.DataFrame) -> pl.DataFrame:
    """Add the `way` in which each pull shows, and the `doubt` that keeps a weak sign from counting."""
    effects = effects.filter(among("hash", pulled["hash"]))
    paid = effects.filter(col("usd") >= _LEAST_PRICE_USD, seen_in="transaction")["hash"]
    consent, pulled = col("consent"), pulled.join(_traders(effects), on="hash", how="left")
    # A contract that hands on what others took is no owner.
    arrived = effects.group_by("hash", "asset", victim="to_address").agg(arrived=quantity().sum())
    hands_on = 2 * col("arrived") >= quantity().sum().over("hash", "asset", "victim")
    pulled = pulled.join(arrived, on=["hash", "asset", "victim"], how="left").remove(consent.is_null() & hands_on)
    way = first_of(order=consent == Consent.ORDER, log=consent.is_null(), nested=col("nested"), otherwise="direct")
    doubt = first_of(
        # Anyone can hand over a token. It may be a price only if its giver was paid.
        returned=col("gift_was_bought") | col("underpaid"),
        traded=(col("traders") > 1) | (col("trader") != col("victim")) | among("hash", paid),
        fee=col("with_fee"),
    )
    described = pulled.with_columns(way=way, doubt=doubt, caller="sender")
    is_weak = (col("usd") < DUST_USD).fill_null(False) | (col("doubt").is_not_null() & ~by_vanity)
    return described.remove((col("way") == "log") & is_weak & ~is_split)


def _traders(effects: pl.DataFrame) -> pl.DataFrame:
    """Return how many `traders` both gave and got in each transaction, as a pool does, and one such `trader`."""
    changes = net_changes(effects.filter(col("seen_in") != "call")).remove(among("account", NOBODY))
    traders = changes.group_by("hash", "account").agg(both=col("change").sign().n_unique() == 2).filter("both")
    return traders.group_by("hash").agg(traders=pl.len(), trader=col("account").min())


def _unwrapped(pulls: pl.DataFrame, unit: Unit) -> pl.DataFrame:
    """Put a smart account that pulls in the place of its signer or bundler, and drop what other wrappers carry."""
    is_wrapped = among("selector", HONEST_WRAPPERS)
    runs = unit.facts["call_actions"].filter(action="execute").unique(["hash", "owner"]).unique("hash", keep="none")
    wallet = pl.when(among("selector", _WALLET_SELECTORS)).then("contract").otherwise("runner")
    by_wallets = pulls.filter(is_wrapped, way="nested").join(runs.select("hash", runner="owner"), on="hash", how="left")
    by_wallets = by_wallets.with_columns(
        caller=wallet, contract=wallet, way=pl.lit("wallet"), nonce=pl.lit(None, pl.Int64)
    )
    return pl.concat([pulls.remove(is_wrapped), by_wallets.drop_nulls("caller").drop("runner")])


def _permits(unit: Unit) -> pl.DataFrame:
    permits = unit.facts["call_actions"].filter(
        col("owner") != col("caller"),
        col("owner") != col("contract"),
        col("amount") != "0",
        ~among("receiver", NOBODY),
        action="permit",
    )
    return permits.select(
        "hash",
        "block_time",
        "caller",
        "contract",
        victim="owner",
        counterparty="receiver",
        asset="token",
        way=pl.when("nested").then(pl.lit("nested_permit")).otherwise(pl.lit("permit")),
        happened=~col("failed"),
    )
