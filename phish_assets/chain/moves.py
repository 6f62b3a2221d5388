"""The effects that move the coin or a token, in the compact form that a window of blocks keeps."""

from collections.abc import Sequence

import polars as pl
from polars import col

from phish_assets.chain.chains import Chain
from phish_assets.chain.effects import BY_OWNER, UNKNOWN_TOKEN, quantity
from phish_assets.chain.facts import TIME, conform
from phish_assets.chain.known_contracts import SHARED_CONTRACTS
from phish_assets.chain.token_facts import Facts
from phish_assets.chain.tokens import PERMIT2, usd_value
from phish_assets.frames import among

END = 12  # digits kept as a number from each end of an address; no search for a key matches more
_ANY_HOLDING_USD = 1e12  # an unlimited allowance would overflow the column

MOVES = pl.Schema(
    {
        "hash": pl.String(),
        "block_number": pl.Int64(),
        "block_time": TIME,
        "from_address": pl.String(),
        "to_address": pl.String(),
        "asset": pl.String(),
        "amount": pl.String(),  # in base units or, with a decimal point, in whole tokens
        "usd": pl.Float32(),  # 0 for an amount of zero; otherwise null unless the asset is a major one
        "signed": pl.Boolean(),  # whether `from_address` chose to pay; null if the transaction's sender is unknown
        "traded": pl.Boolean(),  # the payer called the receiver or got something back, so an app chose the address
        "solicited": pl.Boolean(),  # the receiver sent the transaction
        "asked_only": pl.Boolean(),  # a stranger asked for another's major tokens, and no status or log confirms it
        "posing": pl.Boolean(),  # the token's symbol reads as a major one's
        **{f"{side}_{end}": pl.Int64() for side in ("from", "to") for end in ("head", "tail")},  # the END digits
        # A window keeps calls among its moves. Their `asset` is the token that was called or approved, if any.
        "is_call": pl.Boolean(),  # null for a move
        "nonce": pl.Int64(),
        "spender": pl.String(),  # whom the call approves, for `usd`: that is null for NFTs, and 0 if of unknown worth
    }
)


def moves_in(effects: pl.DataFrame, facts: Facts) -> pl.DataFrame:
    """Return the MOVES among the facts' effects: those that happened, or may have."""
    is_zero, seen_in = quantity() == 0, col("seen_in")
    by_owner = col("consent").is_in(BY_OWNER).fill_null(False)
    is_plain = (seen_in == "transaction") & ~among("hash", _paid_calls(facts))
    asked_only = col("happened").is_null() & ~by_owner & (col("usd") > 0).fill_null(False)
    got_back = _party_in_transaction("from").is_in(_party_in_transaction("to").filter(~is_zero & ~asked_only).implode())
    placed = col("asset").ne_missing(UNKNOWN_TOKEN)
    moves = (
        effects.lazy()
        .filter(col("happened").ne_missing(False))
        .with_columns(asked_only=asked_only)
        .with_columns(traded=~is_plain & (col("to_address").eq_missing(col("contract")) | got_back))
        .filter(placed | is_zero, col("asset").is_null() | ~col("wrapping"))
        .with_columns(
            asset=pl.when(placed).then("asset"),
            usd=pl.when(is_zero).then(0.0).otherwise("usd"),
            signed=pl.when(by_owner | col("sender").is_not_null()).then(by_owner),
            solicited=col("to_address").eq_missing(col("sender")),
            posing=col("credible").eq_missing(False),
            **{
                f"{side}_{name}": end
                for side in ("from", "to")
                for name, end in address_ends(col(f"{side}_address")).items()
            },
        )
        .drop_nulls(["block_time", "from_head", "to_head"])
    )
    return conform(moves, MOVES).collect()


def calls_in(facts: Facts, grants: pl.DataFrame, effects: pl.DataFrame, chain: Chain) -> pl.DataFrame:
    """Return the calls and creations that did not fail, as MOVES. A call stands once for each of its approvals."""
    place = ["hash", "block_number", "block_time", "from_address"]
    calls = facts["calls"].filter(col("failed").ne_missing(True)).select(*place, "to_address", "nonce")
    actions = facts["call_actions"].filter(among("hash", grants["hash"]) | ~col("nested"))
    calls = calls.with_columns(asset=pl.when(among("hash", actions["hash"])).then("to_address"))
    given = grants.filter(col("amount") != "0", ~among("spender", SHARED_CONTRACTS)).join(calls, on="hash")
    # Any other call may have used the approval at once, unless its logs show that nothing moved.
    is_direct = (col("to_address") == col("token")) | (col("to_address") == PERMIT2)
    moved = effects.filter(among("hash", given["hash"]), quantity() > 0)["hash"]
    given = given.filter(is_direct | among("hash", facts["approvals"]["hash"]), ~among("hash", moved))
    worth = pl.when(col("kind") != "approve_all").then(usd_value(col("token"), col("amount"), chain).fill_null(0))
    given = given.with_columns(asset="token", usd=worth.clip(upper_bound=_ANY_HOLDING_USD), amount=None)
    created = facts["transactions"].select(*place, to_address="created_address").drop_nulls("to_address")
    parts = (calls.remove(among("hash", given["hash"])), given, created)
    return pl.concat(conform(rows.with_columns(is_call=True), MOVES) for rows in parts).drop_nulls("block_time")


def _paid_calls(facts: Facts) -> pl.Series:
    """Return the hashes of the payments that called a function. A memo is call data too, but not laid out so."""
    has_arguments = (col("input_bytes") % 32 == 4) & (col("selector") != "0x00000000")
    is_named = col("method").str.to_lowercase() != "transfer"
    return facts["calls"].filter(col("value_wei") > 0, has_arguments | col("selector").is_null() & is_named)["hash"]


def _party_in_transaction(side: str) -> pl.Expr:
    return pl.struct("hash", "block_time", party=f"{side}_address").hash()


def address_ends(address: pl.Expr) -> dict[str, pl.Expr]:
    """Return the `head` and the `tail` of an address, each as a number."""
    digits = address.cast(pl.Binary)
    ends = {"head": digits.bin.slice(2, END), "tail": digits.bin.slice(42 - END, END)}
    return {name: end.cast(pl.String).str.to_integer(base=16, strict=False) for name, end in ends.items()}


def address_id(head: pl.Expr, tail: pl.Expr) -> pl.Expr:
    """Return a number that stands for an address, since numbers join many times faster."""
    return (head * 2**15).xor(tail)


def address_ids(addresses: Sequence[str] | pl.Series) -> pl.Series:
    """Return the `address_id` of each address."""
    return (
        pl.DataFrame({"address": addresses}, {"address": pl.String})
        .select(address_id(**address_ends(col("address"))))
        .to_series()
    )
