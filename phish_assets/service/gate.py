"""Lets in only requests that have the key and keep to the rate, and counts them all."""

import hmac
import math
import time

from prometheus_client import CollectorRegistry, Counter, Histogram
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from phish_assets.service.settings import ServiceSettings, is_loopback

HEALTH = "/healthz"  # a load balancer asks without a key
_BURST_SECONDS = 2
_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Gate:
    def __init__(self, app: ASGIApp, settings: ServiceSettings, registry: CollectorRegistry) -> None:
        self.app, self.settings = app, settings
        self._key = settings.api_key.get_secret_value().encode() if settings.api_key else None
        self._burst = max(1.0, _BURST_SECONDS * settings.serve_requests_per_second)
        self._allowance, self._counted_at = self._burst, time.monotonic()
        self._answered = Counter("phish_http_requests", "Requests answered", ["route", "status"], registry=registry)
        self._seconds = Histogram(
            "phish_http_seconds", "Time to answer", ["route"], registry=registry, buckets=_BUCKETS
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, status = time.perf_counter(), 500

        async def send_uncached(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message).update({"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"})
            await send(message)

        try:
            refusal = None if scope["path"] == HEALTH else self._refusal(Headers(scope=scope))
            return await (refusal or self.app)(scope, receive, send_uncached)
        finally:
            route = getattr(scope.get("route"), "path", "none")  # its pattern, which holds no address
            self._answered.labels(route, status).inc()
            self._seconds.labels(route).observe(time.perf_counter() - started)

    def _refusal(self, headers: Headers) -> JSONResponse | None:
        settings, length = self.settings, headers.get("content-length", "")
        if self._key:
            scheme, _, token = headers.get("authorization", "").partition(" ")
            given = token.strip() if scheme.lower() == "bearer" else headers.get("x-api-key", "")
            if not hmac.compare_digest(given.encode("latin-1"), self._key):
                return _refused(
                    401, "Send PHISH_API_KEY as `Authorization: Bearer KEY`.", {"WWW-Authenticate": "Bearer"}
                )
        elif not is_loopback(_without_port(headers.get("host", ""))):  # a web page can point its name at this machine
            return _refused(400, "Without PHISH_API_KEY the service answers only to localhost.")
        if length.isdecimal() and int(length) > settings.serve_body_mb * 10**6:
            return _refused(413, f"A body may have at most {settings.serve_body_mb:,} MB (PHISH_SERVE_BODY_MB).")
        rate, moment = settings.serve_requests_per_second, time.monotonic()
        self._allowance = min(self._burst, self._allowance + (moment - self._counted_at) * rate)
        self._counted_at = moment
        if self._allowance < 1:
            detail = f"At most {rate:g} requests a second are answered (PHISH_SERVE_REQUESTS_PER_SECOND)."
            return _refused(429, detail, {"Retry-After": str(math.ceil((1 - self._allowance) / rate))})
        self._allowance -= 1
        return None


def _without_port(host: str) -> str:
    return host if host.endswith("]") else host.rpartition(":")[0] or host


def _refused(status: int, detail: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"detail": detail}, status, headers)
