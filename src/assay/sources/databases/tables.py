"""A database's tables as the sources of an analysis or a job."""

import functools
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from assay.errors import AssayError
from assay.sources.databases.catalog import CatalogTable
from assay.sources.databases.locations import connector_at, no_file_at
from assay.sources.databases.reader import cannot_read
from assay.sources.databases.source_table import DatabaseTable
from assay.sources.model import Declared, DeclaredReference, Found, ReadContext, ReadLog
from assay.sources.names import fits_pattern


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
    patterns = {pattern.casefold() for pattern in context.options.tables}
    named = {table.name for table in catalog.values() if not patterns.isdisjoint(map(str.casefold, _names_of(table)))}
    tables = [table for table in catalog.values() if not table.is_partition or table.name in named]
    if not tables:
        raise AssayError(f"{shown} holds no tables that you can see. Check the database's name and your rights.")
    left_out = {table.name: table for table in tables if table.obstacle and table.name not in named}
    if len(left_out) == len(tables):  # an error that says why is better than no table at all
        left_out = {}
    notes = [f"{name!r} is left out: {each.obstacle}." for name, each in left_out.items() if _is_picked(each, patterns)]

    @functools.cache
    def declarations() -> dict[str, Declared]:
        with connector.reading(context.engine, "The list of keys") as reader:
            return _declared(reader.with_details(reader.tables()), reader.references())

    described: list[str] = []

    def describe(table: CatalogTable, log: ReadLog) -> None:
        if table.obstacle:
            raise cannot_read(repr(table.name), shown, table.obstacle)
        log.reading.format = connector.kind.name
        log.declared = lambda: declarations().get(table.name, Declared())
        described.append(table.name)  # only the first table that is read tells of those left out
        log.notes += [*notes, *table.notes] if table.name == described[0] else table.notes

    found: dict[str, Found] = {}
    for table in catalog.values():
        read = DatabaseTable(connector, table, context, functools.partial(describe, table), neighbours=found)
        found[table.name] = Found(table.name, shown, read, is_view=table.is_view)
    return [found[table.name] for table in tables if table.name not in left_out]


def _declared(tables: Mapping[str, CatalogTable], references: Sequence[tuple[Any, ...]]) -> dict[str, Declared]:
    pairs = defaultdict(list)
    for table, label, column, parent, parent_column in references:
        pairs[table, label, parent].append((column, parent_column))
    by_table = defaultdict(list)
    for (table, _, parent), columns in pairs.items():
        own, referred = zip(*columns, strict=True)
        by_table[table].append(DeclaredReference(own, parent, referred))
    keys = {name: list(filter(None, [table.nullable_key, *table.keys])) for name, table in tables.items()}
    return {name: Declared(keys[name], by_table[name], table.are_keys_enforced) for name, table in tables.items()}


def _names_of(table: CatalogTable) -> list[str]:
    return [table.name, f"{table.default_schema}.{table.name}"] if table.default_schema else [table.name]


def _is_picked(table: CatalogTable, patterns: Collection[str]) -> bool:
    return not patterns or any(fits_pattern(name, pattern) for name in _names_of(table) for pattern in patterns)
