"""Locks between processes. The system frees them when their holder dies."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from filelock import FileLock, Timeout

from phish_assets.errors import PhishError
from phish_assets.store.home import Home


@contextmanager
def locked(home: Home, name: str) -> Iterator[None]:
    """Hold the named lock. It is not re-entrant."""
    folder = home.root / "locks"
    folder.mkdir(parents=True, exist_ok=True)
    lock, holder = FileLock(folder / f"{name}.lock"), folder / f"{name}.holder"
    seconds = home.lock_timeout_seconds
    try:
        lock.acquire(timeout=seconds)
    except Timeout:
        raise PhishError(f"Waited {seconds:g} s for the {name} lock, held by {holder.read_text()}.") from None
    try:
        holder.write_text(f"process {os.getpid()} ({' '.join([Path(sys.argv[0]).name, *sys.argv[1:2]])})")
        yield
    finally:
        lock.release()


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
