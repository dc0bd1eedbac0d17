"""Turns what a user has named into a connector. Nothing else makes one, so no database can escape a run's limits."""

import pkgutil
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from assay import reach
from assay.errors import AssayError
from assay.sources.databases import kinds
from assay.sources.databases.connector import Connector
from assay.sources.databases.urls import DatabaseUrl, parse_url, without_password

_SIGNATURE_BYTES = 64


def connector_at(location: str | Path) -> Connector[Any]:
    """Returns the connector for a URL, or for the path of a database file. The file need not exist yet."""
    reach.current.admit(location)
    kind, place = _resolved_url(location) if isinstance(location, str) else _resolved_path(location)
    connector: Connector[Any] = pkgutil.resolve_name(kind.connector)(kind, place)
    return connector


def kind_of_file(path: Path) -> kinds.DatabaseKind | None:
    """Tells a database file by its first bytes, or by its ending if it has none yet."""
    if path.is_dir():
        return None
    if not path.is_file() or not path.stat().st_size:
        return kinds.kind_by_suffix(path.suffix)
    with reach.open_file(path) as file:
        return kinds.kind_by_content(file.read(_SIGNATURE_BYTES))


def no_file_at(url: str) -> AssayError:
    scheme = kinds.scheme_of(url)
    return AssayError(
        f"There is no file at {without_password(url)}. Write {scheme}:///relative/path, or {scheme}:////absolute/path."
    )


def _resolved_path(path: Path) -> tuple[kinds.DatabaseKind, Path]:
    """A damaged file goes by its ending, so that its own driver can say what is wrong with it."""
    kind = kind_of_file(path) or kinds.kind_by_suffix(path.suffix)
    if kind is None:
        files = [each for each in kinds.KINDS if each.is_file]
        titles = " or ".join(each.title for each in files)
        examples = " or ".join(f"out{each.suffixes[0]}" for each in files)
        raise AssayError(f"It needs a database URL, or a {titles} file such as {examples}.")
    return kind, path


def _resolved_url(url: str) -> tuple[kinds.DatabaseKind, DatabaseUrl | Path]:
    kind = kinds.kind_of_url(url)
    if kind is None:
        raise kinds.unknown_scheme(url)
    if not kind.is_file:
        return kind, parse_url(url)
    if not (parts := kinds.split_file_url(url)):
        raise no_file_at(url)
    _, path = parts
    return kind, Path(unquote(path))
