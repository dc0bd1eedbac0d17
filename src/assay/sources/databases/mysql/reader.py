"""MySQL and MariaDB, streamed through PyMySQL.

The driver is slow for each cell, so the server packs a row into one value, and Arrow takes it apart.
"""

import contextlib
import functools
import itertools
from collections.abc import Generator, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.errors import AssayError
from assay.sources.columns import stored_forms
from assay.sources.databases.catalog import Entry, cannot_read, decimal_type, found_in
from assay.sources.databases.mysql.connection import Connection, cause_of, import_driver
from assay.sources.databases.urls import DatabaseUrl
from assay.sources.model import Found, ReadContext, ReadLog, Stream
from assay.sources.staging import rows_needed, typed_where_exact
from assay.values.buffers import from_numpy

COLUMNS = """
SELECT table_schema, table_name, column_name, data_type, column_type, numeric_precision, numeric_scale, privileges,
    extra, is_nullable
FROM information_schema.columns WHERE {} ORDER BY BINARY table_schema, BINARY table_name, ordinal_position"""
_TABLES = "SELECT table_schema, table_name FROM information_schema.tables WHERE table_type <> 'SEQUENCE' AND {}"
READ_SESSION = f"SET time_zone = '+00:00', sql_mode = '', net_write_timeout = 3600, sql_select_limit = {2**64 - 1}"
USERS_SCHEMAS = "table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')"

# UTF-8 never uses these two bytes.
_SEPARATOR, _NULL = b"\xff", b"\xfe"
_NULL_CELL, _TWO_BYTE_LENGTH = 251, 252
_BATCH_BYTES = 4 << 20
_INTEGERS = {"tinyint", "smallint", "mediumint", "int", "bigint", "year"}
BYTES = {"binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob", "vector"}
SHAPES = ("geometry", "geomcollection", "point", "linestring", "polygon", "geometrycollection")
_TYPES = {
    "float": pa.float32(),
    "double": pa.float64(),
    "bit": pa.uint64(),
    "date": pa.date32(),
    "datetime": pa.timestamp("us"),
    "timestamp": pa.timestamp("us", "UTC"),
}


class Column(NamedTuple):
    schema: str
    table: str
    name: str
    type: str
    declaration: str
    precision: int
    scale: int
    privileges: str
    extra: str
    is_nullable: str


def find(url: DatabaseUrl, context: ReadContext) -> list[Found]:
    where = "table_schema = DATABASE()" if url.database else USERS_SCHEMAS
    with _reading(url, "The list of tables") as connection:
        tables = sorted(connection.rows(_TABLES.format(where)))
        rows = [Column(*row) for row in connection.rows(COLUMNS.format(where))]
    columns = {key: list(group) for key, group in itertools.groupby(rows, lambda row: (row.schema, row.table))}
    entries = []
    for schema, table in tables:
        name = table if url.database else f"{schema}.{table}"
        own = columns.get((schema, table), [])
        allowed = [column for column in own if "select" in column.privileges]
        obstacle = (
            None if allowed else "this user has no SELECT permission on it, or it is a view that is broken or writes"
        )
        entries.append(Entry(name, functools.partial(_read, url, name, allowed, context), obstacle))
    return found_in(url.shown, "mysql", entries, context)


def _read(url: DatabaseUrl, name: str, columns: list[Column], context: ReadContext, log: ReadLog) -> Stream:
    source = f"{backquoted(columns[0].schema)}.{backquoted(columns[0].table)}"
    if needed := rows_needed(context.options):
        source += f" LIMIT {needed}"

    def batches() -> Generator[pa.RecordBatch, None, None]:
        with _reading(url, repr(name)) as connection:
            yield from text_batches(connection, [text_of(column) for column in columns], source)

    wanted = pa.schema([(column.name, wanted_type(column)) for column in columns])
    rows = typed_where_exact(name, wanted, batches(), context)
    fields = zip(rows.schema, columns, strict=True)
    log.stored = stored_forms(pa.schema(f.with_type(pa.binary()) if c.type in BYTES else f for f, c in fields))
    return rows


