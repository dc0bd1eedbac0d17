"""A column reduced to its distinct values and their counts. Every later step reads this, and never the rows."""

import itertools
from collections.abc import Callable, Iterator
from typing import TypeVar

import pyarrow as pa

from assay.engine import BATCH_ROWS, Engine, Table, count_values
from assay.values.buffers import as_numpy, from_numpy, is_blank
from assay.values.counted import Counted, as_text
from assay.values.types import stored_type

Partial = TypeVar("Partial")
_SCHEMA = pa.schema([("value", pa.string()), ("count", pa.int64())])


class CountedColumn:
    def __init__(self, engine: Engine, table: Table, name: str) -> None:
        self.engine, self.name, self.rows = engine, name, table.rows
        self.stored_type = stored_type(table.schema.field(name).type)
        counts = count_values(engine, table, name)
        self._only: list[Counted] | None = None
        """The one batch of a column with few values, if it has any."""
        if counts.rows > BATCH_ROWS or counts.is_spread:
            values, asides = engine.tally(counts, _SCHEMA, lambda batch, _: _sorted_out(batch))
        else:
            parts = [_sorted_out(batch) for batch in counts.batches()]
            only, asides = Counted.joined(Counted.of(present) for present, _ in parts), [aside for _, aside in parts]
            self._only = [only] if len(only) else []
            values = engine.local.store(_SCHEMA, [pa.record_batch([only.text, from_numpy(only.counts)], _SCHEMA)])
        self.values = values
        """The columns `value` and `count`, for the values that are not missing."""
        self.nulls = sum(nulls for _, nulls in asides)
        self.blanks = [part for blanks, _ in asides for part in blanks]

    @property
    def is_one_batch(self) -> bool:
        return self._only is not None

    def map(
        self, kernel: Callable[[Counted], Partial], merge: Callable[[list[Partial]], Partial] | None = None
    ) -> Iterator[Partial]:
        """`Engine.gather` on the values that are not missing. No batch is empty."""
        if self._only is not None:
            return map(kernel, self._only)
        return self.engine.gather(self.values, lambda batch: kernel(Counted.of(batch)), merge)

    def tally(
        self, schema: pa.Schema, kernel: Callable[[Counted], tuple[pa.RecordBatch, Partial]]
    ) -> tuple[Table, list[Partial]]:
        """`Engine.tally`, likewise."""
        if self._only is None:
            return self.engine.tally(self.values, schema, lambda batch, _: kernel(Counted.of(batch)))
        parts = [kernel(values) for values in self._only]
        return self.engine.store(schema, [batch for batch, _ in parts]), [result for _, result in parts]

    def transform(self, schema: pa.Schema, kernel: Callable[[Counted], pa.RecordBatch]) -> Table:
        """For results that may be as many as the values."""
        return self.tally(schema, lambda values: (kernel(values), None))[0]

    def map_with_blanks(
        self, kernel: Callable[[Counted], Partial], merge: Callable[[list[Partial]], Partial] | None = None
    ) -> Iterator[Partial]:
        """Like `map`, on all values but null."""
        return itertools.chain(self.map(kernel, merge), map(kernel, self.blanks))


def _sorted_out(batch: pa.RecordBatch) -> tuple[pa.RecordBatch, tuple[list[Counted], int]]:
    """The values that are present; then the blank ones, and the number of nulls."""
    nulls = 0
    if batch[0].null_count:
        nulls = int(as_numpy(batch[1].filter(batch[0].is_null())).sum())
        batch = batch.drop_null()
    text = as_text(batch[0])
    batch = pa.RecordBatch.from_arrays([text, batch[1]], schema=_SCHEMA)
    is_filled = ~is_blank(text)
    if is_filled.all():
        return batch, ([], nulls)
    return batch.filter(from_numpy(is_filled)), ([Counted.of(batch).where(~is_filled)], nulls)
