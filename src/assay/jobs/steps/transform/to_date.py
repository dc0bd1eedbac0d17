from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from assay.documents import MistakeError
from assay.jobs.flow import Flow
from assay.jobs.step import Converter
from assay.jobs.typed import Conversion, reader
from assay.jobs.wiring import Wiring
from assay.values.moments import digits_past
from assay.values.types import Typing


class ToDateStep(Conversion):
    """Reads dates and times in any spelling that a profile knows. Missing cells and `N/A` become empty."""

    type: Literal["date", "timestamp", "time"] = "date"
    """What to make. A date is the day that is written. A time or timestamp that names a zone is moved to UTC."""
    nanoseconds: bool = False
    """Makes timestamps to the nanosecond, which reach from 1678 to 2261. Without it, they hold microseconds. A cell
    with more digits is rejected, or cut if the step is `lossy`."""

    def wanted(self) -> str:
        if self.type == "date":
            return "a date"
        if self.nanoseconds:
            return "a timestamp from 1678 to 2261, in whole nanoseconds"
        return f"a {self.type} in whole microseconds"

    def advice(self) -> str:
        if self.type == "timestamp" and not self.nanoseconds:
            return "To keep nanoseconds, set `nanoseconds: true`."
        return ""

    def converter(self, column: str, rows: Flow, wiring: Wiring) -> Converter:
        if self.nanoseconds and self.type != "timestamp":
            raise MistakeError("'nanoseconds' goes with `type: timestamp`.", "nanoseconds")
        read = reader(rows, column, Typing(self.type, nanoseconds="kept" if self.nanoseconds else "none"), wiring)
        if self.type == "date" or self.lossy:
            return read

        def exact(text: pa.Array) -> pa.Array:
            return pc.if_else(digits_past(text, 9 if self.nanoseconds else 6).is_null(), read(text), None)

        return exact
