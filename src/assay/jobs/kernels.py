"""Runs the kernels of consecutive maps as one task for each batch, in this process or on a cluster."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeGuard, TypeVar

import numpy as np
import pyarrow as pa

from assay.engine import Engine, Table
from assay.engine.table import placed
from assay.errors import AssayError
from assay.values.buffers import Bools

Kernel = Callable[[pa.RecordBatch], pa.RecordBatch]
"""Turns one batch into another. It may run on any thread, or be pickled for another process, so it must change nothing
outside itself and hold no reference to a flow or a wiring."""
Test = Callable[[pa.RecordBatch], Bools]
"""Tells for each row of a batch whether it passes."""
Key = TypeVar("Key")
Count = Callable[[pa.RecordBatch, pa.RecordBatch], Mapping[Key, int]]
"""Counts something in a batch and in what a kernel made of it. It runs wherever the kernel does."""
Rows = Table | Iterable[pa.RecordBatch]


class RowError(AssayError):
    """An error about the row at `position` in a kernel's batch. Its message names the step already."""

    def __init__(self, message: object, position: int) -> None:
        super().__init__(message)
        self.position = position


@dataclass
class Map:
    """A kernel, with an optional count whose totals grow in `counted`."""

    kernel: Kernel
    count: Count[Any] | None = None
    counted: Counter[Any] = field(default_factory=Counter)


def is_spread(rows: Rows) -> TypeGuard[Table]:
    """Tells whether the rows lie on a cluster."""
    return isinstance(rows, Table) and rows.is_spread


def streamed(rows: Rows) -> Iterator[pa.RecordBatch]:
    """Returns the rows as batches in this process, wherever they lie. No batch is empty."""
    return rows.stream() if isinstance(rows, Table) else filter(len, rows)


def stored(engine: Engine, schema: pa.Schema, rows: Rows) -> Table:
    return rows if isinstance(rows, Table) else engine.store(schema, rows)


def fused(engine: Engine, rows: Rows, maps: Sequence[Map], schema: pa.Schema, source: str | None) -> Rows:
    """Passes each batch through all the maps, and adds up their counts.

    `source` is the name of the source if these are still all its rows, in order. An error then gives the row's number.
    """

    def run(batch: pa.RecordBatch, before: int) -> tuple[pa.RecordBatch, list[Mapping[str, int]]]:
        size = len(batch)
        counts = []
        try:
            for each in maps:
                given = batch
                batch = each.kernel(batch)
                counts.append(each.count(given, batch) if each.count else {})
        except RowError as error:
            if source and len(batch) == size:
                error.args = (f"{error} The first is row {before + error.position + 1:,} of {source}.",)
            raise
        return batch, counts

    def note(counts: list[Mapping[str, int]]) -> None:
        for each, count in zip(maps, counts, strict=True):
            each.counted.update(count)

    def batches() -> Iterator[pa.RecordBatch]:
        for batch, counts in engine.map(lambda pair: run(*pair), placed(streamed(rows))):
            note(counts)
            yield batch

    if not is_spread(rows):
        return batches()
    table, notes = engine.tally(rows, schema, run)
    for counts in notes:
        note(counts)
    return table


def counted_off(
    engine: Engine,
    rows: Rows,
    schema: pa.Schema,
    kernel: Callable[[pa.RecordBatch, int], pa.RecordBatch],
    test: Test | None,
) -> Rows:
    """Applies a kernel that keeps every row, and tells it how many rows before its batch pass the test."""

    def passing(batch: pa.RecordBatch) -> int:
        return int(np.count_nonzero(test(batch))) if test else len(batch)

    def batches() -> Iterator[pa.RecordBatch]:
        seen = 0
        for batch in streamed(rows):
            yield kernel(batch, seen)
            seen += passing(batch)

    if not is_spread(rows):
        return batches()
    if test is None:
        return rows.derive(schema, kernel)
    # On a cluster, a first pass finds how many rows have passed before the start of each batch.
    passed_before = {0: 0}
    start = 0
    for size, passed in engine.gather(rows, lambda batch: (len(batch), passing(batch))):
        passed_before[start + size] = passed_before[start] + passed
        start += size
    return engine.transform(rows, schema, lambda batch, before: kernel(batch, passed_before[before]))
