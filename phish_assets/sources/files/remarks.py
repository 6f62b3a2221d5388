"""Things worth telling about a file that was read: what was assumed, and what looks wrong."""

import polars as pl

from phish_assets.chain.facts import ZERO_ADDRESS
from phish_assets.sources.files.histories import common_party
from phish_assets.sources.files.report import FileReport

_GENESIS_TIME = 1_438_269_973
_FASTEST_BLOCKS = 10  # seconds; mainnet has never averaged under 12


def findings(rows: pl.DataFrame) -> pl.DataFrame:
    """A row per file, on those of its transactions that are given."""
    age = pl.col("block_time").dt.epoch("s") - _GENESIS_TIME
    found = rows.group_by("file").agg(
        pl.col("unit").first(),
        unowned=pl.col("account").null_count(),
        rows=pl.len(),
        rounded=pl.col("rounded_wei").any(),
        too_high=(pl.col("block_number") > age // _FASTEST_BLOCKS + 1).any(),
        minutes=((age + _GENESIS_TIME) % 60 == 0).all() & (pl.col("block_time").min() < pl.col("block_time").max()),
    )
    # Looking for the likely owner takes a pass over all rows, so only the first few files get the hint.
    ownerless = found.filter(pl.col("unowned") == pl.col("rows"))["file"].sort().head(5)
    parties = {number: common_party(rows.filter(file=number)) for number in ownerless}
    return found.with_columns(party=pl.Series(map(parties.get, found["file"]), dtype=pl.String))


def remark_on_transactions(found: list[pl.DataFrame], files: list[FileReport]) -> None:
    """From the `findings` on each part of the rows."""
    merged = (
        pl.concat(found)
        .group_by("file")
        .agg(
            pl.col("unit").first(),
            pl.col("unowned", "rows").sum(),
            pl.col("rounded", "too_high").any(),
            pl.col("minutes").all(),
            pl.when(pl.col("party").n_unique() == 1).then(pl.col("party").first()),
        )
    )
    for number, unit, unowned, count, rounded, too_high, minutes, party in merged.sort("file").iter_rows():
        notes = files[number].notes
        if unit:
            notes.append(f"amounts were read as {'ETH' if unit == 'eth' else unit}, going by their size (see --unit).")
        if rounded:
            notes.append("some amounts were saved as floats, and may be rounded.")
        if too_high:
            notes.append("its block numbers are too high for mainnet at those dates. Is it another chain's export?")
        if minutes and count >= 5:
            notes.append("its times have no seconds, as after a spreadsheet. The original export is better.")
        if unowned == count:
            hint = f" Every row involves {party}." if party else ""
            notes.append(f"nothing says whose history it is, so it scores no account. Pass --accounts.{hint}")
        elif unowned:
            notes.append(f"{unowned:,} of its rows are in no account's history.")


def remark_on_statements(rows: pl.DataFrame, files: list[FileReport]) -> None:
    for number in rows.filter(address=ZERO_ADDRESS).drop_nulls("label")["file"].unique():
        files[number].notes.append("the zero address is never labelled.")
    labelled = rows.drop_nulls("label")
    disputed = labelled.filter(pl.col("label").n_unique().over("address") > 1, label="normal")
    for number, count, first in disputed.group_by("file").agg(pl.len(), pl.col("address").min()).iter_rows():
        files[number].notes.append(f"{count:,} of its normal accounts are also given as phishing, which wins: {first}.")
