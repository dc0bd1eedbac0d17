from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from assay.documents import Text
from assay.jobs.flow import Flow
from assay.jobs.step import ColumnMaker, Columns, Names, Transform
from assay.jobs.wiring import Wiring
from assay.values.counted import as_text


class CoalesceStep(Transform):
    """Takes the first of several cells that is not empty."""

    columns: Names
    """The columns to try, in order."""
    into: str
    """The new column."""
    default: Text | None = None
    """The value for rows in which all are empty."""
    missing: Literal["empty", "null"] = "empty"
    """With `null`, a cell of no characters counts as a value."""

    def kernel(self, rows: Flow, wiring: Wiring) -> ColumnMaker:
        columns = rows.columns(self.columns)
        kinds = {rows.type_of(name) for name in columns}
        keeps_type = len(kinds) == 1 and pa.string() not in kinds and self.default is None

        def first(batch: pa.RecordBatch) -> Columns:
            if keeps_type:
                return {self.into: pc.coalesce(*(batch[name] for name in columns))}
            filled = [as_text(batch[name]) for name in columns]
            if self.missing == "empty":
                filled = [pc.if_else(pc.equal(text, ""), None, text) for text in filled]
            return {self.into: pc.coalesce(*filled, pa.scalar(self.default, pa.string()))}

        return first
