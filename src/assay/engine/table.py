"""Tables that can be read again and again, a few columns at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from assay.values.buffers import Ints

BATCH_ROWS = 131_072
"""Large enough to hide Python's share of a kernel, and small enough to stay near the processor's cache."""


class Table(ABC):
    """Rows in a fixed order. Columns are `string`, or of a fixed-width type; never nested or dictionary-encoded."""

    schema: pa.Schema
    rows: int
    counts: "dict[str, Table] | None" = None
    """Set to a dict where several analyses read the table, so that each column is counted once."""

    @abstractmethod
    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        """All rows in order, in batches that are never empty."""

    @property
    def names(self) -> list[str]:
        return list(self.schema.names)

    def fields(self, columns: Sequence[str] | None) -> pa.Schema:
        return self.schema if columns is None else pa.schema([self.schema.field(name) for name in columns])

    def select(self, columns: Sequence[str]) -> "Table":
        return _Selection(self, columns)

    def cast(self, schema: pa.Schema) -> "Table":
        return self if schema == self.schema else _Cast(self, schema)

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
        return pa.Table.from_batches(self.batches(), self.schema)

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
        return self._table.batches(self.names if columns is None else columns)


class _Cast(Table):
    def __init__(self, table: Table, schema: pa.Schema) -> None:
        self._table = table
        self.schema = schema
        self.rows = table.rows

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        return (batch.cast(self.fields(columns)) for batch in self._table.batches(columns))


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
