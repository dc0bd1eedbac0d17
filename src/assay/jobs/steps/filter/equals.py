from collections.abc import Callable
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc
import pydantic

from assay.documents import MistakeError
from assay.jobs.comparing import TYPINGS, constants
from assay.jobs.flow import Flow
from assay.jobs.step import Filter, Names
from assay.jobs.typed import Converter, reader
from assay.jobs.wiring import Wiring
from assay.values.buffers import Bools, as_numpy
from assay.values.counted import as_text
from assay.values.moments import digits_past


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
    """For text."""

    def test(self, rows: Flow, wiring: Wiring) -> Callable[[pa.RecordBatch], Bools]:
        if (self.values is None) == (self.other is None):
            raise MistakeError("Give either 'values' or 'other'.", "values")
        columns = rows.columns([self.column, *filter(None, [self.other])])
        readers: list[Converter]
        if self.as_ == "text":
            readers = [as_text if self.case_sensitive else lambda cells: pc.utf8_lower(as_text(cells))] * len(columns)
            wanted = readers[0](pa.array(self.values or [], pa.string()))
        else:
            wanted, typing = constants(self.values, self.as_, "values") if self.values else (None, TYPINGS[self.as_])
            readers = [reader(rows, column, typing, wiring) for column in columns]

        def equals(batch: pa.RecordBatch) -> Bools:
            cells, *other = (read(batch[column]) for read, column in zip(readers, columns, strict=True))
            is_equal = pc.equal(cells, other[0]).fill_null(False) if other else pc.is_in(cells, wanted)
            if self.as_ == "date":
                nanos, *other = (digits_past(as_text(batch[column]), 6).fill_null("") for column in columns)
                is_equal = pc.and_(is_equal, pc.equal(nanos, other[0] if other else ""))
            return as_numpy(is_equal)

        return equals
