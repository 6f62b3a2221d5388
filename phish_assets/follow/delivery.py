"""Delivers the journal's events in order. A kill may repeat the ones under way, with the same ids, and loses none."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime

from standardwebhooks import Webhook

from phish_assets.errors import PhishError
from phish_assets.files import atomic_file
from phish_assets.follow.head import head_folder
from phish_assets.follow.journal import events_between, last_number
from phish_assets.follow.settings import FollowSettings
from phish_assets.sources.live.endpoint import Endpoint
from phish_assets.sources.live.settings import LiveSettings
from phish_assets.store.home import Home

_AT_ONCE = 1_000  # events that are read together
_LONGEST_PAUSE = 60  # seconds
_LAST_WORDS = 5  # seconds that the webhook gets to finish once the follower stops
_DIGITS = 20

Send = Callable[[str, str], None]  # is given an event's id and its JSON


class Outlet:
    """One receiver, and the number of the last event that it has had. A new one starts with the next event."""

    def __init__(self, home: Home, name: str, send: Send, with_minor: bool) -> None:
        self._home, self._send, self._with_minor = home, send, with_minor
        self._position = head_folder(home) / f"{name}.position"
        if not self._position.exists():
            with atomic_file(self._position) as path:
                path.write_text(f"{last_number(home):0{_DIGITS}d}")
        self._delivered = min(int(self._position.read_text()), last_number(home))

    def deliver(self, last: int) -> None:
        """Send the events up to this number."""
        with self._position.open("r+b", buffering=0) as position:
            while self._delivered < last:
                end = min(last, self._delivered + _AT_ONCE)
                for number, event in events_between(self._home, self._delivered, end):
                    if self._with_minor or not event["minor"]:
                        self._send(event["id"], json.dumps(event))
                    self._delivered = number
                    position.seek(0)
                    position.write(b"%0*d" % (_DIGITS, number))  # one small write, which a kill cannot cut
                self._delivered = end


@contextmanager
def webhook(
    home: Home, settings: FollowSettings, live: LiveSettings, with_minor: bool, tell: Callable[[str], None]
) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with the newest event's number. A slow or dead webhook never holds up the caller."""
    if not settings.event_webhook_url:
        yield lambda last: None
        return
    if not settings.event_webhook_secret:
        raise PhishError(
            "PHISH_EVENT_WEBHOOK_URL needs PHISH_EVENT_WEBHOOK_SECRET, which signs the events. "
            "Make one with: echo whsec_$(openssl rand -base64 32)"
        )
    signer = Webhook(settings.event_webhook_secret.get_secret_value().strip())
    with closing(Endpoint("event webhook", settings.event_webhook_url.get_secret_value(), live)) as endpoint:

        def post(id: str, body: str) -> None:
            moment = datetime.now(UTC).replace(microsecond=0)
            signed = {"id": id, "timestamp": str(int(moment.timestamp())), "signature": signer.sign(id, moment, body)}
            endpoint.stopped = None  # a receiver that refuses us may be mended while we wait
            endpoint.send(body=body.encode(), headers={f"webhook-{name}": text for name, text in signed.items()})

        courier = _Courier(Outlet(home, "webhook", post, with_minor), live.retry_seconds, tell)
        courier.start()
        try:
            yield courier.notify
        finally:
            courier.finish()


class _Courier(threading.Thread):
    def __init__(self, outlet: Outlet, first_pause: float, tell: Callable[[str], None]) -> None:
        super().__init__(daemon=True)
        self._outlet, self._first_pause, self._tell = outlet, max(first_pause, 0.01), tell
        self._last, self._news, self._closing = 0, threading.Event(), threading.Event()

    def notify(self, last: int) -> None:
        self._last = last
        self._news.set()

    def finish(self) -> None:
        self._closing.set()
        self._news.set()
        self.join(_LAST_WORDS)

    def run(self) -> None:
        pause, is_last_round = 0.0, False
        while not is_last_round:
            if pause:
                self._closing.wait(pause)
            else:
                self._news.wait()
            self._news.clear()
            is_last_round = self._closing.is_set()
            try:
                self._outlet.deliver(self._last)
                pause = 0
            except (PhishError, OSError, RuntimeError) as error:  # the last is httpx's, once its client is closed
                if not pause:
                    self._tell(f"{error} Its events wait, and are tried again.")
                pause = min(_LONGEST_PAUSE, 2 * pause or self._first_pause)
