"""Every movement of the coin or of a fungible token as one table, whichever kind of fact shows it."""

from collections.abc import Sequence

import polars as pl
from polars import col

from phish_assets.chain.chains import Chain
from phish_assets.chain.facts import TIME, conform
from phish_assets.chain.token_facts import Facts
from phish_assets.chain.tokens import imitated_symbol, major_tokens, relative_size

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
    """Return the MOVES in facts of any kind. Call data stands in for the logs of a transaction that has none."""
    succeeded, parties = (
        ~col("failed").fill_null(False),
        ("hash", "block_number", "block_time", "from_address", "to_address"),
    )
    transactions, logged = facts["transactions"].lazy(), facts["token_transfers"].lazy()
    paid, amount = col("value_wei") > 0, col("value_wei").cast(pl.String)
    coin = transactions.filter(succeeded, paid | col("kind").ne_missing("call")).select(
        *parties, amount=amount, signed=True
    )
    internal = facts["internal_transfers"].lazy().filter(succeeded, paid).select(*parties, amount=amount)
    senders = transactions.select("hash", sender="from_address").join(logged, on="hash", how="semi").unique("hash")
    tokens = (
        logged.filter(col("standard").fill_null("erc20") == "erc20")
        .join(senders, on="hash", how="left")
        .select(*parties, "amount", "whole_units", asset="token", signed=col("sender") == col("from_address"))
    )
    # Anyone can ask for another's major tokens, so such a pull needs a status to be believed.
    own, major = col("action") == "transfer", col("token").is_in(list(major_tokens(chain)))
    believed = (col("amount") == "0") | ~major | col("failed").is_not_null()
    asked = (
        facts["call_actions"]
        .lazy()
        .filter(succeeded, col("token_id").is_null(), col("token").is_not_null() | (col("amount") == "0"))
        .filter(own | (col("action") == "transfer_from") & believed)
        .join(logged, on="hash", how="anti")
        .select(
            *parties[:3],
            "amount",
            from_address="owner",
            to_address="receiver",
            asset="token",
            signed=own | (col("owner") == col("caller")),
        )
    )
    symbols = facts["tokens"].select("token", "symbol").iter_rows()
    posing = [token for token, symbol in symbols if imitated_symbol(token, symbol, chain)]
    is_zero = pl.coalesce("amount", "whole_units").cast(pl.Float64, strict=False) == 0
    moves = (
        pl.concat([coin, internal, tokens, asked], how="diagonal")
        .filter(col("from_address") != col("to_address"), pl.coalesce("amount", "whole_units").is_not_null())
        .with_columns(
            size=pl.when(is_zero).then(0.0).otherwise(relative_size(col("asset"), col("amount"), chain)),
            posing=col("asset").is_in(posing).fill_null(False),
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
