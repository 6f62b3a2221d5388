"""Hostile delegation: whoever holds an account's key points it (EIP-7702) at code that sweeps what arrives.

We do not read the code, and no labels exist to measure against. Wallets and exchanges also delegate many accounts, pay
the gas for them and collect from them. So only four narrow signs count, and each accuses the delegate alone.
"""

import polars as pl
from polars import col

from phish_assets.chain.facts import ZERO_ADDRESS, conform
from phish_assets.chain.token_facts import Facts
from phish_assets.detectors.detector import Detector, Sign
from phish_assets.detectors.finding import STEPS
from phish_assets.detectors.unported import DETAILS, Context, judge, observer

KIND = "hostile_delegation"
NEEDS = ("delegations",)

# The nonce from which an account counts as someone's wallet. An exchange's deposit addresses mostly stay below it.
IN_USE = 5
FEWEST_IN_BULK = 3
# Wallets' own delegates. A thief may choose one too, and that says nothing of its other users.
WALLET_DELEGATES = (
    "0x63c0c19a282a1b52b07dd5a65b58948a07dae32b",  # MetaMask
    "0x5a7fc11397e9a8ad41bf10bf13f22b0a63f96f6d",  # Ambire
    "0x000000009b1d0af20d8c6d0a44e162d11f9b8f00",  # Uniswap's Calibur
    "0xe6cae83bde06e4c305530e199d7217f42808555b",  # Simple7702Account
    "0x69007702764179f14f51cdce752f4f775d74e139",  # Alchemy
    "0x7702cb554e6bfb442cb743a7df23154544a7176c",  # Coinbase
    "0xd6cedde84be40893d153be9d467cd6ad37875b28",  # ZeroDev's Kernel
    "0xca11bde05977b3631167028862be2a173976ca11",  # Multicall3, which is nobody's
)


def detect(facts: Facts, context: Context) -> pl.DataFrame:
    """Return a finding for each delegate that shows a sign of sweeping other people's accounts."""
    valid = facts["delegations"].filter(col("chain_id").is_in([0, context.chain.id]))
    honest = [ZERO_ADDRESS, *WALLET_DELEGATES, *context.services]
    suspect = ~col("delegate").is_in(honest)
    by_strangers = valid.filter(suspect, col("sender") != col("signer"), col("nonce") >= IN_USE)
    signs = [
        _sign(
            valid.filter(suspect, col("delegate").is_in(list(context.listed))),
            0.95,
            "is on a phishing list, and got control of accounts",
        ),
        _sign(
            _in_bulk(by_strangers, facts),
            0.7,
            "was installed by a stranger on several used accounts at once, in a transaction that did nothing else",
        ),
        _sign(
            _contested(by_strangers),
            0.6,
            "was installed by a stranger who raced for the account, as sweepers do once a key has leaked",
        ),
        _sign(
            _sweeps(valid, facts, context).filter(suspect),
            0.85,
            f"passed on {context.chain.coin} the moment that it reached an account delegated to it",
        ),
    ]
    return pl.concat(signs)


def _sign(rows: pl.DataFrame, score: float, shows: str) -> pl.DataFrame:
    steps = rows.with_columns(
        address="delegate", victim="signer", role=pl.lit("delegate"), score=score, shows=pl.lit(shows)
    )
    return conform(steps, STEPS).with_columns(urgent=col("amount").is_not_null())


def _in_bulk(delegations: pl.DataFrame, facts: Facts) -> pl.DataFrame:
    """Wallets and exchanges delegate an account in the call that first needs it. A sweeper only lies in wait."""
    many = delegations.filter(col("signer").n_unique().over("hash", "delegate") >= FEWEST_IN_BULK)
    return many.join(facts["transactions"].filter(kind="transfer"), on="hash", how="semi")


def _contested(delegations: pl.DataFrame) -> pl.DataFrame:
    """Several strangers delegate one account in one block, or one signs for several nonces, not knowing the next."""
    account = ("block_number", "signer")
    rivals = (col("sender").n_unique().over(account) > 1) & (col("delegate").n_unique().over(account) > 1)
    guessing = col("nonce").n_unique().over("hash", "signer", "delegate") > 1
    return delegations.filter(rivals | guessing)


def _sweeps(delegations: pl.DataFrame, facts: Facts, context: Context) -> pl.DataFrame:
    """Return the payments that left a used account in the transaction that brought them, with its delegate then."""
    paid = (col("value_wei") > 0, ~col("failed").fill_null(False))
    arrived = (
        facts["transactions"]
        .filter(*paid)
        .select("hash", payer="from_address", signer="to_address", arrived="value_wei")
    )
    left = facts["internal_transfers"].filter(*paid).rename({"from_address": "signer", "to_address": "counterparty"})
    swept = left.join(arrived, on=["hash", "signer"]).filter(
        col("value_wei").cast(pl.Float64) >= 0.9 * col("arrived").cast(pl.Float64),
        col("payer") != col("signer"),
        col("payer") != col("counterparty"),
        ~col("counterparty").is_in(list(context.services)),
    )
    in_order = delegations.sort("block_time", "nonce", "position")
    swept = swept.sort("block_time").join_asof(
        in_order.select("block_time", "signer", "delegate", "nonce", delegated_in="block_number"),
        on="block_time",
        by="signer",
        check_sortedness=False,
    )
    # Without the account's own history, a delegation of an earlier block may have been replaced unseen.
    in_force = col("signer").is_in(facts["coverage"]["address"].implode()) | (
        col("delegated_in") == col("block_number")
    )
    return swept.filter(in_force, col("nonce") >= IN_USE).with_columns(amount=col("value_wei").cast(pl.String))


DETECTOR = Detector(
    KIND,
    [Sign("hostile_delegation_seen", "")],
    judge,
    observe=observer(detect, "hostile_delegation_seen"),
    details=DETAILS,
    needs=NEEDS,
)
