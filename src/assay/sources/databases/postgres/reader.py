"""Reads PostgreSQL through ADBC, which turns the server's binary COPY into Arrow data."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from assay.errors import first_line
from assay.sources.databases.catalog import CatalogColumn, CatalogTable
from assay.sources.databases.dialect import EVERY_ROW
from assay.sources.databases.postgres import catalog
from assay.sources.databases.postgres.connection import PostgresConnection, cause_of
from assay.sources.databases.postgres.dialect import PostgresDialect
from assay.sources.databases.reader import Batches, DatabaseReader, RefusedError
from assay.sources.databases.urls import DatabaseUrl

_SETTINGS = {
    "TimeZone": "UTC",
    "DateStyle": "ISO",
    "IntervalStyle": "iso_8601",
    "extra_float_digits": "3",
    "bytea_output": "hex",
    "synchronize_seqscans": "off",
}
_PATIENT_SETTINGS = {
    "statement_timeout": "0",
    "transaction_timeout": "0",
    "idle_in_transaction_session_timeout": "0",
    "lock_timeout": "60s",
    "jit": "off",
    "client_min_messages": "error",
}
# These classes of SQLSTATE concern one statement, and leave the connection usable.
_REFUSALS = ("0A", "21", "22", "25", "2F", "38", "39", "3F", "42", "53400", "54", "55", "HV", "P0")
_DATA_EXCEPTION = "22"
# NaN is the largest number. A column with many numbers such as 20240131 may be read as dates.
_SIZES = (
    "trunc(max(abs({0})))::text",
    "max(scale({0}))",
    "2 * count(*) FILTER (WHERE {0} BETWEEN 1e7 AND 1e8) < count({0})",
)
_MOST_DIGITS = 38
"""Text with more digits is read as floats."""


class PostgresReader(DatabaseReader[DatabaseUrl]):
    """A statement outside of `transaction` and `hold_snapshot` gets a read-only transaction of its own."""

    dialect = PostgresDialect()

    def __init__(self, url: DatabaseUrl, *, is_patient: bool) -> None:
        self._connection = PostgresConnection(url)
        self._settings = _SETTINGS | _PATIENT_SETTINGS if is_patient else _SETTINGS
        self._hides_cells = is_patient  # the errors of a copy are kept in its state, and are mailed
        super().__init__(url, self._connection.errors)

    def close(self) -> None:
        self._connection.close()

    def hold_snapshot(self, exported: str | None = None) -> None:
        """Given the name of a snapshot that another connection has exported, it sees the same moment as that one."""
        with self.explained():
            self._connection.begin("ISOLATION LEVEL REPEATABLE READ READ ONLY", self._settings, exported)

    def end_snapshot(self) -> bool:
        if self._connection.is_streaming:
            return False
        self._connection.roll_back()
        return True

    def tables(self, names: Sequence[str] | None = None) -> dict[str, CatalogTable]:
        return catalog.tables_from(self.records(catalog.columns_query(self.place, names)), with_aliases=bool(names))

    def with_details(self, tables: dict[str, CatalogTable]) -> dict[str, CatalogTable]:
        return catalog.with_details(tables, self.records)

    def references(self) -> Sequence[tuple[Any, ...]]:
        return self.rows(catalog.REFERENCES)

    def end_query(self) -> None:
        self._connection.cancel()

    def clock(self) -> int:
        return int(self.value("(extract(epoch FROM clock_timestamp()) * 1e6)::int8"))

    def batches(
        self, table: CatalogTable, columns: Sequence[CatalogColumn], where: str = EVERY_ROW, limit: int | None = None
    ) -> Batches:
        return self.stream(self.dialect.select((column.sql for column in columns), table.sql, where, limit), table.name)

    def as_decimal(self, table: CatalogTable, column: CatalogColumn, where: str) -> CatalogColumn | None:
        if column.declared != "numeric":
            return None
        name = self.dialect.quote(column.name)
        cells = [sql.format(name) for sql in _SIZES]
        [(largest, scale, is_plain)] = self.rows(self.dialect.select(cells, table.sql, where))
        if not is_plain or not largest.isdigit() or len(largest) + scale > _MOST_DIGITS:
            return None
        return CatalogColumn(column.name, pa.decimal128(len(largest) + scale, scale), name, column.declared)

    def stream(self, sql: str, table_name: str = "") -> Batches:
        with self._statement(table_name):
            yield from self._connection.batches(sql)

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return [
            row for batch in self.stream(sql) for row in zip(*(each.to_pylist() for each in batch.columns), strict=True)
        ]

    def records(self, sql: str) -> list[dict[str, Any]]:
        """Like `rows`, but each row has its values by column name."""
        return [record for batch in self.stream(sql) for record in batch.to_pylist()]

    def value(self, expression: str) -> Any:
        [(value,)] = self.rows(f"SELECT {expression}")
        return value

    def run(self, sql: str) -> None:
        """Runs statements whose rows are not needed."""
        with self._statement():
            self._connection.run(sql)

    @contextlib.contextmanager
    def transaction(self, access: str = "READ ONLY", **settings: str) -> Iterator[None]:
        """Commits if the block ends without an error. Only the upkeep of a replication slot asks for READ WRITE."""
        with self.explained():
            try:
                self._connection.begin(f"ISOLATION LEVEL READ COMMITTED {access}", self._settings | settings)
                yield
            except BaseException:
                self._connection.roll_back()
                raise
            self._connection.commit()

    @contextlib.contextmanager
    def isolated(self) -> Iterator[None]:
        self.run("SAVEPOINT attempt")
        try:
            yield
        except RefusedError:
            self.run("ROLLBACK TO SAVEPOINT attempt")
            raise
        self.run("RELEASE SAVEPOINT attempt")

    def _statement(self, table_name: str = "") -> contextlib.AbstractContextManager[None]:
        return self.explained(table_name) if self._connection.is_in_transaction else self.transaction()

    def is_refusal(self, error: Exception) -> bool:
        if state := getattr(error, "sqlstate", None):
            return bool(state.startswith(_REFUSALS))
        # An error amid the rows comes without its state.
        return bool(re.search(r"\]: ERROR:(?!\s*canceling statement)", first_line(error)))

    def cause(self, error: Exception) -> str:
        state = getattr(error, "sqlstate", None)
        may_quote_a_cell = state.startswith(_DATA_EXCEPTION) if state else self.is_refusal(error)
        return (
            re.sub(r'".*"', "a value", cause_of(error)) if may_quote_a_cell and self._hides_cells else cause_of(error)
        )
