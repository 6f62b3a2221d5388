"""The team's own records, in SQLite: what people said, and what was sent or decided.

No rebuild could bring these back, and they must not wait for a night's run, so they stay out of the warehouse.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import date, datetime
from pathlib import Path
from typing import Any

import polars as pl

from phish_assets.chain.facts import ANALYST, TIME, conform
from phish_assets.errors import PhishError
from phish_assets.store.home import Home
from phish_assets.store.landing import Batch, landed
from phish_assets.store.locks import locked

FILE = "records.sqlite"
_FORMAT = 1


@dataclass(frozen=True, eq=False)
class Table:
    """A table that is made by its first row. A column that `schema` gains later is null in the older rows."""

    name: str
    schema: pl.Schema
    indexed: Sequence[str] = ()
    _read: dict[Home, tuple[Any, pl.DataFrame]] = field(default_factory=dict, repr=False)

    def append(self, home: Home, rows: pl.DataFrame) -> None:
        """Add rows. Once this returns they are on disk, and every process reads them."""
        if rows.height:
            with transaction(home) as connection:
                self.insert(connection, rows)

    def insert(self, connection: sqlite3.Connection, rows: pl.DataFrame) -> None:
        """Add rows within a `transaction`."""
        connection.execute(f"CREATE TABLE IF NOT EXISTS {self.name} ({_quoted(self.schema)})")
        for column in self.schema.keys() - self._columns(connection):
            connection.execute(f'ALTER TABLE {self.name} ADD "{column}"')
        for column in self.indexed:
            connection.execute(f'CREATE INDEX IF NOT EXISTS {self.name}_by_{column} ON {self.name} ("{column}")')
        values = pl.DataFrame([_encoded(column) for column in conform(rows, self.schema)])
        marks = ", ".join("?" * values.width)
        connection.executemany(f"INSERT INTO {self.name} ({_quoted(self.schema)}) VALUES ({marks})", values.iter_rows())

    def read(self, home: Home, where: str = "true", *parameters: Any, last: int = -1) -> pl.DataFrame:
        """Return the rows that meet an SQL condition, or the `last` of them, in the order in which they were added."""
        with _opened(home) as connection:
            return self._select(connection, where, parameters, last)

    def whole(self, home: Home) -> pl.DataFrame:
        """Return every row of a table that is only added to. Until it grows, this is the very same frame."""
        with _opened(home) as connection:
            newest = f"SELECT rowid, * FROM {self.name} ORDER BY rowid DESC LIMIT 1"
            revision = connection.execute(newest).fetchone() if self._columns(connection) else None
            if (read := self._read.get(home)) is None or read[0] != revision:
                read = self._read[home] = revision, self._select(connection, "true", (), -1)
            return read[1]

    def delete(self, home: Home, where: str, *parameters: Any) -> None:
        with transaction(home) as connection:
            if self._columns(connection):
                connection.execute(f"DELETE FROM {self.name} WHERE {where}", [*map(_parameter, parameters)])

    def _columns(self, connection: sqlite3.Connection) -> set[str]:
        return {name for (name,) in connection.execute("SELECT name FROM pragma_table_info(?)", [self.name])}

    def _select(self, connection: sqlite3.Connection, where: str, parameters: Sequence[Any], last: int) -> pl.DataFrame:
        present = self._columns(connection)
        stored = {name: _stored_type(dtype) for name, dtype in self.schema.items() if name in present}
        if not stored:
            return self.schema.to_frame()
        select = f"SELECT {_quoted(stored)} FROM {self.name} WHERE {where} ORDER BY rowid DESC LIMIT ?"
        values = connection.execute(select, [*map(_parameter, parameters), last]).fetchall()
        rows = pl.DataFrame(values, stored, orient="row").reverse()
        return conform(rows.select(_decoded(name, self.schema[name]) for name in stored), self.schema)


_TEXT = pl.String()
# A null label takes the last one back. `kind` is the kind of phishing, if the analyst named one. `known` has the
# lists and the evidence that stood against the address at the time: a dismissal covers those alone.
LABELS = Table(
    "label_records",
    pl.Schema(
        dict.fromkeys(["address", "label", "note", "author"], _TEXT)
        | {"stated_at": TIME, "kind": _TEXT, "known": pl.List(_TEXT)}
    ),
)
WATCHLIST = Table(
    "watch_records", pl.Schema({"address": _TEXT, "watched": pl.Boolean(), "stated_at": TIME, "crawl_date": pl.Date()})
)
# `attack` tells one piece of news about an address from another. An ordinary alert has none.
DELIVERIES = Table("deliveries", pl.Schema({"address": _TEXT, "attack": _TEXT, "delivered_at": TIME}))


@contextmanager
def transaction(home: Home) -> Iterator[sqlite3.Connection]:
    """Yield a connection whose writes are stored together or not at all. Other writers wait, and readers do not."""
    home.check_writable()
    home.root.mkdir(parents=True, exist_ok=True)
    with _opened(home, create=True) as connection, connection:
        connection.execute("BEGIN IMMEDIATE")
        yield connection


@contextmanager
def _opened(home: Home, create: bool = False) -> Iterator[sqlite3.Connection]:
    path = home.root / FILE
    try:
        with closing(sqlite3.connect(_uri(home, create), home.lock_timeout_seconds, uri=True)) as connection:
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version > _FORMAT:
                raise PhishError(f"{path} was written by a newer phish_assets. Upgrade; the file was left as it is.")
            if not version:
                _set_up(home, connection)
            yield connection
    except sqlite3.DatabaseError as error:
        raise PhishError(f"Cannot use the team's records in {path}: {error}.") from error


def _uri(home: Home, create: bool) -> str:
    path = (home.root / FILE).absolute()
    if not path.exists():
        # Reading leaves no file in a home that holds nothing.
        return (home.writable / FILE).absolute().as_uri() if create or home.landing.exists() else "file::memory:"
    if home.is_read_only:
        # Without a log beside it nobody is writing, and SQLite could not make one.
        return path.as_uri() + ("?mode=ro" if Path(f"{path}-wal").exists() else "?immutable=1")
    return path.as_uri()


def _set_up(home: Home, connection: sqlite3.Connection) -> None:
    """Start a file with the records that releases 0.1.0 and 0.2.0 landed as facts."""
    with locked(home, "records") if home.landing.exists() or (home.root / FILE).exists() else nullcontext():
        if connection.execute("PRAGMA user_version").fetchone()[0]:
            return
        connection.execute("PRAGMA journal_mode = WAL")
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            for batch in landed(home):
                for table, part in _landed_records(batch).items():
                    rows = pl.read_parquet(batch.path(part), glob=False).with_columns(crawl_date=batch.crawl_date)
                    stated_at = pl.coalesce(pl.col("^stated_at$"), pl.col("crawl_date").cast(TIME))
                    table.insert(connection, rows.with_columns(stated_at=stated_at))
            connection.execute(f"PRAGMA user_version = {_FORMAT}")


def _landed_records(batch: Batch) -> dict[Table, str]:
    parts = {LABELS: "reviews", WATCHLIST: "watchlist", DELIVERIES: "deliveries"}
    if "labels" in (held := batch.parts) and "reviews" not in held and batch.source == ANALYST:
        parts[LABELS] = "labels"  # from before labels had authors
    return {table: part for table, part in parts.items() if part in held}


def _quoted(columns: Iterable[str]) -> str:
    return ", ".join(f'"{column}"' for column in columns)


def _stored_type(dtype: pl.DataType) -> pl.DataType:
    if dtype.is_integer() or dtype == pl.Boolean:
        return pl.Int64()
    return pl.Float64() if dtype.is_float() else _TEXT


def _encoded(column: pl.Series) -> pl.Series:
    """Return times as ISO text and lists as JSON, which any SQLite client can read."""
    if column.dtype.is_nested():
        texts = [None if value is None else json.dumps(value, default=str) for value in column.to_list()]
        return pl.Series(column.name, texts, _TEXT)
    return column.cast(_stored_type(column.dtype))


def _decoded(name: str, dtype: pl.DataType) -> pl.Expr:
    if dtype.is_nested():
        return pl.col(name).str.json_decode(dtype)
    if dtype == pl.Datetime:
        return pl.col(name).str.to_datetime("%Y-%m-%d %H:%M:%S%.f").cast(dtype)
    return pl.col(name).str.to_date("%Y-%m-%d") if dtype == pl.Date else pl.col(name).cast(dtype)


def _parameter(value: Any) -> Any:
    if isinstance(value, datetime):
        return value.isoformat(" ", "microseconds")
    return value.isoformat() if isinstance(value, date) else value
