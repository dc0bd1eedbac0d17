"""A column reduced to its distinct values and their counts. Every later step reads this, and never the rows."""

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import pyarrow as pa

from assay.engine import BATCH_ROWS, Engine, Table, count_values
from assay.values.buffers import as_numpy, from_numpy, is_blank
from assay.values.counted import Counted, as_text
from assay.values.types import stored_type

Partial = TypeVar("Partial")
_SCHEMA = pa.schema([("value", pa.string()), ("count", pa.int64())])


class CountedColumn:
    """The distinct values of one column, as text, with their counts. Nulls and blank values are kept apart."""

    def __init__(self, engine: Engine, table: Table, name: str) -> None:
        self.engine = engine
        self.name = name
        self.rows = table.rows
        self.stored_type = stored_type(table.schema.field(name).type)
        self._only: list[Counted] | None = None
        """If the values fit one batch, this holds that batch, or nothing. Kernels then run without the engine."""
        counts = count_values(engine, table, name)
        if counts.rows > BATCH_ROWS or counts.is_spread:
            values, missing = engine.tally(counts, _SCHEMA, lambda batch, _: _split_off_missing(batch))
        else:
            parts = [_split_off_missing(batch) for batch in counts.batches()]
            only = Counted.joined(Counted.of(present) for present, _ in parts)
            missing = [absent for _, absent in parts]
            self._only = [only] if len(only) else []
            values = engine.local.store(_SCHEMA, [pa.record_batch([only.text, from_numpy(only.counts)], _SCHEMA)])
        self.values = values
        """The columns `value` and `count`, for the values that are not missing."""
        self.nulls = sum(part.nulls for part in missing)
        self.blanks = [part.blanks for part in missing if part.blanks is not None]

    @property
    def is_one_batch(self) -> bool:
        return self._only is not None

    def map(
        self, kernel: Callable[[Counted], Partial], merge: Callable[[list[Partial]], Partial] | None = None
    ) -> Iterator[Partial]:
        """Runs a kernel on each batch of the values that are not missing, as `Engine.gather` does."""
        if self._only is not None:
            return map(kernel, self._only)
        return self.engine.gather(self.values, lambda batch: kernel(Counted.of(batch)), merge)

    def tally(
        self, schema: pa.Schema, kernel: Callable[[Counted], tuple[pa.RecordBatch, Partial]]
    ) -> tuple[Table, list[Partial]]:
        """Runs a kernel that returns both rows to store and a small result, as `Engine.tally` does."""
        if self._only is None:
            return self.engine.tally(self.values, schema, lambda batch, _: kernel(Counted.of(batch)))
        parts = [kernel(values) for values in self._only]
        return self.engine.store(schema, [batch for batch, _ in parts]), [result for _, result in parts]

    def transform(self, schema: pa.Schema, kernel: Callable[[Counted], pa.RecordBatch]) -> Table:
        """Stores what a kernel makes of each batch. Use it for results that may be as many as the values."""
        table, _ = self.tally(schema, lambda values: (kernel(values), None))
        return table

    def map_with_blanks(
        self, kernel: Callable[[Counted], Partial], merge: Callable[[list[Partial]], Partial] | None = None
    ) -> Iterator[Partial]:
        """Works as `map` does, but on the empty and blank values too."""
        return itertools.chain(self.map(kernel, merge), map(kernel, self.blanks))


class _Missing(NamedTuple):
    nulls: int
    blanks: Counted | None


def _split_off_missing(batch: pa.RecordBatch) -> tuple[pa.RecordBatch, _Missing]:
    """Returns the counts of the values that are present, as text, and those of the others."""
    values, counts = batch.columns
    nulls = 0
    if values.null_count:
        nulls = int(as_numpy(counts.filter(values.is_null())).sum())
        values, counts = batch.drop_null().columns
    text = as_text(values)
    batch = pa.RecordBatch.from_arrays([text, counts], schema=_SCHEMA)
    blank = is_blank(text)
    if not blank.any():
        return batch, _Missing(nulls, None)
    return batch.filter(from_numpy(~blank)), _Missing(nulls, Counted.of(batch).where(blank))
