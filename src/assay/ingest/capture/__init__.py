"""Reads a group's tables from their source."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING

from assay import reach
from assay.errors import AssayError

if TYPE_CHECKING:
    from assay.engine import Engine
    from assay.ingest.capture.base import Source
    from assay.ingest.group import Group
    from assay.sources.databases.urls import DatabaseUrl


def open_source(location: str | Path, group: "Group", slot: str, engine: "Engine") -> "Source":
    kind, place = locate(location)
    source: Source = importlib.import_module(f"{__name__}.{kind}").source(place, group, slot, engine)
    return source


def locate(location: str | Path) -> "tuple[str, DatabaseUrl | Path]":
    """The module for this kind of source, and where the source is."""
    from assay.sources.databases.registry import resolve
    from assay.sources.databases.urls import may_hold_password
    from assay.sources.locate import format_of

    reach.current.admit(location)
    if isinstance(location, str) and "://" in location:
        kind, place = resolve(location)
        return "files" if kind == "duckdb" else kind, place
    path = Path(location).expanduser()
    if may_hold_password(str(location)) and not path.exists():
        raise AssayError("The source is neither a file nor a URL. Write a database as postgresql://user@host/name.")
    return "sqlite" if not path.is_dir() and format_of(path) == "sqlite" else "files", path
