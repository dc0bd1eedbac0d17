"""A column reduced to its distinct values and their counts. Every later step reads this, and never the rows."""

import functools
from collections.abc import Callable, Iterator
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import BATCH_ROWS, Engine, Table, count_values
from assay.values.buffers import as_numpy, is_blank
from assay.values.counted import Counted, as_text
from assay.values.types import stored_type

Partial = TypeVar("Partial")


class CountedColumn:
    def __init__(self, engine: Engine, table: Table, name: str) -> None:
        self.engine, self.name, self.rows = engine, name, table.rows
        self.stored_type = stored_type(table.schema.field(name).type)
        self._counts = count_values(engine, table, name)

    @property
    def cardinality(self) -> int:
        """Distinct values, with null and each blank spelling among them."""
        return self._counts.rows

    def map(self, kernel: Callable[[Counted], Partial]) -> Iterator[Partial]:
        """Runs a kernel on each batch of the values that are not missing. No batch is empty."""
        if self.cardinality <= BATCH_ROWS:
            return map(kernel, self._single_batch)

        def run(batch: pa.RecordBatch) -> list[Partial]:
            return [kernel(values) for values in _present(batch)]

        return (partial for partials in self.engine.map(run, self._counts.batches()) for partial in partials)

    @functools.cached_property
    def _single_batch(self) -> list[Counted]:
        parts = [values for batch in self._counts.batches() for values in _present(batch)]
        return [Counted.joined(parts)] if parts else []


def _present(batch: pa.RecordBatch) -> list[Counted]:
    if batch[0].null_count:
        batch = batch.drop_null()
    values = Counted(as_text(batch[0]), as_numpy(batch[1]))
    if values.trimmed is not values.text or not as_numpy(pc.binary_length(values.text)).all():
        values = values.where(~is_blank(values.text))
    return [values] if len(values) else []
