"""One transaction on a database. The SQL here is what the four kinds of database share."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine, Table, quote_name
from assay.errors import AssayError, unknown_name
from assay.sources.databases.exact_columns import Column, conformed, first_misfit
from assay.values.buffers import as_numpy, from_numpy, matches
from assay.values.conversion import filled_text

Mode = Literal["replace", "append", "upsert"]
LOCK_SECONDS = 60
UNSUITED = "a value does not suit its column's type"
"""Stands for messages that would quote a cell."""
_STAGE = "assay_incoming"


@dataclass(frozen=True)
class Write:
    schema: str | None
    table: str
    mode: Mode
    key: Sequence[str]
    rows: Table
    points_may_group: bool
    """Whether the text `1.234` may mean thousands."""
    blaming: Callable[[], contextlib.AbstractContextManager[None]]
    """Makes an error say where the write was asked for."""


@dataclass(frozen=True)
class Existing:
    columns: list[Column]
    obstacle: str | None = None
    """Why it cannot be written to, as the end of a sentence."""
    referrer: str | None = None
    """Another table that has a foreign key to it."""
    prefix: str = ""
    """What stands before its name in a DELETE or an UPDATE."""

    def find(self, name: str) -> Column | None:
        alike = [column for column in self.columns if column.name.casefold() == name.casefold()]
        return min(alike, key=lambda column: column.name != name, default=None)


class Session:
    HAS_SCHEMAS: ClassVar[bool] = True
    LONGEST_NAME: ClassVar[int | None] = None
    """In bytes, where the database would cut a longer one without a word."""
    INSERT, DROP_TEMPORARY, PARSE_INTEGER = "INSERT", "DROP TABLE", "CAST({} AS bigint)"
    quote = staticmethod(quote_name)

    def errors(self) -> tuple[type[Exception], ...]:
        raise NotImplementedError

    def open(self, place: Any, engine: Engine, *, read_only: bool) -> None:
        raise NotImplementedError

    def run(self, sql: str) -> list[tuple[Any, ...]]:
        raise NotImplementedError

    def describe(self, schema: str | None, table: str) -> Existing | None:
        raise NotImplementedError

    def declare(self, kind: pa.DataType, *, key_columns: int) -> str:
        """The type for a new column, which is one of a key's columns or else has zero for their number."""
        raise NotImplementedError

    def insert(self, table: str, columns: Sequence[Column], batches: Iterable[pa.RecordBatch]) -> None:
        """The batches hold text."""
        raise NotImplementedError

    def cause(self, error: Exception) -> str:
        """It quotes no cell."""
        raise NotImplementedError

    def close(self) -> None:
        """Undoes all that was not committed."""
        raise NotImplementedError

    def begin(self, writes: Sequence[Write]) -> None:
        self.run("BEGIN")

    def commit(self) -> None:
        self.run("COMMIT")

    def place(self, write: Write) -> tuple[str | None, str]:
        """The table's schema and name."""
        if write.schema is None and self.HAS_SCHEMAS and "." in write.table:
            schema, _, table = write.table.partition(".")
            return schema, table
        return write.schema, write.table

    def qualified(self, schema: str | None, table: str) -> str:
        return ".".join(self.quote(part) for part in (schema, table) if part is not None)

    def check(self, write: Write) -> Existing | None:
        """The table that takes the rows, or None if one must be made. It needs their columns, and none of the rows."""
        for name in (write.schema or "", write.table, *write.rows.names):
            if "\0" in name or len(name.encode()) > (self.LONGEST_NAME or np.inf):
                raise AssayError(f"The name {name!r} is too long for this database, or holds a NUL. Choose another.")
        if (existing := self.describe(*self.place(write))) is None:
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
            parts.append(f"{self.quote(field.name)} {declared}")
        parts += [f"PRIMARY KEY ({', '.join(map(self.quote, write.key))})"] if write.key else []
        self.run(f"CREATE TABLE {self.qualified(schema, table)} ({', '.join(parts)})")

    def prepare(self, write: Write) -> tuple[str | None, str]:
        """Where the rows go. The table exists afterwards."""
        schema, table = self.place(write)
        if self.check(write) is None:
            if self.describe(schema, table):
                self.run(f"DROP TABLE {self.qualified(schema, table)}")
            self.create(schema, table, write)
        return schema, table

    def write(self, write: Write, engine: Engine) -> None:
        place = self.prepare(write)
        table, existing = self.qualified(*place), self.describe(*place)
        assert existing  # `prepare` saw to it, and to its columns
        columns = [column for name in write.rows.names if (column := existing.find(name))]
        batches = engine.map(lambda part: _checked(*part, columns, write), _numbered(write.rows))
        if write.mode == "replace":
            self.run(f"DELETE FROM {existing.prefix}{table}")
        if write.mode == "upsert":
            self._upsert(table, existing.prefix, columns, batches, write)
        else:
            self.insert(table, columns, (batch.drop_columns("n") for batch in batches))

    def _upsert(
        self, table: str, prefix: str, columns: list[Column], batches: Iterable[pa.RecordBatch], write: Write
    ) -> None:
        """The rows wait in a table of the same types, so that the database judges which keys are equal."""
        pairs = {f"c{at}": self.quote(column.name) for at, column in enumerate(columns)}
        keys = {f"c{at}": columns[at] for at in map(write.rows.names.index, write.key)}
        copied = ", ".join(f"{name} AS {alias}" for alias, name in pairs.items())
        self.run(self.staging(_STAGE, f"SELECT {copied}, {2**62} AS n FROM {table} LIMIT 0", keys))
        staged = [replace(column, name=alias) for alias, column in zip(pairs, columns, strict=True)]
        self.insert(_STAGE, [*staged, Column("n", "bigint", "exact", parse=self.PARSE_INTEGER)], batches)
        repeats = f"""SELECT min(n), max(n) FROM {_STAGE} GROUP BY {", ".join(keys)} HAVING count(*) > 1
            ORDER BY 1 LIMIT 1"""
        for first, last in self.run(repeats):
            raise AssayError(
                f"Rows {first} and {last} have the same key, {', '.join(map(repr, write.key))}. "
                "Choose one of them with a deduplicate step."
            )
        same = " AND ".join(f"t.{pairs[alias]} = s.{alias}" for alias in keys)
        changes = {name: f"s.{alias}" for alias, name in pairs.items() if alias not in keys}
        if changes:
            self.run(self.updating(prefix + table, _STAGE, same, changes))
        self.run(self.dropping_known(prefix + table, _STAGE, same))
        names, aliases = ", ".join(pairs.values()), ", ".join(pairs)
        self.run(f"{self.INSERT} INTO {table} ({names}) SELECT {aliases} FROM {_STAGE} ORDER BY n")
        self.run(f"{self.DROP_TEMPORARY} {_STAGE}")

    def staging(self, stage: str, select: str, keys: dict[str, Column]) -> str:
        return f"CREATE TEMPORARY TABLE {stage} AS {select}"

    def updating(self, table: str, stage: str, same: str, changes: dict[str, str]) -> str:
        assignments = ", ".join(f"{name} = {value}" for name, value in changes.items())
        return f"UPDATE {table} AS t SET {assignments} FROM {stage} AS s WHERE {same}"

    def dropping_known(self, table: str, stage: str, same: str) -> str:
        return f"DELETE FROM {stage} WHERE n IN (SELECT s.n FROM {table} AS t JOIN {stage} AS s ON {same})"


