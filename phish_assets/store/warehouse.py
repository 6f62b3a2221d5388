"""Reads and writes the DuckDB file, in its newest format."""

import shutil
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from phish_assets.code_version import SQL
from phish_assets.errors import PhishError
from phish_assets.files import atomic_file
from phish_assets.parts import collected
from phish_assets.store.connections import Connection, Use, opened, started
from phish_assets.store.home import Home
from phish_assets.store.landing import land
from phish_assets.store.locks import locked
from phish_assets.store.records import LABELS, WATCHLIST
from phish_assets.store.stored_models import migrate_models

# A large insert that keeps its order is written twice, once more at the checkpoint.
IN_ANY_ORDER = "SET preserve_insertion_order = false"
_THIS_THREAD = threading.local()


def migrations() -> dict[int, Path]:
    """Each format version, and the script that leads to it."""
    return {int(path.name.split("_")[0]): path for path in sorted((SQL / "migrations").glob("*.sql"))}


def named_query(name: str) -> str:
    return (SQL / "queries" / f"{name}.sql").read_text(encoding="utf-8")


def versions_table(kind: str) -> str:
    return f"{kind.removesuffix('s')}_versions"


@contextmanager
def reading(home: Home) -> Iterator[Connection]:
    """Yield a connection that can change nothing. Readers share the store.

    All that a thread reads inside the block uses this connection, and sees the same facts.
    """
    open_now: dict[Home, Connection] = vars(_THIS_THREAD).setdefault("connections", {})
    if home in open_now:
        yield open_now[home]
        return
    with _current(home, "read") as connection:
        _show_records(home, connection)
        open_now[home] = connection
        try:
            yield connection
        finally:
            del open_now[home]


@contextmanager
def writing(home: Home) -> Iterator[Connection]:
    """Yield a connection whose writes are one transaction. Nobody can read meanwhile, so keep it short."""
    home.check_writable()
    with _current(home, "write") as connection:
        connection.begin()
        for name, rows in _newer_records(home, connection).items():
            connection.register("records", rows.to_arrow())
            connection.execute(f"DELETE FROM {name}; INSERT INTO {name} BY NAME FROM records")
        yield connection
        connection.commit()


def _show_records(home: Home, connection: Connection) -> None:
    for name, rows in _newer_records(home, connection).items():
        connection.register(name, rows)  # it hides the table of that name, also from views


def revision(home: Home) -> object:
    """Return a value that changes with every write to the store. It opens nothing, and so never waits."""
    stamps = []
    for path in (home.warehouse, Path(f"{home.warehouse}.wal")):
        with suppress(FileNotFoundError):
            stamps.append(((status := path.stat()).st_ino, status.st_mtime_ns, status.st_size))
    return tuple(stamps)


def _newer_records(home: Home, connection: Connection) -> dict[str, pl.DataFrame]:
    """Return the team's records of which the store's copy is behind."""
    newer = {}
    for table in (LABELS, WATCHLIST):
        rows = table.whole(home)
        copied = connection.execute(f"SELECT count(*), max(stated_at) FROM {table.name}").fetchall()[0]
        if copied != (rows.height, rows["stated_at"].max()):
            newer[table.name] = rows
    return newer


def query(home: Home, sql: str, **parameters: Any) -> pl.DataFrame:
    with reading(home) as connection:
        return connection.sql(sql, params=parameters).pl()


def large_query(home: Home, sql: str, schema: pl.Schema, **parameters: Any) -> pl.DataFrame:
    """Return a result that need not fit in memory."""
    with reading(home) as connection:
        return collected(map(pl.DataFrame, connection.sql(sql, params=parameters).to_arrow_reader(250_000)), schema)


def user_query(home: Home, sql: str, fuller: Mapping[str, pl.DataFrame] = {}) -> pl.DataFrame:
    """Run one statement that someone typed. `fuller` has rows to stand in for views, or by `crawl_date` for macros."""
    try:
        with _current(home, "read typed") as connection:
            _show_records(home, connection)
            connection.execute("SET enable_external_access = false; SET lock_configuration = true")
            for name, rows in fuller.items():
                connection.register(name, rows)
                if name.endswith("_on"):
                    dated = f"SELECT * EXCLUDE (crawl_date) FROM {name} WHERE crawl_date = day"
                    connection.execute(f"CREATE OR REPLACE TEMP MACRO {name}(day) AS TABLE {dated}")
            kinds = [statement.type for statement in connection.extract_statements(sql)]
            if kinds not in ([duckdb.StatementType.SELECT], [duckdb.StatementType.EXPLAIN]):
                raise PhishError("The store is read-only here: give exactly one SELECT.")
            return connection.sql(sql).pl()
    except duckdb.Error as error:
        raise PhishError(str(error)) from error


