"""Rows that may not fit in memory, handed back in parts that do."""

import math
import os
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import IO, TypeVar

import polars as pl

T = TypeVar("T")
R = TypeVar("R")
PART_ROWS = 1_500_000
_BUCKETS = 128


class Spill:
    """Rows with the same `key` come back in the same part. Past twice `PART_ROWS` they wait in a temporary file,
    which has no name, so that a killed process leaves nothing behind."""

    def __init__(self, key: pl.Expr, schema: pl.Schema | None = None) -> None:
        self.height = 0
        self._key, self._empty = key, pl.DataFrame(schema=schema)
        self._held: list[pl.DataFrame] = []
        self._file: IO[bytes] | None = None
        self._pieces: dict[int, list[tuple[int, int]]] = defaultdict(list)  # offset and length, by bucket
        self._heights: dict[int, int] = defaultdict(int)

    def add(self, rows: pl.DataFrame) -> None:
        self.height += rows.height
        self._held.append(rows)
        if self.height > 2 * PART_ROWS and sum(map(len, self._held)) > PART_ROWS // 2:
            self._write_held()

    def parts(self, rows: int | None = None) -> Iterator[pl.DataFrame]:
        """Parts of about that many rows. If one will do, it has them in the order in which they came."""
        rows = rows or PART_ROWS
        if self._file is not None:
            self._write_held()
            for buckets in batch_by_size(sorted(self._heights), self._heights.__getitem__, rows):
                pieces = [piece for bucket in buckets for piece in self._pieces[bucket]]
                yield _joined(_in_threads(self._read, pieces), rechunk=True)
        elif self.height > rows:
            yield from self._split(math.ceil(self.height / rows)).values()
        elif self._held:
            yield _joined(self._held)

    def scan(self) -> pl.LazyFrame:
        """All rows, for the streaming engine."""
        if self._file is None:
            return _joined(self._held or [self._empty]).lazy()
        from polars.io.plugins import register_io_source

        def source(columns: list[str] | None, predicate: pl.Expr | None, *_: object) -> Iterator[pl.DataFrame]:
            for part in self.parts(PART_ROWS // 8):
                yield part.filter(True if predicate is None else predicate).select(columns or pl.all())

        return register_io_source(source, schema=self._empty.schema)

    def _split(self, ways: int) -> dict[tuple[int, ...], pl.DataFrame]:
        keyed = _joined(self._held).with_columns(_bucket=self._key.hash() % ways)
        return keyed.partition_by("_bucket", include_key=False, as_dict=True)

    def _write_held(self) -> None:
        self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115 (closed with this object)
        if not self._held:
            return
        pieces, self._held = self._split(_BUCKETS), []
        for ((bucket,), piece), packed in zip(pieces.items(), _in_threads(_packed, pieces.values()), strict=True):
            self._pieces[bucket].append((self._file.tell(), self._file.write(packed)))
            self._heights[bucket] += piece.height
        self._file.flush()

    def _read(self, piece: tuple[int, int]) -> pl.DataFrame:
        assert self._file is not None
        offset, length = piece
        return pl.read_ipc(os.pread(self._file.fileno(), length, offset))


def batch_by_size(items: Iterable[T], size: Callable[[T], int], most: int) -> Iterator[list[T]]:
    """Runs of items whose sizes add up to at most `most`, or of one larger item."""
    run: list[T] = []
    total = 0
    for item in items:
        if run and total + size(item) > most:
            yield run
            run, total = [], 0
        run.append(item)
        total += size(item)
    if run:
        yield run


def _packed(rows: pl.DataFrame) -> bytes:
    return rows.write_ipc(None, compression="lz4").getvalue()


def _in_threads(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    with ThreadPoolExecutor(pl.thread_pool_size()) as threads:
        return list(threads.map(function, items))


def _joined(frames: list[pl.DataFrame], rechunk: bool = False) -> pl.DataFrame:
    return pl.concat(frames, how="diagonal", rechunk=rechunk)
