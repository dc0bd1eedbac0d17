from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc
import pydantic

from assay.jobs.flow import Flow
from assay.jobs.step import ColumnMaker, Columns, Reasons, Rejecting
from assay.jobs.typed import reader, unreadable
from assay.jobs.wiring import Wiring
from assay.values.types import Typing

Part = Literal["year", "quarter", "month", "day", "hour", "minute", "second", "weekday", "week", "week_year"]
_FUNCTIONS = {
    "week": pc.iso_week,
    "week_year": pc.iso_year,
    "weekday": lambda at: pc.day_of_week(at, count_from_zero=False),
}


class DatePartsStep(Rejecting):
    """Takes parts out of a date or timestamp. Weeks and weekdays are ISO 8601's, so Monday is 1. A time that
    names its zone is read on its own clock."""

    column: str
    """The dates."""
    into: dict[Part, str] = pydantic.Field(min_length=1)
    """A new column for each part: year, quarter, month, day, hour, minute, second, weekday, week or week_year."""

    def kernel(self, rows: Flow, wiring: Wiring) -> ColumnMaker:
        column = rows.column(self.column)
        read = reader(rows, column, Typing("timestamp", local=True), wiring)

        def parts(batch: pa.RecordBatch) -> Columns:
            moments = read(batch[column])
            return {name: (_FUNCTIONS.get(part) or getattr(pc, part))(moments) for part, name in self.into.items()}

        return parts

    def watched(self, rows: Flow, made: list[str]) -> dict[str, str]:
        return {made[0]: rows.column(self.column)}

    def reasons(self, rows: Flow) -> Reasons:
        column = rows.column(self.column)
        first = next(iter(self.into.values()))
        target = rows.find(first) or first
        return lambda before, after: unreadable(before[column], after[target], f"A cell of {column!r} is not a date.")
