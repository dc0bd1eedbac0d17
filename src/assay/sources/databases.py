"""Chooses the reader for a database URL."""

import importlib
from pathlib import Path
from urllib.parse import unquote

from assay.errors import AssayError
from assay.sources.model import Found, ReadContext
from assay.sources.urls import parse_url

_SERVERS = {"postgresql": "postgres", "postgres": "postgres", "mysql": "mysql", "mariadb": "mysql"}
_FILES = {"sqlite": "sqlite", "duckdb": "duckdb_file"}


def find(url: str, context: ReadContext) -> list[Found]:
    scheme = _scheme(url)
    if scheme not in _SERVERS | _FILES:
        raise AssayError(
            f"Assay cannot read {scheme}:// URLs. It reads postgresql://, mysql://, mariadb://, sqlite:/// and "
            "duckdb:///. Download or export other data to a file first."
        )
    reader = importlib.import_module(f"assay.sources.{(_SERVERS | _FILES)[scheme]}")
    tables: list[Found] = reader.find(parse_url(url) if scheme in _SERVERS else _file(url), context)
    return tables


def without_password(url: str) -> str:
    if _scheme(url) in _FILES and ":///" in url:
        return url.partition("?")[0]
    try:
        return parse_url(url).shown
    except AssayError:
        return f"{_scheme(url)}://..."


def _scheme(url: str) -> str:
    return url.partition(":")[0].lower().partition("+")[0]


def _file(url: str) -> Path:
    """As in SQLAlchemy: three slashes before a relative path, and four before an absolute one."""
    location = url.partition("://")[2].partition("?")[0]
    path = Path(unquote(location[1:]))
    if not (location.startswith("/") and path.is_file()):
        raise AssayError(
            f"There is no file at {without_password(url)}. "
            f"Write {_scheme(url)}:///relative/path, or {_scheme(url)}:////absolute/path."
        )
    return path
