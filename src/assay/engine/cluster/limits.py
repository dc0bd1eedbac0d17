"""How large the parts of a table are, and how much the driver may hold."""

import math
from collections.abc import Iterable, Iterator

import pyarrow as pa

from assay.engine.cluster.backend import Backend
from assay.engine.cluster.tasks import Held, Made
from assay.engine.table import BATCH_ROWS, Table, size_of

SMALL_ROWS, SMALL_BYTES = BATCH_ROWS, 16 << 20
"""A result within both lives on the driver."""
_UPLOAD_BYTES = 32 << 20
_PART_BYTES = 128 << 20
_CELL_BYTES = 12
_MOST_SHUFFLED_PARTS = 2_000
"""Every task sends a piece to every part, so the pieces grow with the square."""


class Limits:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def is_small(self, table: Made) -> bool:
        return table.rows <= SMALL_ROWS and table.size <= SMALL_BYTES

    def parts_to_read(self, size: int) -> int:
        """For a source of so many bytes: whole rounds of tasks, so that no core waits for the last."""
        slots = self._backend.slots
        return max(1, min(math.ceil(size / _PART_BYTES / slots) * slots, size >> 20))

    def parts_to_shuffle(self, tables: Iterable[Table]) -> int:
        return min(self.parts_to_read(sum(map(_likely_size, tables))), max(_MOST_SHUFFLED_PARTS, self._backend.slots))

    def tasks_to_look_at(self, table: Table) -> int:
        """A few columns, or a column's counts, need fewer tasks than their table has parts."""
        return self.parts_to_read(_likely_size(table))

    def parts_of(self, batches: Iterable[pa.RecordBatch]) -> Iterator[Table]:
        waiting, size = [], 0
        for batch in batches:
            waiting.append(batch)
            if (size := size + size_of(batch)) >= _UPLOAD_BYTES:
                yield Held(batch.schema, waiting)
                waiting, size = [], 0
        if waiting:
            yield Held(waiting[0].schema, waiting)


def _likely_size(table: Table) -> int:
    return table.rows * (len(table.schema) + 1) * _CELL_BYTES
