"""Accounts that take the chain's coin through a call that promises something, and give nothing back.

A wallet shows a function's name, so a site that wants a plain payment dresses it up as a claim, an update or a mint.
"""

from itertools import product

import polars as pl

from phish_assets.chain.protocols import selectors
from phish_assets.chain.token_facts import Facts
from phish_assets.chain.tokens import relative_size
from phish_assets.detectors.detector import Detector, Sign
from phish_assets.detectors.finding import STEPS
from phish_assets.detectors.signs import LEAST_PAYMENT, best_score, gas_for_code, is_vanity
from phish_assets.detectors.unported import DETAILS, Context, judge, observer
from phish_assets.frames import among

KIND = "payable_lure"
NEEDS = ("calls",)

NO_STORAGE = 2_500  # gas: too little to write anything down, or to pay anyone
NO_MINT = 19_000  # gas: too little to write down a new owner
LEAST_PAYERS, MANY_PAYERS = 2, 5

# Names that no honest contract asks to be paid under, as drainer kits spell them.
_BAITS = (
    "SecurityUpdate", "SecurityUpdates", "securityUpdate", "NetworkMerge", "Claim", "ClaimReward", "ClaimRewards",
    "ClaimAirdrop", "ClaimAirDrop", "SafeClaim", "Connect", "ConnectWallet", "Confirm", "ConfirmTrade", "Verify",
    "VerifyWallet", "Airdrop", "Rewards", "Cashback", "Execute", "Multicall", "Swap", "Gift",
)  # fmt: skip
# Names that honest contracts have too.
_CLAIMS = ("claim", "claimReward", "claimRewards", "claimAirdrop", "claimTokens", "connect", "confirm", "verify")
_MINTS = (
    "mint", "Mint", "publicMint", "mintPublic", "publicSaleMint", "presaleMint", "mintPresale", "whitelistMint",
    "freeMint", "mintNFT", "mintTo", "mintToken", "mintTokens", "buyTokens", "buyNFT", "purchase",
)  # fmt: skip
_ARGUMENTS = ("", "address", "uint256", "address,uint256", "address,uint8", "address,address")
_NAMES = {selectors(f"{name}({kinds})")[0]: name for name, kinds in product(_BAITS + _CLAIMS + _MINTS, _ARGUMENTS)}
# Exports write "Security Update" for SecurityUpdate, and "Claim" for claim too: only the first can be told.
_METHODS = {name.lower(): name for name in ("SecurityUpdate", "NetworkMerge", *_CLAIMS, *reversed(_MINTS))}
_PLAIN_PAYMENTS = ["0x00000000", *selectors("deposit()", "transfer(address,uint256)")]  # as some wallets send them

col = pl.col
_bytes = col("input_bytes").fill_null(0)
_is_paid_call = pl.all_horizontal(
    col("value_wei") > 0,
    col("failed").ne_missing(True),
    col("from_address") != col("to_address"),
    (_bytes == 0) | ((_bytes % 32 == 4) & (_bytes <= 132)),  # a memo is call data too, but not laid out as arguments
    ~among("selector", _PLAIN_PAYMENTS),
)
_method = col("method").str.to_lowercase().str.replace_all(r"\(.*| ", "")
_name = (
    pl.when(col("selector").is_not_null())
    .then(col("selector").replace_strict(_NAMES, default=None))
    .otherwise(_method.replace_strict(_METHODS, default=None))
)


def detect(facts: Facts, context: Context) -> pl.DataFrame:
    paid = facts["calls"].lazy().filter(_is_paid_call).with_columns(name=_name)
    receiver = "to_address"
    notable = col("name").is_not_null() | is_vanity(receiver) | among(receiver, facts["coverage"]["address"])
    suspects = paid.filter(notable, ~among(receiver, context.services)).collect(engine="in-memory")
    return _steps(_described(suspects, facts, context), context) if suspects.height else STEPS.to_frame()


