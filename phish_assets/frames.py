"""Polars idioms that every stage uses."""

from collections.abc import Collection, Sequence

import polars as pl


def among(column: str | pl.Expr, values: pl.Series | Collection[str]) -> pl.Expr:
    """Return whether each value is one of these. A null is not."""
    members = values if isinstance(values, pl.Series) else pl.Series(list(values), dtype=pl.String)
    return (pl.col(column) if isinstance(column, str) else column).is_in(members.implode()).fill_null(False)


def reindex_by_address(accounts: pl.DataFrame, addresses: Sequence[str] | pl.Series) -> pl.DataFrame:
    """Return a row for each address, in their order, whether or not it is among the accounts."""
    wanted = pl.Series("address", addresses, pl.String).unique(maintain_order=True).to_frame()
    return wanted.join(accounts, on="address", how="left", maintain_order="left")
