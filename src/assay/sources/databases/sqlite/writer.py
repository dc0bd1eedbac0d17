"""Writes to SQLite files."""

import contextlib
import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from assay.errors import first_line
from assay.sources.databases.exact_columns import TargetColumn
from assay.sources.databases.writer import LOCK_SECONDS, DatabaseWriter, TargetTable, Write, standard_type

_REFERRER = """SELECT min(m.name) FROM sqlite_master m, pragma_foreign_key_list(m.name) f
    WHERE m.type = 'table' AND f."table" = ?1 COLLATE NOCASE AND m.name <> ?1 COLLATE NOCASE"""
_ROWS_AT_ONCE = 10_000
_FLOAT_DIGITS = 15
"""SQLite stores a decimal as a float, which keeps this many digits."""


class SqliteWriter(DatabaseWriter[Path]):
    INSERT = "INSERT OR ABORT"
    """Without OR ABORT, a table could ask for rows that clash to be dropped silently."""

    def driver_errors(self) -> tuple[type[Exception], ...]:
        return (sqlite3.Error, pa.ArrowInvalid)

    def connected(self, *, read_only: bool) -> contextlib.AbstractContextManager[object]:
        self._connection = sqlite3.connect(self._place, timeout=LOCK_SECONDS, isolation_level=None)
        return contextlib.closing(self._connection)

    def run(self, sql: str, *values: str) -> list[tuple[Any, ...]]:
        return self._connection.execute(sql, values).fetchall()

    def begin(self, writes: Sequence[Write]) -> None:
        self.run("PRAGMA foreign_keys = ON")
        self.run("BEGIN EXCLUSIVE")  # else the commit would wait for readers, when it is too late to cancel

    def describe(self, schema: str | None, table: str) -> TargetTable | None:
        kinds = self.run("SELECT type FROM sqlite_master WHERE name = ? COLLATE NOCASE LIMIT 1", table)
        if not kinds:
            return None
        columns = self.run('SELECT name, type, "notnull" AND NOT pk FROM pragma_table_info(?)', table)
        obstacle = None if kinds == [("table",)] else "it is not a table"
        [(referrer,)] = self.run(_REFERRER, table)
        return TargetTable([_column(*column) for column in columns], obstacle, referrer)

    def declare(self, kind: pa.DataType, *, key_columns: int) -> str:
        return standard_type(kind, most_digits=_FLOAT_DIGITS).replace("BIGINT", "INTEGER")

    def insert(self, table: str, columns: Sequence[TargetColumn], batches: Iterable[pa.RecordBatch]) -> None:
        names = self.column_list(column.name for column in columns)
        sql = f"{self.INSERT} INTO {table} ({names}) VALUES ({', '.join('?' * len(columns))})"
        for batch in batches:
            for start in range(0, len(batch), _ROWS_AT_ONCE):
                cells = map(_values, batch.slice(start, _ROWS_AT_ONCE).columns, columns)
                self._connection.executemany(sql, zip(*cells, strict=True))

    def update_sql(self, table: str, stage: str, same_key: str, changes: dict[str, str]) -> str:
        return super().update_sql(table, stage, same_key, changes).replace("UPDATE", "UPDATE OR ABORT", 1)

    def cause(self, error: Exception) -> str:
        return first_line(error) if isinstance(error, sqlite3.Error) else "an integer does not fit in 64 bits"


def _values(text: pa.Array, column: TargetColumn) -> list[Any]:
    if column.kind == "binary":
        return [None if cell is None else bytes.fromhex(cell) for cell in text.to_pylist()]
    kinds = {"exact": pa.int64(), "flag": pa.int64(), "float": pa.float64()}
    cells: list[Any] = text.cast(kinds.get(column.kind, pa.string())).to_pylist()
    return cells


def _column(name: str, declared: str, required: int) -> TargetColumn:
    """Follows the rules by which SQLite gives a column its affinity."""
    column = TargetColumn(name, declared, "loose", required=bool(required))
    words = declared.upper()
    if "INT" in words:
        return replace(column, kind="exact", size=19)
    if words in ("", "ANY") or any(word in words for word in ("CHAR", "CLOB", "TEXT")):
        return replace(column, kind="text")
    if "BLOB" in words:
        return replace(column, kind="binary")
    if any(word in words for word in ("REAL", "FLOA", "DOUB")):
        return replace(column, kind="float", pattern="[^n].*")  # SQLite would store `nan` as null
    return replace(column, kind="flag") if "BOOL" in words else column
