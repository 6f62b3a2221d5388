"""What each account's transactions did beside paying the coin, as typed rows of its own history."""

import math

import polars as pl
from polars import col

from phish_assets.chain.chains import Chain
from phish_assets.chain.effects import UNKNOWN_TOKEN, Consent, effects_of, quantity
from phish_assets.chain.facts import ZERO_ADDRESS, conform
from phish_assets.chain.grants import grants
from phish_assets.chain.known_contracts import SHARED_CONTRACTS
from phish_assets.chain.protocols import selectors
from phish_assets.chain.token_facts import Facts
from phish_assets.chain.tokens import DUST_USD, base_unit_usd, major_tokens, usd_value
from phish_assets.frames import among
from phish_assets.store.dataset import ACCOUNT_EFFECTS, COIN_PER_WEI

# The kinds of fact that these rows come from, beside the accounts' own transactions.
EFFECT_FACTS = ("token_transfers", "internal_transfers", "approvals", "call_actions", "calls")
OWNED_EFFECTS = pl.Schema({"account": pl.String(), **ACCOUNT_EFFECTS})

(_TRANSFER,) = selectors("transfer(address,uint256)")
_account, _from, _to = col("account"), col("from_address"), col("to_address")


def account_effects(facts: Facts, transactions: pl.DataFrame, chain: Chain) -> pl.DataFrame:
    """Return the OWNED_EFFECTS of the accounts in the facts' `coverage`, each from its own transactions alone.

    `transactions` are their histories, each row with the `account` in whose history it stands.
    """
    details = [facts[kind]["hash"] for kind in EFFECT_FACTS if kind != "calls" and facts[kind].height]
    if not details:
        return OWNED_EFFECTS.to_frame()
    hashes = pl.concat(details).drop_nulls().unique()
    own, calls = (rows.filter(among("hash", hashes)) for rows in (transactions, facts["calls"]))
    facts = Facts(facts, transactions=own.unique("hash"), calls=calls, tokens=Facts()["tokens"])
    moves = effects_of(facts, chain).filter("happened", quantity() > 0).remove("wrapping", col("asset").is_not_null())
    moves = moves.remove((col("seen_in") == "transaction") | (col("asset").is_not_null() & (col("usd") < DUST_USD)))
    rows = pl.concat([_transfers(moves), _sales(moves, own), _pulls(moves), _approvals(facts)], how="diagonal")
    rows = rows.join(_spans(facts), on="account").filter(col("block_time").is_between("since", "until"))
    return conform(_with_worth(_with_intent(rows, transactions, calls), chain), OWNED_EFFECTS)


def _transfers(moves: pl.DataFrame) -> pl.DataFrame:
    """Call data shows only what an account sends, and so would make every wallet look as if it had no income."""
    kind = pl.when(col("asset").is_null()).then(pl.lit("internal")).when("nft").then(pl.lit("nft"))
    moved = moves.remove(seen_in="call").with_columns(kind=kind.otherwise(pl.lit("token")))
    received = moved.with_columns(account=_to, peer=_from, received=True)
    return pl.concat([received, moved.with_columns(account=_from, peer=_to, received=False)])


def _sales(moves: pl.DataFrame, own: pl.DataFrame) -> pl.DataFrame:
    """Return what an account's payer got in the paying transaction: from the account, or newly minted."""
    paid = own.filter(_to == _account, col("value_wei") > 0).select("account", "hash", to_address=_from).unique()
    goods = moves.filter(col("asset").is_not_null(), seen_in="log").join(paid, on=["hash", "to_address"])
    goods = goods.filter((_from == _account) | (_from == ZERO_ADDRESS) | (col("asset") == _account))
    return goods.with_columns(kind=pl.lit("sale"), peer=_to, received=False)


def _pulls(moves: pl.DataFrame) -> pl.DataFrame:
    """Return other people's assets that an account moved, by their approval."""
    pulled = moves.filter(consent=Consent.APPROVAL.value).drop_nulls("sender")
    return pulled.with_columns(kind=pl.lit("pull"), account="sender", peer=_from, received=True)


def _approvals(facts: Facts) -> pl.DataFrame:
    given = grants(facts).filter(col("amount") != "0")
    return given.select(
        "hash", "block_time", kind=pl.lit("approval"), account="owner", peer="spender", received=False, asset="token"
    )


def _spans(facts: Facts) -> pl.DataFrame:
    """A whole history ends with the account's last transaction, and tokens may still have arrived after that."""
    others = facts["fact_coverage"].group_by("address").agg(others_until=col("until").max())
    until = pl.when("complete").then(pl.max_horizontal("until", "others_until")).otherwise("until")
    spans = facts["coverage"].join(others, on="address", how="left")
    return spans.select(account="address", since=col("since").fill_null(pl.datetime(1970, 1, 1)), until=until)


def _with_intent(rows: pl.DataFrame, transactions: pl.DataFrame, calls: pl.DataFrame) -> pl.DataFrame:
    """Add whether the account `signed` the transaction, and whether it `meant` to send this very token by it."""
    sent = transactions.lazy().filter(_from == _account)
    signed = sent.select("account", "hash", called="to_address", signed=True).unique(["account", "hash"])
    signed = signed.join(calls.lazy().select("hash", "selector"), on="hash", how="left")
    unhashed = transactions.filter(col("hash").is_null())["account"].unique()
    can_tell = col("hash").is_not_null() & ~among("account", unhashed)
    is_transfer = (col("called") == col("asset")) & (col("selector").fill_null(_TRANSFER) == _TRANSFER)
    return (
        rows.lazy()
        .join(signed, on=["account", "hash"], how="left")
        .with_columns(
            signed=pl.coalesce("signed", pl.when(can_tell).then(False)),
            meant=(~col("received") & (is_transfer | among("called", SHARED_CONTRACTS))).fill_null(False),
        )
        .filter((col("kind") != "approval") | col("signed"))  # any contract can report one
        .collect(engine="in-memory")
    )


def _with_worth(rows: pl.DataFrame, chain: Chain) -> pl.DataFrame:
    coin_usd = pl.select(usd_value(pl.lit(None, pl.String), pl.lit(1e18), chain)).item()
    worth = {token: usd for token in major_tokens(chain) if (usd := base_unit_usd(token, chain))}
    scales = {token: 10.0 ** -round(math.log10(coin_usd / usd)) for token, usd in worth.items()}
    is_coin = col("kind") == "internal"
    units = quantity() * pl.when(is_coin).then(COIN_PER_WEI).otherwise(col("asset").replace_strict(scales, default=1.0))
    return rows.with_columns(
        col("asset").replace(UNKNOWN_TOKEN, None),
        time=col("block_time").dt.epoch("s"),
        units=units,
        value=pl.when(is_coin).then(units).otherwise(col("usd") * (1 / coin_usd)),
    )
