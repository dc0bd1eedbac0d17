import pyarrow as pa
import pydantic

from assay.jobs.flow import Flow
from assay.jobs.step import Filter, Mark
from assay.jobs.wiring import Wiring


class FirstRowsStep(Filter):
    """Matches the first rows."""

    count: pydantic.NonNegativeInt
    """How many rows match."""
    skip: pydantic.NonNegativeInt = 0
    """How many rows to skip before those."""

    def outcomes(self, rows: Flow, wiring: Wiring, mark: Mark) -> Flow:
        applies = self.applies(rows)

        def count_off(batch: pa.RecordBatch, before: int) -> pa.RecordBatch:
            numbers = before + applies(batch).cumsum()
            return mark(batch, (numbers > self.skip) & (numbers <= self.skip + self.count))

        return rows.in_order(count_off, wiring.when)
