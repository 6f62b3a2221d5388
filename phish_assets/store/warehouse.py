"""Connections to the DuckDB file, and its migrations."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from phish_assets.code_version import SQL
from phish_assets.errors import PhishError
from phish_assets.files import atomic_file
from phish_assets.store.home import Home
from phish_assets.store.locks import locked

Connection = duckdb.DuckDBPyConnection

# Past its memory limit DuckDB works through temporary files beside the store.
_CONFIG: dict[str, Any] = {"autoinstall_known_extensions": False, "memory_limit": "2GB"}


def migrations() -> dict[int, Path]:
    """Each format version, and the script that leads to it."""
    return {int(path.name.split("_")[0]): path for path in sorted((SQL / "migrations").glob("*.sql"))}


def named_query(name: str) -> str:
    return (SQL / "queries" / f"{name}.sql").read_text(encoding="utf-8")


@contextmanager
def reading(home: Home) -> Iterator[Connection]:
    """A connection that can change nothing, and reach no file but the store."""
    with locked(home, "warehouse"), _open_current(home, read_only=True) as connection:
        connection.execute("SET enable_external_access = false; SET lock_configuration = true")
        yield connection


@contextmanager
def writing(home: Home) -> Iterator[Connection]:
    """A connection whose writes are one transaction."""
    with locked(home, "warehouse"), _open_current(home, read_only=False) as connection:
        connection.begin()
        yield connection
        connection.commit()


def query(home: Home, sql: str, **parameters: Any) -> pl.DataFrame:
    with reading(home) as connection:
        return connection.sql(sql, params=parameters).pl()


def user_query(home: Home, sql: str) -> pl.DataFrame:
    """Run one statement that someone typed."""
    try:
        with reading(home) as connection:
            kinds = [statement.type for statement in connection.extract_statements(sql)]
            if kinds not in ([duckdb.StatementType.SELECT], [duckdb.StatementType.EXPLAIN]):
                raise PhishError("The store is read-only here: give exactly one SELECT.")
            return connection.sql(sql).pl()
    except duckdb.Error as error:
        raise PhishError(str(error)) from error


def replace_date(home: Home, table: str, crawl_date: date, rows: pl.DataFrame) -> None:
    """Make `rows` all that one of our derived tables holds for a crawl date."""
    with writing(home) as connection:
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


def _connect(path: Path, read_only: bool) -> Connection:
    try:
        connection = duckdb.connect(path, read_only=read_only, config=_CONFIG)
    except duckdb.IOException as error:
        raise PhishError(f"Cannot open the store {path}: {error}") from error
    connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return connection


def _open_current(home: Home, read_only: bool) -> Connection:
    scripts = migrations()
    if not home.warehouse.exists():
        with atomic_file(home.warehouse) as draft:  # DuckDB cannot open a file whose creation was interrupted
            _connect(draft, read_only=False).close()
    connection = _connect(home.warehouse, read_only)
    version = _format_version(connection)
    if version == max(scripts):
        return connection
    connection.close()
    if version > max(scripts):
        raise PhishError(
            f"The store {home.warehouse} has format version {version}, newer than this phish_assets, which "
            f"reads up to {max(scripts)}. Upgrade phish_assets; the store was left as it is."
        )
    with _connect(home.warehouse, read_only=False) as connection:
        connection.begin()
        connection.execute("CREATE TABLE IF NOT EXISTS format_version (version INTEGER NOT NULL)")
        for number, script in scripts.items():
            if number > version:
                connection.execute(script.read_text(encoding="utf-8"))
        connection.execute("DELETE FROM format_version")
        connection.execute("INSERT INTO format_version VALUES (?)", [max(scripts)])
        connection.commit()
    return _connect(home.warehouse, read_only)


def _format_version(connection: Connection) -> int:
    try:
        return int(connection.execute("SELECT max(version) FROM format_version").fetchall()[0][0])
    except duckdb.CatalogException:
        return 0
