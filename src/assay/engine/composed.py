"""Tables that are put together from others as they are read, and take no memory of their own."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from assay.engine.table import Table, without_columns


class Beside(Table):
    """Tables of one length, side by side."""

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
    """Tables with the same columns, one after the other."""

    def __init__(self, tables: Sequence[Table]) -> None:
        self._tables = tables
        self.schema = tables[0].schema
        self.rows = sum(table.rows for table in tables)

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        return (batch for table in self._tables for batch in table.batches(columns))
