"""The writing side of a connector: one transaction that replaces, appends to or upserts into tables."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Generic, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine, Table
from assay.errors import AssayError, unknown_name
from assay.sources.databases.dialect import SqlDialect
from assay.sources.databases.exact_columns import TargetColumn, conformed, first_misfit
from assay.sources.databases.kinds import DatabaseKind
from assay.sources.databases.urls import Place
from assay.values.buffers import as_numpy, from_numpy, matches
from assay.values.conversion import filled_text

Mode = Literal["replace", "append", "upsert"]
LOCK_SECONDS = 60
"""How long a write waits for another program's lock."""
UNSUITED = "a value does not suit its column's type"
"""This takes the place of a database's message that would quote a cell."""
_STAGE = "assay_incoming"
_BIG_INTEGER = 2**62
"""A column that is made from this literal has 64 bits in every database."""


@dataclass(frozen=True)
class Write:
    """The rows for one table, and how they join those that are there."""

    schema: str | None
    table: str
    mode: Mode
    key: Sequence[str]
    rows: Table
    points_may_group: bool
    """Whether the text `1.234` may mean thousands."""
    blaming: Callable[[], contextlib.AbstractContextManager[None]]
    """A context that adds to an error where the write was asked for, such as a job's step."""


@dataclass(frozen=True)
class TargetTable:
    """A table that exists, and is about to be written to."""

    columns: list[TargetColumn]
    obstacle: str | None = None
    """Why it cannot be written to, as the end of a sentence."""
    referrer: str | None = None
    """Another table that has a foreign key to it."""
    prefix: str = ""
    """What stands before its name in a DELETE or an UPDATE, such as PostgreSQL's `ONLY `."""

    def find(self, name: str) -> TargetColumn | None:
        """Returns the column with exactly this name, or else one whose name differs only in letter case."""
        alike = [column for column in self.columns if column.name.casefold() == name.casefold()]
        return min(alike, key=lambda column: column.name != name, default=None)


