"""A column reduced to its distinct values and their counts. Every later step reads this, and never the rows."""

import itertools
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np
import pyarrow as pa

from assay.engine import BATCH_ROWS, Engine, Table, count_values
from assay.values.buffers import as_numpy, from_numpy, text_buffers, trim
from assay.values.counted import Counted, as_text
from assay.values.types import stored_type

Partial = TypeVar("Partial")
_SCHEMA = pa.schema([("value", pa.string()), ("count", pa.int64())])


class CountedColumn:
    def __init__(self, engine: Engine, table: Table, name: str) -> None:
        self.engine, self.name, self.rows = engine, name, table.rows
        self.stored_type = stored_type(table.schema.field(name).type)
        counts = count_values(engine, table, name)
        self.nulls = 0
        self._blanks: list[Counted] = []
        self._values: Table | list[Counted]
        if counts.rows > BATCH_ROWS:
            self._values = engine.store(_SCHEMA, map(self._set_aside, engine.map(_sorted_out, counts.batches())))
        else:
            values = Counted.joined(Counted.of(self._set_aside(_sorted_out(batch))) for batch in counts.batches())
            self._values = [values] if len(values) else []

    def _set_aside(self, parts: tuple[pa.RecordBatch, list[Counted], int]) -> pa.RecordBatch:
        present, blanks, nulls = parts
        self._blanks += blanks
        self.nulls += nulls
        return present

    @property
    def is_one_batch(self) -> bool:
        return isinstance(self._values, list)

    def map(self, kernel: Callable[[Counted], Partial]) -> Iterator[Partial]:
        """Runs a kernel on each batch of the values that are not missing. No batch is empty."""
        if isinstance(self._values, list):
            return map(kernel, self._values)
        return self.engine.map(lambda batch: kernel(Counted.of(batch)), self._values.batches())

    def map_with_blanks(self, kernel: Callable[[Counted], Partial]) -> Iterator[Partial]:
        """Like `map`, on all values but null."""
        return itertools.chain(self.map(kernel), map(kernel, self._blanks))


def _sorted_out(batch: pa.RecordBatch) -> tuple[pa.RecordBatch, list[Counted], int]:
    """The values that are present, the blank ones, and the number of nulls."""
    nulls = 0
    if batch[0].null_count:
        nulls = int(as_numpy(batch[1].filter(batch[0].is_null())).sum())
        batch = batch.drop_null()
    text = as_text(batch[0])
    batch = pa.RecordBatch.from_arrays([text, batch[1]], schema=_SCHEMA)
    is_filled = np.diff(text_buffers(trim(text))[0]) > 0
    if is_filled.all():
        return batch, [], nulls
    return batch.filter(from_numpy(is_filled)), [Counted.of(batch).where(~is_filled)], nulls
