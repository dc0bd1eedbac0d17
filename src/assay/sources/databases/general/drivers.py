"""What some drivers can do beyond Python's database API: stream Arrow data, cancel a query, and refuse writes.

A stream yields lists of columns, as Arrow arrays or Python lists.
"""

import base64
import re
from collections.abc import Callable, Generator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from assay.errors import AssayError
from assay.sources.databases.reader import BATCH_BYTES
from assay.sources.databases.urls import DatabaseUrl

Parts = Generator[Sequence[Any], None, None]

_FIRST_ROWS = 64
_MOST_CELLS = 200_000
"""As Python objects, this many small cells take some 20 MB."""
_ARROW_ROWS = 16_384


def columns_of_rows(fetchmany: Callable[[int], Sequence[Any]]) -> Parts:
    """Starts with few rows, since they may be huge, and fetches more at once while they are small."""
    wanted = _FIRST_ROWS
    while rows := fetchmany(wanted):
        sample = rows[:: max(len(rows) // _FIRST_ROWS, 1)]
        size = sum(len(cell) for row in sample for cell in row if isinstance(cell, str | bytes | list))
        fitting = BATCH_BYTES * len(sample) // max(size, 1)
        wanted = max(min(4 * wanted, fitting, _MOST_CELLS // len(rows[0])), 1)
        yield list(zip(*rows, strict=True))


def _columns_of_table(table: pa.Table | pa.RecordBatch) -> Parts:
    rows = max(len(table) * BATCH_BYTES // max(table.nbytes, 1), 1)
    for batch in pa.table(table).to_batches(rows):
        yield batch.columns


def snowflake_stream(cursor: Any, sql: str) -> Parts:
    cursor.execute(sql)
    for table in cursor.fetch_arrow_batches():
        yield from _columns_of_table(table)


def databricks_stream(cursor: Any, sql: str) -> Parts:
    cursor.execute(sql)
    while len(table := cursor.fetchmany_arrow(_ARROW_ROWS)):
        yield from _columns_of_table(table)


def bigquery_stream(cursor: Any, sql: str) -> Parts:
    job = cursor.connection._client.query(sql)
    try:
        for batch in job.result().to_arrow_iterable(bqstorage_client=cursor.connection._bqstorage_client):
            yield from _columns_of_table(batch)
    finally:
        if job.state != "DONE":
            job.cancel()


def clickhouse_stream(cursor: Any, sql: str) -> Parts:
    with cursor.client.query_arrow_stream(sql) as batches:
        for batch in batches:
            yield from _columns_of_table(batch)


def clickhouse_query(sql: str) -> str:
    """ClickHouse takes a name for an alias before it takes it for a column, and Assay's aliases are c0, c1 and so on.

    Only a query that needs it gets the setting, since a read-only user may change none.
    """
    return f"{sql} SETTINGS prefer_column_name_to_alias = 1" if re.search(r"[`\"]c\d+[`\"]", sql) else sql


def trino_stream(cursor: Any, sql: str) -> Parts:
    """Takes the values as the server sends them. The driver is slow to parse them, and rounds timestamps."""
    cursor.execute(sql)
    for columns in columns_of_rows(cursor.fetchmany):
        yield [_from_trino(cells, each.type_code) for cells, each in zip(columns, cursor.description, strict=True)]


def _from_trino(cells: Sequence[Any], declared: str) -> Any:
    if declared == "varbinary":
        return [None if cell is None else base64.b64decode(cell) for cell in cells]
    if re.fullmatch(r"timestamp\S* with time zone", declared):
        return pc.replace_substring(pa.array(cells, pa.string()), " UTC", "Z")
    return cells


def trino_options(url: DatabaseUrl) -> dict[str, Any]:
    """The dialect has no option for HTTPS, which the driver demands for any login and uses only on port 443."""
    if not url.database:
        raise AssayError("Name a catalog, as in trino://USER@HOST:PORT/CATALOG/SCHEMA.")
    logs_in = url.password or not url.options.keys().isdisjoint(["access_token", "cert", "externalauthentication"])
    scheme = "https" if logs_in and "allow_insecure_auth" not in url.options else None
    return {"connect_args": {"timezone": "UTC", "http_scheme": url.options.get("http_scheme", scheme)}}


def firebird_options(url: DatabaseUrl) -> dict[str, Any]:
    """Without a character set, the server sends each text in its column's own, and the driver decodes it wrongly."""
    if not url.database:
        raise AssayError("Name a database, as in firebird://USER@HOST/ALIAS or firebird://USER@HOST//srv/shop.fdb.")
    return {"connect_args": {"charset": url.options.get("charset", "UTF8"), "session_time_zone": "UTC"}}


def firebird_begin(connection: Any) -> None:
    from firebird.driver import Isolation, TraAccessMode, tpb

    connection.begin(tpb(Isolation.SNAPSHOT, access_mode=TraAccessMode.READ))


def firebird_cancel(connection: Any) -> None:
    from firebird.driver.types import CancelType

    connection._att.cancel_operation(CancelType.RAISE)