class DatabaseWriter(ABC, Generic[Place]):
    """The SQL here is what most databases share. Its methods let the driver's errors pass, for `cause` to word."""

    dialect: ClassVar[SqlDialect] = SqlDialect()
    LONGEST_NAME: ClassVar[int | None] = None
    """The bytes that a name may have, if the database would silently cut a longer one."""
    INSERT = "INSERT"
    DROP_TEMPORARY = "DROP TABLE"
    PARSE_INTEGER = "CAST({} AS bigint)"

    def __init__(self, kind: DatabaseKind, place: Place, engine: Engine) -> None:
        self._kind = kind
        self._place: Place = place
        self._engine = engine

    @abstractmethod
    def connected(self, *, read_only: bool) -> contextlib.AbstractContextManager[object]:
        """Connects. Leaving the block undoes all that was not committed."""

    @abstractmethod
    def run(self, sql: str) -> list[tuple[Any, ...]]:
        """Runs one statement, and returns its rows."""

    @abstractmethod
    def describe(self, schema: str | None, table: str) -> TargetTable | None:
        """Looks a table up in the catalog. The result is None if there is no such table."""

    @abstractmethod
    def declare(self, kind: pa.DataType, *, key_columns: int) -> str:
        """Returns the SQL type for a new column. `key_columns` is the size of the key that it is in, or else zero."""

    @abstractmethod
    def insert(self, table: str, columns: Sequence[TargetColumn], batches: Iterable[pa.RecordBatch]) -> None:
        """Adds rows to a table whose name is already quoted. Every cell is text, for its column's `parse`."""

    @abstractmethod
    def driver_errors(self) -> tuple[type[Exception], ...]: ...

    @abstractmethod
    def cause(self, error: Exception) -> str:
        """Words one of the driver's errors as the end of a sentence, which must quote no cell."""

    def begin(self, writes: Sequence[Write]) -> None:
        self.run("BEGIN")

    def commit(self) -> None:
        self.run("COMMIT")

    def schema_and_table(self, write: Write) -> tuple[str | None, str]:
        if write.schema is None and self._kind.has_schemas and "." in write.table:
            schema, _, table = write.table.partition(".")
            return schema, table
        return write.schema, write.table

    def column_list(self, names: Iterable[str]) -> str:
        return ", ".join(map(self.dialect.quote, names))

    def check(self, write: Write) -> TargetTable | None:
        """Returns the table that takes the rows, or None if one must be made. It reads none of the rows."""
        for name in (write.schema or "", write.table, *write.rows.names):
            if "\0" in name or (self.LONGEST_NAME and len(name.encode()) > self.LONGEST_NAME):
                raise AssayError(f"The name {name!r} is too long for this database, or holds a NUL. Choose another.")
        existing = self.describe(*self.schema_and_table(write))
        if existing is None:
            return None
        if existing.obstacle:
            raise AssayError(f"Cannot write to {write.table!r}: {existing.obstacle}.")
        if write.mode == "replace" and existing.referrer:
            raise AssayError(
                f"The table {existing.referrer!r} refers to the rows of {write.table!r}, so they cannot be replaced. "
                "Use `mode: upsert`."
            )
        lacking = [name for name in write.rows.names if not existing.find(name)]
        if lacking and write.mode != "replace":
            raise unknown_name("column", lacking[0], (each.name for each in existing.columns), where=repr(write.table))
        return None if lacking else existing

    def create(self, schema: str | None, table: str, write: Write) -> None:
        parts = []
        for field in write.rows.schema:
            declared = self.declare(field.type, key_columns=len(write.key) if field.name in write.key else 0)
            parts.append(f"{self.dialect.quote(field.name)} {declared}")
        if write.key:
            parts.append(f"PRIMARY KEY ({self.column_list(write.key)})")
        self.run(f"CREATE TABLE {self.dialect.qualified(schema, table)} ({', '.join(parts)})")

    def prepare(self, write: Write) -> tuple[str | None, str]:
        """Makes the table if it is missing or lacks columns, and returns the schema and name that take the rows."""
        schema, table = self.schema_and_table(write)
        if self.check(write) is None:
            if self.describe(schema, table):
                self.run(f"DROP TABLE {self.dialect.qualified(schema, table)}")
            self.create(schema, table, write)
        return schema, table

    def write(self, write: Write) -> None:
        schema, name = self.prepare(write)
        table = self.dialect.qualified(schema, name)
        existing = self.describe(schema, name)
        assert existing  # `prepare` saw to it, and to its columns
        columns = [column for column in map(existing.find, write.rows.names) if column]
        batches = self._engine.map(lambda part: _checked(*part, columns, write), _numbered(write.rows))
        if write.mode == "replace":
            self.run(f"DELETE FROM {existing.prefix}{table}")
        if write.mode == "upsert":
            self._upsert(table, existing.prefix, columns, batches, write)
        else:
            self.insert(table, columns, (batch.drop_columns("n") for batch in batches))

    def _upsert(
        self, table: str, prefix: str, columns: list[TargetColumn], batches: Iterable[pa.RecordBatch], write: Write
    ) -> None:
        """The rows wait in a temporary table of the same types, so that the database judges which keys are equal."""
        names = {f"c{at}": self.dialect.quote(column.name) for at, column in enumerate(columns)}
        keys = {f"c{at}": columns[at] for at in map(write.rows.names.index, write.key)}
        copied = ", ".join(f"{name} AS {alias}" for alias, name in names.items())
        no_rows = self.dialect.limited(f"SELECT {copied}, {_BIG_INTEGER} AS n FROM {table}", 0)
        self.run(self.create_stage_sql(_STAGE, no_rows, keys))
        staged = [replace(column, name=alias) for alias, column in zip(names, columns, strict=True)]
        self.insert(_STAGE, [*staged, TargetColumn("n", "bigint", "exact", parse=self.PARSE_INTEGER)], batches)
        self._refuse_repeated_keys(keys, write)

        same_key = " AND ".join(f"t.{names[alias]} = s.{alias}" for alias in keys)
        changes = {name: f"s.{alias}" for alias, name in names.items() if alias not in keys}
        if changes:
            self.run(self.update_sql(prefix + table, _STAGE, same_key, changes))
        self.run(self.unstage_sql(prefix + table, _STAGE, same_key))
        new_rows = f"SELECT {', '.join(names)} FROM {_STAGE} ORDER BY n"
        self.run(f"{self.INSERT} INTO {table} ({', '.join(names.values())}) {new_rows}")
        self.run(f"{self.DROP_TEMPORARY} {_STAGE}")

    def _refuse_repeated_keys(self, aliases: Iterable[str], write: Write) -> None:
        query = f"SELECT min(n), max(n) FROM {_STAGE} GROUP BY {', '.join(aliases)} HAVING count(*) > 1 ORDER BY 1"
        if repeats := self.run(self.dialect.limited(query, 1)):
            first, last = repeats[0]
            raise AssayError(
                f"Rows {first} and {last} have the same key, {', '.join(map(repr, write.key))}. "
                "Choose one of them with a deduplicate step."
            )

    def create_stage_sql(self, stage: str, select: str, keys: dict[str, TargetColumn]) -> str:
        """Returns SQL that makes an upsert's temporary table from a query. `keys` has its key columns by name."""
        return f"CREATE TEMPORARY TABLE {stage} AS {select}"

    def update_sql(self, table: str, stage: str, same_key: str, changes: dict[str, str]) -> str:
        """Returns SQL that updates the table, as `t`, from the temporary table, as `s`."""
        assignments = ", ".join(f"{name} = {value}" for name, value in changes.items())
        return f"UPDATE {table} AS t SET {assignments} FROM {stage} AS s WHERE {same_key}"

    def unstage_sql(self, table: str, stage: str, same_key: str) -> str:
        """Returns SQL that deletes from the temporary table the rows whose key the table has."""
        return f"DELETE FROM {stage} WHERE n IN (SELECT s.n FROM {table} AS t JOIN {stage} AS s ON {same_key})"


