"""PostgreSQL, streamed through ADBC."""

import contextlib
import functools
import itertools
from collections.abc import Generator
from typing import Any

import pyarrow as pa

from assay.engine import quote_name
from assay.sources.databases.catalog import Entry, cannot_read, decimal_type, found_in
from assay.sources.databases.postgres.connection import Connection, cause_of, recoded, stored_encoding
from assay.sources.databases.urls import DatabaseUrl
from assay.sources.model import Found, ReadContext, ReadLog, Stream
from assay.sources.names import unique_names
from assay.sources.staging import rows_needed, typed_where_exact
from assay.sources.stored import Stored

READ_SETTINGS = {
    "TimeZone": "UTC",
    "DateStyle": "ISO",
    "IntervalStyle": "iso_8601",
    "extra_float_digits": "3",
    "bytea_output": "hex",
    "synchronize_seqscans": "off",
}

_COLUMNS = """
SELECT n.nspname::text AS schema, c.relname::text AS table, n.nspname = current_schema() AS is_default,
    c.relkind::text AS kind, c.relispartition AS is_partition, c.relispopulated AS is_populated,
    row_security_active(c.oid) AS is_filtered, a.attname::text AS name,
    a.attnotnull AS is_required, c.oid::int8 AS oid, a.attnum AS position,
    format_type(a.atttypid, a.atttypmod) AS declared,
    CASE WHEN b.typcategory IN ('A', 'C') THEN 'nested' WHEN b.typnamespace = 'pg_catalog'::regnamespace
        THEN b.typname::text END AS type,
    greatest(a.atttypmod, t.typtypmod) AS modifier, {encoding} AS encoding,
    has_schema_privilege(n.oid, 'USAGE') AND has_column_privilege(c.oid, a.attnum, 'SELECT') AS is_allowed
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
JOIN pg_type t ON t.oid = a.atttypid
JOIN pg_type b ON b.oid = coalesce(nullif(t.typbasetype, 0), t.oid)
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
    AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
ORDER BY 3 DESC, 1, 2, a.attnum"""

_SENT_AS_THEY_ARE = {
    "bool": pa.bool_(),
    "int2": pa.int16(),
    "int4": pa.int32(),
    "int8": pa.int64(),
    "float4": pa.float32(),
    "float8": pa.float64(),
}
# Sent as text, since the driver turns `infinity` into an ordinary, wrong date.
_PARSED = {"date": pa.date32(), "timestamp": pa.timestamp("us"), "timestamptz": pa.timestamp("us", "UTC")}
_TEXT_OF = {
    "nested": "to_json({})::text",
    "bytea": "encode({}, 'hex')",
    "money": "{}::numeric::text",
    # A cast would add /32 to every address.
    "inet": "abbrev({})",
}

Column = dict[str, Any]


def columns_query(url: DatabaseUrl) -> str:
    return _COLUMNS.format(encoding=stored_encoding(url))


def find(url: DatabaseUrl, context: ReadContext) -> list[Found]:
    columns = [row for batch in _batches(url, columns_query(url), "The list of tables") for row in batch.to_pylist()]
    entries = []
    for (schema, table), group in itertools.groupby(columns, lambda column: (column["schema"], column["table"])):
        own = list(group)
        name = table if own[0]["is_default"] else f"{schema}.{table}"
        # A partition's rows are read through its parent, unless it is asked for by name.
        if not own[0]["is_partition"] or name in context.options.tables:
            entries.append(Entry(name, functools.partial(_read, url, name, own, context), obstacle_of(own)))
    return found_in(url.shown, "postgresql", entries, context)


def obstacle_of(columns: list[Column]) -> str | None:
    if not any(column["is_allowed"] for column in columns):
        return "this user has no SELECT permission on it"
    return None if columns[0]["is_populated"] else "this materialized view has never been refreshed"


def _read(url: DatabaseUrl, name: str, columns: list[Column], context: ReadContext, log: ReadLog) -> Stream:
    table = columns[0]
    if hidden := [repr(column["name"]) for column in columns if not column["is_allowed"]]:
        log.notes.append(f"Columns that this user may not read are left out: {', '.join(hidden)}.")
    if table["is_filtered"]:
        log.notes.append("Row-level security applies: these are the rows that this user may see.")
    columns = [column for column in columns if column["is_allowed"]]
    # Tables that inherit from this one are listed by themselves.
    source = f"{'ONLY ' * (table['kind'] == 'r')}{quote_name(table['schema'])}.{quote_name(table['table'])}"
    cells = ", ".join(f"{selected(column)} AS {quote_name(column['name'])}" for column in columns)
    sql = f"SELECT {cells} FROM {source} LIMIT {rows_needed(context.options) or 'ALL'}"
    wanted = pa.schema([(column["name"], wanted_type(column)) for column in columns])
    for column, own in zip(columns, unique_names(wanted.names), strict=True):
        is_nested = column["type"] in ("nested", "json", "jsonb")
        log.stored[own] = Stored(
            path=(column["name"],),
            type=pa.binary() if column["type"] == "bytea" else None,
            kinds=frozenset({"nested"} if is_nested else ()),
        )
    return typed_where_exact(name, wanted, _batches(url, sql, repr(name)), context)


def selected(column: Column) -> str:
    name, kind = quote_name(column["name"]), column["type"]
    if kind in _SENT_AS_THEY_ARE:
        return f"{name}::{kind}"
    return in_utf8(_TEXT_OF.get(kind, "{}::text").format(name), column)


def in_utf8(sql: str, column: Column) -> str:
    return recoded(sql, column["encoding"], "UTF8") if column["encoding"] else sql


def wanted_type(column: Column) -> pa.DataType:
    if column["type"] == "numeric" and column["modifier"] >= 4:
        return decimal_type(*divmod(column["modifier"] - 4, 1 << 16))
    return (_SENT_AS_THEY_ARE | _PARSED).get(column["type"], pa.string())


def _batches(url: DatabaseUrl, sql: str, subject: str) -> Generator[pa.RecordBatch, None, None]:
    with contextlib.closing(Connection(url)) as connection:
        try:
            connection.begin("READ ONLY", READ_SETTINGS)
            yield from connection.batches(sql)
        except connection.errors as error:
            raise cannot_read(subject, url.shown, url.scrubbed(cause_of(error), subject)) from None
