"""Lists that are no table: addresses, or on each line an address and a word about it. `#` begins a comment."""

import re

import polars as pl

from phish_assets.sources.files.containers.table import Table, frame_table
from phish_assets.sources.files.rows.fields import FIELDS

_ADDRESS_LIKE = re.compile(r"[\W_]*(0[xX]\w{20,50}|[0-9a-fA-F]{40})[\W_]*")
_MEANT_AS_ADDRESS = re.compile(r"0x\w|\w{20}|\.eth\b")
_BETWEEN_WORDS = re.compile(r"[\s,;|]+")


def begins_with_address(line: str) -> bool:
    return any(map(_ADDRESS_LIKE.fullmatch, _words(line)[:1]))


def address_lines(lines: list[str], header_line: int = 0) -> Table:
    rows: list[tuple[int, str, str | None, str | None]] = []
    titles = []
    for number, line in enumerate(lines, 1):
        words = _words(line)
        if not rows and (number <= header_line or not header_line) and not _MEANT_AS_ADDRESS.search(" ".join(words)):
            titles += [line.strip()] if words and number != header_line else []
        elif all(map(_ADDRESS_LIKE.fullmatch, words)):
            rows += [(number, word, None, None) for word in words]
        else:
            rows.append((number, words[0], " ".join(words[1:2]) or None, " ".join(words[2:]) or None))
    schema = {"line": pl.UInt32, "address": pl.String, "label": pl.String, "note": pl.String}
    frame = pl.DataFrame(rows, schema, orient="row")
    if not frame.select(FIELDS["label"].thorough(pl.col("label")).count()).item():
        frame = frame.rename({"label": "other text"}).drop("note") if frame["label"].count() else frame.drop("label")
    table = frame_table(frame.drop("line"))
    notes = [f'"{title[:60]}" was taken for a title.' for title in titles]
    return Table(table.layout, table.cells.with_columns(frame["line"]), notes=notes)


def _words(line: str) -> list[str]:
    return [word for word in _BETWEEN_WORDS.split(line.partition("#")[0]) if re.search(r"\w", word)]
