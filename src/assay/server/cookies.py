"""The server's cookies, and signing in with a password from a device that a cookie identifies."""

from typing import Any

from fastapi import Request, Response

from assay.workspace.access.authentication import device_cookie, name_digest, password_user
from assay.workspace.protocol import is_loopback

_DEVICE_SECONDS = 400 * 86_400
"""The longest that browsers keep a cookie."""


def cookie(request: Request, name: str) -> str:
    return request.cookies.get(_prefix(request) + name, "")


def set_cookie(request: Request, response: Response, name: str, value: str, seconds: int) -> None:
    prefix = _prefix(request)
    response.set_cookie(prefix + name, value, seconds, secure=bool(prefix), httponly=True, samesite="lax")


def checked_user(request: Request, name: str, password: str) -> Any:
    """Checks a password, and returns the user's row. A device that is new to them gets its cookie with the reply."""
    key = f"assay-device-{name_digest(name)}"
    address = request.client.host if request.client else ""
    shown = cookie(request, key)
    user = password_user(request.app.state.database, name, password, address, shown)
    if (valid := device_cookie(user, shown)) != shown:
        carrier = Response()
        set_cookie(request, carrier, key, valid, _DEVICE_SECONDS)
        request.state.device_cookie = carrier.headers["Set-Cookie"]  # the guard adds it to the route's reply
    return user


def _prefix(request: Request) -> str:
    """Browsers let no other host set a cookie that starts with `__Host-`. It needs TLS, which loopback may lack."""
    return "" if request.url.scheme == "http" and is_loopback(request.url.hostname or "") else "__Host-"
