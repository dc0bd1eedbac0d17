from collections.abc import Callable
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from assay.jobs.flow import Flow
from assay.jobs.step import Filter, Names, any_or_all
from assay.jobs.wiring import Wiring
from assay.values.buffers import Bools, as_numpy, is_blank


class IsNullStep(Filter):
    """Matches rows with a missing cell."""

    columns: Names
    """The columns to look at."""
    need: Literal["any", "all"] = "any"
    """How many of them must be missing."""
    missing: Literal["blank", "empty", "null"] = "blank"
    """What counts, besides null: cells of white space or none; only cells of no characters; or nothing else."""

    def test(self, rows: Flow, wiring: Wiring) -> Callable[[pa.RecordBatch], Bools]:
        columns = rows.columns(self.columns)

        def is_missing(cells: pa.Array) -> Bools:
            if self.missing == "null" or not pa.types.is_string(cells.type):
                return as_numpy(cells.is_null())
            text = cells.fill_null("")
            return is_blank(text) if self.missing == "blank" else as_numpy(pc.equal(text, ""))

        return lambda batch: any_or_all(self.need, [is_missing(batch[name]) for name in columns])
