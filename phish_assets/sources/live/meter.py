"""Keeps calls within a rate and a daily budget, across threads, processes and reruns."""

import sqlite3
import threading
import time
from collections import deque
from datetime import date
from pathlib import Path

# The service times calls as they arrive, so leave room for one to be slower on its way than the next.
_SLOWDOWN = 1.05

_RESERVE = """
UPDATE calls SET made = made + :count, free_at = min(max(free_at, :now), :now + :longest_queue) + :seconds
WHERE service = :service AND day = :day AND made + :count <= :budget
RETURNING free_at - :seconds
"""


class Meter:
    """The count is in a SQLite file, so that `phish score` shares it with a running crawl and a kill loses none."""

    def __init__(self, path: Path, service: str, day: date, per_second: float, per_day: int) -> None:
        self.per_second, self.per_day = per_second, per_day
        self.made = 0  # through this object
        self.allowed = per_day  # the most that may be, for a task that gets only a share of the day's calls
        self._interval = _SLOWDOWN / per_second
        self._at_once = max(1, int(per_second))
        self._recent: deque[float] = deque(maxlen=self._at_once)
        self._row = {"service": service, "day": day.isoformat()}
        self._turn = threading.Lock()
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
        self._file.executescript(
            "PRAGMA synchronous = OFF;"
            "CREATE TABLE IF NOT EXISTS calls (service, day, made, free_at, PRIMARY KEY (service, day))"
        )
        self._file.execute("INSERT OR IGNORE INTO calls VALUES (:service, :day, 0, 0)", self._row)

    def close(self) -> None:
        self._file.close()

    def left(self) -> int:
        with self._turn:
            count = "SELECT made FROM calls WHERE service = :service AND day = :day"
            made_today = int(self._file.execute(count, self._row).fetchall()[0][0])
            return max(0, min(self.per_day - made_today, self.allowed - self.made))

    def limit_reached(self, count: int) -> str:
        """Return which limit has no room for `count` more calls."""
        if self.made + count > self.allowed < self.per_day:
            return f"the {self.allowed:,} calls that were set aside for this"
        return f"its budget of {self.per_day:,} calls today"

    def take(self, count: int = 1) -> bool:
        """Wait for the turn of `count` calls. Return False if the budget has no room for them."""
        with self._turn:
            if self.made + count > self.allowed:
                return False
            seconds = count * self._interval
            # A queue longer than this can only mean that the clock was set back.
            request = {"count": count, "seconds": seconds, "longest_queue": 10 * max(1, seconds), "now": time.time()}
            reserved = self._file.execute(_RESERVE, self._row | request | {"budget": self.per_day}).fetchall()
            if not reserved:
                return False
            time.sleep(max(0, reserved[0][0] - time.time()))
            # A batch, or a call that left late because this process stalled, must not crowd a second either.
            if (excess := len(self._recent) + min(count, self._at_once) - self._at_once) > 0:
                time.sleep(max(0, self._recent[excess - 1] + self._at_once * self._interval - time.monotonic()))
            self._recent.extend([time.monotonic()] * count)
            self.made += count
            return True
