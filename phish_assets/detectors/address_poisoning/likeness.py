"""How alike two addresses look, and how often chance would make them so."""

import polars as pl
from polars import col

from phish_assets.chain.moves import END, address_ends

FEWEST_MATCHING = 5
LAST_DIGITS = 3  # nearly every real look-alike matches so many at the end, and they leave one pair in 4,096
_RUNS = "|".join(f"{digit}{{3,}}" for digit in "0123456789abcdef")


def matching_digits(heads: tuple[pl.Expr, pl.Expr], tails: tuple[pl.Expr, pl.Expr]) -> dict[str, pl.Expr]:
    """Return the `first_digits` and `last_digits` that two addresses share, from their ends as numbers."""
    first = heads[0].xor(heads[1]).bitwise_leading_zeros() // 4 - (16 - END)
    last = (tails[0].xor(tails[1]).bitwise_trailing_zeros() // 4).clip(0, END)
    return {"first_digits": first.cast(pl.Int8), "last_digits": last.cast(pl.Int8)}


def significant_digit_count(address: pl.Expr) -> pl.Expr:
    """Return how many matching digits count. Honest vanity addresses share runs of one digit, above all zeros."""
    ends = (address.str.slice(2, col("first_digits")), address.str.tail(col("last_digits")))
    counts = (end.str.replace_all("0{4,}", "").str.replace_all(_RUNS, "xx").str.len_bytes() for end in ends)
    return pl.sum_horizontal(counts).cast(pl.Int32)


def chance_of(digits: pl.Expr) -> pl.Expr:
    """Return how often a random address matches so many digits, split in any way that leaves LAST_DIGITS at the end."""
    return (digits - LAST_DIGITS + 1).clip(1) * 16.0**-digits


def is_typo(one: pl.Expr, other: pl.Expr) -> pl.Expr:
    """Return whether two addresses share their middle too. Nobody holds the key to such a slip of the hand."""
    one_end_whole = pl.max_horizontal("first_digits", "last_digits") == END
    return one_end_whole & pl.any_horizontal(one.str.slice(at, 8) == other.str.slice(at, 8) for at in (14, 22))


def has_lookalikes(addresses: set[str]) -> bool:
    """Return whether any two of a few addresses share FEWEST_MATCHING digits."""
    splits = range(FEWEST_MATCHING - LAST_DIGITS + 1)
    return any(len({(one[: 2 + n], one[n - FEWEST_MATCHING :]) for one in addresses}) < len(addresses) for n in splits)


def likeness_in_words(lookalike: pl.Expr, imitated: pl.Expr) -> pl.Expr:
    """Return the imitated address, with how many characters match."""
    one, other = address_ends(lookalike), address_ends(imitated)
    digits = matching_digits((one["head"], other["head"]), (one["tail"], other["tail"]))
    return pl.format("{} (the first {} and last {} characters match)", imitated, *digits.values())
