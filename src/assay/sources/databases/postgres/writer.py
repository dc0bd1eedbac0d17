"""Writes to PostgreSQL. Rows arrive by COPY, as text in a temporary table."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from assay.sources.databases.catalog import MOST_DECIMAL_DIGITS
from assay.sources.databases.exact_columns import INFINITE_DATE, TargetColumn, ValueKind
from assay.sources.databases.postgres.catalog import MODIFIER_OFFSET, numeric_limits
from assay.sources.databases.postgres.connection import (
    PostgresConnection,
    cause_of,
    import_driver,
    recoded,
    stored_encoding,
)
from assay.sources.databases.urls import DatabaseUrl
from assay.sources.databases.writer import LOCK_SECONDS, UNSUITED, DatabaseWriter, TargetTable, Write, standard_type

_SETTINGS = {"TimeZone": "UTC", "DateStyle": "ISO", "lock_timeout": f"{LOCK_SECONDS}s", "client_min_messages": "error"}
_COLUMNS = """
SELECT c.relkind::text, (SELECT min(conrelid::regclass::text) FROM pg_constraint
        WHERE confrelid = c.oid AND conrelid <> c.oid),
    a.attname::text, format_type(a.atttypid, a.atttypmod), b.typname::text, format_type(b.oid, -1),
    greatest(a.atttypmod, t.typtypmod), a.attnotnull
FROM pg_class c
JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
JOIN pg_type t ON t.oid = a.atttypid
JOIN pg_type b ON b.oid = coalesce(nullif(t.typbasetype, 0), t.oid)
WHERE c.oid = to_regclass($1) ORDER BY a.attnum"""
# Each type has its kind, its size and its scale.
_SIZED: dict[str, tuple[ValueKind, int | None, int]] = {
    "bool": ("boolean", None, 0),
    "int2": ("exact", 5, 0),
    "int4": ("exact", 10, 0),
    "int8": ("exact", 19, 0),
    "money": ("exact", 19, 2),
    "float4": ("float", 32, 0),
    "float8": ("float", 64, 0),
    "date": ("date", None, 0),
    "name": ("text", 63, 0),
    "char": ("text", 1, 0),
    "bytea": ("binary", None, 0),
}
_MOMENTS: dict[str, ValueKind] = {"timestamp": "timestamp", "timestamptz": "instant", "time": "time"}
_SPECIALS = {"date": INFINITE_DATE, "timestamp": INFINITE_DATE, "timestamptz": INFINITE_DATE, "numeric": "(NaN)"}
_PARSERS = {"bytea": "decode({}, 'hex')", "money": "CAST(CAST({} AS numeric) AS money)"}
# In these classes of SQLSTATE, the first line of an error quotes no cell.
_PLAIN_ERRORS = ("08", "0A", "23", "25", "28", "2B", "3D", "3F", "40", "42", "53", "54", "55", "57")
_TEXT_STAGE = "assay_text"


class PostgresWriter(DatabaseWriter[DatabaseUrl]):
    LONGEST_NAME = 63

    @contextlib.contextmanager
    def connected(self, *, read_only: bool) -> Iterator[None]:
        with contextlib.closing(PostgresConnection(self._place)) as self._connection:
            self._connection.begin("READ ONLY" if read_only else "ISOLATION LEVEL READ COMMITTED", _SETTINGS)
            [(self._encoding,)] = self.run(f"SELECT {stored_encoding(self._place)}")
            yield

    def driver_errors(self) -> tuple[type[Exception], ...]:
        return (import_driver().Error,)

    def run(self, sql: str, *values: str) -> list[tuple[Any, ...]]:
        return self._connection.rows(sql, *values)

    def begin(self, writes: Sequence[Write]) -> None:
        """The transaction began with the connection."""

    def commit(self) -> None:
        self._connection.commit()

    def describe(self, schema: str | None, table: str) -> TargetTable | None:
        if not (rows := self.run(_COLUMNS, self.dialect.qualified(schema, table))):
            return None
        kind, referrer, *_ = rows[0]
        obstacle = None if kind in "rp" else "it is a view, or something else that is not a table"
        # As in reading, the tables that inherit from this one are left alone.
        prefix = "ONLY " if kind == "r" else ""
        return TargetTable([_column(*facts) for _, _, *facts in rows], obstacle, referrer, prefix)

    def declare(self, kind: pa.DataType, *, key_columns: int) -> str:
        return standard_type(kind, most_digits=MOST_DECIMAL_DIGITS)

    def prepare(self, write: Write) -> tuple[str | None, str]:
        place = super().prepare(write)
        if write.mode != "append":  # others may read, but two such writes at once would both add their rows
            self.run(f"LOCK TABLE {self.dialect.qualified(*place)} IN SHARE ROW EXCLUSIVE MODE")
        return place

    def write(self, write: Write) -> None:
        super().write(write)
        self.run("SET CONSTRAINTS ALL IMMEDIATE")  # so that the commit cannot fail after another database's

    def insert(self, table: str, columns: Sequence[TargetColumn], batches: Iterable[pa.RecordBatch]) -> None:
        names = [f"c{at}" for at in range(len(columns))]
        self.run(f"CREATE TEMPORARY TABLE {_TEXT_STAGE} ({', '.join(f'{name} text' for name in names)})")
        for batch in batches:
            self._connection.copy_into_temporary(_TEXT_STAGE, batch.rename_columns(names))
        texts = [recoded(name, "UTF8", self._encoding) for name in names] if self._encoding else names
        values = ", ".join(column.parse.replace("{}", text, 1) for column, text in zip(columns, texts, strict=True))
        targets = self.column_list(column.name for column in columns)
        self.run(f"INSERT INTO {table} ({targets}) SELECT {values} FROM {_TEXT_STAGE}")
        self.run(f"DROP TABLE {_TEXT_STAGE}")

    def cause(self, error: Exception) -> str:
        state = getattr(error, "sqlstate", None)
        if not state or state.startswith(_PLAIN_ERRORS):
            return cause_of(error)
        return f"{UNSUITED if state.startswith('22') else 'the server refused the rows'} (SQLSTATE {state})"


def _column(name: str, declared: str, base: str, spelt: str, modifier: int, required: bool) -> TargetColumn:
    kind, size, scale = _SIZED.get(base, ("other", None, 0))
    limits = modifier - MODIFIER_OFFSET
    if base in _MOMENTS:
        kind = _MOMENTS[base]
        scale = 6 if modifier < 0 else modifier
    elif base in ("text", "citext", "varchar", "bpchar"):
        kind = "text"
        size = limits if limits >= 0 else None
    elif base == "numeric":
        kind = "exact"
        if limits >= 0:
            size, scale = numeric_limits(modifier)
    pattern = r"[^\x00]*" if kind in ("text", "other") else None
    parse = _PARSERS.get(base, f"CAST({{}} AS {spelt})")
    return TargetColumn(name, declared, kind, size, scale, required, pattern, parse, _SPECIALS.get(base))