def standard_type(kind: pa.DataType, *, most_digits: int) -> str:
    """As the SQL standard and PostgreSQL spell it."""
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
    return "TIME" if pa.types.is_time(kind) else {pa.bool_(): "BOOLEAN", pa.date32(): "DATE"}.get(kind, "TEXT")


def _numbered(rows: Table) -> Iterator[tuple[pa.RecordBatch, int]]:
    first = 1
    for batch in rows.stream():
        yield batch, first
        first += len(batch)


def _checked(batch: pa.RecordBatch, first: int, columns: Sequence[Column], write: Write) -> pa.RecordBatch:
    """The cells as text, in `c0`, `c1` and so on, and each row's number in `n`."""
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


def _misfit(cells: pa.Array, first: int, column: Column) -> AssayError:
    at = first_misfit(cells, column)
    if column.required and not filled_text(cells[at : at + 1])[0].is_valid:
        return AssayError(f"Row {first + at} has no {column.name!r}, which the table requires.")
    hint = {"instant": " It needs a time zone.", "timestamp": " It keeps no time zone."}.get(column.kind, "")
    return AssayError(
        f"In row {first + at}, {column.name!r} has a value that its column, of the type {column.declared}, cannot hold "
        f"exactly.{hint} Convert the values in an earlier step, or change the column's type."
    )
