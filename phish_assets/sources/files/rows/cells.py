"""Parses the cells of many files of one layout at once, and says why a row cannot be read."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from phish_assets.sources.files.formats.layouts import Layout
from phish_assets.sources.files.options import Options, chain_of
from phish_assets.sources.files.rows import numbers, times
from phish_assets.sources.files.rows.fields import AMOUNT_IN, FIELDS, Field

EMPTY = ("", "null", "none", "nan", "<nil>", "<na>", "\\n", "n/a", "na")
# Spaces, invisible marks, and what guards a cell from a spreadsheet: 'text and ="text".
PADDING = " \t\n\r\0\x1a\"'`=\u00a0\u202f\u3000\u200b\u200e\u200f\ufeff\u2018\u2019\u201c\u201d"
_VALUES = ("wei", "amount", "eth", "eth_in", "eth_out")


def _amount_in_evident_unit(text: pl.Expr) -> pl.Expr:
    unit = pl.col("unit")
    return pl.when(unit == "wei").then(numbers.wei(text, "wei")).when(unit == "eth").then(numbers.wei(text, "eth"))


_UNKNOWN_UNIT = Field(lambda _: pl.lit(None, pl.Int128), _amount_in_evident_unit, "is not an amount.", is_number=True)


@dataclass(frozen=True)
class Parsed:
    """`rows` has `file`, `line`, a typed column per field, and `cause`: why the row is refused, or null.

    With an amount it has `unrounded`, and `unit` if that had to be worked out.
    """

    rows: pl.DataFrame
    layout: Layout
    unit: str | None  # as the user gave it, or else as the format fixes it


def parse_cells(cells: pl.DataFrame, layout: Layout, options: Options) -> Parsed:
    unit = options.get("unit") or layout.format.unit
    fields = {name: FIELDS.get(name) or (AMOUNT_IN[unit] if unit else _UNKNOWN_UNIT) for name in layout.positions}
    fields = {name: field for name, field in fields.items() if not cells.schema[name].is_nested()}
    cells = cells.with_columns(_prepared(name, field, cells.schema[name]) for name, field in fields.items())
    values, odd = _quickly(cells, fields)
    if {"sender", "address", "hash", "block", "token"} & odd and (
        is_header := _is_repeated_header(cells, values, layout)
    ).any():
        cells = cells.filter(~is_header)
        values, odd = _quickly(cells, fields)
    if options.get("decimal") == "comma":
        odd |= {name for name, field in fields.items() if field.is_number}
    causes = [pl.col("flaw")] if "flaw" in cells.columns else []
    if odd:
        tidied, values, odd, complaints = _second_look(cells, values, fields, odd, options)
        for name, complaint in complaints.items():
            shown = pl.lit(cells[name]).cast(pl.String).str.head(80).str.replace_all(r"[\r\n]", " ")
            causes.append(pl.format('{} "{}" {}', pl.lit(layout.headings[name]), shown, complaint))
        cells = tidied
    amounts = [name for name in _VALUES if name in fields]
    plain_wei = [name for name in amounts if name not in odd and fields[name].quick is numbers.integer]
    exact = [numbers.is_exact(pl.col(name), pl.lit(values[name])) for name in amounts if name not in plain_wei]
    if "quantity" in fields:
        exact.append(pl.col("quantity").cast(pl.String).str.contains(r"^\d+$").fill_null(True))
    about = cells.select(
        "file",
        "line",
        pl.selectors.nested(),
        *(["unit"] if "unit" in cells.columns else []),
        cause=pl.coalesce(*causes, pl.lit(None, pl.String)),
        unrounded=pl.all_horizontal(True, *exact),
    )
    return Parsed(about.hstack(values), layout, unit)


def _prepared(name: str, field: Field, dtype: pl.DataType) -> pl.Expr:
    cell = pl.col(name)
    if dtype == pl.Datetime and name == "time":
        return cell.dt.epoch("s")
    if dtype.is_integer() and field.is_number:
        return cell
    return pl.when(cell != "").then(cell) if dtype == pl.String else cell.cast(pl.String)


def _quickly(cells: pl.DataFrame, fields: dict[str, Field]) -> tuple[pl.DataFrame, set[str]]:
    """Return the values of the cells that a program wrote, and the fields that have other cells too."""
    values = cells.with_columns(field.quick(pl.col(name)).alias(name) for name, field in fields.items()).select(*fields)
    for name, field in fields.items():
        # A few odd cells, such as the GENESIS of block 0, are not worth a second look at their whole column.
        if not field.is_number and 0 < cells[name].count() - values[name].count() < cells.height // 1000:
            unread = (values[name].is_null() & cells[name].is_not_null()).arg_true()
            mended = cells[unread].select(field.thorough(pl.col(name))).to_series()
            values = values.with_columns(values[name].scatter(unread, mended))
    return values, {name for name in fields if values[name].null_count() > cells[name].null_count()}


def _second_look(
    cells: pl.DataFrame, values: pl.DataFrame, fields: dict[str, Field], odd: set[str], options: Options
) -> tuple[pl.DataFrame, pl.DataFrame, set[str], dict[str, pl.Expr]]:
    """Return the tidied cells, their values, the fields read again, and a complaint for each cell still unread."""
    # A number is read in the light of its whole file; of any other field only the unread cells are looked at.
    settled = {name: pl.lit(values[name]) for name in odd if not fields[name].is_number}
    cells = cells.with_columns(pl.when(value.is_null()).then(name) for name, value in settled.items())
    cells, odd = _tidied(cells, fields, odd, options)
    again = cells.select(_thoroughly(name, fields[name], cells, options) for name in odd)
    complaints: dict[str, pl.Expr] = {
        name: pl.when(cells[name].is_not_null() & again[name].is_null()).then(_complaint(name, field, cells, options))
        for name, field in fields.items()
        if name in odd and field.complaint and again[name].count() < cells[name].count()
    }
    again = again.with_columns(pl.col(name).fill_null(value) for name, value in settled.items())
    return cells, values.with_columns(again), odd, complaints


def _is_repeated_header(cells: pl.DataFrame, values: pl.DataFrame, layout: Layout) -> pl.Series:
    """Return which rows repeat the header, as where files were joined. One in another order gets refused."""

    def repeats(name: str) -> pl.Expr:
        spellings = "|".join(r"[^a-z]*".join(key) for key in layout.format.names(name))
        unread = pl.when(values[names[0]].is_null()).then(name)
        return unread.cast(pl.String).str.contains(f"(?i)^[^a-z0-9]*({spellings})[^a-z0-9]*$")

    names = [name for name in ("sender", "receiver", "hash", "address", "label") if name in layout.positions]
    names = names or [name for name in ("block", "token") if name in layout.positions]
    return cells.select(pl.all_horizontal(map(repeats, names)).fill_null(False)).to_series()


def _tidied(
    cells: pl.DataFrame, fields: dict[str, Field], odd: set[str], options: Options
) -> tuple[pl.DataFrame, set[str]]:
    """Strip the odd columns, and write their numbers plainly. Return them, and which columns may have changed."""
    cells = cells.with_columns(pl.col(name).cast(pl.String).str.strip_chars(PADDING) for name in odd)
    cells = cells.with_columns(_emptied(name, fields[name]) for name in odd)
    if "time" in odd:
        cells = cells.with_columns(iso=times.iso(pl.col("time")))
    numeric = [name for name, field in fields.items() if field.is_number and cells.schema[name] == pl.String]
    in_coin = rf"(?i)\s*{chain_of(options).coin}(er)?$"
    if fields.get("amount") is _UNKNOWN_UNIT:
        says_eth = pl.col("amount").cast(pl.String).str.contains(in_coin).any().over("file")
        cells = cells.with_columns(unit=pl.when(says_eth).then(pl.lit("eth")))
    if options.get("decimal") == "comma" or _has_unusual_numbers(cells, [name for name in numeric if name in odd]):
        cells = cells.with_columns(pl.col(numeric).str.normalize("NFKC"))  # full-width digits
        in_eth = [name for name in numeric if fields[name].quick is not numbers.integer and name != "quantity"]
        cells = cells.with_columns(pl.col(name).str.replace(in_coin, "") for name in in_eth)
        cells = numbers.plain_numbers(cells, numeric, options.get("decimal"))
        odd = odd | set(numeric)
    if "unit" in cells.columns:
        cells = cells.with_columns(unit=pl.coalesce("unit", numbers.evident_unit(pl.col("amount"))))
    if "iso" in cells.columns and cells["iso"].null_count() > cells["time"].null_count():
        cells = cells.with_columns(parts=times.parts(pl.col("time")))
    return cells, odd


def _emptied(name: str, field: Field) -> pl.Expr:
    text = pl.col(name)
    # Only short cells are lowered: a column of call data can be gigabytes.
    return pl.when(~text.str.head(20).str.to_lowercase().is_in([*EMPTY, *field.absent])).then(text).alias(name)


def _has_unusual_numbers(cells: pl.DataFrame, names: Sequence[str]) -> bool:
    def is_unusual(name: str) -> pl.Expr:
        unusual = pl.col(name).is_not_null() & pl.col(name).cast(pl.Float64, strict=False).is_null()
        return unusual & pl.col("iso").is_null() if name == "time" else unusual

    return bool(names) and cells.select(pl.any_horizontal(map(is_unusual, names)).any()).item()


def _thoroughly(name: str, field: Field, cells: pl.DataFrame, options: Options) -> pl.Expr:
    if name != "time" or "iso" not in cells.columns:
        return field.thorough(pl.col(name)).alias(name)
    if "parts" not in cells.columns:
        return pl.col("iso").alias(name)
    written = times.written(pl.col("parts"), options.get("date_order"))
    return pl.coalesce("iso", field.thorough(pl.col(name)), written).alias(name)


def _complaint(name: str, field: Field, cells: pl.DataFrame, options: Options) -> pl.Expr:
    text, what = pl.col(name), pl.lit(field.complaint)

    def unless(condition: pl.Expr, complaint: str) -> pl.Expr:
        return pl.when(condition).then(pl.lit(complaint)).otherwise(what)

    if field is _UNKNOWN_UNIT:
        unclear = pl.col("unit").is_null() & (text.cast(pl.Float64, strict=False) >= 0)
        what = unless(unclear, "could be wei or ETH, and the file does not say. Pass --unit wei or --unit eth.")
    if field.is_number:
        what = unless(
            numbers.is_ambiguous(text), "could be a fraction or thousands. Pass --decimal comma or --decimal point."
        )
    if name == "time" and "parts" in cells.columns:
        what = unless(times.is_shortened(text), "was rounded by a spreadsheet. Use the original export.")
        unclear = times.is_ambiguous(pl.col("parts"), options.get("date_order"))
        what = unless(unclear, "could have its day or its month first. Pass --date-order dmy or --date-order mdy.")
    return what
