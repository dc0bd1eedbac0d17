"""How large the parts of a table are, and how much the driver may hold."""

import math
from collections.abc import Iterable, Iterator

import pyarrow as pa

from assay.engine.cluster.backend import Backend
from assay.engine.cluster.tasks import Made
from assay.engine.table import BATCH_ROWS, Held, Table, in_groups, size_of

SMALL_ROWS = BATCH_ROWS
SMALL_BYTES = 16 << 20
"""A result that is within both of these limits is kept on the driver."""
_UPLOAD_BYTES = 32 << 20
_PART_BYTES = 128 << 20
_SMALLEST_PART_BYTES = 1 << 20
_CELL_BYTES = 12
"""This is a guess at the size of a cell, for a table of which only the numbers of rows and columns are known."""
_MOST_SHUFFLED_PARTS = 2_000
"""Every task sends a piece to every part, so the pieces grow with the square of the parts."""


class PartLimits:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def is_small(self, table: Made) -> bool:
        return table.rows <= SMALL_ROWS and table.size <= SMALL_BYTES

    def parts_to_read(self, size: int) -> int:
        """Returns the parts for a source of `size` bytes: whole rounds of tasks, so that no core idles at the end."""
        slots = self._backend.slots
        rounds = math.ceil(size / _PART_BYTES / slots)
        return max(1, min(rounds * slots, size // _SMALLEST_PART_BYTES))

    def parts_to_shuffle(self, tables: Iterable[Table]) -> int:
        return min(self.parts_to_read(sum(map(_likely_size, tables))), max(_MOST_SHUFFLED_PARTS, self._backend.slots))

    def tasks_to_look_at(self, table: Table) -> int:
        """Returns the tasks for one pass. A few columns need fewer tasks than their table has parts."""
        return self.parts_to_read(_likely_size(table))

    def parts_of(self, batches: Iterable[pa.RecordBatch]) -> Iterator[Table]:
        """Groups batches into the parts in which they are uploaded."""
        return (Held(group[0].schema, group) for group in in_groups(batches, _UPLOAD_BYTES, size_of))


def _likely_size(table: Table) -> int:
    return table.rows * (len(table.schema) + 1) * _CELL_BYTES
