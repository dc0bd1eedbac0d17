"""Finds and adds the rows of `tables`. Outside the database, a table goes by its source, its name and its part."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Any

import sqlalchemy as sa

from assay.errors import AssayError
from assay.workspace.area import named
from assay.workspace.store.schema.tables import project_tables, sources, tables
from assay.workspace.tables.model import TablePart, TableRef

_NAMES_AT_ONCE = 5_000
"""Both databases limit the parameters of a statement."""
_ADD = sa.text("INSERT INTO tables (source, name, part) VALUES (:source, :name, :part) ON CONFLICT DO NOTHING")


def is_table(table: TablePart) -> sa.ColumnElement[bool]:
    return is_within(TableRef(table.source, table.table)) & (tables.c.part == (table.part or ""))


def is_within(ref: TableRef) -> sa.ColumnElement[bool]:
    """Picks a table's row, and for a file also those of its parts."""
    return (tables.c.source == ref.source) & (tables.c.name == ref.table)


def id_of(table: TablePart) -> sa.ScalarSelect[int]:
    return sa.select(tables.c.id).where(is_table(table)).correlate(None).scalar_subquery()


def whole(ref: TableRef) -> TablePart:
    """Returns what stands for a whole file: projects hold that, and runs are started for it."""
    return TablePart(ref.source, ref.table, None)


def as_part(row: Any) -> TablePart:
    return TablePart(row.source, row.name, row.part or None)


def locked_rows(connection: sa.Connection, wanted: Iterable[TablePart]) -> dict[TablePart, Any]:
    """Adds the tables that are new, and returns their rows, with those of all other parts of their files.

    The rows stay locked until the transaction ends. Everybody locks them in one order, so nobody waits in a circle.
    """
    ordered = sorted(dict.fromkeys(wanted), key=lambda each: (each.source, each.table))
    connection.execute(_ADD, [{"source": each.source, "name": each.table, "part": each.part or ""} for each in ordered])
    query = sa.select(*tables.c["id", "source", "name", "part", "last"]).order_by("name", "part")
    refs = [TableRef(each.source, each.table) for each in ordered]
    return {as_part(row): row for row in rows_within(connection, query.with_for_update(key_share=True), refs)}


def rows_within(connection: sa.Connection, query: sa.Select[*tuple[Any, ...]], refs: Iterable[TableRef]) -> list[Any]:
    """Runs a query on `tables` for these tables and files only, however many they are."""
    by_source: dict[str, set[str]] = defaultdict(set)
    for ref in refs:
        by_source[ref.source].add(ref.table)
    rows: list[Any] = []
    for source in sorted(by_source):
        names = sorted(by_source[source])
        for start in range(0, len(names), _NAMES_AT_ONCE):
            some = tables.c.name.in_(names[start : start + _NAMES_AT_ONCE])
            rows += connection.execute(query.where(tables.c.source == source, some))
    return rows


def members_of(connection: sa.Connection, project: str, *conditions: sa.ColumnElement[bool]) -> list[TableRef]:
    """Lists a project's tables, or those whose rows meet the conditions."""
    query = sa.select(tables.c.source, tables.c.name).join_from(tables, project_tables).filter_by(project=project)
    return [TableRef(*row) for row in connection.execute(query.where(*conditions).order_by("source", "name"))]


def watched_in(connection: sa.Connection, source: str) -> list[TableRef]:
    """Lists a source's tables that have rules or a history. Its check expects them, until someone removes them."""
    query = sa.select(tables.c.name).filter_by(source=source).distinct().order_by("name")
    names = connection.scalars(query.where(tables.c.rules.is_not(None) | tables.c.last.is_not(None)))
    return [TableRef(source, name) for name in names]


def check_names(connection: sa.Connection, source: str, names: Iterable[str]) -> None:
    """Refuses a source that is not registered, and a path that leads out of its folder."""
    is_folder = named(connection, sources, source).kind == "folder"
    if is_folder and any(path.is_absolute() or ".." in path.parts for path in map(PurePosixPath, names)):
        raise AssayError(f"Name a table by its path inside the source {source!r}.")
