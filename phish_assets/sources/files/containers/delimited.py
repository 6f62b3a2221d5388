"""CSV and its relatives as people save them."""

import csv
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from functools import lru_cache
from io import StringIO

import polars as pl

from phish_assets.sources.files.containers.address_lines import address_lines, begins_with_address
from phish_assets.sources.files.containers.table import Table
from phish_assets.sources.files.errors import Unreadable
from phish_assets.sources.files.formats.layouts import KNOWN_NAMES, Layout, key, recognise

HEADER_WITHIN = 30  # lines
_SEPARATORS = ",;\t|"
_TOO_WIDE = "it has more cells than the header has names. Look for an unquoted separator, or two rows on one line."
_SWALLOWS = "a quotation mark opens here and swallows the next {:,} line(s), which look like rows. Remove it."
_ADDRESS = re.compile(r"[0-9a-fA-F]{40}")
_CUT_OFF = "the file ends in the middle of this row."


def delimited_tables(blocks: Iterator[list[bytes | memoryview]]) -> Iterator[Table]:
    """Yield a table for each block. A later one is read as a file of its own, below the first one's header."""
    block = b"".join(next(blocks))
    yield (table := delimited_table(block))
    above = table.cells["line"][0] - 1 if table.cells.height else 1
    header, lines = b"".join(block[:65_536].splitlines(keepends=True)[:above]), 0
    for following in blocks:
        is_row_a_line = table.cells.height and b'"' not in block and table.layout.format.holds != "labels"
        lines += table.cells["line"][-1] - above if is_row_a_line else _count_lines(block) - above
        block = b"".join([header, *following])
        yield (table := delimited_table(block)).further_down(lines)


def _count_lines(text: bytes) -> int:
    return text.count(b"\n") or text.count(b"\r")


def delimited_table(data: bytes) -> Table:
    # Files that were joined have a byte order mark and a kind of line end each.
    if BOM_UTF8[:1] in data:  # a search for one byte is many times faster
        data = data.replace(BOM_UTF8, b"")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    head = _text(data[:65_536]).split("\n")[:HEADER_WITHIN]
    above, separator, header = _find_header(head)
    known = _known(header)
    if not known and len(header) == 1 and _known(_split(header[0])[1]) > 1:
        # A spreadsheet that expected another separator took each line for one cell, and quoted it.
        return delimited_table("\n".join("".join(cells) for _, cells in _rows(_text(data), "\0", 0)).encode() + b"\n")
    if known and len(header) == 1:
        return address_lines(_text(data).split("\n"), header_line=above + 1)
    if known < 3 and any(map(begins_with_address, head[: above + 1 if known else None])):
        return address_lines(_text(data).split("\n"))
    layout = recognise(header)
    if any(re.search(r"0x[0-9a-fA-F]{40}.*0x[0-9a-fA-F]{40}", line) for line in head[:above]):
        raise Unreadable(f"has rows above its header, which is on line {above + 1}. Put the header first.")
    cells = _regular_cells(data, layout, separator, above + 1)
    if cells is None:
        cells = _irregular_cells(data, layout, separator, above + 1)
    if _is_cut_off(data, head[above:-1], layout, separator):
        is_last = pl.col("line") == pl.col("line").max()
        cells = cells.with_columns(flaw=pl.when(is_last).then(pl.lit(_CUT_OFF)).otherwise("flaw"))
    if layout.format.holds == "token_transfers" and layout.format.unit == "eth" and separator == ",":
        cells = cells.with_columns(usually_point=True)  # Etherscan writes 25,000
    return Table(layout, cells)


def _text(data: bytes) -> str:
    return data.decode("utf-8", errors="replace")


def _find_header(lines: list[str]) -> tuple[int, str, tuple[str, ...]]:
    """Return the line with the most known column names, since titles and export details may stand above it."""
    best = (0, *_split(lines[0]))
    for number, line in enumerate(lines):
        separator, cells = _split(line)
        if _known(cells) > _known(best[2]) or not any(best[2]):
            best = number, separator, cells
        if _known(cells) >= 4:
            break
    return best


@lru_cache(maxsize=64)
def _split(line: str) -> tuple[str, tuple[str, ...]]:
    splits = [(mark, tuple(next(csv.reader([line], delimiter=mark, skipinitialspace=True)))) for mark in _SEPARATORS]
    return max(splits, key=lambda split: (_known(split[1]), len(split[1])))


def _known(cells: tuple[str, ...]) -> int:
    return len({key(cell) for cell in cells} & KNOWN_NAMES)


def _regular_cells(data: bytes, layout: Layout, separator: str, skipped: int) -> pl.DataFrame | None:
    """Return the cells quickly, or None unless each line is one row and each quoted cell begins at its separator."""
    if (has_quotes := b'"' in data) and f'{separator} "'.encode() in data:
        return None
    names = [f"unused {number}" for number in range(len(layout.header))] + ["overflow"]
    for name, position in layout.positions.items():
        names[position] = name
    scan = pl.scan_csv(
        data,
        has_header=False,
        separator=separator,
        skip_lines=skipped,
        quote_char='"' if has_quotes else None,  # which takes half the time
        schema=dict.fromkeys(names, pl.String),
        null_values="NULL",
        encoding="utf8" if data.isascii() else "utf8-lossy",
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
        raise_if_empty=False,
    )
    flaw = pl.when(pl.col("overflow").str.strip_chars() != "").then(pl.lit(_TOO_WIDE))
    try:
        cells = scan.with_row_index("line", skipped + 1).select("line", *layout.positions, flaw=flaw).collect()
    except pl.exceptions.PolarsError:
        return None
    is_regular = not has_quotes or skipped + cells.height == data.count(b"\n") + (not data.endswith(b"\n"))
    return cells if is_regular else None


def _is_cut_off(data: bytes, finished: list[str], layout: Layout, separator: str) -> bool:
    """Return whether a download broke off in the last row, which must not pass for a smaller amount."""
    unfinished = _text(data[data.rfind(b"\n") + 1 :])
    if layout.format.holds == "labels" or "0x" not in unfinished:
        return False
    named = sum(1 for name in layout.header if name.strip())
    return unfinished.count(separator) < min([named - 1, *(row.count(separator) for row in finished if "0x" in row)])


def _irregular_cells(data: bytes, layout: Layout, separator: str, skipped: int) -> pl.DataFrame:
    rows = [
        (
            line,
            *(cells[position] if position < len(cells) else None for position in layout.positions.values()),
            _flaw(cells, len(layout.header), separator),
        )
        for line, cells in _rows(_text(data), separator, skipped)
    ]
    schema = {"line": pl.UInt32} | dict.fromkeys([*layout.positions, "flaw"], pl.String)
    return pl.DataFrame(rows, schema, orient="row")


def _flaw(cells: list[str], width: int, separator: str) -> str | None:
    """Return what is wrong with a row's shape.

    Swallowed rows are not read out of their cell: a token's author could forge a transfer in its name.
    """
    for cell in cells:
        if "\n" in cell and cell.count(separator) >= width - 1 and _ADDRESS.search(cell):
            return _SWALLOWS.format(cell.count("\n"))
    return _TOO_WIDE if "".join(cells[width:]).strip() else None


def _rows(text: str, separator: str, skipped: int) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(2**31 - 1)  # call data can be megabytes
    body = StringIO("".join(text.split("\n", skipped)[skipped:]))
    reader, line = csv.reader(body, delimiter=separator, skipinitialspace=True, strict=True), skipped + 1
    try:
        for cells in reader:
            yield line, cells
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise Unreadable(f"has a quotation mark that is not closed properly, on line {line}.") from error
