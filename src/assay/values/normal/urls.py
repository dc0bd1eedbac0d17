"""Normal forms of web addresses."""

import re
from typing import NamedTuple

from assay.values.classes import CLASSES

# `urlsplit` would not do: it drops a bare ? or #, and tabs wherever they stand.
_URL = re.compile(
    r"(?:(?P<scheme>(?i:https?|ftps?|wss?))://(?P<user>[^\s/?#@]*@)?)?"
    r"(?P<host>[^\s/?#@:\[\]\\]{1,253}|\[[0-9a-fA-F:.]+\])(?::(?P<port>[0-9]{1,5}))?"
    r"(?P<rest>(?P<path>/[^\s?#]*)?(?:\?(?P<query>[^\s#]*))?(?:#(?P<fragment>\S*))?)"
)
_USUAL_PORTS = {"http": "80", "https": "443", "ftp": "21", "ws": "80", "wss": "443"}


class Url(NamedTuple):
    text: str
    scheme: str | None
    host: str
    port: str | None
    path: str
    query: str | None
    fragment: str | None


def normal_url(text: str, default_scheme: str | None = None) -> Url | None:
    """Makes only changes that lead to the same page: to the case of scheme and host, a usual port, an empty path."""
    if not (found := _URL.fullmatch(text.strip())):
        return None
    host = found["host"].lower()
    scheme = (found["scheme"] or "").lower() or default_scheme
    port = found["port"]
    is_local = found["scheme"] and re.fullmatch(r"[\w.-]+|\[.*\]", host)
    if not (is_local or CLASSES["domain"].accepts(host)) or int(port or 0) > 65_535:
        return None
    if port == _USUAL_PORTS.get(scheme or ""):
        port = None
    start = f"{scheme}://{found['user'] or ''}" if scheme else ""
    root = "/" if scheme and not found["path"] else ""
    place = f"{host}:{port}" if port else host
    whole = f"{start}{place}{root}{found['rest']}"
    return Url(whole, scheme, host, port, found["path"] or "/", found["query"], found["fragment"])
