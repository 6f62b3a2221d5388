"""Numbers as they stand in a sentence. Rounding never says "all" or "none" of what is neither."""

import numpy as np
import polars as pl


def duration(hours: float) -> str:
    for size, unit in ((24 * 365, "year"), (24, "day"), (1, "hour")):
        if hours >= 2 * size:
            return counted(hours / size, unit)
    return counted(hours * 60, "minute") if hours >= 1 / 60 else "under a minute"


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if round(number) == 1 else 's'}"


def percent(share: float) -> str:
    return "under 1%" if 0 < share < 0.01 else "over 99%" if 0.99 < share < 1 else f"{share:.0%}"


def eth(amount: float, coin: str = "ETH") -> str:
    """Return a total or a typical amount, to three digits."""
    return f"{amount:,.0f} {coin}" if amount >= 100 else f"{_digits(amount, 3)} {coin}"


def exact_eth(amount: float, coin: str = "ETH") -> str:
    """Return one payment's amount with every digit that a float holds, so that its shape can be seen."""
    return f"{_digits(amount, 15)} {coin}"


def _digits(amount: float, digits: int) -> str:
    return np.format_float_positional(amount, digits, fractional=False, trim="-")


def counted_column(column: str, noun: str) -> pl.Expr:
    """Return what `counted` does, for each row of a frame."""
    return pl.format("{} {}", column, pl.when(pl.col(column) == 1).then(pl.lit(noun)).otherwise(pl.lit(f"{noun}s")))