def replace_date(home: Home, crawl_date: date, **tables: pl.DataFrame) -> None:
    """Make these rows all that our derived tables of those names hold for a crawl date, in one transaction."""
    with writing(home) as connection:
        for table, rows in tables.items():
            connection.register("new_rows", rows.with_columns(crawl_date=crawl_date).to_arrow())
            connection.execute(f"DELETE FROM {table} WHERE crawl_date = ?", [crawl_date])
            connection.execute(f"INSERT INTO {table} BY NAME FROM new_rows")


def replace_table(home: Home, table: str, crawl_date: date, rows: pl.DataFrame) -> None:
    """Make `rows` a derived table that keeps its newest date only, so that its columns need no migration."""
    with writing(home) as connection:
        connection.register("new_rows", rows.with_columns(crawl_date=crawl_date).to_arrow())
        connection.execute(f"CREATE TABLE IF NOT EXISTS {table} AS FROM new_rows LIMIT 0")
        if not connection.execute(f"FROM {table} WHERE crawl_date > ? LIMIT 1", [crawl_date]).fetchall():
            connection.execute(f"CREATE OR REPLACE TABLE {table} AS FROM new_rows")


@contextmanager
def _current(home: Home, use: Use) -> Iterator[Connection]:
    """Yield a connection to the store in the newest format. An old store in a read-only home is read from a copy."""
    upgraded = home.writable / home.warehouse.name
    if (path := upgraded if upgraded.exists() else home.warehouse).exists():
        with opened(home, path, use) as connection:
            if _format_version(home, connection) == max(migrations()):
                yield connection
                return
    with locked(home, "migration"):
        if not upgraded.exists():
            _create(home, upgraded)
        with opened(home, upgraded, "write") as connection:
            _migrate(connection, _format_version(home, connection), home)
    with opened(home, upgraded, use) as connection:
        yield connection


def _create(home: Home, path: Path) -> None:
    with atomic_file(path) as draft:  # DuckDB cannot open a file whose creation was interrupted
        if home.warehouse.exists():
            for file in home.root.glob(f"{home.warehouse.name}.wal"):
                shutil.copyfile(file, path.with_name(file.name))
            shutil.copyfile(home.warehouse, draft)
        else:
            started(draft).close()


def _migrate(connection: Connection, version: int, home: Home) -> None:
    connection.execute(IN_ANY_ORDER).begin()
    connection.execute("CREATE TABLE IF NOT EXISTS format_version (version INTEGER NOT NULL)")
    for number, script in migrations().items():
        if number > version:
            connection.execute(script.read_text(encoding="utf-8"))
    if version and not home.is_read_only:
        _land_unlanded(home, connection)
        migrate_models(home)
    connection.execute("DELETE FROM format_version")
    connection.execute("INSERT INTO format_version VALUES (?)", [max(migrations())])
    connection.commit()


def _land_unlanded(home: Home, connection: Connection) -> None:
    """Land the rows that an older format held in the warehouse alone, so that deleting it loses nothing."""
    tables = connection.sql("SELECT table_name FROM duckdb_tables() WHERE ends_with(table_name, '_facts')").fetchall()
    unlanded = {
        table: rows
        for (table,) in tables
        if (rows := connection.table(table).filter("batch = 'unlanded'").order("ALL").pl()).height
    }
    if not unlanded:
        return
    day = min(rows["crawl_date"].sort()[0] for rows in unlanded.values())
    parts = {table.removesuffix("_facts"): rows.drop("batch", "crawl_date") for table, rows in unlanded.items()}
    batch = land(home, "screening", day, parts, {"import": {"paths": ["scans kept by release 0.2.0"]}})
    for table in unlanded:
        connection.execute(f"UPDATE {table} SET batch = ? WHERE batch = 'unlanded'", [batch.id])
    connection.executemany("INSERT INTO loaded_facts VALUES (?, ?)", [[batch.id, part] for part in parts])


def _format_version(home: Home, connection: Connection) -> int:
    try:
        version = int(connection.execute("SELECT max(version) FROM format_version").fetchall()[0][0])
    except duckdb.CatalogException:
        return 0
    if version > (newest := max(migrations())):
        raise PhishError(
            f"The store {home.warehouse} has format version {version}, newer than this phish_assets, which "
            f"reads up to {newest}. Upgrade phish_assets; the store was left as it is."
        )
    return version
