"""MySQL and MariaDB, streamed through PyMySQL.

The driver is slow for each cell, so the server packs a row into one value, and Arrow takes it apart.
"""

import configparser
import contextlib
import functools
import itertools
import os
from collections.abc import Generator, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.errors import AssayError, import_extra
from assay.sources.catalog import Entry, cannot_connect, cannot_read, decimal_type, first_line, found_in
from assay.sources.model import Found, ReadContext, ReadLog, Stream
from assay.sources.staging import rows_needed, typed_where_exact
from assay.sources.urls import CONNECT_SECONDS, DatabaseUrl
from assay.values.buffers import from_numpy

COLUMNS = """
SELECT table_schema, table_name, column_name, data_type, column_type, numeric_precision, numeric_scale, privileges,
    extra, is_nullable
FROM information_schema.columns WHERE {} ORDER BY BINARY table_schema, BINARY table_name, ordinal_position"""
_TABLES = "SELECT table_schema, table_name FROM information_schema.tables WHERE table_type <> 'SEQUENCE' AND {}"
_SESSION = f"SET time_zone = '+00:00', sql_mode = '', net_write_timeout = 3600, sql_select_limit = {2**64 - 1}"
USERS_SCHEMAS = "table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')"

# UTF-8 never uses these two bytes.
_SEPARATOR, _NULL = b"\xff", b"\xfe"
_NULL_CELL, _TWO_BYTE_LENGTH = 251, 252
_BATCH_BYTES = 4 << 20
_OPTIONS = {"unix_socket", "ssl_ca", "ssl_cert", "ssl_key", "connect_timeout", "charset"}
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
    with _cursor(url, "The list of tables") as cursor:
        cursor.execute(_TABLES.format(where))
        tables = sorted(cursor.fetchall())
        cursor.execute(COLUMNS.format(where))
        rows = [Column(*row) for row in cursor.fetchall()]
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
        with _cursor(url, repr(name)) as cursor:
            yield from text_batches(cursor, [text_of(column) for column in columns], source)

    wanted = pa.schema([(column.name, wanted_type(column)) for column in columns])
    return typed_where_exact(name, wanted, batches(), context)


def text_batches(cursor: Any, cells: list[str], source: str) -> Iterator[pa.RecordBatch]:
    """`cells` are SQL that gives UTF-8, and `source` is all that follows FROM. The columns are named by number."""
    packing = ", ".join(f"IFNULL(CAST({cell} AS BINARY), X'{_NULL.hex()}')" for cell in cells)
    cursor.execute(f"SELECT CONCAT_WS(X'{_SEPARATOR.hex()}', {packing}) FROM {source}")
    while rows := _next_rows(cursor):
        yield _unpacked(pa.array(rows, pa.binary()), list(map(str, range(len(cells)))))
    # The server gives null and a warning for a value that it cannot send.
    if cursor.warning_count:
        cursor.execute("SHOW WARNINGS")
        if any("max_allowed_packet" in message for _, _, message in cursor.fetchall()):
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
def _cursor(url: DatabaseUrl, subject: str) -> Iterator[Any]:
    driver = import_driver()
    try:
        with session(driver, url) as cursor:
            cursor.execute("START TRANSACTION READ ONLY")
            yield cursor
    except (driver.Error, pa.ArrowInvalid) as error:
        raise cannot_read(subject, url.shown, url.scrubbed(cause_of(error), subject)) from None


def import_driver() -> Any:
    return import_extra("pymysql", "mysql", "Reading MySQL or MariaDB")


@contextlib.contextmanager
def session(driver: Any, url: DatabaseUrl) -> Iterator[Any]:
    """A cursor that streams, on a connection of its own."""
    connection = connect(driver, url)
    try:
        # The time limit was for the greeting, which `connect_timeout` does not cover. A query may take long.
        connection._read_timeout = None
        cursor = connection.cursor()
        cursor.execute(_SESSION)
        yield cursor
    finally:
        # The driver would otherwise read all the remaining rows before it lets go.
        if connection._result:
            connection._result.unbuffered_active = False
        connection.close()


def connect(driver: Any, url: DatabaseUrl) -> Any:
    try:
        return driver.connect(cursorclass=driver.cursors.SSCursor, **_settings(url))
    except configparser.Error:
        # Its message would quote a line, which may hold the password.
        cause = "~/.my.cnf is not a valid option file"
    except (driver.Error, OSError, ValueError) as error:
        cause = cause_of(error)
    raise cannot_connect(url.shown, url.scrubbed(cause))


def _settings(url: DatabaseUrl) -> dict[str, Any]:
    if not url.options.keys() <= _OPTIONS:
        raise AssayError(f"An option in the URL is unknown. For MySQL, choose from: {', '.join(sorted(_OPTIONS))}.")
    host, port = url.addresses()[0]
    seconds = float(url.options.get("connect_timeout", CONNECT_SECONDS))
    password = os.environ.get("MYSQL_PWD", "") if url.password is None else url.password
    return {
        **url.options,
        "host": host,
        "port": int(port or 0),
        "user": url.user,
        # As bytes, since the driver would encode text as Latin-1.
        "password": os.fsencode(password),
        "database": url.database or None,
        "read_default_file": "~/.my.cnf",
        "charset": "utf8mb4",
        "connect_timeout": seconds,
        "read_timeout": seconds,
        "ssl_verify_cert": "ssl_ca" in url.options,
        "ssl_verify_identity": "ssl_ca" in url.options,
    }


def cause_of(error: Exception) -> str:
    return first_line(error.args[-1] if error.args else error)