def standard_type(kind: pa.DataType, *, most_digits: int) -> str:
    """Returns the SQL standard's type for an Arrow type. A decimal of more than `most_digits` becomes TEXT."""
    if kind == pa.uint64():
        kind = pa.decimal128(20)
    if pa.types.is_decimal(kind):
        fits = 0 <= kind.scale <= kind.precision <= most_digits
        return f"DECIMAL({kind.precision}, {kind.scale})" if fits else "TEXT"
    if pa.types.is_integer(kind):
        return "BIGINT"
    if pa.types.is_timestamp(kind):
        return "TIMESTAMP WITH TIME ZONE" if kind.tz else "TIMESTAMP"
    if pa.types.is_floating(kind):
        return "DOUBLE PRECISION"
    if pa.types.is_time(kind):
        return "TIME"
    return {pa.bool_(): "BOOLEAN", pa.date32(): "DATE"}.get(kind, "TEXT")


def _numbered(rows: Table) -> Iterator[tuple[pa.RecordBatch, int]]:
    """Yields each batch with the number of its first row."""
    first = 1
    for batch in rows.stream():
        yield batch, first
        first += len(batch)


def _checked(batch: pa.RecordBatch, first: int, columns: Sequence[TargetColumn], write: Write) -> pa.RecordBatch:
    """Returns the cells as text, in `c0`, `c1` and so on, and each row's number in `n`."""
    texts = {}
    for at, (name, cells, column) in enumerate(zip(batch.schema.names, batch.columns, columns, strict=True)):
        if name in write.key and (empty := as_numpy(filled_text(cells).is_null())).any():
            raise AssayError(
                f"Row {first + empty.argmax()} has no {name!r}, which is in the key. Filter such rows out."
            )
        is_text_to_number = pa.types.is_string(cells.type) and column.kind in ("exact", "float", "loose")
        if write.points_may_group and is_text_to_number and _may_be_thousands(cells):
            raise AssayError(
                f"In {name!r}, numbers such as 1.234 may mean thousands. Convert the column with to-number, "
                "or set `decimal_comma: false` on the read step."
            )
        try:
            texts[f"c{at}"] = conformed(cells, column)
        except pa.ArrowInvalid:
            raise _misfit(cells, first, column) from None
    return pa.record_batch({**texts, "n": from_numpy(np.arange(len(batch)) + first).cast(pa.string())})


def _may_be_thousands(text: pa.Array) -> bool:
    return bool(matches(pc.drop_null(text), r"\s*[-+]?[1-9]\d{0,2}\.\d{3}\s*").any())


def _misfit(cells: pa.Array, first: int, column: TargetColumn) -> AssayError:
    at = first_misfit(cells, column)
    if column.required and not filled_text(cells[at : at + 1])[0].is_valid:
        return AssayError(f"Row {first + at} has no {column.name!r}, which the table requires.")
    hint = {"instant": " It needs a time zone.", "timestamp": " It keeps no time zone."}.get(column.kind, "")
    return AssayError(
        f"In row {first + at}, {column.name!r} has a value that its column, of the type {column.declared}, cannot hold "
        f"exactly.{hint} Convert the values in an earlier step, or change the column's type."
    )
