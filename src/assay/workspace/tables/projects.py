"""Projects: named sets of tables, with the rules and other definitions that they share."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from assay.errors import AssayError, unknown_name
from assay.workspace import audit
from assay.workspace.area import Area, as_model, named, page
from assay.workspace.declarations import PAGE
from assay.workspace.documents import check_rules
from assay.workspace.model import NotFoundError
from assay.workspace.names import check_new_name
from assay.workspace.places.locations import tables_of
from assay.workspace.runs import schedules
from assay.workspace.store.schema.tables import definitions, project_tables, projects, rule_results, sources, tables
from assay.workspace.tables.catalog import locked_rows, members_of, whole
from assay.workspace.tables.model import Definition, Project, TableRef, Task
from assay.workspace.tables.names import pick_tables
from assay.workspace.tables.rule_results import drop_outdated

_LONGEST_DEFINITION_NAME = 255


@dataclass(frozen=True)
class ProjectRules:
    """A project's rules files."""

    texts: dict[str, str]
    local: frozenset[str]
    """The names of those that were stored on this machine, and not through a server."""

    def files_for(self, task: Task) -> dict[str, str]:
        """Returns the files that a task tests."""
        if task.kind not in ("check", "rules") or "rules" in task.options:
            return {}
        names = task.options.get("definitions", self.texts)
        for name in names:
            if name not in self.texts:
                raise unknown_name("rules file", name, self.texts, where="the project")
        return {name: self.texts[name] for name in names}


def project_rules(connection: sa.Connection, project: str) -> ProjectRules:
    rows = _definitions(connection, project, "rules")
    return ProjectRules(
        {row.name: row.content["text"] for row in rows}, frozenset(row.name for row in rows if row.is_local)
    )


class ProjectOperations(Area):
    def list_projects(self, after: str = "", limit: int = PAGE) -> list[Project]:
        count = sa.select(sa.func.count()).where(project_tables.c.project == projects.c.name).scalar_subquery()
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
        wanted = {key: value for key, value in {"source": source, "name": table}.items() if value is not None}
        with self.database.read() as connection:
            named(connection, projects, project)
            return members_of(connection, project, *(tables.c[key] == value for key, value in wanted.items()))

    def register_tables(self, project: str, source: str, patterns: list[str] | None = None) -> list[TableRef]:
        with self.database.read() as connection:
            named(connection, projects, project)
            row = named(connection, sources, source)
        available = [TableRef(source, table) for table in tables_of(self.database.home, row)]
        if not available:
            raise AssayError(f"The source {source!r} holds no tables.")
        picked = pick_tables(available, patterns or ["*"], source)
        with self._changing() as connection:
            old = set(_members_in(connection, project, source))
            if added := [ref for ref in picked if ref not in old]:
                rows = locked_rows(connection, map(whole, added))
                links = [{"project": project, "table": rows[whole(ref)].id} for ref in added]
                connection.execute(project_tables.insert(), links)
                new = {f"tables:{source}": [ref.table for ref in added]}
                audit.record(connection, self.caller.name, "set", f"project:{project}", {}, new)
        return picked

    def unregister_tables(self, project: str, source: str, patterns: list[str] | None = None) -> list[TableRef]:
        with self._changing() as connection:
            registered = _members_in(connection, project, source)
            if not registered:
                raise NotFoundError(f"The project {project!r} has no tables of the source {source!r}.")
            picked = pick_tables(registered, patterns or ["*"], project)
            rows = [{"leaving": row.id} for row in locked_rows(connection, map(whole, picked)).values()]
            for links in (project_tables, rule_results):
                connection.execute(links.delete().filter_by(project=project, table=sa.bindparam("leaving")), rows)
            old = {f"tables:{source}": [ref.table for ref in picked]}
            audit.record(connection, self.caller.name, "set", f"project:{project}", old, {})
        return picked

    def project_definitions(self, project: str, kind: str | None = None) -> list[Definition]:
        with self.database.read() as connection:
            return [as_model(Definition, row) for row in _definitions(connection, project, kind)]

    def set_definitions(self, project: str, definitions: list[Definition]) -> None:
        for definition in definitions:
            _validate(definition)
        with self._changing() as connection:
            old = _contents(connection, project)
            with _editing_rules(connection, project):
                for definition in definitions:
                    _store(connection, project, definition, is_local=self.caller.is_local)
            audit.record(connection, self.caller.name, "set", f"project:{project}", old, _contents(connection, project))

    def remove_definition(self, project: str, kind: str, name: str) -> None:
        with self._changing() as connection:
            old = {row.name: row.content for row in _definitions(connection, project, kind)}
            if name not in old:
                raise NotFoundError(str(unknown_name(f"definition of {kind}", name, old, where=project)))
            with _editing_rules(connection, project):
                connection.execute(definitions.delete().filter_by(project=project, kind=kind, name=name))
            audit.record(connection, self.caller.name, "set", f"project:{project}", {f"{kind}:{name}": old[name]}, {})


