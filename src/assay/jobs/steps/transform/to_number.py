import pyarrow as pa
import pyarrow.compute as pc
import pydantic

from assay.jobs.flow import Flow
from assay.jobs.step import Converter
from assay.jobs.typed import Conversion, reader
from assay.jobs.wiring import Wiring
from assay.values.types import Typing


class ToNumberStep(Conversion):
    """Reads numbers in any spelling that a profile knows. Missing cells and `N/A` become empty. `12%` is 12. All must
    be in one currency, or all percentages: a few others are rejected, and many stop the job."""

    scale: int | None = pydantic.Field(None, ge=0, le=30)
    """Makes exact decimals with this many places, or whole numbers with 0. Nothing is rounded. Without it: floats."""

    def wanted(self) -> str:
        if self.scale is None:
            return "a number in the column's unit that a float can hold"
        if self.scale:
            return f"a number in the column's unit with at most {self.scale} decimal places"
        return "a whole number in the column's unit"

    def converter(self, column: str, rows: Flow, wiring: Wiring) -> Converter:
        if self.scale is not None:
            return reader(rows, column, Typing("decimal", digits=38 if self.scale else 18, scale=self.scale), wiring)
        read = reader(rows, column, Typing("decimal"), wiring)

        def floats(text: pa.Array) -> pa.Array:
            numbers = read(text)
            is_large = pc.greater_equal(pc.abs(numbers), 2.0**53)  # A long id would lose its last digits.
            return pc.if_else(pc.and_not(is_large, pc.match_substring_regex(text, r"\d[eE]")), None, numbers)

        return floats
