"""HTTP to one configured URL: metered, retried, and with its key kept out of every message."""

import logging
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar
from urllib.parse import quote_plus, unquote, urlsplit

import httpx
import tenacity

from phish_assets.sources.live.failures import (
    BadRequest,
    ConfigurationError,
    OutOfCalls,
    SourceError,
    Stop,
    TransientError,
)
from phish_assets.sources.live.meter import Meter
from phish_assets.sources.live.settings import LiveSettings

# These log whole URLs and headers.
logging.getLogger("httpx").setLevel(logging.WARNING)
logging.getLogger("httpcore").setLevel(logging.WARNING)

ATTEMPTS = 6
MOST_UNDER_WAY = 32
_LONGEST_PAUSE = 120

Item = TypeVar("Item")
Answer = TypeVar("Answer")
Failure = TypeVar("Failure", bound=SourceError)


class Endpoint:
    def __init__(self, name: str, url: str, settings: LiveSettings, meter: Meter | None = None, key: str = "") -> None:
        self.name = name
        self.url = httpx.URL(url)
        self.stopped: Stop | None = None
        self._meter = meter
        self._secrets = _secrets(url, key)
        self._backoff = tenacity.wait_exponential(multiplier=settings.retry_seconds)
        self._client = httpx.Client(timeout=settings.request_timeout_seconds)

    def close(self) -> None:
        self._client.close()

    def failure(self, kind: type[Failure], what: str) -> Failure:
        """An error that says `what` this service did. Services echo requests, so all their words come through here."""
        for secret in self._secrets:
            what = what.replace(secret, "***")
        error = kind(f"The {self.name} {' '.join(what.split())[:300].rstrip('.')}.")
        if isinstance(error, Stop):
            self.stopped = self.stopped or error
        return error

    def retrying(self, attempt: Callable[[], Answer]) -> Answer:
        """Return what `attempt` returns, trying it again after each transient error."""
        retry, stop = tenacity.retry_if_exception_type(TransientError), tenacity.stop_after_attempt(ATTEMPTS)
        return tenacity.Retrying(retry=retry, stop=stop, wait=self._pause, reraise=True)(attempt)

    def send(self, query: Mapping[str, Any] | None = None, body: Any = None) -> httpx.Response:
        """One successful GET, or POST of a JSON `body`. Each item of a batch counts as a call."""
        if not self.stopped and self._meter and not self._meter.take(len(body) if isinstance(body, list) else 1):
            raise self.failure(OutOfCalls, f"has had its budget of {self._meter.per_day:,} calls today")
        if self.stopped:
            raise type(self.stopped)(str(self.stopped))
        url = self.url.copy_merge_params(query) if query else self.url
        try:
            reply = self._client.request("GET" if body is None else "POST", url, json=body)
        except httpx.RequestError as error:
            failure: SourceError = self.failure(TransientError, f"did not answer ({type(error).__name__}: {error})")
        else:
            if reply.is_success:
                return reply
            failure = self._status_failure(reply)
        raise failure  # outside `except`, so that no traceback carries the request along

    def json(self, query: Mapping[str, Any] | None = None, body: Any = None) -> Any:
        reply = self.send(query, body)
        try:
            return reply.json()
        except ValueError:
            raise self.failure(TransientError, "answered with something other than JSON") from None

    @contextmanager
    def map_concurrently(self, work: Callable[[Item], Answer], items: Iterable[Item]) -> Iterator[Iterator[Answer]]:
        """Answers in the items' order, with enough calls under way to fill the rate at two seconds' latency."""
        pool = ThreadPoolExecutor(min(MOST_UNDER_WAY, math.ceil(2 * self._meter.per_second)) if self._meter else 1)
        try:
            yield pool.map(work, items)
        finally:
            pool.shutdown(cancel_futures=True)

    def _pause(self, state: tenacity.RetryCallState) -> float:
        error = state.outcome.exception() if state.outcome else None
        asked = error.seconds if isinstance(error, TransientError) else 0
        return max(self._backoff(state), min(asked, _LONGEST_PAUSE))

    def _status_failure(self, reply: httpx.Response) -> SourceError:
        status, headers = reply.status_code, reply.headers
        what = f"answered HTTP {status} {reply.text if 'json' in headers.get('content-type', '') else ''}"
        if status in (401, 403) or (status == 402 and not self._secrets):
            return self.failure(ConfigurationError, f"wants a valid key: it {what}")
        if status == 402 or headers.get("x-credits-remaining") == "0" or "monthly capacity" in what.lower():
            return self.failure(OutOfCalls, what)
        if reply.is_redirect:
            return self.failure(ConfigurationError, "redirects elsewhere. Configure the URL that it has moved to")
        if status < 500 and status not in (408, 429):
            return self.failure(BadRequest, what)
        transient = self.failure(TransientError, what)
        if status == 429:
            transient.seconds = max(_whole(headers.get("retry-after")), _whole(headers.get("x-ratelimit-reset")) / 1000)
        return transient


def _whole(header: str | None) -> int:
    return int(header) if header and header.isdecimal() else 0


def _secrets(url: str, key: str) -> list[str]:
    """The key, and whatever in the URL could be one, longest first."""
    parts = urlsplit(url)
    pieces = [piece for piece in re.split(r"[/&=]", f"{parts.path}/{parts.query}") if len(piece) >= 8]
    given = {key, parts.username or "", parts.password or "", *pieces} - {""}
    spellings = {spelling for secret in given for spelling in (secret, quote_plus(secret), unquote(secret))}
    return sorted(spellings, key=len, reverse=True)
