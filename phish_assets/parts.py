"""Frames that may not fit in memory. They lie in temporary files, which the system pages in as they are read."""

import mmap
import os
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial, reduce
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
            time.sleep(0.1)
            for mapped in list(_MAPPED):
                mapped.madvise(mmap.MADV_DONTNEED)

    threading.Thread(target=release, daemon=True).start()


def stacked(rows: pl.DataFrame, more: pl.DataFrame) -> pl.DataFrame:
    """Return both frames as one. Past `PART_ROWS`, the added rows go `on_disk`."""
    is_large = more.height and rows.height + more.height > PART_ROWS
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
    keys = rows.lazy().select(key=key.hash()).collect().with_row_index("row")
    places = keys.select(row, part=(row.min().over("key").rank("min") - 1) // size)
    yield from partitioned(rows, places, places["part"].unique().sort())


def partitioned(rows: pl.DataFrame, places: pl.DataFrame, parts: Iterable[int]) -> Iterator[pl.DataFrame]:
    """Yield the rows of each part, in their order. `places` has a `row` and a `part`, and a row may be in several.

    The frame is read once from front to back. A part whose rows are strewn over it collects them in a temporary file.
    """
    step, pieces = PART_ROWS // 4, defaultdict[int, list[Callable[[], pl.DataFrame]]](list)

    def read(size: int, offset: int) -> pl.DataFrame:
        return pl.read_ipc(os.pread(file.fileno(), size, offset))

    with tempfile.TemporaryFile() as file:
        for start in range(0, rows.height, step):
            stretch, within = rows.slice(start, step), pl.col("row").is_between(start, start + step, "left")
            for (part,), members in places.filter(within).group_by("part"):
                piece = partial(stretch.__getitem__, own := members["row"].unique().sort() - start)
                if 8 * len(own) < stretch.height < rows.height:
                    piece = partial(read, offset=file.tell(), size=file.write(piece().write_ipc(None).getbuffer()))
                pieces[part].append(piece)
        file.flush()
        for part in parts:
            yield pl.concat([rows.clear(), *(piece() for piece in pieces.pop(part, []))], rechunk=True)


def filtered(rows: pl.DataFrame, keep: pl.Series) -> pl.DataFrame:
    """Return the rows to keep, `stacked`."""
    starts = range(0, rows.height, step := PART_ROWS // 4)
    return collected((rows.slice(start, step).filter(keep.slice(start, step)) for start in starts), rows.schema)
