"""Numbers as they stand in a sentence."""

import numpy as np


def duration(hours: float) -> str:
    for size, unit in ((24 * 365, "year"), (24, "day"), (1, "hour")):
        if hours >= 2 * size:
            return counted(hours / size, unit)
    return counted(hours * 60, "minute") if hours >= 1 / 60 else "under a minute"


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if round(number) == 1 else 's'}"


def eth(amount: float) -> str:
    return (
        f"{amount:,.0f} ETH"
        if amount >= 100
        else f"{np.format_float_positional(amount, 3, fractional=False, trim='-')} ETH"
    )
