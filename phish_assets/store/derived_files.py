"""Files that can be built again. One that is missing or damaged in any byte reads as `UNREADABLE`."""

import zlib
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phish_assets.files import atomic_file

Arrays = dict[str, NDArray[Any]]

UNREADABLE = (OSError, EOFError, ValueError, NotImplementedError, BadZipFile, pl.exceptions.PolarsError)


def write_table(rows: pl.DataFrame, target: Path) -> None:
    """Parquet has no checksum that Polars verifies, so one goes beside it."""
    with atomic_file(target) as path, atomic_file(_checksum_file(target)) as checksum:
        rows.write_parquet(path, compression="lz4")
        checksum.write_text(str(zlib.crc32(path.read_bytes())))


def verified(path: Path) -> bytes:
    content = path.read_bytes()
    if str(zlib.crc32(content)) != _checksum_file(path).read_text():
        raise ValueError(f"{path} is damaged.")
    return content


def read_table(path: Path) -> pl.DataFrame:
    return pl.read_parquet(verified(path))


def write_arrays(arrays: Arrays, target: Path) -> None:
    with atomic_file(target) as path:
        np.savez(path, allow_pickle=False, **arrays)


def read_arrays(path: Path) -> Arrays:
    with np.load(path, allow_pickle=False) as archive:
        return dict(archive)


def _checksum_file(path: Path) -> Path:
    return path.with_suffix(".crc")
