"""A column reduced to its distinct values and their counts. Every later step reads this, and never the rows."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np
import pyarrow as pa

from assay.engine import BATCH_ROWS, Engine, Table, count_values
from assay.values.buffers import from_numpy, text_buffers, trim
from assay.values.counted import Counted, as_text
from assay.values.types import stored_type

Partial = TypeVar("Partial")
_SCHEMA = pa.schema([("value", pa.string()), ("count", pa.int64())])


class CountedColumn:
    def __init__(self, engine: Engine, table: Table, name: str) -> None:
        self.engine, self.name, self.rows = engine, name, table.rows
        self.stored_type = stored_type(table.schema.field(name).type)
        counts = count_values(engine, table, name)
        self._values: Table | list[Counted]
        if counts.rows > BATCH_ROWS:
            self._values = engine.store(_SCHEMA, engine.map(_present, counts.batches()))
        else:
            values = Counted.joined(Counted.of(_present(batch)) for batch in counts.batches())
            self._values = [values] if len(values) else []

    def map(self, kernel: Callable[[Counted], Partial]) -> Iterator[Partial]:
        """Runs a kernel on each batch of the values that are not missing. No batch is empty."""
        if isinstance(self._values, list):
            return map(kernel, self._values)
        return self.engine.map(lambda batch: kernel(Counted.of(batch)), self._values.batches())


def _present(batch: pa.RecordBatch) -> pa.RecordBatch:
    if batch[0].null_count:
        batch = batch.drop_null()
    text = as_text(batch[0])
    batch = pa.RecordBatch.from_arrays([text, batch[1]], schema=_SCHEMA)
    is_filled = np.diff(text_buffers(trim(text))[0]) > 0
    return batch if is_filled.all() else batch.filter(from_numpy(is_filled))
