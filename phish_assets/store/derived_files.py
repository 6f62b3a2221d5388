"""Datasets on disk, and what is derived from them.

A derived file is named by the function that makes it, that function's `code_version` and its arguments. One that is
missing or damaged in any byte reads as `UNREADABLE`, and can be made again.
"""

import hashlib
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import cached_property, wraps
from inspect import isroutine, signature
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary
from zipfile import BadZipFile

import numpy as np
import polars as pl
from filelock import FileLock
from numpy.typing import NDArray

from phish_assets.code_version import code_version
from phish_assets.files import atomic_file
from phish_assets.store.dataset import Dataset

Arrays = dict[str, NDArray[Any]]
Derive = TypeVar("Derive", bound=Callable[..., Any])

UNREADABLE = (OSError, EOFError, ValueError, NotImplementedError, BadZipFile, pl.exceptions.PolarsError)

_MEMORY: WeakKeyDictionary[Dataset, dict[Any, Any]] = WeakKeyDictionary()


class StoredDataset(Dataset):
    """A dataset in a folder. Its histories are read only if something has to be derived from them."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.accounts = folder, read_table(folder / "accounts.parquet")

    @cached_property
    def histories(self) -> pl.DataFrame:  # type: ignore[override]
        return read_table(self.folder / "histories.parquet")

    @cached_property
    def effects(self) -> pl.DataFrame:  # type: ignore[override]
        return read_table(self.folder / "effects.parquet")


def save_dataset(dataset: Dataset, folder: Path) -> StoredDataset:
    for part in reversed(fields(Dataset)):  # the accounts last, as they make the folder visible
        write_table(getattr(dataset, part.name), folder / f"{part.name}.parquet")
    return StoredDataset(folder)


def is_sound(folder: Path, more_tables: Sequence[str] = ()) -> bool:
    """Return whether the folder holds a whole dataset, and these tables beside it.

    Only a file that changed after its checksum is read here. Any other is verified when it is used.
    """
    with suppress(*UNREADABLE):
        for name in [*(part.name for part in fields(Dataset)), *more_tables]:
            path = folder / f"{name}.parquet"
            if path.stat().st_mtime_ns > path.with_suffix(".crc").stat().st_mtime_ns:
                verified(path)
        folder.touch()  # spares it from pruning while this run uses it
        return True
    return False


def memoize(derive: Derive) -> Derive:
    """Run `derive(dataset, ...)` once for each dataset in memory. Its result must not refer to that dataset.

    A thread that asks meanwhile waits for the first.
    """

    @wraps(derive)
    def memoized(dataset: Dataset, *args: Any, **kwargs: Any) -> Any:
        results = _MEMORY.setdefault(dataset, {})
        key = derive, _identity(_arguments(derive, args, kwargs), id)
        with results.setdefault((key, "lock"), Lock()):
            if key not in results:
                results[key] = derive(dataset, *args, **kwargs)
        return results[key]

    return cast(Derive, memoized)


def cached_on_disk(derive: Derive) -> Derive:
    """As `memoize`, and for a `StoredDataset` keep the result in its folder too.

    `derive` is annotated as returning a `pl.DataFrame`, or a dataclass of NumPy arrays.
    """

    @wraps(derive)
    def cached(dataset: Dataset, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(dataset, StoredDataset):
            return derive(dataset, *args, **kwargs)
        path = derived_file(dataset, derive, *_arguments(derive, args, kwargs))
        with FileLock(f"{path}.lock"):  # a second process waits for the first, and does not build it again
            with suppress(*UNREADABLE):
                return read_table(path) if path.suffix == ".parquet" else _returns(derive)(**_read_arrays(path))
            write_derived(built := derive(dataset, *args, **kwargs), path)
        return built

    return cast(Derive, memoize(cached))


def derived_file(dataset: StoredDataset, derive: Callable[..., Any], *args: Any) -> Path:
    """Return where `cached_on_disk` keeps `derive(dataset, *args)`."""
    suffix = "parquet" if _returns(derive) is pl.DataFrame else "npz"
    return dataset.folder / f"{derive.__name__.strip('_')}-{fingerprint(derive, *args)}.{suffix}"


def write_derived(value: Any, target: Path) -> None:
    if isinstance(value, pl.DataFrame):
        write_table(value, target)
    else:
        with atomic_file(target) as path:
            np.savez(path, allow_pickle=False, **{field.name: getattr(value, field.name) for field in fields(value)})


def fingerprint(*values: Any) -> str:
    """Return a digest of frames, arrays, dataclasses, functions and plain values, and of the code among them."""
    return hashlib.sha256(repr(_identity(values, code_version)).encode()).hexdigest()[:16]


def dataset_digest(dataset: Dataset) -> str:
    """Return a digest of the accounts, their labels and their histories."""
    return str(_digest(dataset).item())


@cached_on_disk
def _digest(dataset: Dataset) -> pl.DataFrame:
    return pl.DataFrame({"digest": [fingerprint(dataset.accounts, dataset.histories, dataset.effects)]})


def write_table(rows: pl.DataFrame, target: Path) -> None:
    """Parquet has no checksum that Polars verifies, so one goes beside it."""
    with atomic_file(target) as path, atomic_file(target.with_suffix(".crc")) as checksum:
        rows.write_parquet(path, compression="zstd", compression_level=1, statistics=False)
        checksum.write_text(str(zlib.crc32(path.read_bytes())))


def verified(path: Path) -> bytes:
    content = path.read_bytes()
    if str(zlib.crc32(content)) != path.with_suffix(".crc").read_text():
        with suppress(OSError):
            path.touch()  # so that `is_sound` reads it
        raise ValueError(f"{path} is damaged. It is made again if you run this once more.")
    return content


def read_table(path: Path) -> pl.DataFrame:
    return pl.read_parquet(verified(path))


def _read_arrays(path: Path) -> dict[str, Any]:
    with np.load(path, allow_pickle=False) as archive:
        return {name: array[()] for name, array in archive.items()}


def _returns(derive: Callable[..., Any]) -> Any:
    return signature(derive, eval_str=True).return_annotation


def _arguments(derive: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
    if not kwargs:
        return args
    return tuple(signature(derive).bind(None, *args, **kwargs).arguments.values())[1:]


def _identity(value: Any, of_code: Callable[[Any], object]) -> Any:
    if isinstance(value, pl.DataFrame):
        value = value.hash_rows().to_numpy()
    if isinstance(value, np.ndarray):
        return hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, tuple | list):
        return tuple(_identity(each, of_code) for each in value)
    if isroutine(value) or isinstance(value, type):
        return value.__qualname__, of_code(value)
    if is_dataclass(value):
        return _identity([type(value), *(getattr(value, f.name) for f in fields(value) if f.compare)], of_code)
    return repr(value)
