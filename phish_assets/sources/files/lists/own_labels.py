"""A file of the analyst's own labels, which is taken at its word or not at all."""

from pathlib import Path

import polars as pl

from phish_assets.errors import PhishError
from phish_assets.sources.files.containers.inputs import plain_file
from phish_assets.sources.files.containers.opening import open_table
from phish_assets.sources.files.errors import Unreadable
from phish_assets.sources.files.lists.statements import statement_rows
from phish_assets.sources.files.report import REFUSED, FileReport, problems
from phish_assets.sources.files.rows.cells import parse_cells


def read_statements(path: Path, label: str | None) -> pl.DataFrame:
    """Return a file's `address`, `label`, `note` and `kind`, under its own labels or else `label`.

    Unlike an import, this guesses no label from the file's name, and settles no contradiction.
    """
    try:
        table = open_table(plain_file(path))
    except Unreadable as error:
        raise PhishError(f"{path} {error}") from error
    if table.layout.format.holds != "labels":
        raise PhishError(f"{path} holds no list of addresses.")
    if not label and "label" not in table.layout.positions:
        raise PhishError(f"{path} has no label column. Say what its accounts are: phishing or normal.")
    rows = statement_rows(parse_cells(table.cells.with_columns(file=pl.lit(0, pl.UInt32)), table.layout, {}), [label])
    neither = pl.when(pl.col("label").is_null()).then(pl.lit("it says neither phishing nor normal."))
    refused = rows.with_columns(cause=pl.coalesce("cause", neither)).drop_nulls("cause").select(*REFUSED)
    if refused.height:
        raise PhishError("\n".join(problems([FileReport(str(path), counted_in=table.counted_in)], refused)))
    if rows.is_empty():
        raise PhishError(f"{path} holds no address to label.")
    stated = rows.select("address", "label", "note", "kind")
    if label and (others := stated.filter(pl.col("label") != label)).height:
        address, other, *_ = others.row(0)
        raise PhishError(f"{path} labels {address} {other}, not {label}. Leave `{label}` out to use the file's labels.")
    return stated
