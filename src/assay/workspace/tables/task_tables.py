"""Finds the tables that a task names. One that cannot be read is noted, and keeps no other from its analysis."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from assay.errors import AssayError, unknown_name
from assay.reach import RegisteredSource
from assay.sources import Found, ReadContext
from assay.sources.settings import find_registered
from assay.workspace.places.bounds import RunBounds
from assay.workspace.tables.failures import Failures
from assay.workspace.tables.model import TablePart, TableRef
from assay.workspace.tables.names import full_name


@dataclass(frozen=True, eq=False)
class TaskTable:
    ref: TableRef
    part: str | None
    """Its name in a file that holds several tables."""
    found: Found
    neighbours: Sequence[Found]
    """All tables of its file or its database, whether or not the task names them."""

    @property
    def name(self) -> str:
        return full_name(self.ref, self.part)

    @property
    def place(self) -> TablePart:
        return TablePart(self.ref.source, self.ref.table, self.part)


def find_task_tables(
    refs: Sequence[TableRef], bounds: RunBounds, context: ReadContext, failures: Failures
) -> list[TaskTable]:
    """Returns the tables in the order of `refs`, each with its settings. Each database's catalog is read once."""
    by_source: dict[str, list[TableRef]] = defaultdict(list)
    for ref in dict.fromkeys(refs):
        by_source[ref.source].append(ref)
    tables = []
    for source, own in by_source.items():
        find = _in_folder if source in bounds.folders else _in_database
        with failures.noting(*map(full_name, own)):
            tables += list(find(bounds.source(source), own, bounds, context, failures))
    order = {ref: position for position, ref in enumerate(dict.fromkeys(refs))}
    return sorted(tables, key=lambda table: order[table.ref])


def _in_database(
    source: RegisteredSource, refs: list[TableRef], bounds: RunBounds, context: ReadContext, failures: Failures
) -> Iterator[TaskTable]:
    if source.name not in bounds.databases:
        raise AssayError(bounds.refused.get(source.name, f"The source {source.name!r} has been removed."))
    options = dataclasses.replace(context.options, tables=tuple(ref.table for ref in refs))
    tables = find_registered(source, bounds.databases[source.name], dataclasses.replace(context, options=options))
    catalog = {found.name: found for found in tables}
    for ref in refs:
        if ref.table in catalog:
            yield TaskTable(ref, None, catalog[ref.table], tables)
        else:
            failures[full_name(ref)] = str(unknown_name("table", ref.table, catalog, where=source.name))


def _in_folder(
    source: RegisteredSource, refs: list[TableRef], bounds: RunBounds, context: ReadContext, failures: Failures
) -> Iterator[TaskTable]:
    assert source.folder
    for ref in refs:
        with failures.noting(full_name(ref)):
            path = source.folder / ref.table
            if not path.exists():  # else its name would be taken for a pattern
                raise AssayError(f"There is no file {ref.table} in the source {ref.source!r} any more.")
            tables = find_registered(source, str(path), context)
            if not tables:
                raise AssayError("It holds no tables.")
            if any(found.registered is None or found.registered.table != ref.table for found in tables):
                raise AssayError(f"{ref.table} is a folder, or not a table's own path. Name the file in it.")
            yield from (TaskTable(ref, found.registered.part, found, tables) for found in tables if found.registered)
