"""Consecutive maps as one task on each batch: in this process as the rows stream by, or where a spread table lies."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeGuard

import numpy as np
import pyarrow as pa

from assay.engine import Engine, Table
from assay.engine.table import placed
from assay.errors import AssayError
from assay.values.buffers import Bools

Kernel = Callable[[pa.RecordBatch], pa.RecordBatch]
"""Runs once for each batch, and once for an empty batch to learn its columns. It may run on any thread, or be pickled
for another process, so it changes nothing outside itself and holds on to no flow and no wiring."""
Test = Callable[[pa.RecordBatch], Bools]
Count = Callable[[pa.RecordBatch, pa.RecordBatch], Mapping[Any, int]]
"""Counts something in a batch and in what a kernel made of it. It runs where the kernel does."""
Rows = Table | Iterable[pa.RecordBatch]


class RowError(AssayError):
    """Names its step already, and is about the row at this position of a map's batch."""

    def __init__(self, message: object, position: int) -> None:
        super().__init__(message)
        self.position = position


@dataclass
class Map:
    kernel: Kernel
    count: Count | None = None
    counted: Counter[Any] = field(default_factory=Counter)


def is_spread(rows: Rows) -> TypeGuard[Table]:
    return isinstance(rows, Table) and rows.is_spread


def streamed(rows: Rows) -> Iterator[pa.RecordBatch]:
    """Through this process, wherever they lie. No batch is empty."""
    return rows.stream() if isinstance(rows, Table) else filter(len, rows)


def stored(engine: Engine, schema: pa.Schema, rows: Rows) -> Table:
    return rows if isinstance(rows, Table) else engine.store(schema, rows)


def fused(engine: Engine, rows: Rows, maps: Sequence[Map], schema: pa.Schema, source: str | None) -> Rows:
    """`source` names the source, if the rows are still all of its own, in its order."""

    def run(batch: pa.RecordBatch, before: int) -> tuple[pa.RecordBatch, list[Mapping[str, int]]]:
        size, counts = len(batch), []
        try:
            for each in maps:
                given, batch = batch, each.kernel(batch)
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
    """The kernel keeps every row, and is told how many of those before its batch pass the test."""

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
    sizes = zip(*engine.gather(rows, lambda batch: (len(batch), passing(batch))), strict=True)
    seen = dict(zip(*(itertools.accumulate(each, initial=0) for each in sizes), strict=True))
    return engine.transform(rows, schema, lambda batch, before: kernel(batch, seen[before]))
