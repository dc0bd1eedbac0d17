"""Tables that can be read again and again, a few columns at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from assay.values.buffers import Ints, from_numpy

BATCH_ROWS = 131_072
"""A batch is large enough to hide Python's share of a kernel, and small enough to stay near the cache."""

Kernel = Callable[[pa.RecordBatch, int], pa.RecordBatch]
"""A pure function of a batch, and of the number of rows before it."""
Item = TypeVar("Item")

_SMALL_BUFFERS = 128 << 10
_ENOUGH_BATCH_BYTES = 16 << 20
_MOST_CELLS_AT_ONCE = _ENOUGH_BATCH_BYTES // 8
"""A table of more cells is not read to learn that it exceeds a batch's bytes."""


class Table(ABC):
    """Rows in a fixed order. Columns are `string`, or of a fixed-width type; never nested or dictionary-encoded."""

    schema: pa.Schema
    rows: int
    counts: "dict[str, Table] | None" = None
    """`count_values` keeps its results here, by column. Set it to a dict where several analyses read the table."""
    is_spread = False
    """Whether the rows lie on a cluster. Analyses then reach them through the engine, and not through `batches`."""
    is_read_in_place = False
    """Whether each reading decodes a user's file anew."""

    @abstractmethod
    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        """Yields all rows in order, in batches that are never empty."""

    def as_held(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        """Works as `batches` does, but leaves dictionary-encoded columns encoded. It is for the engine's kernels."""
        return self.batches(columns)

    def stream(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        """Brings all rows to this process even if they lie on a cluster, as when they are written to one file."""
        return self.batches(columns)

    @property
    def names(self) -> list[str]:
        return list(self.schema.names)

    def fields(self, columns: Sequence[str] | None) -> pa.Schema:
        """Returns the schema of these columns, or of all columns for None."""
        return self.schema if columns is None else pa.schema([self.schema.field(name) for name in columns])

    def select(self, columns: Sequence[str]) -> "Table":
        return _Selection(self, self.fields(columns))

    def cast(self, schema: pa.Schema) -> "Table":
        return self if schema == self.schema else _Cast(self, schema)

    def head(self, rows: int) -> "Table":
        return self if rows >= self.rows else _Head(self, rows)

    def rename(self, names: Sequence[str]) -> "Table":
        return _Renamed(self, names)

    def derive(self, schema: pa.Schema, kernel: Kernel) -> "Table":
        """Returns other columns for the same rows. They take no memory: the kernel runs whenever they are read."""
        return _Derived(self, schema, kernel)

    def numbered(self, name: str = "row", first: int = 1) -> "Table":
        """Returns the table with each row's number as a new first column."""
        return _Numbered(self, name, first)

    def take(self, positions: Ints) -> Iterator[pa.RecordBatch]:
        """Yields the rows at these positions, which count from 0 and must be sorted."""
        if not len(positions):
            return
        for batch, before in placed(self.batches()):
            start, stop = np.searchsorted(positions, [before, before + len(batch)])
            if stop > start:
                yield batch.take(positions[start:stop] - before)
            if stop == len(positions):
                return

    def to_arrow(self) -> pa.Table:
        """Reads the whole table into memory. Use it only for tables that are known to be small."""
        return pa.Table.from_batches(self.stream(), self.schema)

    def __arrow_c_schema__(self) -> object:
        return self.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return pa.RecordBatchReader.from_batches(self.schema, self.batches()).__arrow_c_stream__(requested_schema)


class Stretch(NamedTuple):
    """Consecutive rows of a file that can be read alone, such as a Parquet row group."""

    rows: int
    size: int
    """The bytes that it takes in the file."""
    read: Callable[[pa.Schema], Iterator[pa.RecordBatch]]
    """Yields the rows, with the columns of the given schema."""


class Held(Table):
    """A table of batches that are already in memory. With `ragged`, small batches are joined as they are read."""

    def __init__(self, schema: pa.Schema, batches: Iterable[pa.RecordBatch], *, ragged: bool = False) -> None:
        self._batches = list(filter(len, batches))
        self._ragged = ragged
        self.schema = schema
        self.rows = sum(map(len, self._batches))

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        batches = (batch if columns is None else batch.select(columns) for batch in self._batches)
        return rebatched(batches) if self._ragged else batches


class _View(Table):
    """A table that is computed from another as it is read."""

    def __init__(self, table: Table, schema: pa.Schema) -> None:
        self._table = table
        self.schema = schema
        self.rows = table.rows
        self.is_read_in_place = table.is_read_in_place


class _Selection(_View):
    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        names = self.names if columns is None else columns
        return self._table.batches(names) if names else without_columns(self.rows)

    def as_held(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        return self._table.as_held(self.names if columns is None else columns)


class _Cast(_View):
    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        return (batch.cast(self.fields(columns)) for batch in self._table.batches(columns))


class _Head(_View):
    def __init__(self, table: Table, rows: int) -> None:
        super().__init__(table, table.schema)
        self.rows = rows

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        for batch, before in placed(self._table.batches(columns)):
            if before >= self.rows:
                return
            yield batch[: self.rows - before]


class _Renamed(_View):
    def __init__(self, table: Table, names: Sequence[str]) -> None:
        super().__init__(table, pa.schema(zip(names, table.schema.types, strict=True)))
        self._old_names = dict(zip(names, table.names, strict=True))

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        schema = self.fields(columns)
        batches = self._table.batches([self._old_names[name] for name in schema.names])
        return (pa.RecordBatch.from_arrays(batch.columns, schema=schema) for batch in batches)


class _Derived(_View):
    def __init__(self, table: Table, schema: pa.Schema, kernel: Kernel) -> None:
        super().__init__(table, schema)
        self._kernel = kernel

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        batches = (self._kernel(*pair) for pair in placed(self._table.batches()))
        return batches if columns is None else (batch.select(columns) for batch in batches)


class _Numbered(_View):
    def __init__(self, table: Table, name: str, first: int) -> None:
        super().__init__(table, table.schema.insert(0, pa.field(name, pa.int64())))
        self._name = name
        self._first = first

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        names = self.fields(columns).names
        others = [name for name in names if name != self._name]
        for batch, before in placed(self._table.batches(others) if others else without_columns(self.rows)):
            numbers = np.arange(before + self._first, before + self._first + len(batch), dtype=np.int64)
            yield batch.append_column(self._name, from_numpy(numbers)).select(names)


class Beside(Table):
    def __init__(self, tables: Sequence[Table]) -> None:
        if len({table.rows for table in tables}) != 1:
            raise ValueError("Tables side by side must have one length.")
        self._tables = tables
        self.schema = pa.schema(field for table in tables for field in table.schema)
        self.rows = tables[0].rows

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        schema = self.fields(columns)
        wanted = set(schema.names)
        picks = ((table, [name for name in table.names if name in wanted]) for table in self._tables)
        streams = [table.batches(names) for table, names in picks if names]
        if not streams:
            yield from without_columns(self.rows)
            return
        waiting: list[pa.RecordBatch | None] = [None] * len(streams)
        done = 0
        while done < self.rows:
            # Each table cuts its batches in its own places.
            parts = [batch or next(stream) for batch, stream in zip(waiting, streams, strict=True)]
            size = min(map(len, parts))
            arrays = {name: part[name].slice(0, size) for part in parts for name in part.schema.names}
            yield pa.record_batch([arrays[name] for name in schema.names], schema)
            waiting = [part.slice(size) for part in parts]
            done += size


class Chained(Table):
    def __init__(self, tables: Sequence[Table]) -> None:
        self._tables = tables
        self.schema = tables[0].schema
        self.rows = sum(table.rows for table in tables)

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        return (batch for table in self._tables for batch in table.batches(columns))


def decoded(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Turns a batch from `Table.as_held` into one without dictionary-encoded columns."""
    columns = [cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells for cells in batch.columns]
    return with_columns(batch.schema, columns) if columns else batch


def with_columns(schema: pa.Schema, columns: Sequence[pa.Array]) -> pa.RecordBatch:
    """Returns a batch with the names and metadata of the schema, and the types and values of the columns."""
    fields = [field.with_type(cells.type) for field, cells in zip(schema, columns, strict=True)]
    return pa.RecordBatch.from_arrays(columns, schema=pa.schema(fields, schema.metadata))


def without_columns(rows: int) -> Iterator[pa.RecordBatch]:
    """Yields batches that have this many rows in all, and no column."""
    for start in range(0, rows, BATCH_ROWS):
        yield pa.record_batch([pa.nulls(min(BATCH_ROWS, rows - start))], [""]).select([])


def placed(batches: Iterable[pa.RecordBatch], before: int = 0) -> Iterator[tuple[pa.RecordBatch, int]]:
    """Pairs each batch with the number of rows before it."""
    for batch in batches:
        yield batch, before
        before += len(batch)


def size_of(batch: pa.RecordBatch) -> int:
    """Returns a batch's bytes. Whole buffers are quicker to measure, but a slice must not count all of a large one."""
    size: int = batch.get_total_buffer_size()
    return size if size < _SMALL_BUFFERS else batch.nbytes


def in_groups(items: Iterable[Item], enough: int, size: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Yields consecutive items in lists. A list ends as soon as the sizes of its items add up to `enough`."""
    group = []
    total = 0
    for item in items:
        group.append(item)
        total += size(item)
        if total >= enough:
            yield group
            group = []
            total = 0
    if group:
        yield group


def joined(batches: Sequence[pa.RecordBatch]) -> pa.RecordBatch:
    """Concatenates batches, and spares the copy if there is only one."""
    return batches[0] if len(batches) == 1 else pa.concat_batches(batches)


def in_one_batch(table: Table) -> pa.RecordBatch | None:
    """Returns all rows of a local table as one batch, or None if that would be large."""
    if table.rows * len(table.schema) > _MOST_CELLS_AT_ONCE:
        return None
    batches = next(in_groups(table.batches(), _ENOUGH_BATCH_BYTES, size_of), [])
    if sum(map(len, batches)) < table.rows:
        return None
    return joined(batches) if batches else pa.RecordBatch.from_pylist([], table.schema)


def rebatched(batches: Iterable[pa.RecordBatch], rows: int = BATCH_ROWS) -> Iterator[pa.RecordBatch]:
    """Joins small batches and cuts large ones, so that each has about `rows` rows, or at least a quarter of that."""
    waiting: list[pa.RecordBatch] = []
    waiting_rows = waiting_bytes = 0
    for batch in batches:
        for start in range(0, batch.num_rows, rows):
            part = batch.slice(start, rows)
            waiting.append(part)
            waiting_rows += part.num_rows
            waiting_bytes += size_of(part)
            if waiting_rows >= rows // 4 or waiting_bytes >= _ENOUGH_BATCH_BYTES:
                yield joined(waiting)
                waiting, waiting_rows, waiting_bytes = [], 0, 0
    if waiting:
        yield joined(waiting)
