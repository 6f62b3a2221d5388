"""Results go to stdout; messages and progress go to stderr."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from phish_assets.cli.options import Format
from phish_assets.tables import CONTROL_CHARACTERS, as_csv, as_json, cell_text

if TYPE_CHECKING:
    import polars as pl
    from rich.progress import Progress


def say(message: str) -> None:
    print(message.translate(CONTROL_CHARACTERS), file=sys.stderr)


def progress_bar() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    description = TextColumn("{task.description}", markup=False)
    return Progress(description, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), console=Console(stderr=True))


@contextmanager
def progress(*stages: str) -> Iterator[list[Callable[[int, int], None]]]:
    """Show a bar for each stage, and yield the functions that move them."""
    with progress_bar() as bar:

        def mover(stage: str) -> Callable[[int, int], None]:
            task = bar.add_task(stage, total=None)
            return lambda done, total: bar.update(task, completed=done, total=total)

        yield [mover(stage) for stage in stages]


def print_rows(rows: "pl.DataFrame", output: Format) -> None:
    if output == Format.table:
        _print_table(rows)
    else:
        sys.stdout.write(as_csv(rows) if output == Format.csv else as_json(rows))


def _print_table(rows: "pl.DataFrame") -> None:
    """Columns are never cut, so that an address can be copied. A last column of prose wraps in a terminal."""
    import shutil
    import textwrap

    cells = [rows.columns, *([cell_text(value) for value in row] for row in rows.iter_rows())]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    align = [str.rjust if dtype.is_numeric() else str.ljust for dtype in rows.dtypes]
    screen = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    below = rows.width > 1 and widths[-1] > 50 and sum(widths) + 2 * len(widths) > screen
    for number, row in enumerate(cells):
        padded = [pad(cell, width) for pad, cell, width in zip(align, row, widths, strict=True)]
        print("  ".join(padded[:-1] if below else padded).rstrip())
        if below and number and row[-1]:
            print(textwrap.fill(row[-1], screen, initial_indent="    ", subsequent_indent="    "))
