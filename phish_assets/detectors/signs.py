"""Expressions that more than one detector reads."""

import polars as pl


def is_vanity(address: str) -> pl.Expr:
    """Return whether an address begins and ends with four zeros, as drainer kits grind theirs to look official."""
    return (pl.col(address).str.starts_with("0x0000") & pl.col(address).str.ends_with("0000")).fill_null(False)
