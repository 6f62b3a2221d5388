"""CSV and its relatives as people save them, and lists of one address a line."""

import csv
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from functools import lru_cache
from io import StringIO

import polars as pl

from phish_assets.sources.files.formats import KNOWN_NAMES, Layout, key, recognise
from phish_assets.sources.files.report import Unreadable
from phish_assets.sources.files.table import Table, frame_table

HEADER_WITHIN = 30  # lines
_SEPARATORS = ",;\t|"
_ADDRESS_LIKE = re.compile(r"[\W_]*(0[xX]\w{20,50}|[0-9a-fA-F]{40})[\W_]*")
_BETWEEN_WORDS = re.compile(r"[\s,;|]+")


def delimited_table(data: bytes) -> Table:
    # Files that were joined have a byte order mark and a kind of line end each.
    data = data.replace(BOM_UTF8, b"")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    head = _text(data[:65_536]).split("\n")[:HEADER_WITHIN]
    above, separator, header = _find_header(head)
    first_address = next((n for n, line in enumerate(head) if _ADDRESS_LIKE.fullmatch((_words(line) or [""])[0])), None)
    if first_address is not None and (known := _known(header)) < 3 and (not known or first_address < above):
        return _address_lines(_text(data).split("\n"), first_address)
    layout = recognise(header)
    if any(re.search(r"0x[0-9a-fA-F]{40}.*0x[0-9a-fA-F]{40}", line) for line in head[:above]):
        raise Unreadable(f"has rows above its header, which is on line {above + 1}. Put the header first.")
    try:
        return Table(layout, _cells(data, layout, separator, above + 1))
    except pl.exceptions.PolarsError:
        return Table(layout, _irregular_cells(data, layout, separator, above + 1))


def _text(data: bytes) -> str:
    return data.decode("utf-8", errors="replace")


def _find_header(lines: list[str]) -> tuple[int, str, tuple[str, ...]]:
    """The line with the most known column names, since titles and export details may stand above it."""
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


def _cells(data: bytes, layout: Layout, separator: str, skipped: int) -> pl.DataFrame:
    """The fast way, for files in which each line is a row. Raises a Polars error for the others."""
    width = max(number for number, name in enumerate(layout.header, 1) if name.strip())
    names = [f"unused {number}" for number in range(width)] + ["overflow"]
    for name, position in layout.positions.items():
        names[position] = name
    cells = (
        pl.scan_csv(
            data,
            has_header=False,
            separator=separator,
            skip_lines=skipped,
            schema=dict.fromkeys(names, pl.String),
            null_values="NULL",
            encoding="utf8-lossy",
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
            raise_if_empty=False,
        )
        .with_row_index("line", skipped + 1)
        .select("line", *layout.positions, flaw=_OVERFLOW)
        .collect()
    )
    lines = data.count(b"\n") + (not data.endswith(b"\n"))
    if cells.height != lines - skipped or b'"' in data and f'{separator} "'.encode() in data:
        raise pl.exceptions.ComputeError("a quoted cell spans lines or follows a space")
    if not data.endswith(b"\n") and cells.height:
        last = _text(data[data.rfind(b"\n") + 1 :])
        if _is_cut_off(last, layout, separator):
            return cells.with_columns(flaw=pl.when(pl.col("line") == lines).then(pl.lit(_CUT_OFF)).otherwise("flaw"))
    return cells


_TOO_WIDE = "it has more cells than the header has names. A number or a note may hold an unquoted separator."
_CUT_OFF = "the file ends in the middle of this row."
_OVERFLOW = pl.when(pl.col("overflow").str.strip_chars() != "").then(pl.lit(_TOO_WIDE))


def _is_cut_off(line: str, layout: Layout, separator: str) -> bool:
    """A list may leave out its last cells. A download that broke off must not pass for a smaller amount."""
    named = sum(1 for name in layout.header if name.strip())
    return layout.format.holds != "labels" and "0x" in line and line.count(separator) + 1 < named


def _irregular_cells(data: bytes, layout: Layout, separator: str, skipped: int) -> pl.DataFrame:
    width = max(number for number, name in enumerate(layout.header, 1) if name.strip())
    rows = [
        (
            line,
            *(cells[position] if position < len(cells) else None for position in layout.positions.values()),
            _TOO_WIDE if "".join(cells[width:]).strip() else None,
        )
        for line, cells in _rows(_text(data), separator, skipped)
    ]
    schema = {"line": pl.UInt32} | dict.fromkeys([*layout.positions, "flaw"], pl.String)
    return pl.DataFrame(rows, schema, orient="row")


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


def _words(line: str) -> list[str]:
    return [word for word in _BETWEEN_WORDS.split(line.partition("#")[0]) if re.search(r"\w", word)]


def _address_lines(lines: list[str], first: int) -> Table:
    """A list without a header: addresses, or an address and then its label. `#` begins a comment."""
    rows: list[tuple[int, str, str | None, str | None]] = []
    for number, line in enumerate(lines, 1):
        words = _words(line)
        if number <= first and not re.search(r"0x\w", line.partition("#")[0]):
            continue
        if all(map(_ADDRESS_LIKE.fullmatch, words)):
            rows += [(number, word, None, None) for word in words]
        else:
            rows.append((number, words[0], " ".join(words[1:2]) or None, " ".join(words[2:]) or None))
    frame = pl.DataFrame(rows, ["line", "address", "label", "note"], orient="row")
    table = frame_table(frame.select("address", "note", *(["label"] if frame["label"].count() else [])))
    titles = [f'"{line.strip()[:60]}" was taken for a title.' for line in lines[:first] if _words(line)]
    return Table(table.layout, table.cells.with_columns(frame["line"].cast(pl.UInt32)), notes=titles)
