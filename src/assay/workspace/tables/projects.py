"""Projects: their tables and definitions."""

from typing import Any

import sqlalchemy as sa

from assay.errors import AssayError, unknown_name
from assay.workspace import audit
from assay.workspace.area import Area, as_model, named, page
from assay.workspace.declaring import PAGE
from assay.workspace.documents import check_rules
from assay.workspace.model import NotFoundError
from assay.workspace.names import check_new_name
from assay.workspace.places.locations import tables_of
from assay.workspace.runs import schedules
from assay.workspace.store.schema.tables import definitions, project_tables, projects, sources
from assay.workspace.tables.model import Definition, Project, TableRef
from assay.workspace.tables.names import pick_tables

_TABLES, _DEFINITIONS = project_tables, definitions
_LONGEST_DEFINITION_NAME = 255


class ProjectOperations(Area):
    def list_projects(self, after: str = "", limit: int = PAGE) -> list[Project]:
        count = sa.select(sa.func.count()).where(_TABLES.c.project == projects.c.name).scalar_subquery()
        return self._all(Project, page(projects, "name", after, limit).add_columns(count.label("tables")))

    def add_project(self, name: str, description: str = "") -> Project:
        with self._changing() as connection:
            check_new_name(connection, projects, name)
            connection.execute(projects.insert().values(name=name, description=description))
            audit.record(connection, self.caller.name, "add", f"project:{name}", None, {"description": description})
        return Project(name, description, 0)

    def remove_project(self, name: str) -> None:
        with self._changing() as connection:
            old = {"description": named(connection, projects, name).description, **_contents(connection, name)}
            schedules.remove(connection, self.caller.name, owner=f"project:{name}")
            connection.execute(projects.delete().where(projects.c.name == name))
            audit.record(connection, self.caller.name, "remove", f"project:{name}", old, None)

    def project_tables(self, project: str, source: str | None = None, table: str | None = None) -> list[TableRef]:
        wanted = {key: value for key, value in {"source": source, "table": table}.items() if value is not None}
        with self.database.read() as connection:
            return [TableRef(row.source, row.table) for row in _rows(connection, _TABLES, project, **wanted)]

    def register_tables(self, project: str, source: str, patterns: list[str] | None = None) -> list[TableRef]:
        with self.database.read() as connection:
            named(connection, projects, project)
            row = named(connection, sources, source)
        if not (available := tables_of(self.database.home, row)):
            raise AssayError(f"The source {source!r} holds no tables.")
        tables = pick_tables([TableRef(source, table) for table in available], patterns or ["*"], source)
        with self._changing() as connection:
            named(connection, sources, source)
            old = {each.table for each in _rows(connection, _TABLES, project) if each.source == source}
            if added := [each.table for each in tables if each.table not in old]:
                connection.execute(
                    _TABLES.insert(), [{"project": project, "source": source, "table": t} for t in added]
                )
                audit.record(connection, self.caller.name, "set", f"project:{project}", {}, {f"tables:{source}": added})
        return tables

    def unregister_tables(self, project: str, source: str, patterns: list[str] | None = None) -> list[TableRef]:
        with self._changing() as connection:
            named(connection, sources, source)
            registered = [TableRef(source, row.table) for row in _rows(connection, _TABLES, project, source=source)]
            if not registered:
                raise NotFoundError(f"The project {project!r} has no tables of the source {source!r}.")
            tables = pick_tables(registered, patterns or ["*"], project)
            names = [each.table for each in tables]
            delete = _TABLES.delete().filter_by(project=project, source=source, table=sa.bindparam("name"))
            connection.execute(delete, [{"name": name} for name in names])
            audit.record(connection, self.caller.name, "set", f"project:{project}", {f"tables:{source}": names}, {})
        return tables

    def project_definitions(self, project: str, kind: str | None = None) -> list[Definition]:
        with self.database.read() as connection:
            rows = _rows(connection, _DEFINITIONS, project)
        return [as_model(Definition, row) for row in rows if kind in (None, row.kind)]

    def set_definitions(self, project: str, definitions: list[Definition]) -> None:
        for definition in definitions:
            _validate(definition)
        with self._changing() as connection:
            old = _contents(connection, project)
            for each in definitions:
                key = {"project": project, "kind": each.kind, "name": each.name}
                connection.execute(_DEFINITIONS.delete().filter_by(**key))
                connection.execute(
                    _DEFINITIONS.insert(), {**key, "content": each.content, "is_local": self.caller.is_local}
                )
            audit.record(connection, self.caller.name, "set", f"project:{project}", old, _contents(connection, project))

    def remove_definition(self, project: str, kind: str, name: str) -> None:
        with self._changing() as connection:
            old = {row.name: row.content for row in _rows(connection, _DEFINITIONS, project) if row.kind == kind}
            if name not in old:
                raise NotFoundError(str(unknown_name(f"definition of {kind}", name, old, where=project)))
            connection.execute(_DEFINITIONS.delete().filter_by(project=project, kind=kind, name=name))
            audit.record(connection, self.caller.name, "set", f"project:{project}", {f"{kind}:{name}": old[name]}, {})


def _rows(connection: sa.Connection, table: sa.Table, /, project: str, **wanted: str) -> list[Any]:
    named(connection, projects, project)
    return list(connection.execute(table.select().filter_by(project=project, **wanted).order_by(*table.primary_key)))


def _contents(connection: sa.Connection, project: str) -> audit.Properties:
    return {f"{row.kind}:{row.name}": row.content for row in _rows(connection, _DEFINITIONS, project)}


def _validate(definition: Definition) -> None:
    if not all(
        0 < len(part) <= _LONGEST_DEFINITION_NAME and part.isprintable() for part in (definition.kind, definition.name)
    ):
        raise AssayError(
            f"A definition's kind and name have from 1 to {_LONGEST_DEFINITION_NAME} printable characters."
        )
    if definition.kind == "rules":
        if not isinstance(text := definition.content.get("text"), str):
            raise AssayError(f"The definition {definition.name!r} needs a rules file's YAML under `text`.")
        check_rules(text, definition.name)