def leave_projects(connection: sa.Connection, user: str, source: str, *conditions: sa.ColumnElement[bool]) -> None:
    """Takes a source's tables, or those that meet the conditions, out of all projects, and logs that."""
    leaving = sa.select(tables.c.id).where(tables.c.source == source, *conditions).correlate(None)
    held = (
        sa.select(project_tables.c.project, tables.c.name)
        .join_from(project_tables, tables)
        .where(tables.c.id.in_(leaving))
    )
    lost: dict[str, list[str]] = {}
    for project, name in connection.execute(held.order_by(tables.c.name)):
        lost.setdefault(project, []).append(name)
    connection.execute(project_tables.delete().where(project_tables.c.table.in_(leaving)))
    for project, names in lost.items():
        audit.record(connection, user, "set", f"project:{project}", {f"tables:{source}": names}, {})


def _members_in(connection: sa.Connection, project: str, source: str) -> list[TableRef]:
    named(connection, sources, source)
    named(connection, projects, project)
    return members_of(connection, project, tables.c.source == source)


def _definitions(connection: sa.Connection, project: str, kind: str | None = None) -> list[Any]:
    named(connection, projects, project)
    query = definitions.select().filter_by(project=project).order_by("kind", "name")
    return list(connection.execute(query if kind is None else query.filter_by(kind=kind)))


def _contents(connection: sa.Connection, project: str) -> audit.Properties:
    return {f"{row.kind}:{row.name}": row.content for row in _definitions(connection, project)}


def _store(connection: sa.Connection, project: str, definition: Definition, *, is_local: bool) -> None:
    key = {"project": project, "kind": definition.kind, "name": definition.name}
    connection.execute(definitions.delete().filter_by(**key))
    connection.execute(definitions.insert(), {**key, "content": definition.content, "is_local": is_local})


@contextlib.contextmanager
def _editing_rules(connection: sa.Connection, project: str) -> Iterator[None]:
    """Afterwards, deletes the results that the block's changes to the project's rules files have outdated."""
    old = project_rules(connection, project).texts
    yield
    of_its_files = (rule_results.c.project == project) & (rule_results.c.file != "")
    drop_outdated(connection, of_its_files, old, project_rules(connection, project).texts)


def _validate(definition: Definition) -> None:
    for text in (definition.kind, definition.name):
        if not (0 < len(text) <= _LONGEST_DEFINITION_NAME and text.isprintable()):
            raise AssayError(
                f"A definition's kind and name have from 1 to {_LONGEST_DEFINITION_NAME} printable characters."
            )
    if definition.kind == "rules":
        rules = definition.content.get("text")
        if not isinstance(rules, str):
            raise AssayError(f"The definition {definition.name!r} needs a rules file's YAML under `text`.")
        check_rules(rules, definition.name)
