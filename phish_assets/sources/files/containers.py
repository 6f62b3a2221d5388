"""Tells Parquet, JSON, YAML and delimited text apart by their content, since file names often lie."""

import re
from io import BytesIO

import polars as pl

from phish_assets.sources.files.delimited import delimited_table
from phish_assets.sources.files.documents import json_table, yaml_table
from phish_assets.sources.files.inputs import Input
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
    data = file.content()
    if re.fullmatch(_START, data):
        # ethereum-etl writes an empty file for a range without transactions; an account's export is never empty.
        raise (Unreadable if "0x" in file.path.name else Unwanted)("is empty.")
    for start, what in _NOT_READ.items():
        if re.match(start, data):
            raise Unreadable(what)
    if data.startswith(b"PAR1"):
        try:
            return frame_table(pl.scan_parquet(BytesIO(data)))
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise Unreadable(f"is damaged Parquet: {str(error).splitlines()[0]}") from error
    suffixes = {suffix.lower() for suffix in file.path.suffixes[-2:]}
    if suffixes & {".yaml", ".yml"} or re.match(rb"---\s+- ", data):
        return yaml_table(data)
    if re.match(_START + rb'(\{|\[\s*[\[\]{"])', data) or suffixes & {".json", ".jsonl", ".ndjson"}:
        return json_table(data)
    return delimited_table(data)
