"""Tells Parquet, JSON, YAML and delimited text apart by their content, since file names often lie."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from gzip import GzipFile
from pathlib import Path

import polars as pl

from phish_assets import parts
from phish_assets.errors import PhishError
from phish_assets.sources.files.containers import documents
from phish_assets.sources.files.containers.delimited import delimited_tables
from phish_assets.sources.files.containers.documents import json_tables, yaml_tables
from phish_assets.sources.files.containers.inputs import Input, plain_file, text_blocks, whole
from phish_assets.sources.files.containers.table import Table, field_columns, frame_table, of_known_events, typed_table
from phish_assets.sources.files.errors import Unreadable, Unwanted
from phish_assets.sources.files.formats.layouts import recognise

_START = rb"(\xef\xbb\xbf)?\s*"
_START_BYTES = 65_536
_NOT_READ = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "is a spreadsheet workbook or an archive within an archive. Save it as CSV.",
    rb"\xfd7zXZ|BZh\d1AY|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!": "is compressed with something other than gzip. Unpack it.",
    _START + rb"(?i:<!doctype|<html)": "is a web page, not an export. The download may have been blocked.",
    rb"version https://git-lfs": "is a Git LFS pointer, not the data.",
    _START + rb"```": "begins with a Markdown code fence. Remove the lines of backticks.",
}


def open_table(path: Path) -> Table:
    """Return a whole file at once, as suits a list. Its cells have the `file` number 0."""
    try:
        first, *rest = open_tables(plain_file(path))
    except Unreadable as error:
        raise PhishError(f"{path} {error}") from error
    cells = pl.concat(table.cells for table in (first, *rest) if table.layout == first.layout)
    return replace(first, cells=cells.with_columns(file=pl.lit(0, pl.UInt32)))


def open_tables(file: Input) -> Iterator[Table]:
    """Yield one table; for a large file several that follow each other; for mixed records one of each kind."""
    with file.unpacked() as content:
        start = content.read(_START_BYTES)
        if re.fullmatch(_START, start) and len(start) < _START_BYTES:
            # ethereum-etl writes an empty file for a range without transactions; an account's export is never empty.
            raise (Unreadable if "0x" in file.path.name else Unwanted)("is empty.")
        for pattern, what in _NOT_READ.items():
            if re.match(pattern, start):
                raise Unreadable(what)
        content.seek(0)
        suffixes = {suffix.lower() for suffix in file.path.suffixes[-2:]}
        if start.startswith(b"PAR1"):
            is_plain = Path(file.path).is_file() and not isinstance(content, GzipFile)
            yield from _parquet_tables(Path(file.path) if is_plain else whole(content))
        elif suffixes & {".yaml", ".yml"} or re.match(rb"---\s+- ", start):
            yield from yaml_tables(whole(content, documents.MAX_YAML_BYTES))
        elif re.match(_START + rb'(\{|\[\s*[\[\]{"])', start) or suffixes & {".json", ".jsonl", ".ndjson"}:
            yield from json_tables(whole(content, documents.MAX_JSON_BYTES))
        else:
            yield from map(of_known_events, delimited_tables(text_blocks(content)))


def _parquet_tables(source: Path | bytes) -> Iterator[Table]:
    try:
        scan = pl.scan_parquet(source, glob=False, hive_partitioning=False)
        if not (header := tuple(scan.collect_schema())):
            yield frame_table(pl.DataFrame())
            return
        layout = recognise(header)
        rows = scan.select(pl.len()).collect().item() or 1
        step = math.ceil(rows / math.ceil(rows / (parts.PART_ROWS // 4)))
        for start in range(0, rows, step):
            cells = scan.slice(start, step).select(field_columns(layout)).collect()
            yield typed_table(layout, cells).further_down(start)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise Unreadable(f"is damaged Parquet: {str(error).splitlines()[0]}") from error
