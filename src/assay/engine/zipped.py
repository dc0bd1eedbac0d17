"""Tables that are put together from others as they are read, and take no memory of their own."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from assay.engine.table import BATCH_ROWS, Table
from assay.values.buffers import from_numpy


class Mapped(Table):
    """One column, through a kernel."""

    def __init__(self, table: Table, column: str, field: pa.Field, kernel: Callable[[pa.Array], pa.Array]) -> None:
        self._table, self._column, self._kernel = table, column, kernel
        self.schema, self.rows = pa.schema([field]), table.rows

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        return (pa.record_batch([self._kernel(batch[0])], self.schema) for batch in self._table.batches([self._column]))


class Zipped(Table):
    """Tables of one length side by side, after a column `row` that counts from 1."""

    def __init__(self, tables: Sequence[Table], rows: int) -> None:
        self._tables, self.rows = tables, rows
        self.schema = pa.schema([("row", pa.int64()), *(field for table in tables for field in table.schema)])

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        schema = self.fields(columns)
        streams = [table.batches() for table in self._tables if set(table.names) & set(schema.names)]
        waiting: list[pa.RecordBatch | None] = [None] * len(streams)
        done = 0
        while done < self.rows:
            # Each table cuts its batches in its own places.
            parts = [batch or next(stream) for batch, stream in zip(waiting, streams, strict=True)]
            size = min(self.rows - done, BATCH_ROWS, *map(len, parts))
            arrays = {name: part[name].slice(0, size) for part in parts for name in part.schema.names}
            arrays["row"] = from_numpy(np.arange(done + 1, done + size + 1, dtype=np.int64))
            yield pa.record_batch([arrays[name] for name in schema.names], schema)
            waiting, done = [part.slice(size) for part in parts], done + size
