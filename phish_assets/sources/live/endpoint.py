"""HTTP to one configured URL: metered, retried, and with its key kept out of every message."""

import json
import logging
import math
import re
import ssl
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar
from urllib.parse import quote_plus, unquote, urlsplit

import httpx
import msgspec
import tenacity

from phish_assets.sources.live.failures import (
    BadRequest,
    ConfigurationError,
    OutOfCalls,
    QueryTimeout,
    SourceError,
    Stop,
    TransientError,
    failure_kind,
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
    """A `meter` keeps a rate and a budget across processes. Without one, `per_second` spaces this object's requests."""

    def __init__(
        self,
        name: str,
        url: str,
        settings: LiveSettings,
        meter: Meter | None = None,
        key: str = "",
        per_second: float = math.inf,
    ) -> None:
        self.name = name
        self.url = httpx.URL(url)
        self.stopped: Stop | None = None
        self.forbidden: type[SourceError] = ConfigurationError  # what HTTP 403 means from this service
        self._meter = meter
        self._interval, self._free_at = 1 / per_second, 0.0
        self._secrets = _secrets(url, key)
        self._backoff = tenacity.wait_exponential(multiplier=settings.retry_seconds)
        self._client = httpx.Client(timeout=settings.request_timeout_seconds, verify=_certificates())

    def close(self) -> None:
        self._client.close()

    def redacted(self, text: str) -> str:
        """Return the text with stars for the key."""
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text

    def failure(self, kind: type[Failure], what: str) -> Failure:
        """Return an error that says `what` this service did, without the key: services echo requests."""
        error = kind(f"The {self.name} {' '.join(self.redacted(what).split())[:300].rstrip('.')}.")
        if isinstance(error, Stop):
            self.stopped = self.stopped or error
        return error

    def retrying(self, attempt: Callable[[], Answer], unless: tuple[type[Exception], ...] = ()) -> Answer:
        """Return what `attempt` returns, trying it again after each transient error that is not among `unless`."""
        retry = tenacity.retry_if_exception_type(TransientError) & tenacity.retry_if_not_exception_type(unless)
        stop = tenacity.stop_after_attempt(ATTEMPTS)
        return tenacity.Retrying(retry=retry, stop=stop, wait=self._pause, reraise=True)(attempt)

    def send(
        self, query: Mapping[str, Any] | None = None, body: Any = None, cost: int = 1, headers: Mapping[str, str] = {}
    ) -> bytes:
        """Return the content of the reply to one GET, or to a POST of a `body`, which counts as `cost` calls.

        The body is sent as JSON. Bytes are taken to be JSON already.
        """
        if not self.stopped and self._meter and not self._meter.take(cost):
            raise self.failure(OutOfCalls, f"has had {self._meter.limit_reached(cost)}")
        if self.stopped:
            raise type(self.stopped)(str(self.stopped))
        url = self.url.copy_merge_params(query) if query else self.url
        if body is not None:
            body = body if isinstance(body, bytes) else msgspec.json.encode(body)
            headers = {"content-type": "application/json", **headers}
        time.sleep(max(0, self._free_at - time.monotonic()))
        try:
            with self._client.stream("GET" if body is None else "POST", url, content=body, headers=headers) as reply:
                if reply.is_success:
                    # A reply that holds its content is freed only by the garbage collector, and blocks are large.
                    return b"".join(reply.iter_bytes())
                reply.read()
        except httpx.RequestError as error:
            kind = QueryTimeout if isinstance(error, httpx.ReadTimeout) else TransientError
            failure: SourceError = self.failure(kind, f"did not answer ({type(error).__name__}: {error})")
        else:
            failure = self._status_failure(reply)
        finally:
            self._free_at = time.monotonic() + self._interval
        raise failure  # outside `except`, so that no traceback carries the request along

    def json(self, query: Mapping[str, Any]) -> Any:
        """Return the JSON that a GET is answered with."""
        reply = self.send(query)
        try:
            return json.loads(reply)
        except ValueError:
            raise self.failure(TransientError, "answered with something other than JSON") from None

    def decoded(self, shape: Any, body: Any, cost: int) -> Any:
        """Return the answer to a POST, decoded straight into a msgspec type."""
        reply = self.send(body=body, cost=cost)
        try:
            return msgspec.json.decode(reply, type=shape)
        except (ValueError, msgspec.MsgspecError) as error:
            raise self.failure(TransientError, f"sent a malformed reply: {error}") from None

    @contextmanager
    def map_concurrently(
        self, work: Callable[[Item], Answer], items: Iterable[Item], calls_each: int = 1
    ) -> Iterator[Iterator[Answer]]:
        """Yield the answers in the items' order, with enough calls under way to fill the rate at 2 s of latency."""
        under_way = min(MOST_UNDER_WAY, 2 * self._meter.per_second) if self._meter else 1
        pool = ThreadPoolExecutor(math.ceil(under_way / calls_each))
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
        is_text = "html" not in headers.get("content-type", "") and not reply.text.lstrip().startswith("<")
        what = f"answered HTTP {status} {reply.text[:2_000] if is_text else ''}"
        by_words = failure_kind(what, BadRequest)
        if status == 401 or (status == 402 and not self._secrets):
            return self.failure(ConfigurationError, f"wants a valid key: it {what}")
        if status == 402 or headers.get("x-credits-remaining") == "0" or by_words is OutOfCalls:
            return self.failure(OutOfCalls, what)
        if reply.is_redirect:
            return self.failure(ConfigurationError, "redirects elsewhere. Configure the URL that it has moved to")
        if status < 500 and status not in (408, 429) and not issubclass(by_words, TransientError):
            kind = self.forbidden if status == 403 else BadRequest
            return self.failure(kind, f"wants a valid key: it {what}" if kind is ConfigurationError else what)
        transient = self.failure(
            QueryTimeout if status in (504, 524) or by_words is QueryTimeout else TransientError, what
        )
        if status == 429:
            transient.seconds = max(_whole(headers.get("retry-after")), _whole(headers.get("x-ratelimit-reset")) / 1000)
        return transient


@cache
def _certificates() -> ssl.SSLContext:
    """Return the trusted certificates, which take longer to load than a local node takes to answer."""
    return httpx.create_ssl_context()


def _whole(header: str | None) -> int:
    return int(header) if header and header.isdecimal() else 0


def _secrets(url: str, key: str) -> list[str]:
    """Return the key, and whatever in the URL could be one, longest first."""
    parts = urlsplit(url)
    pieces = [piece for piece in re.split(r"[/&=]", f"{parts.path}/{parts.query}") if len(piece) >= 8]
    given = {key, parts.username or "", parts.password or "", *pieces} - {""}
    spellings = {spelling for secret in given for spelling in (secret, quote_plus(secret), unquote(secret))}
    return sorted(spellings, key=len, reverse=True)
