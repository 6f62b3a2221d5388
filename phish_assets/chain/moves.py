"""The effects that move the coin or a fungible token, in the compact form that a window of blocks keeps."""

from collections.abc import Sequence

import polars as pl
from polars import col

from phish_assets.chain.chains import Chain
from phish_assets.chain.effects import BY_OWNER, UNKNOWN_TOKEN, effects_of, quantity
from phish_assets.chain.facts import TIME, conform
from phish_assets.chain.token_facts import Facts

END = 12  # digits kept as a number from each end of an address; no search for a key matches more

MOVES = pl.Schema(
    {
        "hash": pl.String(),
        "block_number": pl.Int64(),
        "block_time": TIME,
        "from_address": pl.String(),
        "to_address": pl.String(),
        "asset": pl.String(),
        "amount": pl.String(),
        "size": pl.Float32(),  # 0 for an amount of zero; otherwise null unless the asset is a major one
        "signed": pl.Boolean(),  # whether `from_address` sent the transaction; null if its sender is unknown
        "posing": pl.Boolean(),  # the token's symbol reads as a major one's
        **{f"{side}_{end}": pl.Int64() for side in ("from", "to") for end in ("head", "tail")},  # the END digits
    }
)


def moves_of(facts: Facts, chain: Chain) -> pl.DataFrame:
    """Return the MOVES in facts of any kind."""
    return moves_in(effects_of(facts, chain))


def moves_in(effects: pl.DataFrame) -> pl.DataFrame:
    """Return the MOVES among effects: those of the coin and of fungible tokens that happened, or may have."""
    is_zero, seen_in = quantity() == 0, col("seen_in")
    by_owner = col("consent").is_in(BY_OWNER)
    # Anyone can ask for another's major tokens, so such a pull needs a status to be believed.
    believed = pl.coalesce("happened", by_owner | is_zero | col("usd").is_null())
    fungible = pl.when(seen_in == "call").then(col("token_id").is_null()).otherwise(~col("nft"))
    placed = col("asset").ne_missing(UNKNOWN_TOKEN)
    moves = (
        effects.lazy()
        .filter(believed, fungible, placed | is_zero, col("asset").is_null() | ~col("wrapping"))
        .with_columns(
            amount=pl.when(~col("amount").str.contains(".", literal=True)).then("amount"),
            asset=pl.when(placed).then("asset"),
            size=pl.when(is_zero).then(0.0).otherwise(col("usd") / 100),
            signed=pl.when(seen_in == "call")
            .then(by_owner)
            .when(seen_in != "internal")
            .then(col("sender") == col("from_address")),
            posing=col("credible").eq_missing(False),
            **{f"{side}_{name}": end for side in ("from", "to") for name, end in _ends(col(f"{side}_address")).items()},
        )
        .drop_nulls(["block_time", "from_head", "to_head"])
    )
    return conform(moves, MOVES).collect()


def _ends(address: pl.Expr) -> dict[str, pl.Expr]:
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
        .select(address_id(**_ends(col("address"))))
        .to_series()
    )


def pair_id(payer: str, payee: str) -> pl.Expr:
    """Return a number that stands for two addresses of a move, each named by its side."""
    return address_id(col(f"{payer}_head"), col(f"{payer}_tail")).xor(
        address_id(col(f"{payee}_tail"), col(f"{payee}_head"))
    )
