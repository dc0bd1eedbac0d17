"""Chooses the reader for a database URL."""

import importlib
from pathlib import Path
from urllib.parse import unquote

from assay.errors import AssayError
from assay.sources.databases.urls import DatabaseUrl, parse_url
from assay.sources.model import Found, ReadContext

_SERVERS = {"postgresql": "postgres", "postgres": "postgres", "mysql": "mysql", "mariadb": "mysql"}
_FILES = {"sqlite": "sqlite", "duckdb": "duckdb"}


def find(url: str, context: ReadContext) -> list[Found]:
    module, place = resolve(url)
    if isinstance(place, Path) and not place.is_file():
        raise _no_file(url)
    tables: list[Found] = importlib.import_module(f"assay.sources.databases.{module}.reader").find(place, context)
    return tables


def resolve(url: str) -> tuple[str, DatabaseUrl | Path]:
    """The module for this kind of database, and where the database is."""
    scheme = _scheme(url)
    if scheme in _SERVERS:
        return _SERVERS[scheme], parse_url(url)
    if scheme not in _FILES:
        raise AssayError(
            f"Assay cannot read {scheme}:// URLs. It reads postgresql://, mysql://, mariadb://, sqlite:/// and "
            "duckdb:///. Download or export other data to a file first."
        )
    # As in SQLAlchemy: three slashes before a relative path, and four before an absolute one.
    location = url.partition("://")[2].partition("?")[0]
    if not location.startswith("/"):
        raise _no_file(url)
    return _FILES[scheme], Path(unquote(location[1:]))


def without_password(url: str) -> str:
    if _scheme(url) in _FILES and ":///" in url:
        return url.partition("?")[0]
    try:
        return parse_url(url).shown
    except AssayError:
        return f"{_scheme(url)}://..."


def _scheme(url: str) -> str:
    return url.partition(":")[0].lower().partition("+")[0]


def _no_file(url: str) -> AssayError:
    return AssayError(
        f"There is no file at {without_password(url)}. "
        f"Write {_scheme(url)}:///relative/path, or {_scheme(url)}:////absolute/path."
    )
