"""Files that the tasks read where they lie, whenever their columns are needed."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from assay.engine.table import Table, rebatched
from assay.errors import AssayError


def not_the_same(path: object) -> AssayError:
    """Tasks read only the file that the driver saw: another may hold other rows, or be out of a run's reach."""
    return AssayError(
        f"{path} changed or went away while it was being read, or is not the same on every machine. "
        "Try again once nothing writes to it, and with the same file at this path for each executor."
    )


@dataclass(frozen=True)
class Stretch:
    """Rows that can be read alone, such as a row group."""

    rows: int
    size: int
    read: Callable[[pa.Schema], Iterator[pa.RecordBatch]]
    """Gives these columns."""


class Scanned(Table):
    def __init__(self, schema: pa.Schema, stretches: Sequence[Stretch]) -> None:
        self.schema, self.rows, self._stretches = schema, sum(each.rows for each in stretches), stretches

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        return rebatched(batch for each in self._stretches for batch in each.read(self.fields(columns)))


def in_equal_parts(stretches: Sequence[Stretch], parts: int) -> list[list[Stretch]]:
    rows = sum(each.rows for each in stretches)
    placed = zip(stretches, itertools.accumulate(each.rows for each in stretches), strict=True)
    groups = itertools.groupby(placed, lambda pair: (2 * pair[1] - pair[0].rows) * parts // (2 * rows))
    return [[stretch for stretch, _ in group] for _, group in groups]
