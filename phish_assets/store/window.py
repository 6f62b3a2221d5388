"""The recent moves that later blocks are judged against: Parquet files, each named for the time that it spans."""

import uuid
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import polars as pl

from phish_assets.chain.moves import MOVES
from phish_assets.files import atomic_file

DAYS_KEPT = 8  # so that a gap which a later night fills still has its neighbours
_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001


@dataclass(frozen=True)
class RecentMoves:
    folder: Path

    def add(self, moves: pl.DataFrame, scan: str) -> None:
        """Keep the moves that a scan found."""
        if moves.is_empty():
            return
        seconds = moves["block_time"].dt.epoch("s")
        _write(moves, self.folder / f"{seconds.min()!s}_{seconds.max()!s}_{uuid.uuid4().hex[:8]}_{scan}.parquet")

    def drop_blocks(self, numbers: pl.Series, first: datetime, last: datetime) -> None:
        """Forget the moves of some blocks of about that time, as they are read again or are no longer the chain's."""
        is_dropped, slack = pl.col("block_number").is_in(numbers.implode()), timedelta(minutes=10)
        for path in self._paths(first - slack, last + slack):
            if _scan([path]).select(is_dropped.any()).collect().item():
                _write(_scan([path]).remove(is_dropped).collect(), path)

    def drop_scan(self, scan: str) -> None:
        for path in self.folder.glob(f"*_{scan}.parquet"):
            path.unlink()

    def between(self, first: datetime, last: datetime) -> pl.LazyFrame:
        """Return at least the moves of this span of time."""
        return _scan(paths) if (paths := self._paths(first, last)) else MOVES.to_frame().lazy()

    def prune(self, lookback: timedelta) -> None:
        """Delete all but the days that were added last, and what the newest block's successors will need."""
        spans = self._spans()
        newest = max((end for _, end in spans.values()), default=_EPOCH)
        days = set()
        for path in sorted(spans, key=lambda path: (path.stat().st_mtime_ns, path), reverse=True):
            start, end = spans[path]
            days.add(start.date())
            if len(days) > DAYS_KEPT and end < newest - lookback:
                path.unlink()

    def _paths(self, first: datetime, last: datetime) -> list[Path]:
        spans = self._spans().items()
        return [path for path, (start, end) in spans if start <= last and end + timedelta(seconds=1) > first]

    def _spans(self) -> dict[Path, tuple[datetime, datetime]]:
        times = {
            path: [_EPOCH + timedelta(seconds=int(part)) for part in path.stem.split("_")[:2]]
            for path in sorted(self.folder.glob("[0-9]*.parquet"))
        }
        return {path: (start, end) for path, (start, end) in times.items()}


def _scan(paths: list[Path]) -> pl.LazyFrame:
    """An earlier release may have written other columns."""
    return pl.scan_parquet(
        paths, schema=MOVES, glob=False, hive_partitioning=False, missing_columns="insert", extra_columns="ignore"
    )


def _write(moves: pl.DataFrame, target: Path) -> None:
    with atomic_file(target) as path:
        moves.write_parquet(path, compression="lz4")  # the follower reads them all for each block
