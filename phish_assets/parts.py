"""Frames that may not fit in memory. They lie in temporary files, which the system pages in as they are read."""

import mmap
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from functools import cache, reduce
from weakref import WeakSet

import polars as pl

PART_ROWS = 1_500_000
_MAPPED: WeakSet[mmap.mmap] = WeakSet()


def on_disk(rows: pl.DataFrame) -> pl.DataFrame:
    """Return the same rows, which now take disk space in place of memory."""
    import pyarrow as pa

    with tempfile.TemporaryFile() as file:  # it has no name, so a killed process leaves nothing behind
        rows.write_ipc(file)
        _MAPPED.add(mapped := mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    _start_releasing()
    return pl.DataFrame(pl.from_arrow(pa.ipc.open_file(pa.py_buffer(mapped)).read_all(), rechunk=False))


@cache
def _start_releasing() -> None:
    """Keep letting go of the pages that were read, which would count as this process's memory."""

    def release() -> None:
        while True:
            time.sleep(0.25)
            for mapped in list(_MAPPED):
                mapped.madvise(mmap.MADV_DONTNEED)

    threading.Thread(target=release, daemon=True).start()


def stacked(rows: pl.DataFrame, more: pl.DataFrame) -> pl.DataFrame:
    """Return both frames as one. Past twice `PART_ROWS`, the added rows go `on_disk`."""
    is_large = more.height and rows.height + more.height > 2 * PART_ROWS
    return pl.concat([rows, on_disk(more) if is_large else more], how="diagonal", rechunk=False)


def collected(frames: Iterable[pl.DataFrame], schema: pl.Schema | None = None) -> pl.DataFrame:
    """Return all the frames `stacked`."""
    return reduce(stacked, frames, pl.DataFrame(schema=schema))


def in_parts(rows: pl.DataFrame, key: pl.Expr, size: int | None = None) -> Iterator[pl.DataFrame]:
    """Yield parts of about `size` rows, in their order, such that rows with the same key share a part."""
    size, row = size or PART_ROWS, pl.col("row")
    if rows.height <= size:
        yield from [rows] if rows.height else []
        return
    # Keys go in the order of their first rows, so that a file sorted by key is read from front to back.
    keys = rows.lazy().select(key=key.hash()).collect().with_row_index("row")
    numbered = keys.select(row, part=(row.min().over("key").rank("min") - 1) // size)
    for members in numbered.sort("part", maintain_order=True).partition_by("part"):
        yield rows[members["row"]]
