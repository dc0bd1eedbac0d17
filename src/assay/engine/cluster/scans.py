"""Files that the tasks read where they lie, whenever their columns are needed."""

import itertools
from collections.abc import Iterator, Sequence

import pyarrow as pa

from assay.engine.table import Stretch, Table, rebatched
from assay.errors import AssayError


def not_the_same(path: object) -> AssayError:
    """A task must read only the file that the driver saw. Another may hold other rows, or be out of a run's reach."""
    return AssayError(
        f"{path} changed or went away while it was being read, or is not the same on every machine. "
        "Try again once nothing writes to it, and with the same file at this path for each executor."
    )


class Scanned(Table):
    def __init__(self, schema: pa.Schema, stretches: Sequence[Stretch]) -> None:
        self._stretches = stretches
        self.schema = schema
        self.rows = sum(each.rows for each in stretches)

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        return rebatched(batch for each in self._stretches for batch in each.read(self.fields(columns)))


def in_equal_parts(stretches: Sequence[Stretch], parts: int) -> list[list[Stretch]]:
    """Groups the stretches into at most `parts` parts. Each goes to the part in which its middle row falls."""
    rows = sum(stretch.rows for stretch in stretches)
    groups: dict[int, list[Stretch]] = {}
    for stretch, end in zip(stretches, itertools.accumulate(each.rows for each in stretches), strict=True):
        middle = end - stretch.rows / 2
        groups.setdefault(int(middle * parts / rows), []).append(stretch)
    return list(groups.values())
