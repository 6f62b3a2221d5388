"""The loop of `phish follow`: ask for the newest block, screen what is new, and tell what changed."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from time import monotonic

from filelock import FileLock, Timeout

from phish_assets.clock import today
from phish_assets.crawl.context import connect
from phish_assets.engine.policy import load_policy
from phish_assets.errors import PhishError
from phish_assets.follow.delivery import Outlet, Send, webhook
from phish_assets.follow.handover import hand_over
from phish_assets.follow.head import follower_lock, runs_folder
from phish_assets.follow.journal import Journal
from phish_assets.follow.pacing import poll_seconds
from phish_assets.follow.settings import FollowSettings
from phish_assets.follow.tip import Tip
from phish_assets.sources.live.failures import BadRequest, ConfigurationError, OutOfCalls, SourceError, TransientError
from phish_assets.sources.live.settings import LiveSettings
from phish_assets.store.conflicts import require_chain
from phish_assets.store.home import Home
from phish_assets.store.locks import StoreBusy

HANDOVER_EVERY = timedelta(hours=1)  # of the chain's time
_MOST_RUNS = 300  # since the last hand-over, as a fast chain makes many
_QUICK_RETRY = 0.05  # seconds; at the head, a block that one of a provider's nodes lacks is there a moment later
_LONGEST_PAUSE, _PAUSE_WITHOUT_CALLS = 15, 300  # seconds
_REVIEW_SECONDS = 10  # a label, a list or a watched account counts within this time, also without a new block


@dataclass
class Follower:
    """`send` gets each event, and `tell` each message. It runs until `stop` is set or `last_block` is screened."""

    home: Home
    live: LiveSettings
    settings: FollowSettings
    send: Send
    tell: Callable[[str], None] = lambda _: None
    first_block: int | None = None
    last_block: int | None = None
    with_minor: bool = True
    stop: threading.Event = field(default_factory=threading.Event)

    def run(self) -> None:
        """Only a wrong setting raises, or a node that a home has never reached. Other faults are waited out."""
        self._check()
        quick = {"retry_seconds": min(self.live.retry_seconds, _QUICK_RETRY)}
        self._node_only = self.live.model_copy(update={"explorer_url": None, "explorer_api_key": None} | quick)
        with (
            _alone(self.home),
            webhook(self.home, self.settings, self.live, self.with_minor, self.tell) as post,
            ThreadPoolExecutor(1) as self._background,
        ):
            self._journal, printed = Journal(self.home), Outlet(self.home, "stdout", self.send, self.with_minor)
            self._outlets = [post, printed.deliver]
            self._deliver()
            self._pause = 0.0
            while not self.stop.is_set():
                try:
                    self._follow_today()
                except (SourceError, StoreBusy) as error:
                    self._wait_out(error)

    def _check(self) -> None:
        if not self.live.rpc_url:
            raise PhishError("Following the chain needs a node. Set PHISH_RPC_URL.")
        if self.home.is_simulated:
            raise PhishError(f"{self.home.root} holds simulated data. Set PHISH_HOME to another folder for real data.")
        self.home.check_writable()
        require_chain(self.home)
        load_policy(self.home)

    def _wait_out(self, error: PhishError) -> None:
        if isinstance(error, ConfigurationError) or not runs_folder(self.home).exists():
            raise error
        if not self._pause:
            self.tell(f"{error} Waiting; no block will be skipped.")
        longer = min(_LONGEST_PAUSE, 2 * self._pause or max(self.live.retry_seconds / 4, 0.01))
        self._pause = _PAUSE_WITHOUT_CALLS if isinstance(error, OutOfCalls) else longer
        self.stop.wait(self._pause)

    def _follow_today(self) -> None:
        """Follow on one connection, whose calls count towards one day."""
        with connect(self.home, today(), self._node_only) as context:
            tip = Tip(context, self.first_block, self.tell)
            self.first_block = tip.next  # should the connection fail before anything is saved
            interval = self.settings.follow_poll_seconds or poll_seconds(tip.node, tip.best_method)
            self.tell(f"Following {self.home.chain.name} from block {tip.next:,}, asking every {interval:.3g} s.")
            landing: Future[None] | None = None
            landed_at, told_at = tip.blocks.start, -float(_REVIEW_SECONDS)
            while not self.stop.is_set() and context.day == today():
                asked_at = monotonic()
                try:
                    has_changed = tip.advance(self.last_block)
                except (TransientError, BadRequest) as error:
                    self._wait_out(error)
                    continue
                if has_changed or asked_at - told_at > _REVIEW_SECONDS:
                    self._journal.tell(tip.claims(self._journal.told), tip.blocks, tip.is_current)
                    self._deliver()
                    told_at = asked_at
                self._pause = 0
                if tip.runs_since(landed_at) >= _MOST_RUNS or tip.next - landed_at >= self._handover_blocks:
                    if landing:  # so that catching up cannot outrun the store
                        landing.result()
                    landing, landed_at = self._background.submit(self._hand_over), tip.next
                if self.last_block is not None and tip.next > self.last_block:
                    self.stop.set()
                elif tip.is_current:
                    self.stop.wait(asked_at + interval - monotonic())
            if landing:
                landing.result()

    @property
    def _handover_blocks(self) -> int:
        return self.home.chain.blocks_in(HANDOVER_EVERY)

    def _hand_over(self) -> None:
        try:
            with connect(self.home, today(), self._node_only) as context:
                hand_over(context)
        except (SourceError, StoreBusy) as error:
            self.tell(f"{error} The finalized blocks wait for the next hand-over.")
        self._journal.prune()

    def _deliver(self) -> None:
        for deliver in self._outlets:
            deliver(self._journal.last_number)


@contextmanager
def _alone(home: Home) -> Iterator[None]:
    follower_lock(home).parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(follower_lock(home), thread_local=False).acquire(timeout=1)
    except Timeout:
        raise PhishError(f"Another `phish follow` is running on {home.root}.") from None
    with lock:
        yield
