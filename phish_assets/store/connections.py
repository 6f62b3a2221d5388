"""Opens the DuckDB file for a moment at a time, so that nobody keeps another process out."""

import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Literal

import duckdb

from phish_assets.errors import PhishError
from phish_assets.store.home import Home
from phish_assets.store.locks import StoreBusy, attempts, locked

Connection = duckdb.DuckDBPyConnection
# What someone typed is read in a DuckDB of its own, which can be sealed off from every other file.
Use = Literal["read", "read typed", "write"]

_IDLE: list[Connection] = []  # starting DuckDB takes ten times as long as attaching the store to it


@contextmanager
def opened(home: Home, path: Path, use: Use) -> Iterator[Connection]:
    """Yield a connection once our own processes and any other program, such as a notebook, allow it."""
    read_only = use != "write"
    for _ in attempts(home):
        with ExitStack() as held:
            # A writer waits inside the queue, so that new readers cannot keep it out for ever.
            with locked(home, "queue", shared=read_only):
                held.enter_context(locked(home, "warehouse", shared=read_only))
            connection = held.enter_context(_connected(home, reuse=use == "read"))
            try:
                connection.execute(f"ATTACH {_quoted(path)} AS warehouse (READ_ONLY {read_only}); USE warehouse")
            except (duckdb.IOException, duckdb.ResourceInUseException) as error:
                if "conflict" not in (obstacle := str(error)).lower():
                    raise PhishError(f"Cannot open the store {path}: {error}") from error
                continue
            yield connection
            return
    raise StoreBusy(f"Waited {home.lock_timeout_seconds:g} s for another program to close the store. {obstacle}")


@contextmanager
def _connected(home: Home, reuse: bool) -> Iterator[Connection]:
    """Yield a connection to a DuckDB that has nothing attached, and that no other thread uses."""
    try:
        database = _IDLE.pop() if reuse else started()
    except IndexError:
        database = started(memory_limit="1GB")  # a scan fills whatever it is given
    spill = home.writable / f".partial-{uuid.uuid4()}"  # made when needed
    with ExitStack() as ending:
        ending.enter_context(database).execute(f"SET temp_directory = {_quoted(spill)}")
        with database.cursor() as connection:
            yield connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        if reuse and not spill.exists():
            _IDLE.append(database.execute("DETACH DATABASE IF EXISTS warehouse"))
            ending.pop_all()


def started(path: Path | str = ":memory:", memory_limit: str = "2GB") -> Connection:
    """Return a new DuckDB. Past its memory limit it works through temporary files."""
    return duckdb.connect(path, config={"autoinstall_known_extensions": False, "memory_limit": memory_limit})


def _quoted(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"
