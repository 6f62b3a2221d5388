"""Payment scams that are paid in tokens. The payment model judges them, as if the tokens had been the coin."""

import math

import numpy as np
import polars as pl

from phish_assets.chain.chains import Chain
from phish_assets.chain.facts import TRANSACTIONS, ZERO_ADDRESS, conform
from phish_assets.chain.protocols import SHARED_CONTRACTS, selectors
from phish_assets.chain.tokens import coin_of, major_tokens, usd_value
from phish_assets.detectors.detector import Unit
from phish_assets.detectors.finding import STEPS
from phish_assets.features.activity import DUST, can_be_flagged
from phish_assets.frames import among
from phish_assets.store.dataset import ACCOUNTS, Dataset

LEAST_SENDERS = 2
(_TRANSFER,) = selectors("transfer(address,uint256)")
_NO_STEPS = STEPS.to_frame()

col = pl.col
_amount, _incoming = col("amount").cast(pl.Float64), col("to_address") == col("account")


def token_steps(unit: Unit, accounts: pl.DataFrame) -> pl.DataFrame:
    """Return the steps of those `accounts` that the model flags once their tokens count as payments too."""
    facts, model, transfers = unit.facts, unit.model, unit.facts["token_transfers"]
    if not model or not model.detector.scores_new_accounts or transfers.height < LEAST_SENDERS or not accounts.height:
        return _NO_STEPS
    # Only an account's own transactions, with their hashes, tell what it bought from what it was paid.
    accounts = accounts.filter("complete")
    arrived = transfers.filter(among("to_address", accounts["address"]))
    if (collectors := _paid_by_several(arrived)).is_empty():
        return _NO_STEPS
    own = _rows_of(facts["transactions"], collectors)
    collectors = collectors.filter(~collectors.is_in(own.filter(col("hash").is_null())["account"].implode()))
    paid = _token_payments(_rows_of(transfers, collectors), own, facts["calls"], unit.chain)
    if (collectors := _paid_by_several(paid.filter(_incoming))).is_empty():
        return _NO_STEPS
    rows = pl.concat([own, paid], how="diagonal_relaxed").select("account", *TRANSACTIONS)
    accounts = conform(accounts.filter(among("address", collectors)), ACCOUNTS)
    dataset = Dataset.of(accounts, rows, facts["internal_transfers"])
    scores = model.detector.predict(dataset, np.arange(len(dataset)))
    flagged = accounts.select(account="address", score=pl.Series(scores))
    flagged = flagged.filter(can_be_flagged(dataset) & (scores > model.threshold))
    takings = paid.filter(_incoming).join(flagged, "account")
    steps = takings.with_columns(
        address="account",
        shows=pl.lit("was paid tokens in the pattern of a payment scam"),
        victim="from_address",
        counterparty="account",
        asset="token",
        role=pl.lit("collector"),
    )
    return conform(steps, STEPS)


def _paid_by_several(transfers: pl.DataFrame) -> pl.Series:
    senders = transfers.group_by("to_address").agg(col("from_address").n_unique())
    return senders.filter(col("from_address") >= LEAST_SENDERS)["to_address"]


def _rows_of(rows: pl.DataFrame, accounts: pl.Series) -> pl.DataFrame:
    """Return each row once for each `account` that sent or received it."""
    sender, receiver = col("from_address"), col("to_address")
    sent = rows.filter(among(sender, accounts)).with_columns(account=sender)
    received = rows.filter(among(receiver, accounts), sender != receiver).with_columns(account=receiver)
    return pl.concat([sent, received])


def _token_payments(transfers: pl.DataFrame, own: pl.DataFrame, calls: pl.DataFrame, chain: Chain) -> pl.DataFrame:
    """Return the transfers that are real payments, each with a `value_wei` that keeps its digits.

    Anyone can forge a token. So one that is not a major one counts only if the account meant to send it on, by
    a plain transfer or a known exchange. It is measured against the most that the account sent in that way.
    """
    token, holding = col("token"), ["account", "token"]
    signed = own.filter(col("from_address") == col("account")).select("account", "hash", called="to_address")
    signed = signed.unique(["account", "hash"]).join(calls.select("hash", "selector"), "hash", "left")
    moved = transfers.filter(_amount > 0, col("token_id").is_null(), col("from_address") != ZERO_ADDRESS)
    # What arrives in the account's own transaction was bought or claimed.
    moved = moved.join(signed, ["account", "hash"], "left").remove(_incoming & col("called").is_not_null())
    is_transfer = (col("called") == token) & (col("selector").fill_null(_TRANSFER) == _TRANSFER)
    most_sent = _amount.filter(is_transfer | among("called", SHARED_CONTRACTS)).max().over(holding)
    is_collected = col("from_address").filter(_incoming).n_unique().over(holding) >= LEAST_SENDERS
    guessed = pl.when(is_collected).then(10.0 ** (most_sent.log10() + 1e-9).floor())
    coins = _amount / token.replace_strict(_units(chain), default=None, return_dtype=pl.Float64).fill_null(guessed)
    is_real = (col("coins") >= DUST) & (usd_value(token, _amount, chain) >= 25).fill_null(True)
    return moved.with_columns(coins=coins).filter(is_real).with_columns(value_wei=col("coins") * 1e18)


def _units(chain: Chain) -> dict[str, float]:
    """Return the base units of each major token that stand for one coin: a power of ten, so round amounts stay so."""
    return {
        address: 10.0 ** (token.decimals + round(math.log10(token.substantial / coin_of(chain).substantial)))
        for address, token in major_tokens(chain).items()
    }
