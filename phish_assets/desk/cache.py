"""What the desk keeps in memory, so that the queue and labels never wait for a night that holds the store.

A label is safe once it has landed, which takes no lock. It shows at once, and is loaded when the store is free.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import date, timedelta

import polars as pl

from phish_assets.alerts.labels import current_labels
from phish_assets.alerts.queue import Queue, alert_nights
from phish_assets.alerts.victims import recent_watch_hits
from phish_assets.clock import today
from phish_assets.detectors.standings import Standings
from phish_assets.store.home import Home
from phish_assets.store.landing import Batch
from phish_assets.store.load import load_file
from phish_assets.store.locks import StoreBusy
from phish_assets.store.standings import load_standings
from phish_assets.store.warehouse import named_query, query, reading, writing

POLL_SECONDS = 0.2
QUIET_SECONDS = 3  # without a label, before the report is written again
LAST_WAIT_SECONDS = 5  # for the store, as the desk stops; after that the next run loads the labels
MOST_NIGHTS = 4  # whose alerts are kept

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Copy:
    """The store at one moment. It stays good while only labels are added: `fingerprint` covers all the rest."""

    fingerprint: tuple[object, ...]
    nights: list[date]
    queues: dict[date | None, Queue]
    standings: Standings
    watched: set[str]
    watch_hits: pl.DataFrame
    history: pl.DataFrame
    label_batches: set[str]
    later: set[str] = field(default_factory=set)  # the other batches that have been looked into for labels

    @classmethod
    def of(cls, home: Home, fingerprint: tuple[object, ...]) -> "Copy":
        nights = alert_nights(home)
        return cls(
            fingerprint,
            nights,
            {None: Queue.of(home)} if nights else {},
            load_standings(home),
            set(query(home, "SELECT address FROM watchlist")["address"]),
            recent_watch_hits(home, nights[-1] if nights else today()),
            query(home, "FROM label_history"),
            set(query(home, "SELECT DISTINCT batch FROM reviews_facts")["batch"]),
        )


class Cache:
    """`home` must give up quickly on a busy store. `problems` has what keeps failing in the background."""

    def __init__(self, home: Home, on_labels: Callable[[], object]) -> None:
        self.home, self._on_labels = home, on_labels
        self.problems: dict[object, str] = {}
        self._copy: Copy | None = None
        self._history = pl.DataFrame()
        self._labelled: tuple[pl.DataFrame, Standings] | None = None  # the standings under that history
        self._file_state: object = None
        self._labelled_at = self._reported_at = 0.0
        self._unloaded: set[Batch] = set()
        self._memory, self._syncing = threading.RLock(), threading.Lock()

    @property
    def copy(self) -> Copy:
        if self._copy is None:
            self.sync()
        assert self._copy is not None
        return self._copy

    def history(self) -> pl.DataFrame:
        """Return `label_history`, with the statements that have landed but are not in the copy."""
        copy = self.copy
        with self._memory:
            copy = self._copy or copy
            # A label lands under the date on which it is given, so only the first look goes further back.
            since = str(today() - timedelta(1)) if copy.later else max(copy.label_batches, default="").partition("/")[0]
            for day in self.home.landing.glob("[0-9]*"):
                for folder in day.iterdir() if day.name >= since else ():
                    if (id := f"{day.name}/{folder.name}") not in copy.later and id not in copy.label_batches:
                        if (path := Batch(folder).path("reviews")).exists():
                            self._history = pl.concat([self._history, pl.read_parquet(path, glob=False)], rechunk=True)
                            self._unloaded.add(Batch(folder))
                        copy.later.add(id)
            return self._history

    def queue(self, night: date | None = None) -> Queue:
        """Return a night under the labels of now. Only the first look at an older night visits the store."""
        queues = self.copy.queues
        if (queue := queues.get(night)) is None:
            queue = Queue.of(self.home, night)
            with self._memory:
                for older in [key for key in queues if key][: 1 - MOST_NIGHTS]:
                    del queues[older]
                queues[night] = queue
        return queue.with_labels(current_labels(self.history()))

    def standings(self) -> Standings:
        """Return what is said of each address, under the labels of now."""
        self.history()
        with self._memory:
            history, copy = self._history, self._copy
            if not self._labelled or self._labelled[0] is not history:
                assert copy is not None
                self._labelled = history, copy.standings.with_labels(current_labels(history))
            return self._labelled[1]

    @contextmanager
    def labelling(self) -> Iterator[None]:
        """Land labels within this block: one analyst at a time, so that each sees what the other has just said."""
        self.history()
        with self._memory:
            yield
            self._labelled_at = time.monotonic()

    def load_labels(self, wait_seconds: float = 0) -> None:
        """Load the labels that have landed. A waiting writer holds up new readers, so by default it gives up."""
        self.history()
        if (batches := set(self._unloaded)) and not self.home.is_read_only:
            with writing(replace(self.home, lock_timeout_seconds=wait_seconds)) as connection:
                for batch in batches:
                    for part in batch.parts:
                        load_file(connection, batch, part)
            self._unloaded -= batches

    def sync(self, home: Home | None = None) -> None:
        """Renew the copy if anything but labels has changed in the store. Another `home` may wait longer for it."""
        with self._syncing:
            if self._copy and self._file_state == self._stat():
                return
            with reading(home or self.home):
                state, fingerprint = self._stat(), query(self.home, named_query("desk_fingerprint")).row(0)
                if not self._copy or fingerprint != self._copy.fingerprint:
                    copy = Copy.of(self.home, fingerprint)
                    with self._memory:
                        self._copy, self._history = copy, copy.history
            self._file_state = state

    def _stat(self) -> object:
        files = self.home.root.glob(f"{self.home.warehouse.name}*")
        return sorted((path.name, path.stat().st_mtime_ns, path.stat().st_size) for path in files if path.is_file())

    def _report(self, quiet_seconds: float = QUIET_SECONDS) -> None:
        labelled_at = self._labelled_at
        is_due = labelled_at > self._reported_at and time.monotonic() - labelled_at >= quiet_seconds
        if is_due:
            self.load_labels()
            self._on_labels()
            self._reported_at = labelled_at

    def _attempt(self, *chores: Callable[[], object]) -> None:
        """A busy store is tried again at the next poll. Any other failure is shown on every page while it lasts."""
        for chore in chores:
            try:
                chore()
                self.problems.pop(chore, None)
            except (StoreBusy, FileNotFoundError):  # a file of the store's may go while we look at it
                pass
            except Exception as error:
                if chore not in self.problems:
                    _log.exception("The desk could not follow the store")
                self.problems[chore] = str(error)

    @contextmanager
    def kept_current(self) -> Iterator[None]:
        """Follow the store in the background, and at the end finish what the last labels left to do."""
        stop = threading.Event()

        def keep(*chores: Callable[[], object]) -> None:
            while not stop.wait(POLL_SECONDS):
                self._attempt(*chores)

        self._attempt(self.sync)
        threads = [
            threading.Thread(target=keep, args=chores) for chores in ([self.sync, self.load_labels], [self._report])
        ]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
            for thread in threads:
                thread.join()
            self._attempt(lambda: self.load_labels(LAST_WAIT_SECONDS), lambda: self._report(0))
