"""A file's rows, with its columns renamed to fields and nothing parsed yet."""

from dataclasses import dataclass, field, replace

import polars as pl

from phish_assets.chain.logs import TOPICS
from phish_assets.sources.files.errors import Unreadable
from phish_assets.sources.files.formats.layouts import Layout, recognise

NO_TRANSACTIONS = ("blockNumber", "timeStamp", "hash", "from", "to", "value", "isError")
TOPIC_FIELDS = [f"topic{index}" for index in range(4)]


@dataclass(frozen=True)
class Table:
    """`cells` has a column per field and `line`. Where it has `flaw`, that says what is wrong with a row's shape."""

    layout: Layout
    cells: pl.DataFrame
    counted_in: str = "line"
    notes: list[str] = field(default_factory=list)
    unused: int = 0  # sound rows that were left out, since they hold no fact
    cut_short: bool = False  # the file says itself that rows are missing

    def further_down(self, lines: int) -> "Table":
        return replace(self, cells=self.cells.with_columns(pl.col("line") + lines))

    def of_account(self, address: str) -> "Table":
        others = pl.col("account").str.strip_chars().str.to_lowercase() != address
        own = self.cells.remove(others)
        aside = ["rows of its neighbours' partial histories were set aside."] if own.height < self.cells.height else []
        return replace(self, cells=own, notes=self.notes + aside)


def frame_table(frame: pl.DataFrame) -> Table:
    """Return a frame's rows. One without columns holds no transactions."""
    if not frame.width:
        frame = pl.DataFrame(schema=dict.fromkeys(NO_TRANSACTIONS, pl.String))
    layout = recognise(tuple(frame.columns))
    return typed_table(layout, frame.select(field_columns(layout)))


def field_columns(layout: Layout) -> list[pl.Expr]:
    return [pl.nth(position).alias(name) for name, position in layout.positions.items()]


def typed_table(layout: Layout, cells: pl.DataFrame) -> Table:
    """Return typed cells as a table. Integers and times keep their types, and all else becomes text."""
    table = of_known_events(Table(layout, cells.with_row_index("line", 1), "row"))
    headings, schema = table.layout.headings, table.cells.schema
    return replace(table, cells=table.cells.with_columns(_as_text(name, schema[name], headings) for name in headings))


def _as_text(name: str, dtype: pl.DataType, headings: dict[str, str]) -> pl.Expr:
    cell = pl.col(name)
    if dtype == pl.List and name == "path":
        return cell.cast(pl.List(pl.String)).list.join(",")
    if dtype.is_integer() or dtype == pl.Datetime or (dtype == pl.List and name == "authorizations"):
        return cell
    if dtype.is_nested() or dtype in (pl.Object, pl.Duration):
        raise Unreadable(f"holds values of type {dtype} in its column {headings[name]}.")
    # A float becomes the shortest digits that name it.
    return ("0x" + cell.bin.encode("hex")).alias(name) if dtype == pl.Binary else cell.cast(pl.String)


def of_known_events(table: Table) -> Table:
    """Return logs with a column per topic, and without the events that are not decoded. Other tables stay."""
    layout, cells = table.layout, table.cells
    if layout.format.holds != "logs":
        return table
    if "topics" in layout.positions:
        topics = pl.col("topics")
        if cells.schema["topics"] != pl.List:
            topics = topics.cast(pl.String).str.extract_all(r"\w{20,}")
        split = {name: pl.col("topics").list.get(index, null_on_oob=True) for index, name in enumerate(TOPIC_FIELDS)}
        cells = cells.with_columns(topics).with_columns(**split).drop("topics")
        positions = dict(layout.positions)
        layout = replace(layout, positions=dict.fromkeys(TOPIC_FIELDS, positions.pop("topics")) | positions)
    topic = _as_text("topic0", cells.schema["topic0"], layout.headings).cast(pl.String)
    # A topic that is written in any other way is left for the thorough reading.
    known = cells.remove(pl.when(~topic.is_in(TOPICS)).then(topic).str.contains("^0x[0-9a-f]{64}$"))
    return replace(table, layout=layout, cells=known, unused=cells.height - known.height)
