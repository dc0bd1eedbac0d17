import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.documents import MistakeError, Text
from assay.jobs.flow import Flow
from assay.jobs.step import Filter
from assay.jobs.typed import constants, reader
from assay.jobs.wiring import Wiring
from assay.values.buffers import Ints, as_numpy


class InRangeStep(Filter):
    """Matches numbers or dates from `min` to `max`, both included. A missing or unreadable cell is `unknown`."""

    OUTLETS = ("within", "below", "above", "unknown")
    column: str
    """The column to look at."""
    min: Text | None = None
    """The lower bound: a plain number, or a date or time in ISO 8601."""
    max: Text | None = None
    """The upper bound. A date includes all of its day."""

    def test(self, rows: Flow, wiring: Wiring) -> Callable[[pa.RecordBatch], Ints]:
        column = rows.column(self.column)
        bounds = [bound for bound in (self.min, self.max) if bound is not None]
        if not bounds:
            raise MistakeError("Give 'min', 'max' or both.")
        is_date = re.match(r"\d{4}-\d\d-", bounds[0])
        if is_date and self.max and len(self.max) == len("2024-01-31"):
            bounds[-1] += " 23:59:59.999999"
        values, typing = constants(bounds, "date" if is_date else "number", "max" if self.min is None else "min")
        if values[0].as_py() > values[-1].as_py():
            raise MistakeError("'min' is greater than 'max'.", "min")
        read = reader(rows, column, typing, wiring)

        def place(batch: pa.RecordBatch) -> Ints:
            cells = read(batch[column])
            is_below = as_numpy(pc.less(cells, values[0]).fill_null(False)) & (self.min is not None)
            is_above = as_numpy(pc.greater(cells, values[-1]).fill_null(False)) & (self.max is not None)
            return np.select([is_below, is_above, as_numpy(cells.is_null())], [1, 2, 3])  # These index OUTLETS.

        return place
