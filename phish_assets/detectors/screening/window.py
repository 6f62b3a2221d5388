"""The recent payments that later blocks are judged against: Parquet files, each named for the time that it spans."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import polars as pl

from phish_assets.detectors.lookalikes import LOOKBACK
from phish_assets.files import atomic_file

DAYS_KEPT = 8  # so that a gap which a later night fills still has its neighbours
_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001


@dataclass(frozen=True)
class Window:
    folder: Path

    def add(self, rows: pl.DataFrame) -> None:
        """Keep rows that have a `block_time`. Rows that come twice are kept twice, and readers must not mind."""
        rows = rows.drop_nulls("block_time")
        if rows.is_empty():
            return
        seconds = rows["block_time"].dt.epoch("s")
        name = f"{seconds.min()!s}_{seconds.max()!s}_{rows.height}.parquet"
        with atomic_file(self.folder / name) as path:
            rows.write_parquet(path, compression_level=1, statistics=False)

    def scan(self, first: datetime, last: datetime) -> pl.LazyFrame | None:
        """Return at least the rows of this span of time, or None if there are none."""
        paths = [
            path for path, (start, end) in self._spans().items() if start <= last and end + timedelta(seconds=1) > first
        ]
        return pl.scan_parquet(paths, glob=False, hive_partitioning=False) if paths else None

    def prune(self) -> None:
        """Delete all but the days that were added last, and what the newest block's successors will need."""
        spans = self._spans()
        newest = max((end for _, end in spans.values()), default=_EPOCH)
        days = set()
        for path in sorted(spans, key=lambda path: (path.stat().st_mtime_ns, path), reverse=True):
            start, end = spans[path]
            days.add(start.date())
            if len(days) > DAYS_KEPT and end < newest - LOOKBACK:
                path.unlink()

    def _spans(self) -> dict[Path, tuple[datetime, datetime]]:
        times = {
            path: [_EPOCH + timedelta(seconds=int(part)) for part in path.stem.split("_")[:2]]
            for path in sorted(self.folder.glob("[0-9]*.parquet"))
        }
        return {path: (start, end) for path, (start, end) in times.items()}
