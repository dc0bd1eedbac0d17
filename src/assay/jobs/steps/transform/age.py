import datetime
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from assay.errors import AssayError
from assay.jobs.flow import Flow
from assay.jobs.notation import agreed_hints
from assay.jobs.step import Converter, Names
from assay.jobs.typed import Conversion, reader
from assay.jobs.wiring import Wiring
from assay.values.buffers import trim
from assay.values.centuries import CENTURY_DOUBT
from assay.values.moments import parse_moments
from assay.values.types import Typing


class AgeStep(Conversion):
    """Counts the whole years, months or days since a date."""

    into: Names
    """A new column for each."""
    unit: Literal["years", "months", "days"] = "years"
    """What to count."""
    on: datetime.date | None = None
    """The day to count up to. Without it, today."""

    def wanted(self) -> str:
        return "a date"

    def converter(self, column: str, rows: Flow, wiring: Wiring) -> Converter:
        read = reader(rows, column, Typing("date"), wiring)
        on = self.on or datetime.date.today()
        is_century_given = agreed_hints(rows, column).latest_year is not None

        def age(text: pa.Array) -> pa.Array:
            dates = read(text)
            future = trim(text.filter(pc.greater(dates, pa.scalar(on))))
            if len(future) and not is_century_given and parse_moments(future).short_years:
                raise AssayError(f"Some ages by {column!r} would be negative. {CENTURY_DOUBT}")
            if self.unit == "days":
                return pc.days_between(dates, pa.scalar(on))
            # With the day as two more digits, a division that drops the rest counts only whole months.
            then = pc.add(pc.multiply(pc.add(pc.multiply(pc.year(dates), 12), pc.month(dates)), 100), pc.day(dates))
            now = (on.year * 12 + on.month) * 100 + on.day
            return pc.divide(pc.subtract(now, then), 1200 if self.unit == "years" else 100)

        return age
