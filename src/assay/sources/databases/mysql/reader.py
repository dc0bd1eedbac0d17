"""Reads MySQL and MariaDB.

A Python object for each cell would be slow, so the server packs each row into one value, and Arrow takes it apart.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.errors import AssayError
from assay.sources.databases.catalog import CatalogColumn, CatalogTable
from assay.sources.databases.dialect import EVERY_ROW
from assay.sources.databases.mysql import catalog
from assay.sources.databases.mysql.connection import MysqlConnection, cause_of, code_of, import_driver
from assay.sources.databases.mysql.dialect import MysqlDialect
from assay.sources.databases.reader import Batches, DatabaseReader
from assay.sources.databases.urls import DatabaseUrl
from assay.values.buffers import from_numpy, text_buffers, text_from_buffers

_SETTINGS = f"SET time_zone = '+00:00', sql_mode = '', net_write_timeout = 3600, sql_select_limit = {2**64 - 1}"
# Only MariaDB reads the first of these comments, and only MySQL the second.
_PATIENT_SETTINGS = """, lock_wait_timeout = 60, wait_timeout = 86400 /*M!100300 , max_statement_time = 0,
    idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0 */ /*!50708 , max_execution_time = 0 */"""
# With these errors, the server is ending the session or the driver has lost it.
_CONNECTION_LOST = {0, 1053, 1317, 1927, 4031, *range(2000, 3000)}
_OUT_OF_TIME = {1969, 3024}
"""The server's time limit would end a further scan of the table too."""
_LARGER_THAN_A_PACKET = 1301
# UTF-8 never uses these two bytes.
_SEPARATOR = b"\xff"
_NULL = b"\xfe"


class MysqlReader(DatabaseReader[DatabaseUrl]):
    dialect = MysqlDialect()

    def __init__(self, url: DatabaseUrl, connection: MysqlConnection, *, is_patient: bool) -> None:
        super().__init__(url, (import_driver().Error, pa.ArrowInvalid))
        self._connection = connection
        self.rows(_SETTINGS + _PATIENT_SETTINGS if is_patient else _SETTINGS)

    def end_query(self) -> None:
        self._connection.stop_waiting()

    def set_isolation(self, level: str) -> None:
        self.rows(f"SET SESSION TRANSACTION ISOLATION LEVEL {level}")

    def hold_snapshot(self) -> None:
        self.set_isolation("REPEATABLE READ")
        self.rows("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")

    def tables(self, names: Sequence[str] | None = None) -> dict[str, CatalogTable]:
        return catalog.read_tables(self.rows, has_database=bool(self.place.database))

    def with_details(self, tables: dict[str, CatalogTable]) -> dict[str, CatalogTable]:
        return catalog.with_details(tables, self.rows, has_database=bool(self.place.database))

    def references(self) -> Sequence[tuple[Any, ...]]:
        return catalog.read_references(self.rows, has_database=bool(self.place.database))

    def clock(self) -> int:
        [(microseconds,)] = self.rows("SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', NOW(6))")
        return int(microseconds)

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        with self.explained():
            return self._connection.rows(sql)

    def batches(
        self, table: CatalogTable, columns: Sequence[CatalogColumn], where: str = EVERY_ROW, limit: int | None = None
    ) -> Batches:
        cells = ", ".join(f"IFNULL(CAST({column.sql} AS BINARY), X'{_NULL.hex()}')" for column in columns)
        sql = self.dialect.select([f"CONCAT_WS(X'{_SEPARATOR.hex()}', {cells})"], table.sql, where, limit)
        with self.explained(table.name):
            for rows in self._connection.stream(sql):
                yield _unpacked(pa.array(rows, pa.binary()), columns)
            # The server gives null and a warning for a value that it cannot send.
            if any(code == _LARGER_THAN_A_PACKET for code, _ in self._connection.warnings()):
                raise _too_large()

    def cause(self, error: Exception) -> str:
        if isinstance(error, pa.ArrowInvalid):
            return "it holds text that is not valid in its character set"
        return cause_of(error)

    def is_refusal(self, error: Exception) -> bool:
        return isinstance(error, pa.ArrowInvalid) or code_of(error) not in _CONNECTION_LOST | _OUT_OF_TIME


def _too_large() -> AssayError:
    return AssayError("A row is larger than the server's max_allowed_packet. Raise that setting.")


def _unpacked(rows: pa.Array, columns: Sequence[CatalogColumn]) -> pa.RecordBatch:
    cells = pc.split_pattern(rows, _SEPARATOR).flatten()
    if len(cells) != len(rows) * len(columns):
        raise _too_large()
    text = pc.if_else(pc.equal(cells, _NULL), None, cells).cast(pa.string())
    row_starts = np.arange(0, len(text), len(columns))
    arrays = []
    for position, column in enumerate(columns):
        values = text.take(from_numpy(row_starts + position))
        arrays.append(_unhexed(values) if column.type == pa.binary() else values)
    return pa.record_batch(arrays, names=[column.name for column in columns])


def _unhexed(text: pa.Array) -> pa.Array:
    offsets, data = text_buffers(text)
    values = text_from_buffers(offsets // 2, bytes.fromhex(data.tobytes().decode())).view(pa.binary())
    return pc.if_else(text.is_valid(), values, None)
