from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from assay.jobs.expression import UNREADABLE, VALUE, with_expression
from assay.jobs.flow import Flow
from assay.jobs.step import Filter, Outlets
from assay.jobs.wiring import Wiring
from assay.values.buffers import Bools, as_numpy


class WhereStep(Filter):
    """Matches rows for which a DuckDB SQL condition is true. One with a cell that it cannot read does not match."""

    condition: str
    """Such as `amount > 0 and state = 'open'`. Columns are typed as in a rule's `check`."""

    def build(self, wiring: Wiring) -> Outlets:
        return with_expression(self.limited(wiring.input, wiring), self.condition, "boolean", "BOOLEAN", super().build)

    def test(self, rows: Flow, wiring: Wiring) -> Callable[[pa.RecordBatch], Bools]:
        return lambda batch: as_numpy(pc.and_not(batch[VALUE], batch[UNREADABLE]).fill_null(False))
