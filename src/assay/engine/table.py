"""Tables that can be read again and again, a few columns at a time."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from assay.values.buffers import Ints, from_numpy

BATCH_ROWS = 131_072
"""Large enough to hide Python's share of a kernel, and small enough to stay near the processor's cache."""

Kernel = Callable[[pa.RecordBatch, int], pa.RecordBatch]
"""A pure function of a batch, and of the number of rows before it."""


class Table(ABC):
    """Rows in a fixed order. Columns are `string`, or of a fixed-width type; never nested or dictionary-encoded."""

    schema: pa.Schema
    rows: int
    counts: "dict[str, Table] | None" = None
    """Set to a dict where several analyses read the table, so that each column is counted once."""
    is_spread = False
    """Whether its rows lie on a cluster. Analyses then reach them through the engine, and not through `batches`."""

    @abstractmethod
    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        """All rows in order, in batches that are never empty."""

    def as_held(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        """`batches` for the engine's own kernels: a column that is held as codes comes dictionary-encoded."""
        return self.batches(columns)

    def stream(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        """`batches` for rows that must pass through this process wherever they lie, as on their way into one file."""
        return self.batches(columns)

    @property
    def names(self) -> list[str]:
        return list(self.schema.names)

    def fields(self, columns: Sequence[str] | None) -> pa.Schema:
        return self.schema if columns is None else pa.schema([self.schema.field(name) for name in columns])

    def select(self, columns: Sequence[str]) -> "Table":
        return _Selection(self, columns)

    def cast(self, schema: pa.Schema) -> "Table":
        return self if schema == self.schema else _Cast(self, schema)

    def head(self, rows: int) -> "Table":
        return self if rows >= self.rows else _Head(self, rows)

    def rename(self, names: Sequence[str]) -> "Table":
        return _Renamed(self, names)

    def derive(self, schema: pa.Schema, kernel: Kernel) -> "Table":
        """Other columns for the same rows. They take no memory: the kernel runs whenever they are read."""
        return _Derived(self, schema, kernel)

    def numbered(self, name: str = "row", first: int = 1) -> "Table":
        """With each row's number as the first column."""
        return _Numbered(self, name, first)

    def take(self, positions: Ints) -> Iterator[pa.RecordBatch]:
        """The rows at these positions, which count from 0 and are sorted."""
        seen = 0
        for batch in self.batches() if len(positions) else ():
            start, stop = np.searchsorted(positions, [seen, seen + batch.num_rows])
            if stop > start:
                yield batch.take(positions[start:stop] - seen)
            if stop == len(positions):
                return
            seen += batch.num_rows

    def to_arrow(self) -> pa.Table:
        """The whole table in memory, for tables known to be small."""
        return pa.Table.from_batches(self.stream(), self.schema)

    def __arrow_c_schema__(self) -> object:
        return self.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return pa.RecordBatchReader.from_batches(self.schema, self.batches()).__arrow_c_stream__(requested_schema)


class _Selection(Table):
    def __init__(self, table: Table, columns: Sequence[str]) -> None:
        self._table = table
        self.schema = table.fields(columns)
        self.rows = table.rows

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        names = self.names if columns is None else columns
        return self._table.batches(names) if names else without_columns(self.rows)

    def as_held(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        return self._table.as_held(self.names if columns is None else columns)


class _Cast(Table):
    def __init__(self, table: Table, schema: pa.Schema) -> None:
        self._table = table
        self.schema = schema
        self.rows = table.rows

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        return (batch.cast(self.fields(columns)) for batch in self._table.batches(columns))


class _Head(Table):
    def __init__(self, table: Table, rows: int) -> None:
        self._table, self.schema, self.rows = table, table.schema, rows

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        pairs = itertools.takewhile(lambda pair: pair[1] < self.rows, placed(self._table.batches(columns)))
        return (batch[: self.rows - before] for batch, before in pairs)


class _Renamed(Table):
    def __init__(self, table: Table, names: Sequence[str]) -> None:
        self._table, self._old = table, dict(zip(names, table.names, strict=True))
        self.schema, self.rows = pa.schema(zip(names, table.schema.types, strict=True)), table.rows

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        schema = self.fields(columns)
        batches = self._table.batches([self._old[name] for name in schema.names])
        return (pa.RecordBatch.from_arrays(batch.columns, schema=schema) for batch in batches)


class _Derived(Table):
    def __init__(self, table: Table, schema: pa.Schema, kernel: Kernel) -> None:
        self._table, self._kernel = table, kernel
        self.schema, self.rows = schema, table.rows

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        batches = (self._kernel(*pair) for pair in placed(self._table.batches()))
        return batches if columns is None else (batch.select(columns) for batch in batches)


class _Numbered(Table):
    def __init__(self, table: Table, name: str, first: int) -> None:
        self._table, self._name, self._first = table, name, first
        self.schema, self.rows = table.schema.insert(0, pa.field(name, pa.int64())), table.rows

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        names = self.fields(columns).names
        others = [name for name in names if name != self._name]
        for batch, before in placed(self._table.batches(others) if others else without_columns(self.rows)):
            numbers = np.arange(before + self._first, before + self._first + len(batch), dtype=np.int64)
            yield batch.append_column(self._name, from_numpy(numbers)).select(names)


def decoded(batch: pa.RecordBatch) -> pa.RecordBatch:
    """A batch of `as_held`, as `batches` gives it."""
    columns = [cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells for cells in batch.columns]
    return with_columns(batch.schema, columns) if columns else batch


def with_columns(schema: pa.Schema, columns: Sequence[pa.Array]) -> pa.RecordBatch:
    """The schema's fields, with whichever types these columns have."""
    fields = [field.with_type(cells.type) for field, cells in zip(schema, columns, strict=True)]
    return pa.RecordBatch.from_arrays(columns, schema=pa.schema(fields, schema.metadata))


def without_columns(rows: int) -> Iterator[pa.RecordBatch]:
    for start in range(0, rows, BATCH_ROWS):
        yield pa.record_batch([pa.nulls(min(BATCH_ROWS, rows - start))], [""]).select([])


def placed(batches: Iterable[pa.RecordBatch], before: int = 0) -> Iterator[tuple[pa.RecordBatch, int]]:
    """Each with the number of rows before it."""
    for batch in batches:
        yield batch, before
        before += len(batch)


def size_of(batch: pa.RecordBatch) -> int:
    """Whole buffers are much quicker to measure, but a slice must not be charged for all of a large one."""
    size: int = batch.get_total_buffer_size()
    return size if size < 1 << 17 else batch.nbytes


def rebatched(batches: Iterable[pa.RecordBatch], rows: int = BATCH_ROWS) -> Iterator[pa.RecordBatch]:
    """Joins small batches and cuts large ones, so that kernels work on about `rows` at a time."""
    waiting: list[pa.RecordBatch] = []
    waiting_rows = waiting_bytes = 0
    for batch in batches:
        for start in range(0, batch.num_rows, rows):
            waiting.append(part := batch.slice(start, rows))
            waiting_rows += part.num_rows
            waiting_bytes += size_of(part)
            if waiting_rows >= rows // 4 or waiting_bytes >= 16 << 20:
                yield pa.concat_batches(waiting) if len(waiting) > 1 else part
                waiting, waiting_rows, waiting_bytes = [], 0, 0
    if waiting:
        yield pa.concat_batches(waiting) if len(waiting) > 1 else waiting[0]
