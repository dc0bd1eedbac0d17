import pyarrow as pa

from assay.documents import Text
from assay.jobs.flow import Flow
from assay.jobs.step import ColumnMaker, Transform
from assay.jobs.wiring import Wiring


class ConstantStep(Transform):
    """Puts the same text into every row."""

    into: str
    """The column."""
    value: Text | None = None
    """The text. Without it, the cells are emptied."""

    def watched(self, rows: Flow, made: list[str]) -> dict[str, str]:
        return {}  # If this step empties a column, the user has asked for that.

    def kernel(self, rows: Flow, wiring: Wiring) -> ColumnMaker:
        return lambda batch: {self.into: pa.repeat(pa.scalar(self.value, pa.string()), len(batch))}
