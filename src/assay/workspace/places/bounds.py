"""The places that the workspace knows by name: its registered sources, and the targets of its table groups."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import sqlalchemy as sa

from assay.errors import AssayError
from assay.reach import RegisteredSource
from assay.workspace.places.locations import full_location
from assay.workspace.places.published import copies_of
from assay.workspace.places.settings import SourceSettings, settings_by_source
from assay.workspace.protocol import is_loopback
from assay.workspace.store.database import Database
from assay.workspace.store.home import database_url
from assay.workspace.store.schema.tables import sources


@dataclass(frozen=True)
class RunBounds:
    """All that a confined run may reach. Each mapping is keyed by the name of a source or a group."""

    home: Path
    folders: Mapping[str, str]
    databases: Mapping[str, str] = field(repr=False)
    """The URLs include their passwords."""
    refused: Mapping[str, str]
    """The registered sources that no run can use, each with the reason."""
    copies: Mapping[str, str] = field(default_factory=dict)
    """The targets of table groups."""
    settings: Mapping[str, SourceSettings] = field(default_factory=dict)

    def source(self, name: str) -> RegisteredSource:
        folder = Path(self.folders[name]) if name in self.folders else None
        return RegisteredSource(name, folder, self.settings.get(name, {}))


def bounds_of(database: Database) -> RunBounds:
    with database.read() as connection:
        registered = connection.execute(sa.select(sources)).all()
        copies = copies_of(connection, database.home)
        settings = settings_by_source(connection)
    folders, databases, refused = {}, {}, {}
    for source in registered:
        try:
            if source.kind == "folder":
                folders[source.name] = source.location
            elif _is_the_workspace(source.location):
                refused[source.name] = f"The source {source.name!r} is the workspace's own database, which no run uses."
            else:
                databases[source.name] = full_location(database.home, source)
        except AssayError as error:
            refused[source.name] = str(error)
    return RunBounds(database.home, folders, databases, refused, copies, settings)


def _is_the_workspace(location: str) -> bool:
    if not (own := database_url()):
        return False
    from assay.sources.databases.kinds import kind_of_url

    kind = kind_of_url(location)
    may_be_postgres = kind == kind_of_url(own) or bool(kind and kind.is_general)  # as Redshift's dialect is
    return may_be_postgres and bool(_addresses(own) & _addresses(location))


def _addresses(location: str) -> set[tuple[str, str, str]]:
    """Returns each host, port and database that a PostgreSQL URL may lead to. All names of this machine are one."""
    from assay.sources.databases.urls import parse_url

    url = parse_url(location)
    name = url.options.get("dbname") or url.database or url.user
    found = set()
    for written_host, written_port in url.addresses():
        host = url.options.get("host", written_host)
        is_here = is_loopback(host) or host.startswith("/")
        found.add(("" if is_here else host.lower(), url.options.get("port", written_port) or "5432", name))
    return found
