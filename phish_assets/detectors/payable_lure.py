"""Accounts that take the chain's coin through a call that promises something, and give nothing back.

A wallet shows a function's name, so a site that wants a plain payment dresses it up as a claim, an update or a mint.
Anyone can attach such a name to a payment to any wallet. So the payments must also be too costly to be a frame.
"""

from itertools import product

import polars as pl
from polars import col

from phish_assets.chain.effects import gas_for_code
from phish_assets.chain.facts import ZERO_ADDRESS
from phish_assets.chain.known_contracts import SHARED_CONTRACTS
from phish_assets.chain.protocols import selectors
from phish_assets.chain.tokens import coin_usd
from phish_assets.detectors.detector import Detector, Sign, Unit
from phish_assets.detectors.expressions import first_of, is_vanity
from phish_assets.detectors.standings import Standings
from phish_assets.frames import among

KIND = "payable_lure"

MIN_PAYMENT_USD = 25
MIN_TAKINGS_USD = 150  # what whoever frames an address must give away to it
MIN_PAYERS, MANY_PAYERS = 2, 5
NO_STORAGE = 2_500  # gas: too little to write anything down, or to pay anyone
NO_MINT = 19_000  # gas: too little to write down a new owner
MOST_LURE_GAS = 80_000  # a lure only keeps or splits the payment, while a claim with a computed fee crosses a bridge
CALL_DATA_FLOOR = 40  # gas: the most that a byte of call data costs (EIP-7623)

