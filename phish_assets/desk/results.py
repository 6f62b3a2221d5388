"""The results of Screen and Scan, each under an address of its own. They are held in memory only."""

import secrets
import threading
from collections import OrderedDict
from typing import Generic, TypeVar

from fastapi import HTTPException

MOST_RESULTS = 50
Result = TypeVar("Result")


class Results(Generic[Result]):
    """The newest results that fit into `most_bytes`, and always the very newest."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._held: OrderedDict[str, tuple[Result, int]] = OrderedDict()
        self._lock = threading.Lock()

    def add(self, result: Result, size: int) -> str:
        """Return the result's id, which nobody can guess."""
        with self._lock:
            self._held[id := secrets.token_urlsafe(12)] = result, size
            while len(self._held) > 1 and self._is_full():
                self._held.popitem(last=False)
        return id

    def __getitem__(self, id: str) -> Result:
        with self._lock:
            if id not in self._held:
                raise HTTPException(
                    404, "This result is gone: the desk holds only the newest, and none past a restart. Ask again."
                )
            self._held.move_to_end(id)
            return self._held[id][0]

    def _is_full(self) -> bool:
        return len(self._held) > MOST_RESULTS or sum(size for _, size in self._held.values()) > self._most_bytes
