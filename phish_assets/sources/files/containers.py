"""Tells Parquet, JSON, YAML and delimited text apart by their content, since file names often lie."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import polars as pl

from phish_assets import parts
from phish_assets.sources.files.delimited import delimited_tables
from phish_assets.sources.files.documents import json_table, yaml_table
from phish_assets.sources.files.inputs import Input, joined
from phish_assets.sources.files.report import Unreadable, Unwanted
from phish_assets.sources.files.table import Table, frame_table

_START = rb"(\xef\xbb\xbf)?\s*"
_NOT_READ = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "is a spreadsheet workbook or an archive within an archive. Save it as CSV.",
    rb"\xfd7zXZ|BZh\d1AY|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!": "is compressed with something other than gzip. Unpack it.",
    _START + rb"(?i:<!doctype|<html)": "is a web page, not an export. The download may have been blocked.",
    rb"version https://git-lfs": "is a Git LFS pointer, not the data.",
    _START + rb"```": "begins with a Markdown code fence. Remove the lines of backticks.",
}


def open_table(file: Input) -> Table:
    """A whole file at once, as suits a list."""
    tables = list(open_tables(file))
    return replace(tables[0], cells=pl.concat(table.cells for table in tables))


def open_tables(file: Input) -> Iterator[Table]:
    """One table, or for a large file several that follow each other."""
    rest = file.blocks()
    data = next(rest)
    blocks = chain([data], rest)
    if re.fullmatch(_START, data):
        # ethereum-etl writes an empty file for a range without transactions; an account's export is never empty.
        raise (Unreadable if "0x" in file.path.name else Unwanted)("is empty.")
    for start, what in _NOT_READ.items():
        if re.match(start, data):
            raise Unreadable(what)
    suffixes = {suffix.lower() for suffix in file.path.suffixes[-2:]}
    if data.startswith(b"PAR1"):
        yield from _parquet_tables(joined(blocks))
    elif suffixes & {".yaml", ".yml"} or re.match(rb"---\s+- ", data):
        yield yaml_table(joined(blocks))
    elif re.match(_START + rb'(\{|\[\s*[\[\]{"])', data) or suffixes & {".json", ".jsonl", ".ndjson"}:
        yield json_table(joined(blocks))
    else:
        yield from delimited_tables(blocks)


def _parquet_tables(data: bytes) -> Iterator[Table]:
    try:
        scan = pl.scan_parquet(data)
        rows = scan.select(pl.len()).collect().item() or 1
        step = math.ceil(rows / math.ceil(rows / parts.PART_ROWS))
        for start in range(0, rows, step):
            yield frame_table(scan.slice(start, step)).further_down(start)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise Unreadable(f"is damaged Parquet: {str(error).splitlines()[0]}") from error
