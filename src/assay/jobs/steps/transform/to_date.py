from typing import Literal

from assay.jobs.flow import Flow
from assay.jobs.typed import Conversion, Converter, reader
from assay.jobs.wiring import Wiring
from assay.values.types import Typing


class ToDate(Conversion):
    """Reads dates and times in any spelling that a profile knows. Missing cells and `N/A` become empty."""

    type: Literal["date", "timestamp", "time"] = "date"
    """What to make. A value that names a zone is moved to UTC first."""

    def wanted(self) -> str:
        return f"a {self.type}"

    def converter(self, column: str, rows: Flow, wiring: Wiring) -> Converter:
        return reader(rows, column, Typing(self.type), wiring)
