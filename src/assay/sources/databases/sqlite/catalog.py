"""SQLite's tables, keys and types. Any cell may hold any type, so a column's type comes from its cells."""

import dataclasses
import re
import sqlite3
from collections.abc import Collection, Sequence

import pyarrow as pa

from assay.engine import quote_name
from assay.errors import first_line
from assay.sources.databases.catalog import CatalogColumn, CatalogTable

# Full-text and R-tree tables keep their indexes in tables that are named after them.
_TABLES = """
SELECT name, type = 'view' FROM sqlite_master
WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' AND name NOT IN (
    SELECT name || '_' || column1 FROM sqlite_master, (VALUES ('config'), ('content'), ('data'), ('docsize'), ('idx'),
        ('node'), ('parent'), ('rowid'), ('segdir'), ('segments'), ('stat'))
    WHERE sql LIKE 'CREATE VIRTUAL TABLE%') ORDER BY name"""
_COLUMNS = """SELECT name, type, "notnull" FROM pragma_table_xinfo(?) WHERE hidden <> 1"""
_PRIMARY_KEY = "SELECT name FROM pragma_table_xinfo(?) WHERE pk ORDER BY pk"
_UNIQUE_INDEXES = """
SELECT i.name, c.name FROM pragma_index_list(?) i, pragma_index_info(i.name) c
WHERE i."unique" AND NOT i.partial ORDER BY i.origin <> 'pk', i.seq, c.seqno"""
# A foreign key may spell its table in other capitals. If it names no columns there, it means the primary key.
_REFERENCES = """
SELECT child.name, f.id, f."from", parent.name,
    coalesce(f."to", (SELECT name FROM pragma_table_xinfo(parent.name) WHERE pk = f.seq + 1), '')
FROM sqlite_master child, pragma_foreign_key_list(child.name) f, sqlite_master parent
WHERE child.type = 'table' AND parent.type = 'table' AND parent.name = f."table" COLLATE NOCASE ORDER BY 1, 2, f.seq"""
# A time may be text in any spelling that SQLite knows, a Julian day, or the seconds, milliseconds, microseconds or
# nanoseconds since 1970. The size of a number tells which.
_SECONDS = """CASE WHEN typeof({0}) IN ('text', 'blob') THEN (julianday({0}) - 2440587.5) * 86400
    WHEN {0} < 5373485 THEN ({0} - 2440587.5) * 86400 WHEN {0} < 1e11 THEN {0} WHEN {0} < 1e14 THEN {0} / 1e3
    WHEN {0} < 1e17 THEN {0} / 1e6 ELSE {0} / 1e9 END"""
_BY_DECLARATION = {"INT|BOOL": "integer", "CHAR|CLOB|TEXT": "text", "BLOB": "blob", "REAL|FLOA|DOUB|DEC|NUM": "real"}
_TYPES = {"integer": pa.int64(), "real": pa.float64(), "blob": pa.binary()}


def read_tables(database: sqlite3.Connection) -> dict[str, CatalogTable]:
    listed = database.execute(_TABLES).fetchall()
    return {name.decode(): _table(database, name.decode(), is_view=bool(is_view)) for name, is_view in listed}


def read_references(database: sqlite3.Connection) -> list[tuple[str, ...]]:
    return [
        (table.decode(), str(number), column.decode(), parent.decode(), parent_column.decode())
        for table, number, column, parent, parent_column in database.execute(_REFERENCES)
    ]


def _table(database: sqlite3.Connection, name: str, *, is_view: bool) -> CatalogTable:
    table = CatalogTable(name, quote_name(name), [], is_view=is_view)
    try:
        database.execute(f"SELECT * FROM {table.sql} LIMIT 0")
        columns = []
        for column_name, declared, is_required in database.execute(_COLUMNS, [name]):
            declared_type = declared.decode(errors="replace")
            column = CatalogColumn(column_name.decode(), pa.string(), "", declared_type, bool(is_required))
            columns.append(for_copying(column, ()))
        primary = [column.decode() for (column,) in database.execute(_PRIMARY_KEY, [name])]
        keys = _keys(database, name, columns, primary)
        return dataclasses.replace(table, columns=columns, keys=keys, nullable_key=() if primary in keys else primary)
    except sqlite3.OperationalError as error:
        return dataclasses.replace(table, obstacle=first_line(error))


def _keys(
    database: sqlite3.Connection, table: str, columns: Sequence[CatalogColumn], primary: list[str]
) -> list[list[str]]:
    indexes: dict[bytes, list[str]] = {}
    for index, column in database.execute(_UNIQUE_INDEXES, [table]):
        indexes.setdefault(index, []).append((column or b"").decode())
    required = {column.name for column in columns if column.is_required}
    keys = [key for key in indexes.values() if required.issuperset(key)]
    # Only a primary key that is the row's id has no index, and only that one is never null of itself.
    if primary and primary not in indexes.values():
        keys.insert(0, primary)
    return keys


def holding(column: CatalogColumn, kinds: Collection[str]) -> CatalogColumn:
    """Returns the column in the type of its cells, as `typeof` names them. A mixture is text, with blobs in hex."""
    name = quote_name(column.name)
    if len(kinds) > 1:
        return dataclasses.replace(
            column, type=pa.string(), sql=f"iif(typeof({name}) = 'blob', lower(hex({name})), {name})"
        )
    [kind] = kinds
    return dataclasses.replace(column, type=_TYPES.get(kind, pa.string()), sql=name)


def for_copying(column: CatalogColumn, kinds: Collection[str]) -> CatalogColumn:
    """Like `holding`, but for a copy, whose types should last as more rows come.

    So a column without values follows its declaration, and integers among floats are floats. The kind `long` is an
    integer that a float may not hold.
    """
    declared = column.declared.upper()
    expected = next((kind for words, kind in _BY_DECLARATION.items() if re.search(words, declared)), "text")
    held = set(kinds) or {expected}
    if held <= {"integer", "real"} and "real" in (*held, expected):
        held = {"real"}
    elif held <= {"integer", "long"}:
        held = {"integer"}
    mark = None
    if held not in ({"integer"}, {"real"}) or re.search("DATE|TIME", declared):
        microseconds = f"CAST(round(1e3 * {seconds_since_1970(column)}) * 1e3 AS INTEGER)"
        mark = CatalogColumn(column.name, pa.timestamp("us"), microseconds)
    return dataclasses.replace(holding(column, held), mark=mark)


def seconds_since_1970(column: CatalogColumn) -> str:
    """Returns SQL that reads the column as a time, however each cell spells it."""
    return _SECONDS.format(quote_name(column.name))
