"""A file of the analyst's own labels, which is taken at its word or not at all."""

from pathlib import Path

import polars as pl

from phish_assets.errors import PhishError
from phish_assets.sources.files.containers.opening import open_table
from phish_assets.sources.files.lists.statements import statement_rows
from phish_assets.sources.files.report import refusals_in
from phish_assets.sources.files.rows.cells import parse_cells


def read_statements(path: Path, label: str | None) -> pl.DataFrame:
    """Return a file's `address`, `label`, `note` and `kind`, under its own labels or else `label`.

    Unlike an import, this guesses no label from the file's name, and settles no contradiction.
    """
    table = open_table(path)
    if table.layout.format.holds != "labels":
        raise PhishError(f"{path} holds no list of addresses.")
    if not label and "label" not in table.layout.positions:
        raise PhishError(f"{path} has no label column. Say what its accounts are: phishing or normal.")
    rows = statement_rows(parse_cells(table.cells, table.layout, {}), [label])
    neither = pl.when(pl.col("label").is_null()).then(pl.lit("it says neither phishing nor normal."))
    if refusals := refusals_in(str(path), table.counted_in, rows.with_columns(cause=pl.coalesce("cause", neither))):
        raise PhishError(refusals)
    if rows.is_empty():
        raise PhishError(f"{path} holds no address to label.")
    stated = rows.select("address", "label", "note", "kind")
    if label and (others := stated.filter(pl.col("label") != label)).height:
        address, other, *_ = others.row(0)
        raise PhishError(f"{path} labels {address} {other}, not {label}. Leave `{label}` out to use the file's labels.")
    return stated
