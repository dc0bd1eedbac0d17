"""Leaves alone the columns that a database declares as keys, since it has vouched for their values."""

from collections.abc import Callable, Collection, Sequence

import numpy as np
import pyarrow as pa

from assay.engine import Engine
from assay.quality.findings.cells import CELLS
from assay.quality.findings.flagged import Flagged
from assay.sources.model import Declared
from assay.values.buffers import as_numpy, from_numpy

_OF_QUANTITIES = ("repeated_key", "outlier", "unit")
"""A part of a key may repeat, and has no size."""
_OF_THE_CELL = ("missing", "placeholder", "wrong_type")
"""Any other fault in a foreign key is one of the value, which belongs to the table that it refers to."""


def without_declared(engine: Engine, columns: Sequence[Flagged], declared: Callable[[], Declared]) -> list[Flagged]:
    """Asks the database only if there is a finding to clear."""
    if not any(column.cells.rows for column in columns):
        return list(columns)
    in_keys = {name for key in declared().keys for name in key}
    referring = {name for reference in declared().references for name in reference.columns}
    cleared = []
    for column in columns:
        kinds = {reason.kind for reason in column.reasons}
        if column.name in referring:
            cleared.append(_with_only(engine, column, _OF_THE_CELL))
        elif column.name in in_keys:
            may_break_its_key = not declared().is_enforced and [column.name] in map(list, declared().keys)
            vouched = set(_OF_QUANTITIES) - {"repeated_key"} if may_break_its_key else _OF_QUANTITIES
            cleared.append(_with_only(engine, column, kinds.difference(vouched)))
        else:
            cleared.append(column)
    return cleared


def _with_only(engine: Engine, column: Flagged, kinds: Collection[str]) -> Flagged:
    is_kept = np.array([reason.kind in kinds for reason in column.reasons], bool)

    def kept(cells: pa.RecordBatch, _: int) -> pa.RecordBatch:
        return cells.filter(from_numpy(is_kept[as_numpy(cells["reason"])]))

    return Flagged(column.study, engine.transform(column.cells, CELLS, kept), column.reasons)
