"""Copies of one transaction that disagree by more than rounding, so that one of them is wrong."""

import polars as pl

from phish_assets.parts import in_parts

_SAID = {"from_address": "sender", "to_address": "receiver", "block_time": "time", "value_wei": "amount in wei"}
_COARSEST_ROUNDING = 1e16  # wei: a spreadsheet that shows two decimals


def disagreeing(ours: pl.DataFrame, theirs: pl.DataFrame) -> pl.DataFrame:
    """Return the `hash` of copies that disagree, and what `ours` and `theirs` say."""
    found = [pl.DataFrame(schema=dict.fromkeys(["hash", "ours", "theirs"], pl.String))]
    if ours.height and theirs.height:
        both = pl.concat([ours.with_columns(is_ours=True), theirs.with_columns(is_ours=False)], rechunk=False)
        for part in in_parts(both, pl.col("hash"), 500_000):
            # Each distinct copy once, lest a hash that stands a thousand times make a million pairs.
            copies = part.lazy().unique(["is_ours", "hash", "value_exact", *_SAID]).with_columns(slack=_slack())
            pairs = copies.filter("is_ours").join(copies.remove("is_ours").group_by("hash").head(8), on="hash")
            found.append(pairs.select("hash", ours=_claim(""), theirs=_claim("_right")).drop_nulls().collect())
    return pl.concat(found).sort(pl.all())


def _claim(suffix: str) -> pl.Expr:
    """Return what one of a pair of copies says on the first point on which they disagree, or null."""
    ours, theirs = ({name: pl.col(name + side) for name in _SAID} for side in ("", "_right"))
    differs = {name: ours[name] != theirs[name] for name in _SAID}
    # A spreadsheet may drop the seconds.
    to_the_minute = (ours["block_time"].dt.second() == 0) | (theirs["block_time"].dt.second() == 0)
    differs["block_time"] &= ~to_the_minute | ((ours["block_time"] - theirs["block_time"]).abs().dt.total_minutes() > 0)
    gap = (ours["value_wei"] - theirs["value_wei"]).abs().cast(pl.Float64)
    differs["value_wei"] &= gap >= pl.max_horizontal("slack", "slack_right")
    text = {name: pl.col(name + suffix).cast(pl.String).str.strip_suffix(".000000") for name in _SAID}
    return pl.coalesce(pl.when(differs[name]).then(f"the {what} " + text[name]) for name, what in _SAID.items())


def _slack() -> pl.Expr:
    """Return how far rounding may have moved an amount: up to its last digit, or as a float would."""
    digits, wei = pl.col("value_wei").cast(pl.String), pl.col("value_wei").cast(pl.Float64)
    zeros = digits.str.len_bytes() - digits.str.strip_chars_end("0").str.len_bytes()
    last_digit = pl.when(wei > 0).then(10.0**zeros).otherwise(_COARSEST_ROUNDING).clip(upper_bound=_COARSEST_ROUNDING)
    as_whole_wei = last_digit.clip(wei * 1e-12, wei * 1e-5)  # a float or a spreadsheet may have printed these too
    return pl.when("value_exact").then(as_whole_wei).otherwise(pl.max_horizontal(last_digit, wei * 1e-5))
