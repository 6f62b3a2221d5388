"""Expressions that more than one detector reads."""

import polars as pl

from phish_assets.frames import among

LEAST_PAYMENT = 0.25  # of a substantial amount: 0.01 ETH, so that dust can frame nobody
CODE_RAN = 5_000  # gas: the least that changing one balance costs


def is_vanity(address: str) -> pl.Expr:
    """Return whether an address begins and ends with four zeros, as drainer kits grind theirs to look official."""
    return (pl.col(address).str.starts_with("0x0000") & pl.col(address).str.ends_with("0000")).fill_null(False)


def gas_for_code() -> pl.Expr:
    """Return the least gas that a call's code can have used: a transaction costs 21,000, and at most 16 a byte."""
    return pl.col("gas_used") - 21_000 - 16 * pl.col("input_bytes")


def best_score(signs: list[tuple[pl.Expr, float]]) -> pl.Expr:
    """Return the score of the first sign that holds, or null if none does."""
    return pl.coalesce(pl.when(sign).then(score) for sign, score in signs)


def may_be_nft() -> pl.Expr:
    """Return whether a transfer may be of an NFT: transferFrom takes an id or an amount, and ids are small."""
    return pl.col("token_id").is_not_null() | (pl.col("amount").cast(pl.Float64) < 100_000)


def dealt(sender: str, receiver: str, transactions: pl.DataFrame) -> pl.Expr:
    """Return whether the first sent the second one of these transactions."""
    pairs = transactions.select(pl.concat_str("from_address", "to_address")).to_series()
    return among(pl.concat_str(sender, receiver), pairs)
