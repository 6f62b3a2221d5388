"""Polars expressions that every stage uses."""

from collections.abc import Collection

import polars as pl


def among(column: str | pl.Expr, values: pl.Series | Collection[str]) -> pl.Expr:
    """Return whether each value is one of these. A null is not."""
    members = values if isinstance(values, pl.Series) else pl.Series(list(values), dtype=pl.String)
    return (pl.col(column) if isinstance(column, str) else column).is_in(members.implode()).fill_null(False)
