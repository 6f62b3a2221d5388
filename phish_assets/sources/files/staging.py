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


@dataclass(frozen=True)
class _Run:
    kind: str
    rows: pl.DataFrame
    order: pl.Series  # an even sample of its rows' places, with the lowest and the highest


@dataclass
class Staging:
    """Past `piece_rows`, rows wait on disk, so that any amount of input takes the same memory."""

    piece_rows: int
    _runs: list[_Run] = field(default_factory=list)
    _height: int = 0

    def add(self, kind: str, rows: pl.DataFrame) -> None:
        self._height += rows.height
        order = rows.select(_ORDER).to_series()
        if self._height > self.piece_rows and rows.height:
            rows = parts.on_disk(rows if order.is_sorted() else rows.sort(_ORDER, maintain_order=True))
        step = max(1, self.piece_rows // _SAMPLES_PER_PIECE)
        self._runs.append(_Run(kind, rows, order.gather_every(step).extend(order.top_k(1)).extend(order.bottom_k(1))))

    def runs(self) -> Iterator[pl.DataFrame]:
        """Yield all rows, as they were added."""
        for run in self._runs:
            yield run.rows

    @cached_property
    def ranges(self) -> list[tuple[int, int]]:
        """Where each piece starts, and where the next does. Ask only once all rows have been added."""
        if self._height <= self.piece_rows:
            return [(_NOWHERE, 2**62)]
        samples = pl.concat(run.order for run in self._runs).sort()
        starts = (
            samples.gather_every(_SAMPLES_PER_PIECE * min(self.piece_rows, _LARGEST_CUT) // self.piece_rows)
            .unique(maintain_order=True)
            .to_list()
        )
        return list(pairwise([*starts, samples[-1] + 1]))

    def pieces(self) -> Iterator[dict[str, pl.DataFrame]]:
        """Yield rows by kind, once. A receipt that names no block comes with every piece."""
        ranges, runs, self._runs = self.ranges, self._runs, []
        if len(ranges) == 1:
            yield _by_kind([(run.kind, run.rows) for run in runs])
            return
        for start, end in ranges:
            within = _ORDER.is_between(start, end, closed="left")
            found = [
                (run.kind, run.rows.filter(within | (run.kind == "receipts") & (_ORDER < 0)))
                for run in runs
                if run.rows.height and _may_hold(run, start, end)
            ]
            yield _by_kind(found)


def _may_hold(run: _Run, start: int, end: int) -> bool:
    highest, lowest = run.order[-2:]
    return bool((lowest < end and highest >= start) or (run.kind == "receipts" and lowest < 0))


def _by_kind(found: list[tuple[str, pl.DataFrame]]) -> dict[str, pl.DataFrame]:
    kinds = dict.fromkeys(kind for kind, _ in found)
    return {kind: pl.concat((rows for each, rows in found if each == kind), how="diagonal") for kind in kinds}