def _described(paid: pl.DataFrame, facts: Facts, context: Context) -> pl.DataFrame:
    held = facts["coverage"]["address"]
    rows = facts["transactions"].select("from_address", "to_address", "value_wei")
    receivers = paid["to_address"].filter(paid["to_address"].is_in(held.implode()))
    senders = rows["from_address"].filter(rows["from_address"].is_in(receivers.implode()))
    size = relative_size(pl.lit(None, pl.String), col("value_wei"), context.chain)
    payers = (
        rows.filter(among("to_address", receivers), size >= LEAST_PAYMENT)
        .group_by("to_address")
        .agg(all_payers=col("from_address").n_unique())
    )
    repaid = facts["internal_transfers"].join(
        paid, left_on=["hash", "to_address"], right_on=["hash", "from_address"], how="semi"
    )
    return paid.join(payers, "to_address", "left").with_columns(
        size=size,
        is_held=among("to_address", held),
        # An account that sends transactions has no code, unless it delegates, which would show in the gas.
        inert=(gas_for_code() < NO_STORAGE).fill_null(among("to_address", senders)),
        got_something=among("hash", facts["token_transfers"]["hash"]) | among("hash", repaid["hash"]),
    )


def _steps(paid: pl.DataFrame, context: Context) -> pl.DataFrame:
    name, real, inert = col("name"), col("size") >= LEAST_PAYMENT, col("inert")
    bait, claim, mint = (name.is_in(names).fill_null(False) for names in (_BAITS, _CLAIMS, _MINTS))
    emptying = col("value_wei") % 10**10 != 0  # over 8 decimals: a balance less the fee, and no price
    nothing_back = inert | ~col("got_something")
    little_work = (gas_for_code() < NO_MINT).fill_null(False)
    vanity, listed = is_vanity("to_address"), among("to_address", context.listed)
    alike = col("from_address").filter(real & inert).n_unique().over("to_address", "selector", "name")
    emptied = col("from_address").filter(real & emptying).n_unique().over("to_address", "selector")
    all_emptied = (emptied >= MANY_PAYERS) & (emptying.mean().over("to_address", "selector") > 0.5)
    signs = [
        (listed & real & nothing_back & name.is_not_null(), 0.97),
        ((bait | (claim & emptying)) & vanity, 0.97),
        (name.is_not_null() & real & inert, 0.95),
        (bait & real & (nothing_back | emptying), 0.9),
        (col("is_held") & real & inert & col("selector").is_not_null() & (alike >= LEAST_PAYERS), 0.9),
        (claim & emptying & real & nothing_back, 0.8),
        (vanity & emptying & real & nothing_back & (col("input_bytes") <= 68), 0.8),
        (col("is_held") & all_emptied & real & nothing_back & little_work, 0.8),
        ((mint | claim) & real & nothing_back & little_work, 0.75),
    ]
    lured = paid.with_columns(score=best_score(signs)).drop_nulls("score")
    # One stranger's odd payment to an account that many pay says nothing about it.
    payers = col("from_address").n_unique().over("to_address")
    others = col("all_payers").fill_null(0)
    typical = (payers >= MANY_PAYERS) | ((payers >= LEAST_PAYERS) & (10 * payers >= others)) | (others <= LEAST_PAYERS)
    lured = lured.filter(~col("is_held") | typical | vanity | listed)
    function = pl.coalesce(pl.format("named {}", name), pl.format("with the selector {}", "selector"))
    remark = (
        pl.when(inert)
        .then(pl.lit("that did nothing, so the payer got nothing"))
        .when(little_work & (mint | claim))
        .then(pl.lit("that used too little gas to give the payer anything"))
        .when(emptying)
        .then(pl.lit("in amounts with over 8 decimals, as when a wallet is emptied"))
        .otherwise(pl.lit("of the kind that drainer kits use as bait"))
    )
    return lured.select(
        "hash",
        "block_time",
        "score",
        address="to_address",
        role=pl.lit("receiver"),
        shows=pl.format(f"took {context.chain.coin} through a function {{}} {{}}", function, remark),
        victim="from_address",
        counterparty="to_address",
        amount=col("value_wei").cast(pl.String),
    )


DETECTOR = Detector(
    KIND,
    [Sign("payable_lure_seen", "")],
    judge,
    observe=observer(detect, "payable_lure_seen"),
    details=DETAILS,
    needs=NEEDS,
)
