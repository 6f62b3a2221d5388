"""Addresses that a user types, or lists in a file."""

from collections.abc import Callable
from pathlib import Path

import polars as pl

from phish_assets.errors import PhishError
from phish_assets.sources.files.containers.opening import open_table
from phish_assets.sources.files.formats.layouts import Layout
from phish_assets.sources.files.report import refusals_in
from phish_assets.sources.files.rows.cells import PADDING, parse_cells
from phish_assets.sources.files.rows.fields import ADDRESS

OnBad = Callable[[str], None] | None


def parse_address(text: str) -> str:
    """Return the address in lower case."""
    return parse_addresses([text])[0]


def parse_addresses(texts: list[str], on_bad: OnBad = None) -> list[str]:
    """Return the addresses in lower case. A text that is none raises, or is left out if `on_bad` takes its message."""
    typed = pl.DataFrame({"text": texts}, {"text": pl.String})
    addresses = typed.select(ADDRESS.thorough(pl.col("text").str.strip_chars(PADDING))).to_series()
    for position in addresses.is_null().arg_true():
        (on_bad or _refuse)(f'"{str(texts[position])[:80]}" {ADDRESS.complaint}')
    return addresses.drop_nulls().to_list()


def _refuse(message: str) -> None:
    raise PhishError(message)


def read_addresses(path: Path | str, on_bad: OnBad = None) -> list[str]:
    """Return the addresses of a list, or of any table with an address column: each once, in the file's order.

    Bad lines raise, or are left out if `on_bad` takes their message.
    """
    table = open_table(Path(path))
    if "address" not in table.layout.positions:
        instead = f", but {table.layout.format.holds}" if table.cells.height else ""
        raise PhishError(f"{path} holds no list of addresses{instead}.")
    layout = Layout(table.layout.format, table.layout.header, {"address": table.layout.positions["address"]})
    rows = parse_cells(table.cells, layout, {}).rows
    if refusals := refusals_in(str(path), table.counted_in, rows):
        (on_bad or _refuse)(refusals)
    addresses = rows.filter(pl.col("cause").is_null())["address"].drop_nulls()
    if addresses.is_empty():
        raise PhishError(f"{path} holds no addresses.")
    return addresses.unique(maintain_order=True).to_list()
