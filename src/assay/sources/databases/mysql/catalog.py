"""The tables, keys and types of MySQL and MariaDB, from `information_schema`."""

import collections
import dataclasses
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import pyarrow as pa

from assay.sources.databases.catalog import CatalogColumn, CatalogTable, decimal_type
from assay.sources.databases.mysql.dialect import MysqlDialect

Query = Callable[[str], list[tuple[Any, ...]]]

_USERS_SCHEMAS = "table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')"
_TABLES = "SELECT table_schema, table_name, {} FROM information_schema.tables WHERE table_type <> 'SEQUENCE' AND {}"
_COLUMNS = """
SELECT table_schema, table_name, column_name, data_type, column_type, numeric_precision, numeric_scale, privileges,
    is_nullable
FROM information_schema.columns WHERE {} ORDER BY ordinal_position"""
_UNIQUE_INDEXES = """SELECT table_schema, table_name, index_name, column_name FROM information_schema.statistics
WHERE NOT non_unique AND {} ORDER BY BINARY table_schema, BINARY table_name, index_name <> 'PRIMARY', 3, seq_in_index"""
_REFERENCES = """SELECT IF(table_schema <=> DATABASE(), table_name, CONCAT(table_schema, '.', table_name)),
    constraint_name, column_name, IF(referenced_table_schema <=> DATABASE(), referenced_table_name,
        CONCAT(referenced_table_schema, '.', referenced_table_name)), referenced_column_name
FROM information_schema.key_column_usage WHERE referenced_table_name IS NOT NULL AND {} ORDER BY 2, ordinal_position"""
_UNREADABLE = "this user has no SELECT permission on it, or it is a view that is broken or writes"
_WITHOUT_SNAPSHOTS = ("MyISAM", "Aria", "MEMORY", "CSV", "ARCHIVE", "MRG_MyISAM")
_INTEGERS = {"tinyint", "smallint", "mediumint", "int", "bigint", "year"}
_BYTES = {"binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob", "vector"}
_SHAPES = ("geometry", "geomcollection", "point", "linestring", "polygon", "geometrycollection")
_MOMENTS = {"date": pa.date32(), "datetime": pa.timestamp("us"), "timestamp": pa.timestamp("us", "UTC")}
_DIALECT = MysqlDialect()


class _Listed(NamedTuple):
    """A row of `_COLUMNS`."""

    schema: str
    table: str
    name: str
    type: str
    declared: str
    precision: int
    scale: int
    privileges: str
    is_nullable: str


def read_tables(query: Query, *, has_database: bool) -> dict[str, CatalogTable]:
    """Lists the connection's own database if it has one, and otherwise all but the system's."""
    scope = _scope(has_database)
    columns = collections.defaultdict(list)
    for listed in itertools.starmap(_Listed, query(_COLUMNS.format(scope))):
        if "select" in listed.privileges:
            columns[listed.schema, listed.table].append(_column(listed))
    tables = {}
    for schema, table, is_view in sorted(query(_TABLES.format("table_type = 'VIEW'", scope))):
        name = table if has_database else f"{schema}.{table}"
        own = columns[schema, table]
        obstacle = None if own else _UNREADABLE
        sql, default_schema = _DIALECT.qualified(schema, table), schema if has_database else None
        tables[name] = CatalogTable(name, sql, own, bool(is_view), default_schema, obstacle=obstacle)
    return tables


def with_details(tables: dict[str, CatalogTable], query: Query, *, has_database: bool) -> dict[str, CatalogTable]:
    scope = _scope(has_database)
    indexes: dict[str, dict[str, list[str]]] = collections.defaultdict(dict)
    for schema, name, index, column in query(_UNIQUE_INDEXES.format(scope)):
        indexes[_DIALECT.qualified(schema, name)].setdefault(index, []).append(column)
    storage = {
        _DIALECT.qualified(schema, name): (rows, engine)
        for schema, name, rows, engine in query(_TABLES.format("table_rows, engine", scope))
    }
    detailed = {}
    for name, table in tables.items():
        required = {column.name for column in table.columns if column.is_required}
        keys = [key for key in indexes[table.sql].values() if required.issuperset(key)]
        rows, engine = storage.get(table.sql, (None, None))
        notes = []
        if engine in _WITHOUT_SNAPSHOTS:
            notes.append(f"{engine} has no snapshots, so it may be newer than other tables.")
        detailed[name] = dataclasses.replace(table, keys=keys, estimated_rows=rows, notes=notes)
    return detailed


def read_references(query: Query, *, has_database: bool) -> list[tuple[Any, ...]]:
    return query(_REFERENCES.format(_scope(has_database)))


def _scope(has_database: bool) -> str:
    return "table_schema = DATABASE()" if has_database else _USERS_SCHEMAS


def _column(listed: _Listed) -> CatalogColumn:
    """Every column travels as UTF-8 text, and bytes as their hexadecimal digits."""
    name = _DIALECT.quote(listed.name)

    def fetched_as(kind: pa.DataType, sql: str = name) -> CatalogColumn:
        is_required = listed.is_nullable == "NO"
        return CatalogColumn(listed.name, kind, f"CONVERT({sql} USING utf8mb4)", listed.declared, is_required)

    if listed.type in _INTEGERS:
        return fetched_as(pa.uint64() if listed.type == "bigint" and "unsigned" in listed.declared else pa.int64())
    if listed.type == "decimal":
        return fetched_as(decimal_type(listed.precision, listed.scale))
    if listed.type == "double":
        return fetched_as(pa.float64())
    if listed.type == "float":  # its own text is rounded to six digits
        return fetched_as(pa.float32(), f"CAST({name} AS DOUBLE)")
    if listed.type == "bit":
        bits = fetched_as(pa.uint64(), f"{name} + 0")
        return bits if listed.precision == 64 else dataclasses.replace(bits, type=pa.int64(), for_analysis=bits)
    if listed.type in _BYTES:
        return fetched_as(pa.binary(), f"HEX({name})")
    if listed.type.endswith(_SHAPES):  # a copy takes the bytes, since the text lacks the reference system
        text = fetched_as(pa.string(), f"ST_AsText({name})")
        return dataclasses.replace(fetched_as(pa.binary(), f"HEX({name})"), for_analysis=text)
    if listed.type in _MOMENTS:
        sql = f"CONCAT({name}, 'Z')" if listed.type == "timestamp" else name
        return _allowing_impossible_dates(fetched_as(_MOMENTS[listed.type], sql))
    return fetched_as(pa.string())


def _allowing_impossible_dates(column: CatalogColumn) -> CatalogColumn:
    """The server may hold dates such as 0000-00-00 and 2024-02-31."""
    name = _DIALECT.quote(column.name)
    is_real = f"TO_DAYS({name}) > 365 AND DAY({name}) <= DAY(LAST_DAY({name}))"
    mark = CatalogColumn(column.name, column.type, f"IF({is_real}, {column.sql}, NULL)")
    text = dataclasses.replace(column, type=pa.string(), sql=f"CAST({name} AS CHAR)", mark=mark)
    return dataclasses.replace(column, misfit=f"count({name}) > coalesce(sum({is_real}), 0)", as_text=text)
