import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pydantic

from assay.documents import Text
from assay.jobs.flow import Flow
from assay.jobs.step import ColumnMaker, Columns, Names, Transform, check_pattern
from assay.jobs.wiring import Wiring
from assay.values.buffers import as_numpy, from_numpy
from assay.values.counted import as_text


class SplitStep(Transform):
    """Splits a cell into several columns. The last one takes all that is left."""

    column: str
    """The column to split."""
    into: Names
    """The new columns."""
    at: Text | None = pydantic.Field(None, min_length=1)
    """The separator. Without it, any run of white space."""
    regex: bool = False
    """Whether `at` is a regular expression."""

    def kernel(self, rows: Flow, wiring: Wiring) -> ColumnMaker:
        column = rows.column(self.column)
        if self.at and self.regex:
            check_pattern(self.at, "at", may_be_empty=False)

        def split(batch: pa.RecordBatch) -> Columns:
            text = as_text(batch[column])
            most = len(self.into) - 1
            if self.at is None:
                parts = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(text), max_splits=most)
            else:
                parts = (pc.split_pattern_regex if self.regex else pc.split_pattern)(text, self.at, max_splits=most)
            return {name: nth(parts, position) for position, name in enumerate(self.into)}

        return split


def nth(lists: pa.Array, position: int) -> pa.Array:
    """Returns the item at this position of each list, or null where a list is too short."""
    offsets = as_numpy(lists.offsets)
    return lists.values.take(from_numpy(offsets[:-1] + position, np.diff(offsets) > position))
