"""Chooses how a source is captured."""

import pkgutil
from pathlib import Path
from typing import Any

from assay import reach
from assay.engine import Engine
from assay.errors import AssayError
from assay.ingest.capture.base import GroupSource
from assay.ingest.capture.database import DatabaseSource
from assay.ingest.group import Group
from assay.sources.databases.connector import Connector
from assay.sources.databases.locations import connector_at, kind_of_file
from assay.sources.databases.urls import may_hold_password


def open_source(location: str | Path, group: Group, slot: str, engine: Engine) -> GroupSource:
    """Returns the source at a URL or path, without connecting to it.

    `slot` names whatever the source must keep for this group. It is the same at every run, and has at most 63
    characters from `[a-z0-9_]`.
    """
    place = locate(location)
    if isinstance(place, Path):
        from assay.ingest.capture.files import FolderSource

        return FolderSource(place, group, engine)
    return database_source(place, engine, group, slot)


def database_source(
    connector: Connector[Any], engine: Engine, group: Group | None = None, slot: str = ""
) -> DatabaseSource:
    assert connector.kind.capture  # `locate` gives any other database as a file
    source_class: type[DatabaseSource] = pkgutil.resolve_name(connector.kind.capture)
    return source_class(connector, engine, group, slot)


def locate(location: str | Path) -> Connector[Any] | Path:
    """Returns a database's connector, or the path of a folder or file."""
    if isinstance(location, str) and "://" in location:
        connector = connector_at(location)
    else:
        reach.current.admit(location)
        path = Path(location).expanduser()
        if may_hold_password(str(location)) and not path.exists():
            raise AssayError("The source is neither a file nor a URL. Write a database as postgresql://user@host/name.")
        if not kind_of_file(path):
            return path
        connector = connector_at(path)
    return connector if connector.kind.capture else Path(connector.place)
