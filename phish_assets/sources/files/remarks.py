"""Things worth telling about a file that was read: what was assumed, and what looks wrong."""

import polars as pl

from phish_assets.chain.chains import MAINNET, Chain
from phish_assets.chain.facts import ZERO_ADDRESS
from phish_assets.sources.files.report import FileReport
from phish_assets.sources.files.rows.blocks import FASTEST_BLOCKS, GENESIS_TIME


def findings(rows: pl.DataFrame) -> pl.DataFrame:
    """Return a row per file, on those of its sound rows that are given."""
    time = pl.col("block_time").dt.epoch("s")
    too_high = pl.col("block_number") > (time - GENESIS_TIME) // FASTEST_BLOCKS + 1
    each = rows.lazy().with_columns(time=time, too_high=too_high, minutes=time % 60 == 0)
    found = each.group_by("file").agg(
        pl.col("unit").max(),
        pl.col("rounded", "too_high").any(),
        pl.col("minutes").all(),
        first=pl.col("time").min(),
        last=pl.col("time").max(),
        unowned=pl.col("account").null_count(),
        rows=pl.len(),
    )
    return found.collect(engine="in-memory")


def remark_on_rows(found: list[pl.DataFrame], files: list[FileReport], chain: Chain) -> None:
    """Note what the `findings` on each part of the rows show of their amounts, blocks and times."""
    no_seconds = pl.col("minutes").all() & (pl.col("first").min() < pl.col("last").max()) & (pl.col("rows").sum() >= 5)
    merged = (pl.col("unit").max(), pl.col("rounded", "too_high").any(), no_seconds)
    for number, unit, rounded, too_high, minutes in (
        pl.concat(found).group_by("file").agg(merged).rows() if found else ()
    ):
        notes = files[number].notes
        if unit:
            of_tokens = files[number].holds == "token_transfers"
            name = {"eth": "whole tokens" if of_tokens else chain.coin, "wei": "base units" if of_tokens else "wei"}[
                unit
            ]
            notes.append(f"amounts were read as {name}, going by their size (see --unit).")
        if rounded:
            notes.append("some amounts were saved as floats, and may be rounded.")
        if too_high and chain.id == MAINNET.id:
            notes.append("its block numbers are too high for mainnet at those dates. Is it another chain's export?")
        if minutes:
            notes.append("its times have no seconds, as after a spreadsheet. The original export is better.")


def remark_on_owners(found: list[pl.DataFrame], files: list[FileReport]) -> None:
    """Note the rows that are in no account's history."""
    for number, unowned, count in (
        pl.concat(found).group_by("file").agg(pl.sum("unowned", "rows")).rows() if found else ()
    ):
        if unowned == count:
            files[number].notes.append("nothing says whose history it is, so it scores no account. Pass --accounts.")
        elif unowned:
            files[number].notes.append(f"{unowned:,} of its rows are in no account's history.")


def remark_on_statements(rows: pl.DataFrame, files: list[FileReport]) -> None:
    for number in rows.filter(address=ZERO_ADDRESS).drop_nulls("label")["file"].unique():
        files[number].notes.append("the zero address is never labelled.")
    labelled = rows.drop_nulls("label")
    disputed = labelled.filter(pl.col("label").n_unique().over("address") > 1, label="normal")
    for number, count, first in disputed.group_by("file").agg(pl.len(), pl.col("address").min()).iter_rows():
        files[number].notes.append(f"{count:,} of its normal accounts are also given as phishing, which wins: {first}.")
