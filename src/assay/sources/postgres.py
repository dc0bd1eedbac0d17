"""PostgreSQL, streamed through ADBC."""

import contextlib
import functools
import itertools
import os
import re
from collections.abc import Generator, Iterator
from typing import Any

import pyarrow as pa

from assay.engine import quote_name
from assay.errors import import_extra
from assay.sources.catalog import Entry, cannot_connect, cannot_read, decimal_type, first_line, found_in
from assay.sources.model import Found, ReadContext, ReadLog, Stream
from assay.sources.names import unique_names
from assay.sources.staging import rows_needed, typed_where_exact
from assay.sources.stored import Stored
from assay.sources.urls import CONNECT_SECONDS, DatabaseUrl

SESSION = """SELECT set_config(name, value, false) FROM (VALUES
    ('default_transaction_read_only', 'on'), ('TimeZone', 'UTC'), ('DateStyle', 'ISO'), ('IntervalStyle', 'iso_8601'),
    ('extra_float_digits', '3'), ('bytea_output', 'hex'), ('synchronize_seqscans', 'off')) AS settings(name, value)"""

COLUMNS = """
SELECT n.nspname::text AS schema, c.relname::text AS table, n.nspname = current_schema() AS is_default,
    c.relkind::text AS kind, c.relispartition AS is_partition, c.relispopulated AS is_populated,
    row_security_active(c.oid) AS is_filtered, a.attname::text AS name,
    c.oid::int8 AS oid, a.attnum AS position, format_type(a.atttypid, a.atttypmod) AS declared,
    CASE WHEN b.typcategory IN ('A', 'C') THEN 'nested' WHEN b.typnamespace = 'pg_catalog'::regnamespace
        THEN b.typname::text END AS type,
    greatest(a.atttypmod, t.typtypmod) AS modifier,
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


def find(url: DatabaseUrl, context: ReadContext) -> list[Found]:
    with _cursor(url, "The list of tables") as cursor:
        columns = cursor.execute(COLUMNS).fetch_arrow_table().to_pylist()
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

    def batches() -> Generator[pa.RecordBatch, None, None]:
        with _cursor(url, repr(name)) as cursor:
            cursor.adbc_statement.set_options(**{"adbc.postgresql.batch_size_hint_bytes": str(4 << 20)})
            yield from cursor.execute(sql).fetch_record_batch()

    wanted = pa.schema([(column["name"], wanted_type(column)) for column in columns])
    for column, own in zip(columns, unique_names(wanted.names), strict=True):
        is_nested = column["type"] in ("nested", "json", "jsonb")
        log.stored[own] = Stored(path=(column["name"],), kinds=frozenset({"nested"} if is_nested else ()))
    return typed_where_exact(name, wanted, batches(), context)


def selected(column: Column) -> str:
    name, kind = quote_name(column["name"]), column["type"]
    return f"{name}::{kind}" if kind in _SENT_AS_THEY_ARE else _TEXT_OF.get(kind, "{}::text").format(name)


def wanted_type(column: Column) -> pa.DataType:
    if column["type"] == "numeric" and column["modifier"] >= 4:
        return decimal_type(*divmod(column["modifier"] - 4, 1 << 16))
    return (_SENT_AS_THEY_ARE | _PARSED).get(column["type"], pa.string())


@contextlib.contextmanager
def _cursor(url: DatabaseUrl, subject: str) -> Iterator[Any]:
    driver = import_driver()
    try:
        with connect(driver, url) as connection, connection.cursor() as cursor:
            cursor.execute(SESSION).fetch_arrow_table()
            yield cursor
    except (driver.Error, pa.ArrowException, OSError) as error:
        raise cannot_read(subject, url.shown, url.scrubbed(cause_of(error), subject)) from None


def import_driver() -> Any:
    return import_extra("adbc_driver_postgresql.dbapi", "postgres", "Reading PostgreSQL")


def connect(driver: Any, url: DatabaseUrl) -> Any:
    try:
        return driver.connect(_connection_string(url), autocommit=True)
    except driver.Error as error:
        # An unknown option may be the tail of a password that has an & in it.
        cause = "an option in the URL is unknown" if "invalid connection option" in str(error) else cause_of(error)
    raise cannot_connect(url.shown, url.scrubbed(cause))


def _connection_string(url: DatabaseUrl) -> str:
    """In libpq's keyword form, since its errors quote a URL whole. It fills the gaps from PG* variables and .pgpass."""
    hosts, ports = zip(*url.addresses(), strict=True)
    settings = {
        "host": ",".join(hosts),
        "port": ",".join(ports) if any(ports) else "",
        "user": url.user,
        "password": url.password,
        "dbname": url.database,
        "connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", str(CONNECT_SECONDS)),
        "fallback_application_name": "assay",
        **url.options,
        "client_encoding": "UTF8",
    }
    escaped = {name: re.sub(r"['\\]", r"\\\g<0>", value) for name, value in settings.items() if value}
    return " ".join(f"{name}='{value}'" for name, value in escaped.items())


def cause_of(error: Exception) -> str:
    return re.sub(r"^.*(FATAL:|ERROR:|failed:|\[libpq\])\s+", "", first_line(error))
