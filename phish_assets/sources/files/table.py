"""A file's rows, with its columns renamed to fields and nothing parsed yet."""

from dataclasses import dataclass, field, replace

import polars as pl

from phish_assets.sources.files.formats import Layout, recognise
from phish_assets.sources.files.report import Unreadable


@dataclass(frozen=True)
class Table:
    """`cells` has a column per field and `line`. Where it has `flaw`, that says what is wrong with a row's shape."""

    layout: Layout
    cells: pl.DataFrame
    counted_in: str = "line"
    notes: list[str] = field(default_factory=list)

    def further_down(self, lines: int) -> "Table":
        return replace(self, cells=self.cells.with_columns(pl.col("line") + lines))

    def of_account(self, address: str) -> "Table":
        others = pl.col("account").str.strip_chars().str.to_lowercase() != address
        own = self.cells.remove(others)
        aside = ["rows of its neighbours' partial histories were set aside."] if own.height < self.cells.height else []
        return replace(self, cells=own, notes=self.notes + aside)


def frame_table(frame: pl.DataFrame | pl.LazyFrame) -> Table:
    """Integers and times keep their types. All else becomes text: a float as the shortest digits that name it."""
    schema = frame.collect_schema()
    layout = recognise(tuple(schema))
    columns = []
    for name, position in layout.positions.items():
        column, dtype = pl.nth(position), schema.dtypes()[position]
        if dtype.is_nested() or dtype in (pl.Object, pl.Duration):
            raise Unreadable(f"holds values of type {dtype} in its column {layout.header[position]}.")
        if dtype == pl.Binary:
            column = "0x" + column.bin.encode("hex")
        elif not (dtype.is_integer() or dtype == pl.Datetime):
            column = column.cast(pl.String)
        columns.append(column.alias(name))
    return Table(layout, frame.lazy().select(columns).with_row_index("line", 1).collect(engine="in-memory"), "row")
