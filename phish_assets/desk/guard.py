"""Keeps other sites' pages from reading or changing anything, and refuses a large upload before it arrives."""

from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from phish_assets.alerts.settings import ReviewSettings

_LOOPBACK = {"127.0.0.1", "localhost", "[::1]"}
_SAFE_METHODS = {"GET", "HEAD"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # under no-referrer a browser sends our own forms with the origin "null"
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Guard:
    def __init__(self, app: ASGIApp, settings: ReviewSettings) -> None:
        self.app, self.settings = app, settings
        self.hosts = _LOOPBACK | ({_without_port(urlsplit(settings.desk_url).netloc)} if settings.desk_url else set())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = self._refusal(scope["method"], Headers(scope=scope)) if scope["type"] == "http" else None
        await (refusal or self.app)(scope, receive, send_with_headers)

    def _refusal(self, method: str, headers: Headers) -> PlainTextResponse | None:
        host, length = headers.get("host", "").lower(), headers.get("content-length", "")
        # A page can point its own name at this machine, and would then be of our origin.
        if _without_port(host) not in self.hosts:
            return PlainTextResponse(
                "The desk does not answer to this host name. Set PHISH_DESK_URL to allow one.", 400
            )
        is_ours = headers.get("origin") in (None, f"http://{host}", self.settings.desk_url)
        is_from_elsewhere = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        follows_a_link = method in _SAFE_METHODS and headers.get("sec-fetch-dest") == "document"
        if not is_ours or (is_from_elsewhere and not follows_a_link):
            return PlainTextResponse(
                "Another site's page may not use the desk. Behind a proxy, set PHISH_DESK_URL.", 403
            )
        if length.isdecimal() and int(length) > self.settings.desk_upload_mb * 10**6:
            limit = f"An upload may have at most {self.settings.desk_upload_mb:,} MB (PHISH_DESK_UPLOAD_MB)."
            return PlainTextResponse(f"{limit} Use `phish scan` for larger files.", 413)
        return None


def _without_port(host: str) -> str:
    name, _, port = host.rpartition(":")
    return name if port.isdecimal() and name else host
