"""A column's flagged cells, as they pass from one comparison of columns to the next."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine, Table, least_per_key, transform_groups
from assay.profiling.column import ColumnStudy
from assay.quality.findings.cells import CELLS
from assay.quality.findings.model import Reason
from assay.values.buffers import Ints, from_numpy


@dataclass(frozen=True)
class Flagged:
    """What was found in one column."""

    study: ColumnStudy
    cells: Table
    reasons: list[Reason]

    @property
    def name(self) -> str:
        return self.study.profile.name

    def plus(self, engine: Engine, found: Table, reasons: Sequence[Reason]) -> "Flagged":
        """Adds `CELLS`, whose `reason` is a position in `reasons`. A cell keeps the first reason that it gets."""
        if not found.rows:
            return self
        first = len(self.reasons)

        def renumbered(cells: pa.RecordBatch, _: int) -> pa.RecordBatch:
            return cells.set_column(CELLS.get_field_index("reason"), "reason", pc.add(cells["reason"], first))

        added = found.derive(CELLS, renumbered)
        both = engine.chain([self.cells, added])
        cells = transform_groups(engine, both, ["row"], CELLS, lambda batch: least_per_key(batch, ["row"], "reason"))
        return Flagged(self.study, engine.sort(cells, ["row"]), [*self.reasons, *reasons])


def as_cells(rows: pa.Array, suspects: pa.RecordBatch, reasons: Ints | int = 0) -> pa.RecordBatch:
    """Gives `CELLS`, from their rows, what `suspect` made of their values, and the positions of their reasons."""
    numbers = from_numpy(np.broadcast_to(np.asarray(reasons, np.int64), len(rows)))
    return pa.record_batch([rows, *suspects.columns, numbers], CELLS)
