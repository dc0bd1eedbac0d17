"""Registered sources."""

from typing import Any

import sqlalchemy as sa

from assay.errors import unknown_name
from assay.workspace import audit
from assay.workspace.area import Area, as_model, named, page
from assay.workspace.declarations import PAGE
from assay.workspace.model import ConflictError
from assay.workspace.names import check_new_name
from assay.workspace.places.bounds import bounds_of
from assay.workspace.places.locations import full_location, stored_form, tables_of
from assay.workspace.runs import schedules
from assay.workspace.store.schema.groups import groups
from assay.workspace.store.schema.tables import rule_results, sources, table_runs, tables
from assay.workspace.tables.catalog import is_within
from assay.workspace.tables.model import Source, TableRef
from assay.workspace.tables.names import full_name, pick_tables
from assay.workspace.tables.projects import leave_projects

_KEYS = ("description", "host", "location")


class SourceOperations(Area):
    def list_sources(self, after: str = "", limit: int = PAGE) -> list[Source]:
        return self._all(Source, page(sources, "name", after, limit))

    def add_source(self, name: str, location: str, host: str = "", description: str = "") -> Source:
        values = {"name": name, "host": host, "description": description, **self._location(location)}
        with self._changing() as connection:
            check_new_name(connection, sources, name)
            row = connection.execute(sources.insert().returning(sources), values).one()
            audit.record(connection, self.caller.name, "add", f"source:{name}", None, self._audited(row))
        return as_model(Source, row)

    def set_source(self, name: str, changes: dict[str, str]) -> Source:
        for key in changes:
            if key not in _KEYS:  # What is no plain word may be a URL with its password, and is not repeated.
                raise unknown_name("key", key if key.isidentifier() else "...", _KEYS)
        values: dict[str, str | None] = dict(changes)
        if "location" in changes:  # the old password goes too: it must not be sent to a new host
            values |= self._location(changes["location"])
        bounds = bounds_of(self.database)
        with self._changing() as connection:
            old = named(connection, sources, name)
            connection.execute(sources.update().where(sources.c.name == name).values(name=name, **values))
            row = named(connection, sources, name)
            audit.record(connection, self.caller.name, "set", f"source:{name}", self._audited(old), self._audited(row))
            reading = connection.execute(groups.select().filter_by(source=name)).all()
        if reading and old.location != row.location:  # only now, or a run might make the slot anew
            from assay.workspace.groups.slots import release_slots_left_behind

            before = bounds.databases.get(name, old.location)
            slots = release_slots_left_behind(reading, before, full_location(self.database.home, row), bounds)
            with self._changing() as connection:
                outcomes = {f"slot:{slot}": outcome for slot, outcome in slots.items()}
                audit.record(connection, self.caller.name, "set", f"source:{name}", {}, outcomes)
        return as_model(Source, row)

    def remove_source(self, name: str) -> None:
        with self._changing() as connection:
            old = self._audited(named(connection, sources, name))
            _refuse_if_used(connection, name)
            schedules.remove(connection, self.caller.name, owner=f"source:{name}")
            connection.execute(sources.delete().where(sources.c.name == name))
            audit.record(connection, self.caller.name, "remove", f"source:{name}", old, None)
            _keep_only_history(connection, self.caller.name, name, sa.true())

    def remove_tables(self, source: str, patterns: list[str]) -> list[TableRef]:
        with self._changing() as connection:
            named(connection, sources, source)
            known = connection.scalars(sa.select(tables.c.name).filter_by(source=source).distinct().order_by("name"))
            picked = pick_tables([TableRef(source, name) for name in known], patterns, source)
            for ref in picked:
                rows = connection.execute(sa.select(*tables.c["part", "rules", "reading"]).where(is_within(ref)))
                for part, rules, reading in rows.all():
                    old = {"rules": rules, "reading": reading}
                    audit.record(connection, self.caller.name, "remove", f"table:{full_name(ref, part)}", old, None)
                _keep_only_history(connection, self.caller.name, source, tables.c.name == ref.table)
                connection.execute(tables.update().where(is_within(ref)).values(last=None))
        return picked

    def source_tables(self, name: str) -> list[str]:
        with self.database.read() as connection:
            source = named(connection, sources, name)
        return tables_of(self.database.home, source)

    def _location(self, location: str) -> dict[str, str | None]:
        return stored_form(self.database.home, location, is_local=self.caller.is_local)

    def _audited(self, source: Any) -> audit.Properties:
        return {**{key: getattr(source, key) for key in _KEYS}, "password": audit.Hidden(self._unshown(source))}

    def _unshown(self, source: Any) -> str:
        """Returns all that the URL holds beyond its shown part, so that the audit log can tell whether it changed."""
        if source.sealed_url is None:
            return ""
        from assay.sources.databases.urls import parse_url
        from assay.workspace.store.encryption import unseal

        if (url := unseal(self.database.home, source.sealed_url)) is None:
            return str(source.sealed_url)
        parts = parse_url(url)
        return repr((parts.password, sorted(parts.options.items())))


def _refuse_if_used(connection: sa.Connection, source: str) -> None:
    stored = connection.execute(sa.select(groups.c.name, groups.c.uses).order_by("name"))
    if using := [repr(group.name) for group in stored if source in group.uses]:
        noun = "group" if len(using) == 1 else "groups"
        raise ConflictError(
            f"The source {source!r} is used by the table {noun} {', '.join(using)}. "
            "First change the group, or remove it with `assay ingest remove`."
        )


def _keep_only_history(connection: sa.Connection, user: str, source: str, wanted: sa.ColumnElement[bool]) -> None:
    """Forgets all else of some of a source's tables. Others may take their names later, and must inherit nothing."""
    leave_projects(connection, user, source, wanted)
    connection.execute(tables.update().filter_by(source=source).where(wanted).values(rules=None, reading=None))
    ids = sa.select(tables.c.id).filter_by(source=source).where(wanted)
    for kept in (rule_results, table_runs):
        connection.execute(kept.delete().where(kept.c.table.in_(ids)))
