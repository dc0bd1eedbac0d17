"""Writes to DuckDB files."""

import contextlib
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from assay.engine.duckdb_file import attached, error_types
from assay.errors import first_line
from assay.sources.databases.catalog import MOST_DECIMAL_DIGITS
from assay.sources.databases.exact_columns import INFINITE_DATE, TargetColumn, ValueKind
from assay.sources.databases.writer import UNSUITED, DatabaseWriter, TargetTable, standard_type

_IS_NAMED = "database_name = current_database() AND lower(schema_name) = lower(coalesce($1, 'main'))"
_COLUMNS = f"""SELECT table_oid IN (SELECT view_oid FROM duckdb_views()),
    column_name, data_type, numeric_precision, numeric_scale, NOT is_nullable FROM duckdb_columns()
    WHERE {_IS_NAMED} AND lower(table_name) = lower($2) ORDER BY column_index"""
_REFERRER = f"""SELECT min(table_name) FROM duckdb_constraints()
    WHERE {_IS_NAMED} AND lower(referenced_table) = lower($2) AND lower(table_name) <> lower($2)"""
# Each type has its kind, its size and its scale.
_KINDS: dict[str, tuple[ValueKind, int | None, int]] = {
    "VARCHAR": ("text", None, 0),
    "BLOB": ("binary", None, 0),
    "BOOLEAN": ("boolean", None, 0),
    "FLOAT": ("float", 32, 0),
    "DOUBLE": ("float", 64, 0),
    "DATE": ("date", None, 0),
    "TIME": ("time", None, 6),
    "TIME_NS": ("time", None, 9),
    "TIMESTAMP_S": ("timestamp", None, 0),
    "TIMESTAMP_MS": ("timestamp", None, 3),
    "TIMESTAMP": ("timestamp", None, 6),
    "TIMESTAMP_NS": ("timestamp", None, 9),
    "TIMESTAMP WITH TIME ZONE": ("instant", None, 6),
}
# The messages of these errors quote no cell.
_PLAIN_ERRORS = ("Binder", "Catalog", "Dependency", "IO", "Out of Memory", "Permission")
_HEADING_LENGTH = 80
"""Further on, a message may quote a cell, and so hold any word."""
_DISK_FAILED = re.compile(r'(?:IO|TransactionContext|FATAL) Error: .*?Could not \w+ file ".*?": ([\w /]+)')
"""A commit or a checkpoint passes on a failure of the disk as an error of its own kind."""


class DuckdbWriter(DatabaseWriter[Path]):
    def connected(self, *, read_only: bool) -> contextlib.AbstractContextManager[object]:
        if not self._place.stat().st_size:  # DuckDB makes a new file only where there is none
            self._place.unlink()
        self._connection = attached(self._place, "assay_target", self._engine, read_only=read_only)
        return contextlib.closing(self._connection)

    def driver_errors(self) -> tuple[type[Exception], ...]:
        return error_types()

    def run(self, sql: str, *values: str | None) -> list[tuple[Any, ...]]:
        return self._connection.execute(sql, values).fetchall()

    def describe(self, schema: str | None, table: str) -> TargetTable | None:
        if not (rows := self.run(_COLUMNS, schema, table)):
            return None
        obstacle = "it is a view" if any(is_view for is_view, *_ in rows) else None
        [(referrer,)] = self.run(_REFERRER, schema, table)
        return TargetTable([_column(*facts) for _, *facts in rows], obstacle, referrer)

    def declare(self, kind: pa.DataType, *, key_columns: int) -> str:
        return "TIMESTAMP_NS" if kind == pa.timestamp("ns") else standard_type(kind, most_digits=38)

    def insert(self, table: str, columns: Sequence[TargetColumn], batches: Iterable[pa.RecordBatch]) -> None:
        names = self.column_list(column.name for column in columns)
        for batch in batches:
            values = ", ".join(
                column.parse.format(name) for column, name in zip(columns, batch.schema.names, strict=True)
            )
            self._connection.register("assay_text", pa.table(batch))
            self.run(f"INSERT INTO {table} ({names}) SELECT {values} FROM assay_text")

    def cause(self, error: Exception) -> str:
        if failure := _DISK_FAILED.match(str(error)):
            return failure[1]
        if str(error).startswith(_PLAIN_ERRORS):
            return first_line(error)
        if "constraint" in str(error)[:_HEADING_LENGTH].lower():
            return "a row breaks one of the table's constraints"
        return UNSUITED


def _column(name: str, declared: str, digits: int | None, scale: int | None, required: bool) -> TargetColumn:
    if re.fullmatch(r"U?[A-Z]*INT(EGER)?|BIGNUM", declared):
        return TargetColumn(name, declared, "exact", MOST_DECIMAL_DIGITS, 0, required)
    if re.fullmatch(r"DECIMAL\(.*\)", declared):
        return TargetColumn(name, declared, "exact", digits, scale or 0, required)
    # Inside a list or a struct, a cast would round numbers unseen. Only an empty cell is safe there.
    is_nested = declared.endswith("]") or declared.startswith(("STRUCT", "MAP", "UNION"))
    kind, size, scale = _KINDS.get(declared, ("other", None, 0))
    parse = "unhex({})" if kind == "binary" else "{}"
    special = INFINITE_DATE if kind in ("date", "timestamp", "instant") else None
    return TargetColumn(name, declared, kind, size, scale, required, "()" if is_nested else None, parse, special)
