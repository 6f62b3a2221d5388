"""Holds rows of several kinds as they are read, and hands them back in pieces of whole blocks, in block order."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import polars as pl

from phish_assets import parts

_NOWHERE = -(2**41)
# Rows without a block come first, in the order of their times.
_ORDER = pl.coalesce("block_number", pl.col("block_time").dt.epoch("s") - 2**40, _NOWHERE).alias("order")
_SAMPLES_PER_PIECE = 200
_LARGEST_CUT = 1_000_000  # rows; input that had to be cut is large, and needs the memory more than the speed


@dataclass
class Staging:
    """Past `piece_rows`, the rows wait on disk in sorted runs, so that any amount of input takes the same memory."""

    piece_rows: int
    _runs: list[tuple[str, pl.DataFrame]] = field(default_factory=list)  # each with its kind
    _height: int = 0
    _on_disk: int = 0  # how many runs are

    def add(self, kind: str, rows: pl.DataFrame) -> None:
        self._runs.append((kind, rows))
        self._height += rows.height
        if self._height > self.piece_rows:
            self._runs[self._on_disk :] = [(kind, _sorted_on_disk(rows)) for kind, rows in self._runs[self._on_disk :]]
            self._on_disk = len(self._runs)

    def runs(self) -> list[pl.DataFrame]:
        return [rows for _, rows in self._runs]

    @cached_property
    def starts(self) -> pl.Series:
        """Where each piece starts. Ask only once all rows have been added."""
        if not self._on_disk:
            return pl.Series([_NOWHERE])
        step = max(1, self.piece_rows // _SAMPLES_PER_PIECE)
        samples = pl.concat(rows.gather_every(step).select(_ORDER) for rows in self.runs()).to_series().sort()
        stride = _SAMPLES_PER_PIECE * min(self.piece_rows, _LARGEST_CUT) // self.piece_rows
        later = samples.filter(samples > _NOWHERE).gather_every(stride).unique(maintain_order=True)[1:]
        return pl.Series([_NOWHERE, *later])

    def pieces(self) -> Iterator[dict[str, pl.DataFrame]]:
        """Yield rows by kind, once. A receipt that names no block comes with every piece."""
        starts, runs, self._runs = self.starts, self._runs, []
        if len(starts) == 1:
            yield _by_kind(runs)
            return
        for slices in zip(*(_cut(rows, starts, kind == "receipts") for kind, rows in runs), strict=True):
            found = [(kind, rows) for (kind, _), rows in zip(runs, slices, strict=True) if rows.height]
            yield {kind: rows.rechunk() for kind, rows in _by_kind(found).items()}


def _sorted_on_disk(rows: pl.DataFrame) -> pl.DataFrame:
    if rows.is_empty():
        return rows
    is_sorted = rows.select(_ORDER).to_series().is_sorted()
    return parts.on_disk(rows if is_sorted else rows.sort(_ORDER, maintain_order=True))


def _cut(rows: pl.DataFrame, starts: pl.Series, repeats_unplaced: bool) -> Iterator[pl.DataFrame]:
    """Yield a slice of a sorted run for each piece, perhaps behind all of its rows that name no block."""
    order = rows.select(_ORDER).to_series()
    unplaced = int((order < 0).sum()) if repeats_unplaced else 0
    cuts = [*order.search_sorted(starts).clip(unplaced), rows.height]
    return (rows[:unplaced].vstack(rows[start:end]) for start, end in pairwise(cuts))


def _by_kind(found: list[tuple[str, pl.DataFrame]]) -> dict[str, pl.DataFrame]:
    kinds = dict.fromkeys(kind for kind, _ in found)
    return {kind: pl.concat((rows for each, rows in found if each == kind), how="diagonal") for kind in kinds}
