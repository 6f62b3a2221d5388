"""Hostile delegation: whoever holds an account's key points it (EIP-7702) at code that sweeps what arrives.

We do not read the code. A throwaway key can sign any nonce for any delegate, and the chain skips it without a trace.
So an authorization accuses only with the signer's own history, which shows whether it counted and what followed.
"""

import polars as pl
from polars import col

from phish_assets.chain.facts import ZERO_ADDRESS
from phish_assets.chain.known_contracts import MULTICALL3, WALLET_DELEGATES
from phish_assets.detectors.detector import Detector, Sign, Unit
from phish_assets.detectors.expressions import first_of, with_nearest
from phish_assets.detectors.standings import Standings
from phish_assets.frames import among

KIND = "hostile_delegation"

# The nonce from which an account counts as someone's wallet. An exchange's deposit addresses mostly stay below it.
IN_USE = 5
FEWEST_IN_BULK = 3

SIGNS = [
    Sign("delegate_listed", "An account was delegated to code on a phishing list", 0.95),
    Sign("delegate_swept", "Coin left a used, delegated account in the transaction that brought it", 0.85),
    Sign("delegate_in_bulk", "A stranger delegated a used account among others, and called nothing", 0.7),
    Sign("delegate_raced", "Strangers raced to delegate a used account", 0.6),
    Sign("sweep_unclear", "Coin was swept from an account that signed for several delegates, one of which counted"),
    Sign("delegated", "An account signed for a delegate that is no well-known wallet's", minor=True),
]
_SHOWS = {
    "delegate_listed": "is on a phishing list, and got control of accounts",
    "delegate_swept": "passed on a payment the moment that it reached an account delegated to it",
    "delegate_in_bulk": "was installed by a stranger on several accounts, in a transaction that did nothing else",
    "delegate_raced": "was installed by a stranger who raced for the account, as sweepers do once a key has leaked",
    "sweep_unclear": "may be the delegate that passed on a payment the moment that it reached the account",
}
# A thief may choose a wallet's own delegate too, and that says nothing of its other users.
_is_unknown_code = ~among("delegate", [ZERO_ADDRESS, MULTICALL3, *WALLET_DELEGATES])


def observe(unit: Unit) -> pl.DataFrame:
    return _evidence(_authorizations(unit), pl.lit("delegated"))


def observe_accounts(unit: Unit) -> pl.DataFrame:
    """Return what the signers' own histories show of their delegates."""
    signed = _authorizations(unit).with_columns(batch=col("signer").n_unique().over("hash", "delegate"))
    signed = signed.filter(among("signer", unit.accounts))
    if signed.is_empty():
        return signed
    signed = _with_validity(signed, unit)
    by_strangers = signed.filter(col("sender") != col("signer"), col("nonce") >= IN_USE, _is_unknown_code)
    # Wallets and exchanges delegate an account in the call that first needs it. A sweeper only lies in wait.
    idle = among("hash", unit.facts["transactions"].filter(kind="transfer")["hash"])
    account = ("block_number", "signer")
    has_rival = (col("sender").n_unique().over(account) > 1) & (col("delegate").n_unique().over(account) > 1)
    guesses_nonce = col("nonce").n_unique().over("hash", "signer", "delegate") > 1
    swept = first_of(delegate_swept=col("certain"), otherwise="sweep_unclear")
    found = [
        _evidence(by_strangers.filter("valid", idle, col("batch") >= FEWEST_IN_BULK), pl.lit("delegate_in_bulk")),
        _evidence(by_strangers.filter("valid", has_rival | guesses_nonce), pl.lit("delegate_raced")),
        _evidence(_sweeps(signed, unit), swept),
    ]
    return pl.concat(found, how="diagonal").with_columns(account="victim")


def _authorizations(unit: Unit) -> pl.DataFrame:
    return unit.facts["delegations"].filter(col("chain_id").is_in([0, unit.chain.id]))


def _evidence(rows: pl.DataFrame, sign: pl.Expr) -> pl.DataFrame:
    named = {"address": col("delegate"), "victim": col("signer"), "role": pl.lit("delegate")}
    return rows.filter(_is_unknown_code).with_columns(sign=sign, **named)


def _with_validity(signed: pl.DataFrame, unit: Unit) -> pl.DataFrame:
    """Drop the authorizations whose nonce was spent, and mark as `valid` those whose nonce the history accounts for."""
    sent = unit.facts["transactions"].filter(among("from_address", signed["signer"])).sort("block_time")
    sent = sent.select("block_time", signer="from_address", sent=pl.int_range(1, pl.len() + 1).over("from_address"))
    before = sent.with_columns(col("block_time") + pl.duration(microseconds=1))
    signed = signed.sort("block_time", "nonce", "position")
    for counts in (before.rename({"sent": "sent_before"}), sent):
        signed = with_nearest(signed, counts, "signer")
    signed = signed.filter(col("nonce") >= col("sent_before").fill_null(0))
    earlier = pl.int_range(pl.len()).over("signer")  # each may have raised the nonce too
    return signed.with_columns(valid=(col("nonce") <= col("sent") + earlier).fill_null(False))


def _sweeps(signed: pl.DataFrame, unit: Unit) -> pl.DataFrame:
    """Return the payments that left a used account in the transaction that brought them, with its delegate then."""
    paid = (col("value_wei") > 0, ~col("failed").fill_null(False))
    arrived = unit.facts["transactions"].filter(*paid, among("to_address", signed["signer"]))
    arrived = arrived.select("hash", payer="from_address", signer="to_address", arrived="value_wei")
    left = (
        unit.facts["internal_transfers"].filter(*paid).rename({"from_address": "signer", "to_address": "counterparty"})
    )
    swept = left.join(arrived, on=["hash", "signer"]).filter(
        col("value_wei").cast(pl.Float64) >= 0.9 * col("arrived").cast(pl.Float64),
        col("payer") != col("signer"),
        col("payer") != col("counterparty"),
    )
    # An authorization that may have been skipped replaces none that is valid, and is not blamed beside another.
    in_force = signed.filter(col("valid") | (col("valid").cum_sum().over("signer") == 0))
    is_only_delegate = col("delegate").is_first_distinct().cum_sum().over("signer") == 1
    in_force = in_force.select("block_time", "signer", "delegate", "nonce", certain=col("valid") | is_only_delegate)
    swept = with_nearest(swept, in_force, "signer")
    return swept.filter(col("nonce") >= IN_USE).with_columns(amount=col("value_wei").cast(pl.String))


def judge(evidence: pl.DataFrame, standings: Standings) -> pl.DataFrame:
    is_delegation = col("sign") == "delegated"
    steps = evidence.remove(among("address", standings.services) | among("counterparty", standings.services))
    steps = steps.filter(~is_delegation | among("address", standings.listed))
    return steps.with_columns(sign=col("sign").replace("delegated", "delegate_listed")).with_columns(
        shows=col("sign").replace_strict(_SHOWS, return_dtype=pl.String), urgent=col("amount").is_not_null()
    )


DETECTOR = Detector(KIND, SIGNS, judge, observe, observe_accounts, needs=("delegations",))