# Names that no honest contract asks to be paid under, as drainer kits spell them.
_PRETEXTS = (
    "SecurityUpdate", "SecurityUpdates", "securityUpdate", "NetworkMerge", "Connect", "ConnectWallet", "Verify",
    "VerifyWallet",
)  # fmt: skip
_BAITS = (
    *_PRETEXTS, "Claim", "ClaimReward", "ClaimRewards", "ClaimAirdrop", "ClaimAirDrop", "SafeClaim", "Confirm",
    "ConfirmTrade", "Airdrop", "Rewards", "Cashback", "Execute", "Multicall", "Swap", "Gift",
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

SIGNS = [
    Sign("lure_listed", "A claim, mint or bait paid an address on a phishing list", 0.97),
    Sign("lure_at_kit_address", "A bait, or a claim of a whole balance, paid a drainer kit's kind of address", 0.97),
    Sign("lure_ran_no_code", "A paid claim, mint or bait did nothing", 0.95),
    Sign("lure_bait_name", "A function was paid under a name that only drainer kits use", 0.9),
    Sign("lure_repeated", "Several payers called one function of an account, and it did nothing", 0.9),
    Sign("lure_took_balance", "A claim, or a short call to a kit's kind of address, took a whole balance", 0.8),
    Sign("lure_empties_wallets", "One function took many whole balances, and did too little to give anything", 0.8),
    Sign("lure_gave_nothing", "A paid claim or mint used too little gas to record a new owner", 0.75),
    Sign("lure_of_little", "A lure took a balance, but so little that a framer could afford it", 0.6, minor=True),
    Sign("lure_unclear", "A payment looks lured, but is small enough to be a frame"),
    Sign("paid_claim_or_mint", "A claim or a mint was paid, and nothing was seen to come back", brief=True),
    Sign("payer_count", "How many accounts paid a receiver at all"),
]
_SCORES = {sign.name: sign.score for sign in SIGNS}
DETAILS = {
    "function": pl.String(),  # its name if we know it, or else its selector
    "inert": pl.Boolean(),  # the call did nothing
    "codeless": pl.Boolean(),  # the receiver is a plain wallet, which accepts any call
    "little_work": pl.Boolean(),
    "payers": pl.Int64(),
}

_bytes = col("input_bytes").fill_null(0)
_is_paid_call = pl.all_horizontal(
    col("value_wei") > 0,
    col("failed").ne_missing(True),
    col("from_address").ne_missing(col("to_address")),
    (_bytes == 0) | ((_bytes % 32 == 4) & (_bytes <= 132)),  # a memo is call data too, but not laid out as arguments
    ~among("selector", _PLAIN_PAYMENTS),
    ~among("to_address", [ZERO_ADDRESS, *SHARED_CONTRACTS]),
)
_method = col("method").str.to_lowercase().str.replace_all(r"\(.*| ", "")
_name = (
    pl.when(col("selector").is_not_null())
    .then(col("selector").replace_strict(_NAMES, default=None))
    .otherwise(_method.replace_strict(_METHODS, default=None))
)
_is_named = col("name").is_not_null()
_is_text = col("selector").str.contains("^0x([2-6][0-9a-f]|7[0-9a-e])+$")  # how a memo begins, if call data is cut
_is_real = col("usd") >= MIN_PAYMENT_USD
_is_balance = ~col("amount").str.ends_with("0" * 10)  # over 8 decimals: a balance less the fee, and no price
_got_nothing = col("inert") | ~col("got_token")


def observe(unit: Unit) -> pl.DataFrame:
    """Return the signs that one paid call shows. A request, which has used no gas yet, shows those of its name."""
    paid = _paid_calls(unit, _is_named | is_vanity("to_address"))
    if paid.is_empty():
        return paid
    pretext, bait, claim, mint = (among("name", names) for names in (_PRETEXTS, _BAITS, _CLAIMS, _MINTS))
    vanity, busy = is_vanity("address"), (gas_for_code() >= MOST_LURE_GAS).fill_null(False)
    took_balance = _is_balance & _is_real & _got_nothing & ~busy
    sign = first_of(
        lure_at_kit_address=vanity & (bait | claim & _is_balance),
        lure_ran_no_code=_is_named & _is_real & col("inert"),
        lure_bait_name=bait & _is_real & (pretext | _got_nothing | _is_balance),  # a worthless token clears nothing
        lure_took_balance=took_balance & (claim | vanity & (col("input_bytes") <= 68)),
        lure_gave_nothing=(mint | claim) & _is_real & _got_nothing & col("little_work"),
        paid_claim_or_mint=_is_named & _is_real & _got_nothing,
        lure_unclear=(bait | claim & _is_balance) & _got_nothing & ~busy,
    )
    return paid.with_columns(sign=sign).drop_nulls("sign")


def observe_accounts(unit: Unit) -> pl.DataFrame:
    """Return the signs that only a receiver's own history shows, and how many paid it in all."""
    paid = _paid_calls(unit, among("to_address", unit.accounts))
    if paid.is_empty():
        return paid
    transactions = unit.facts["transactions"]
    # An account that sends transactions has no code, unless it delegates, which would show in the gas.
    is_wallet = col("gas_used").is_null() & among("address", transactions["from_address"].unique())
    paid = paid.with_columns(col("inert", "codeless") | is_wallet, account="address")
    function, idle = ("address", "function"), _is_real & col("inert")
    repeated = col("victim").filter(idle).n_unique().over(function) >= MIN_PAYERS
    emptied = col("victim").filter(_is_real & _is_balance).n_unique().over(function) >= MANY_PAYERS
    mostly_balances = _is_balance.mean().over(function) > 0.5
    sign = first_of(
        lure_ran_no_code=_is_named & idle & is_wallet,
        lure_repeated=idle & (_is_named | ~_is_text) & col("selector").is_not_null() & repeated,
        lure_empties_wallets=emptied & mostly_balances & _is_real & _got_nothing & col("little_work"),
    )
    lured = paid.with_columns(sign=sign).drop_nulls("sign")
    suspects = pl.concat([lured["address"], paid.filter(_is_named)["address"]])
    payers = (
        transactions.filter(among("to_address", suspects), coin_usd(unit.chain) >= MIN_PAYMENT_USD)
        .group_by(account="to_address")
        .agg(payers=col("from_address").n_unique())
    )
    return pl.concat([lured, payers.with_columns(sign=pl.lit("payer_count"), address="account")], how="diagonal")


def _paid_calls(unit: Unit, wanted: pl.Expr) -> pl.DataFrame:
    """Return the wanted paid calls whose payer did not get most of the worth back, with what each did."""
    paid = unit.facts["calls"].lazy().filter(_is_paid_call).with_columns(name=_name).filter(wanted).collect()
    if paid.is_empty():
        return paid
    described = paid.with_columns(
        address="to_address",
        role=pl.lit("receiver"),
        victim="from_address",
        counterparty="to_address",
        amount=col("value_wei").cast(pl.String),
        usd=coin_usd(unit.chain),
        function=pl.coalesce("name", "selector"),
        inert=(gas_for_code() < NO_STORAGE).fill_null(False),
        codeless=(col("gas_used") <= 21_000 + CALL_DATA_FLOOR * _bytes).fill_null(False),
        little_work=(gas_for_code() < NO_MINT).fill_null(False),
        got_token=among("hash", unit.facts["token_transfers"]["hash"]),  # a mint may go to another of one's wallets
    )
    if unit.facts["token_transfers"].is_empty() and unit.facts["internal_transfers"].is_empty():
        return described
    returns = unit.effects.filter(among("hash", paid["hash"]), "happened").group_by("hash", victim="to_address")
    described = described.join(returns.agg(returned=col("usd").sum()), on=["hash", "victim"], how="left")
    return described.filter(2 * col("returned").fill_null(0) < col("usd"))


def judge(evidence: pl.DataFrame, standings: Standings) -> pl.DataFrame:
    """Return a step for each lured payment. One that a stranger could have staged cheaply accuses nobody."""
    is_listed, is_kit = among("address", standings.listed), is_vanity("address")
    counts = evidence.filter(sign="payer_count").select("address", all_payers="payers")
    has_name = ~col("function").str.starts_with("0x")
    lured = (
        evidence.remove(among("address", standings.services) | (col("sign") == "payer_count"))
        .with_columns(sign=pl.when(is_listed & has_name).then(pl.lit("lure_listed")).otherwise("sign"))
        .remove(sign="paid_claim_or_mint")
        .with_columns(score=col("sign").replace_strict(_SCORES, return_dtype=pl.Float64))
        .with_columns(col("inert", "codeless").any().over("address", "victim", "hash", "block_time"))
        .sort(-col("score"), "sign", nulls_last=True)
        .unique(["address", "victim", "hash", "block_time", "amount"], keep="first")
        .join(counts.group_by("address").max(), on="address", how="left")
    )
    # One stranger's odd payment to an account that many pay says nothing about it.
    counts_as_lure = col("score").is_not_null()
    payers, all_payers = col("victim").filter(counts_as_lure).n_unique().over("address"), col("all_payers").fill_null(0)
    are_a_share = (payers >= MIN_PAYERS) & (10 * payers >= all_payers)
    are_typical = (payers >= MANY_PAYERS) | are_a_share | (all_payers <= MIN_PAYERS)
    are_costly = coin_usd(standings.chain, "amount").filter(counts_as_lure).sum().over("address") >= MIN_TAKINGS_USD
    is_kit_contract = is_kit & ~col("codeless")
    accuses = is_listed | is_kit_contract | are_typical & are_costly
    took_balance = are_typical & (counts_as_lure & _is_balance & ~col("codeless")).any().over("address")
    lesser_sign = first_of(lure_of_little=took_balance & counts_as_lure, otherwise="lure_unclear")
    function = pl.format(
        "{} {}", pl.when(has_name).then(pl.lit("named")).otherwise(pl.lit("with the selector")), "function"
    )
    remark = (
        pl.when("inert")
        .then(pl.lit("that did nothing, so the payer got nothing"))
        .when(col("little_work") & among("function", _CLAIMS + _MINTS))
        .then(pl.lit("that used too little gas to give the payer anything"))
        .when(_is_balance)
        .then(pl.lit("in amounts with over 8 decimals, as when a wallet is emptied"))
        .otherwise(pl.lit("of the kind that drainer kits use as bait"))
    )
    return lured.with_columns(
        sign=pl.when(accuses).then("sign").otherwise(lesser_sign),
        score=pl.when(accuses | took_balance).then("score"),
        shows=pl.format("took {} through a function {} {}", pl.lit(standings.chain.coin), function, remark),
    )


DETECTOR = Detector(KIND, SIGNS, judge, observe, observe_accounts, details=DETAILS, needs=("calls",))
