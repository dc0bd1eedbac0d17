"""A database's tables as the sources of an analysis or a job."""

import fnmatch
import functools
from collections.abc import Collection
from pathlib import Path

from assay.errors import AssayError
from assay.sources.databases.catalog import CatalogTable
from assay.sources.databases.locations import connector_at, no_file_at
from assay.sources.databases.reader import cannot_read
from assay.sources.model import Found, ReadContext, ReadLog, Stream


def find(location: str | Path, context: ReadContext) -> list[Found]:
    """Lists the tables at a URL or in a file.

    A table that cannot be read does not spoil the others: a note names it. Asking for it by name is an error.
    """
    connector = connector_at(location)
    shown = str(connector.place)
    if isinstance(connector.place, Path) and not connector.place.is_file():
        raise no_file_at(str(location))
    with connector.reading(context.engine, "The list of tables") as reader:
        catalog = reader.tables()
    tables = [table for table in catalog.values() if not table.is_partition or table.name in context.options.tables]
    if not tables:
        raise AssayError(f"{shown} holds no tables that you can see. Check the database's name and your rights.")
    patterns = {pattern.casefold() for pattern in context.options.tables}
    left_out = {table.name: table for table in tables if table.obstacle and table.name.casefold() not in patterns}
    if len(left_out) == len(tables):  # an error that says why is better than no table at all
        left_out = {}
    notes = [f"{name!r} is left out: {each.obstacle}." for name, each in left_out.items() if _is_picked(name, patterns)]

    def read(table: CatalogTable, log: ReadLog) -> Stream:
        if table.obstacle:
            raise cannot_read(repr(table.name), shown, table.obstacle)
        log.reading.format = connector.kind.name
        log.notes += [*notes, *table.notes]
        notes.clear()  # only the first table that is read tells of those left out
        return connector.read(table, context, log)

    return [Found(table.name, shown, functools.partial(read, table)) for table in tables if table.name not in left_out]


def _is_picked(name: str, patterns: Collection[str]) -> bool:
    return not patterns or any(fnmatch.fnmatchcase(name.casefold(), pattern) for pattern in patterns)
