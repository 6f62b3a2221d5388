"""Expressions and joins that more than one detector uses."""

from datetime import timedelta

import polars as pl


def is_vanity(address: str) -> pl.Expr:
    """Return whether an address begins and ends with four zeros, as drainer kits grind theirs to look official."""
    return (pl.col(address).str.starts_with("0x0000") & pl.col(address).str.ends_with("0000")).fill_null(False)


def first_of(otherwise: str | None = None, **conditions: pl.Expr) -> pl.Expr:
    """Return the name of the first condition that holds."""
    names = (pl.when(condition).then(pl.lit(name)) for name, condition in conditions.items())
    return pl.coalesce(*names, pl.lit(otherwise, pl.String))


def with_nearest(
    rows: pl.DataFrame,
    events: pl.DataFrame,
    *by: str,
    at: str = "block_time",
    within: timedelta | None = None,
    forward: bool = False,
) -> pl.DataFrame:
    """Add to each row the columns of the last event up to its time `at`, or of the first from then on.

    The rows come back in order of time. Of events with one `block_time`, the last given counts, or going forward the
    first.
    """
    return (
        rows.sort(at, maintain_order=True)
        .join_asof(
            events.sort("block_time", maintain_order=True).rename({"block_time": "event_time"}),
            left_on=at,
            right_on="event_time",
            by=by,
            strategy="forward" if forward else "backward",
            tolerance=within,
            check_sortedness=False,
        )
        .drop("event_time")
    )
