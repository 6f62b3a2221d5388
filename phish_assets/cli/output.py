"""Results go to stdout; messages and progress go to stderr."""

import json
import sys
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from phish_assets.cli.options import Format

if TYPE_CHECKING:
    import polars as pl
    from rich.progress import Progress

_CONTROL_CHARACTERS = dict.fromkeys([*range(10), *range(11, 32), *range(127, 160)], " ")


def say(message: str) -> None:
    print(message.translate(_CONTROL_CHARACTERS), file=sys.stderr)


def progress_bar() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    description = TextColumn("{task.description}", markup=False)
    return Progress(description, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), console=Console(stderr=True))


def print_rows(rows: "pl.DataFrame", output: Format) -> None:
    {Format.table: _print_table, Format.csv: _print_csv, Format.json: _print_json}[output](rows)


def _print_json(rows: "pl.DataFrame") -> None:
    import polars as pl

    def plain(value: Any) -> Any:
        if isinstance(value, Decimal):
            return int(value) if value == value.to_integral_value() else float(value)
        return value.isoformat() if hasattr(value, "isoformat") else str(value)

    floats = pl.selectors.float()
    print(json.dumps(rows.with_columns(pl.when(floats.is_finite()).then(floats)).to_dicts(), default=plain))


def _print_csv(rows: "pl.DataFrame") -> None:
    import polars as pl

    unwritable = rows.select(pl.selectors.nested() | pl.selectors.duration() | pl.selectors.binary())
    flat = rows.with_columns(pl.Series(c.name, [_cell(v) for v in c.to_list()], pl.String) for c in unwritable)
    # A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
    inert = flat.with_columns(pl.selectors.string().str.replace(r"^([=+\-@\t\r])", "'$1"))
    sys.stdout.write(inert.write_csv(datetime_format="%Y-%m-%dT%H:%M:%S"))


def _print_table(rows: "pl.DataFrame") -> None:
    """Columns are never cut, so that an address can be copied. A last column of prose wraps in a terminal."""
    import shutil
    import textwrap

    cells = [rows.columns, *([_cell(value) for value in row] for row in rows.iter_rows())]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    align = [str.rjust if dtype.is_numeric() else str.ljust for dtype in rows.dtypes]
    screen = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    below = rows.width > 1 and widths[-1] > 50 and sum(widths) + 2 * len(widths) > screen
    for number, row in enumerate(cells):
        padded = [pad(cell, width) for pad, cell, width in zip(align, row, widths, strict=True)]
        print("  ".join(padded[:-1] if below else padded).rstrip())
        if below and number and row[-1]:
            print(textwrap.fill(row[-1], screen, initial_indent="    ", subsequent_indent="    "))


def _cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, list):
        return ", ".join(map(_cell, value))
    if isinstance(value, float):
        return f"{value:.4f}" if value == 0 or abs(value) >= 1e-3 else f"{value:.3g}"
    return str(value).replace("\n", " ").translate(_CONTROL_CHARACTERS)
