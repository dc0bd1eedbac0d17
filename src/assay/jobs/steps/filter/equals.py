from collections.abc import Callable
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc
import pydantic

from assay.documents import MistakeError
from assay.jobs.flow import Flow
from assay.jobs.step import Converter, Filter, Names
from assay.jobs.typed import TYPINGS, constants, nanoseconds, reader
from assay.jobs.wiring import Wiring
from assay.values.buffers import Bools, as_numpy
from assay.values.counted import as_text


class EqualsStep(Filter):
    """Matches cells that equal one of some values, or the cell of another column."""

    column: str
    """The column to look at."""
    values: Names | None = None
    """One value, or several."""
    other: str | None = None
    """The other column."""
    as_: Literal["text", "number", "date", "boolean"] = pydantic.Field("text", alias="as")
    """How to compare: as numbers, `1.0` equals `1`."""
    case_sensitive: bool = True
    """With false, text is compared in any letter case."""

    def test(self, rows: Flow, wiring: Wiring) -> Callable[[pa.RecordBatch], Bools]:
        if bool(self.values) == bool(self.other):
            raise MistakeError("Give either 'values' or 'other'.", "values")
        column = rows.column(self.column)
        other = rows.column(self.other) if self.other else None
        if self.as_ == "text":
            read: Converter = as_text if self.case_sensitive else _lower_text
            read_other = read
            wanted = read(pa.array(self.values or [], pa.string()))
        else:
            wanted, typing = constants(self.values, self.as_, "values") if self.values else (None, TYPINGS[self.as_])
            read = reader(rows, column, typing, wiring)
            read_other = reader(rows, other, typing, wiring) if other else read

        def equals(batch: pa.RecordBatch) -> Bools:
            cells = read(batch[column])
            is_equal = pc.equal(cells, read_other(batch[other])).fill_null(False) if other else pc.is_in(cells, wanted)
            if self.as_ == "date":  # The typed values hold only microseconds.
                other_nanos = nanoseconds(batch[other]) if other else ""
                is_equal = pc.and_(is_equal, pc.equal(nanoseconds(batch[column]), other_nanos))
            return as_numpy(is_equal)

        return equals


def _lower_text(cells: pa.Array) -> pa.Array:
    return pc.utf8_lower(as_text(cells))
