"""What the desk keeps in memory, so that the queue and labels never wait for a night that holds the store.

A label is safe once it has landed, which takes no lock. It shows at once, and is loaded when the store is free.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import date

import polars as pl

from phish_assets.clock import today
from phish_assets.review.feedback import current_labels
from phish_assets.review.queue import Queue, alert_nights, under_labels
from phish_assets.review.victims import recent_watch_hits
from phish_assets.store.home import Home
from phish_assets.store.landing import Batch
from phish_assets.store.load import load_file
from phish_assets.store.locks import StoreBusy, locked
from phish_assets.store.warehouse import named_query, query, reading, writing

POLL_SECONDS = 0.2
QUIET_SECONDS = 3  # without a label, before the report is written again
MOST_NIGHTS = 4  # whose alerts are kept

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Copy:
    """The store at one moment. It stays good while only labels are added: `fingerprint` covers all the rest."""

    fingerprint: tuple[object, ...]
    nights: list[date]
    queues: dict[date | None, Queue]
    standings: pl.DataFrame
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
            query(home, "FROM standings_on(DATE 'infinity')"),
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
            newest = max(copy.label_batches, default="").partition("/")[0]
            for day in self.home.landing.glob("[0-9]*"):
                for folder in day.iterdir() if day.name >= newest else ():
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

    def standings(self, addresses: list[str]) -> pl.DataFrame:
        """Return a row of `standings_on` for each address, under the labels of now."""
        wanted = pl.DataFrame({"address": addresses}, {"address": pl.String}).unique(maintain_order=True)
        rows = wanted.join(self.copy.standings, on="address", how="left", maintain_order="left")
        return under_labels(rows.with_columns(pl.col("listing").fill_null("find")), current_labels(self.history()))

    @contextmanager
    def labelling(self) -> Iterator[None]:
        """Land labels within this block: one analyst at a time, so that each sees what the other has just said."""
        self.history()
        with self._memory:
            yield
            self._labelled_at = time.monotonic()

    def load_labels(self, home: Home | None = None) -> bool:
        """Load the labels that have landed, and return whether the store was free for that."""
        with suppress(StoreBusy):
            self._load(home)
            return True
        return False

    def _load(self, home: Home | None = None) -> None:
        self.history()
        home = home or self.home
        if not self._unloaded or home.is_read_only:
            return
        with locked(home, "desk"):  # a second thread waits for the first, and then finds nothing left
            if batches := set(self._unloaded):
                with writing(home) as connection:
                    for batch in batches:
                        for part in batch.parts:
                            load_file(connection, batch, part)
                self._unloaded -= batches

    def sync(self) -> None:
        """Renew the copy if anything but labels has changed in the store."""
        with self._syncing:
            if self._copy and self._file_state == self._stat():
                return
            with reading(self.home):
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
        if is_due and self.load_labels():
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
        threads = [threading.Thread(target=keep, args=chores) for chores in ([self.sync, self._load], [self._report])]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
            for thread in threads:
                thread.join()
            self._attempt(lambda: self._report(0))
