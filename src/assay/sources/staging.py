"""Holds back the rows of a source whose columns or types are known only once every row has been seen."""

import collections
import contextlib
from collections.abc import Generator, Iterator

import pyarrow as pa

from assay.engine import Engine, Table
from assay.sources.model import ReadContext, ReadOptions, Stream


class Staged:
    """A queue of batches, each with any schema, that spills to disk. Reading a batch frees its room."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine.local
        self._tables: collections.deque[Table] = collections.deque()

    def add(self, batch: pa.RecordBatch) -> None:
        self._tables.append(self._engine.store(batch.schema, [batch]))

    def pop(self) -> pa.RecordBatch:
        return _batch_of(self._tables.popleft())

    def peek(self) -> Iterator[pa.RecordBatch]:
        """Yields the batches, and leaves them in the queue."""
        return map(_batch_of, self._tables)

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        while self._tables:
            yield self.pop()


def _batch_of(table: Table) -> pa.RecordBatch:
    return next(table.batches()) if table.rows else pa.RecordBatch.from_pylist([], table.schema)


def rows_needed(options: ReadOptions) -> int | None:
    """Returns how many of the first rows the sample draws on, or None if all are needed."""
    sample = options.sample
    return sample.size * (sample.step or 1) if sample and sample.method != "random" else None


def typed_where_exact(
    name: str, wanted: pa.Schema, batches: Generator[pa.RecordBatch, None, None], context: ReadContext
) -> Stream:
    """Gives each column its wanted type, unless it holds a value that the type cannot, such as a zero date.

    Such a column stays the text that it arrived as.
    """
    staged = Staged(context.engine)
    types = list(wanted.types)
    needed = rows_needed(context.options)
    rows = 0
    with contextlib.closing(batches):
        for batch in batches:
            types = [_fitting(values, kind) for values, kind in zip(batch.columns, types, strict=True)]
            staged.add(batch)
            rows += len(batch)
            context.progress(f"Reading {name}", rows, None)
            if needed is not None and rows >= needed:
                break
    schema = pa.schema(zip(wanted.names, types, strict=True))
    return Stream(schema, context.engine.map(lambda batch: batch.rename_columns(schema.names).cast(schema), staged))


def _fitting(values: pa.Array, kind: pa.DataType) -> pa.DataType:
    try:
        values.cast(kind)
    except pa.ArrowInvalid:
        return pa.string()
    return kind
