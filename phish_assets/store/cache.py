"""Keeps on disk what is derived from all loaded facts, until more of them arrive."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from datetime import date
from pathlib import Path
from typing import Any, TypeVar, cast

from phish_assets.files import atomic_file
from phish_assets.store.derived_files import UNREADABLE, fingerprint, read_table, write_table
from phish_assets.store.home import Home
from phish_assets.store.increments import loaded_files
from phish_assets.store.locks import locked

Parts = TypeVar("Parts")  # a dataclass of frames
_IN_MEMORY: dict[type, tuple[object, Any]] = {}  # the last result of each type, and which files it is of


def cached(home: Home, day: date, name: str, key: object, parts: type[Parts], make: Callable[[], Parts]) -> Parts:
    """Return what `make` does. It runs only if nothing is kept under this name and key."""
    folder = home.datasets / f"{name}-{fingerprint(key)}"
    with suppress(*UNREADABLE):
        return _read(folder, parts)
    with locked(home, name):
        with suppress(*UNREADABLE):  # another process may have made it meanwhile
            return _read(folder, parts)
        found = make()
        for part, path in _files(folder, parts).items():
            write_table(getattr(found, part), path)
        _IN_MEMORY[parts] = _stamp(folder, parts), found
        _point(home.datasets / f"{day}.{name}", folder)
        return found


def cached_for_facts(
    home: Home, day: date, name: str, version: object, parts: type[Parts], make: Callable[[], Parts]
) -> Parts:
    """Return what `make` does of the facts that were loaded by a date."""
    files = loaded_files(home, day)

    def from_these_files() -> Parts:
        found = make()
        if not files.equals(loaded_files(home, day)):
            raise _FactsArrived
        return found

    try:
        return cached(home, day, name, (version, files), parts, from_these_files)
    except _FactsArrived:
        return cached_for_facts(home, day, name, version, parts, make)


class _FactsArrived(Exception):
    pass


def latest(home: Home, name: str, parts: type[Parts]) -> Parts | None:
    """Return the kept result of the newest date, of whatever version, without opening the store."""
    for pointer in sorted(home.datasets.glob(f"*.{name}"), reverse=True):
        with suppress(*UNREADABLE):
            return _read(home.datasets / pointer.read_text(), parts)
    return None


def _point(pointer: Path, folder: Path) -> None:
    """Name the date's folder, which spares it from pruning. The one that it replaces goes at once."""
    replaced = pointer.read_text() if pointer.exists() else None
    with atomic_file(pointer) as path:
        path.write_text(folder.name)
    if replaced and replaced not in {other.read_text() for other in pointer.parent.glob(f"*{pointer.suffix}")}:
        shutil.rmtree(pointer.parent / replaced, ignore_errors=True)


def _read(folder: Path, parts: type[Parts]) -> Parts:
    stamp, (known_stamp, found) = _stamp(folder, parts), _IN_MEMORY.get(parts, (None, None))
    if stamp != known_stamp:
        found = parts(*(read_table(path) for path in _files(folder, parts).values()))
        _IN_MEMORY[parts] = stamp, found
    return cast(Parts, found)


def _files(folder: Path, parts: type[Any]) -> dict[str, Path]:
    return {part.name: folder / f"{part.name}.parquet" for part in fields(parts)}


def _stamp(folder: Path, parts: type[Any]) -> object:
    return folder, [path.stat().st_mtime_ns for path in _files(folder, parts).values()]
