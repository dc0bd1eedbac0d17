import functools

import pyarrow as pa
import pyarrow.compute as pc

from assay.documents import Text
from assay.jobs.flow import Flow
from assay.jobs.step import ColumnMaker, Names, Transform
from assay.jobs.wiring import Wiring
from assay.values.counted import as_text


class ConcatenateStep(Transform):
    """Joins cells into one. Empty ones are left out, with their separator."""

    columns: Names
    """The columns to join, in order."""
    into: str
    """The new column."""
    separator: Text = ""
    """What stands between them."""

    def kernel(self, rows: Flow, wiring: Wiring) -> ColumnMaker:
        columns = rows.columns(self.columns)

        def join(left: pa.Array, right: pa.Array) -> pa.Array:
            both = pc.and_(pc.not_equal(left, ""), pc.not_equal(right, ""))
            return pc.binary_join_element_wise(left, right, pc.if_else(both, self.separator, ""))

        return lambda batch: {
            self.into: functools.reduce(join, (as_text(batch[name]).fill_null("") for name in columns))
        }
