"""Locks between processes. The system frees them when their holder dies."""

import fcntl
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from filelock import FileLock, Timeout

from phish_assets.errors import PhishError
from phish_assets.store.home import Home


class StoreBusy(PhishError):
    """Another process held the store, or one of its locks, for longer than we would wait."""


@contextmanager
def locked(home: Home, name: str, shared: bool = False) -> Iterator[None]:
    """Hold the named lock, alone or `shared` with other such holders. It is not re-entrant."""
    (folder := home.writable / "locks").mkdir(parents=True, exist_ok=True)
    holder = folder / f"{name}.holder"
    with (folder / f"{name}.lock").open("a") as lock:
        for _ in attempts(home):
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_NB | (fcntl.LOCK_SH if shared else fcntl.LOCK_EX))
                break
        else:
            last = holder.read_text() if holder.exists() else "another process"
            raise StoreBusy(f"Waited {home.lock_timeout_seconds:g} s for the {name} lock, held by {last}.")
        with suppress(OSError):  # a full disk must not keep anyone from reading
            holder.write_text(f"process {os.getpid()} ({' '.join([Path(sys.argv[0]).name, *sys.argv[1:2]])})")
        yield


def attempts(home: Home) -> Iterator[None]:
    """Yield at once, and then after growing pauses, until the home's lock timeout has passed."""
    started = time.monotonic()
    yield
    while (waited := time.monotonic() - started) < home.lock_timeout_seconds:
        time.sleep(min(0.002 + waited / 20, 0.25))
        yield


@cache
def hold_for_life(path: Path) -> FileLock:
    """Take a lock, and keep it until this process ends."""
    lock = FileLock(path, thread_local=False)
    lock.acquire()
    return lock


def is_free(path: Path) -> bool:
    try:
        with FileLock(path, timeout=0):
            return True
    except Timeout:
        return False
