import datetime
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from assay.jobs.flow import Flow
from assay.jobs.step import Names
from assay.jobs.typed import Conversion, Converter, reader
from assay.jobs.wiring import Wiring
from assay.values.types import Typing


class Age(Conversion):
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
        read, on = reader(rows, column, Typing("date"), wiring), self.on or datetime.date.today()

        def age(text: pa.Array) -> pa.Array:
            dates = read(text)
            if self.unit == "days":
                return pc.days_between(dates, pa.scalar(on))
            # With the day as two more digits, a division that drops the rest counts only whole months.
            then = pc.add(pc.multiply(pc.add(pc.multiply(pc.year(dates), 12), pc.month(dates)), 100), pc.day(dates))
            now = (on.year * 12 + on.month) * 100 + on.day
            return pc.divide(pc.subtract(now, then), 1200 if self.unit == "years" else 100)

        return age