def text_batches(connection: Connection, cells: list[str], source: str) -> Iterator[pa.RecordBatch]:
    """`cells` are SQL that gives UTF-8, and `source` is all that follows FROM. The columns are named by number."""
    packing = ", ".join(f"IFNULL(CAST({cell} AS BINARY), X'{_NULL.hex()}')" for cell in cells)
    cursor = connection.execute(f"SELECT CONCAT_WS(X'{_SEPARATOR.hex()}', {packing}) FROM {source}", streams=True)
    while rows := _next_rows(cursor):
        yield _unpacked(pa.array(rows, pa.binary()), list(map(str, range(len(cells)))))
    # The server gives null and a warning for a value that it cannot send.
    warnings = cursor.connection.show_warnings() if cursor.warning_count else ()
    if any("max_allowed_packet" in message for _, _, message in warnings):
        raise _too_large()


def _next_rows(cursor: Any) -> list[bytes]:
    """The driver takes ten times as long for a row as it takes to cut one out of the driver's buffer.

    It is left with every other packet: a row that the buffer holds only a part of, a null, an error, and the end.
    """
    connection, size = cursor.connection, 0
    rows: list[bytes] = []
    while size < _BATCH_BYTES and (row := cursor.fetchone()):
        rows.append(row[0])
        before, start, buffer = len(rows), 0, b""
        with contextlib.suppress(OSError):  # the driver will meet it too
            buffer = connection._rfile.peek()
        # A packet has three bytes of length and one that counts packets. Then comes the value, after its own length.
        last = len(buffer)
        while start + 4 < last and (first := buffer[start + 4]) != _NULL_CELL and first <= _TWO_BYTE_LENGTH:
            end = start + 4 + buffer[start] + (buffer[start + 1] << 8) + (buffer[start + 2] << 16)
            if end > last:
                break
            rows.append(buffer[start + (7 if first == _TWO_BYTE_LENGTH else 5) : end])
            start = end
        connection._rfile.read(start)
        connection._next_seq_id = (connection._next_seq_id + len(rows) - before) % 256
        size += len(row[0] or b"") + start
    return rows


def _too_large() -> AssayError:
    return AssayError("A row is larger than the server's max_allowed_packet. Raise that setting.")


def _unpacked(packed: pa.Array, names: list[str]) -> pa.RecordBatch:
    cells = pc.split_pattern(packed, _SEPARATOR).flatten()
    if len(cells) != len(packed) * len(names):
        raise _too_large()
    text = pc.if_else(pc.equal(cells, _NULL), None, cells).cast(pa.string())
    firsts = np.arange(0, len(text), len(names))
    return pa.record_batch([text.take(from_numpy(firsts + position)) for position in range(len(names))], names=names)


def backquoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def text_of(column: Column) -> str:
    value = backquoted(column.name)
    if column.type in BYTES:
        value = f"LOWER(HEX({value}))"
    elif column.type.endswith(SHAPES):
        value = f"ST_AsText({value})"
    elif column.type == "float":
        # A FLOAT's own text is rounded to six digits.
        value = f"CAST({value} AS DOUBLE)"
    elif column.type == "bit":
        value = f"{value} + 0"
    elif column.type == "timestamp":
        value = f"CONCAT({value}, 'Z')"
    return f"CONVERT({value} USING utf8mb4)"


def wanted_type(column: Column) -> pa.DataType:
    if column.type in _INTEGERS:
        return pa.uint64() if column.type == "bigint" and "unsigned" in column.declaration else pa.int64()
    if column.type == "decimal":
        return decimal_type(column.precision, column.scale)
    return _TYPES.get(column.type, pa.string())


@contextlib.contextmanager
def _reading(url: DatabaseUrl, subject: str) -> Iterator[Connection]:
    driver = import_driver()
    try:
        with contextlib.closing(Connection(url)) as connection:
            connection.execute(READ_SESSION)
            connection.execute("START TRANSACTION READ ONLY")
            yield connection
    except (driver.Error, pa.ArrowInvalid) as error:
        raise cannot_read(subject, url.shown, url.scrubbed(cause_of(error), subject)) from None
