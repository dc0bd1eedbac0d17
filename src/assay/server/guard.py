"""The middleware of every request. It refuses large and cross-site ones, adds safe headers, and writes the log."""

import logging
import time
import traceback
from collections.abc import Callable

from fastapi import Request, Response
from starlette.datastructures import MutableHeaders
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from assay.report.text import printable
from assay.server.console import MOST_BYTES_AT, refusal_page
from assay.server.metrics import Metrics
from assay.server.problems import problem, too_large
from assay.workspace.protocol import MOST_REQUEST_BYTES, PREFIX

log = logging.getLogger("assay.server")
_READING = ("GET", "HEAD", "OPTIONS")
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class RequestGuard:
    def __init__(self, app: ASGIApp, metrics: Metrics, on_change: Callable[[], None]) -> None:
        self._app = app
        self._metrics = metrics
        self._on_change = on_change

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if scope["path"].startswith(f"{PREFIX}/"):  # still percent-encoded, so that a slash in a name is no separator
            scope["path"] = scope["raw_path"].decode("latin-1")
        request = Request(scope)
        started = time.perf_counter()
        status = 0

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                if device_cookie := getattr(request.state, "device_cookie", None):
                    headers.append("Set-Cookie", device_cookie)
            await send(message)

        try:
            most = MOST_BYTES_AT.get(scope["path"], MOST_REQUEST_BYTES)
            answer = _refusal(request, most) or RequestBodyLimitMiddleware(self._app, most)
            await answer(scope, receive, send_with_headers)
        except Exception as error:
            # The error's message is left out, since it may quote what was sent.
            log.error("%s at\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)).rstrip())
            if not status:
                answer = _problem(request, 500, "The server failed. Its log says where.")
                await answer(scope, receive, send_with_headers)
        if request.method not in _READING and status < 400:
            self._on_change()
        return self._record(request, status, time.perf_counter() - started)

    def _record(self, request: Request, status: int, seconds: float) -> None:
        """Logs the route's name rather than the path, in which a user may have typed a URL with its password."""
        route = getattr(request.scope.get("route"), "name", "-")
        self._metrics.observe(route, status, seconds)
        if route != "health":
            address = request.client.host if request.client else "-"
            user = getattr(request.state, "user", "-")
            log.info("%s %s %s %d %.0f ms", printable(address), printable(user), route, status, seconds * 1000)


def _problem(request: Request, status: int, message: str) -> Response:
    return refusal_page(request, status, message) or problem(status, message)


def _refusal(request: Request, most_bytes: int) -> Response | None:
    if int(request.headers.get("content-length", 0)) > most_bytes:
        return _problem(request, 413, too_large(most_bytes))
    if request.method not in _READING and _is_from_another_site(request):
        return _problem(request, 403, "Pages of other sites cannot make changes here.")
    return None


def _is_from_another_site(request: Request) -> bool:
    """A browser adds remembered credentials to a request from any site, but it also says where the request began."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")
