from collections.abc import Callable
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from assay.documents import MistakeError
from assay.jobs.analyser import listed
from assay.jobs.flow import Flow
from assay.jobs.step import MAIN, Conditional, Names, Outlets, any_or_all
from assay.jobs.wiring import Wiring
from assay.phrases import counted
from assay.runs import StepResult
from assay.values.buffers import Bools, as_numpy

Expectation = Literal["filled", "not-null", "empty", "null"]


class CountCompleteStep(Conditional):
    """Counts the rows whose cells are filled. All rows pass on unchanged."""

    OUTLETS = ("complete", "incomplete")
    columns: Names
    """The columns to look at."""
    expect: list[Expectation] | None = None
    """For each column: `filled` (neither null nor of no characters; the default), `not-null`, `empty` or `null`."""
    need: Literal["any", "all"] = "all"
    """How many of the cells must be as expected."""

    def build(self, wiring: Wiring) -> Outlets:
        rows = self.chosen(wiring.input)
        is_complete = self._test(rows)

        def count() -> StepResult:
            table = rows.table()
            cells = table.select(list(dict.fromkeys(rows.columns(self.columns))))
            valid = sum(rows.engine.gather(cells, lambda batch: int(is_complete(batch).sum())))
            measures = {"Row count": table.rows, "Valid row count": valid, "Invalid row count": table.rows - valid}
            return self.result(counted(table.rows, "row"), rows=table.rows, tabulations=[listed("Rows", measures)])

        wiring.on_run(count, rows)
        return {
            MAIN: wiring.input,
            "complete": rows.filter(is_complete),
            "incomplete": rows.filter(lambda batch: ~is_complete(batch)),
        }

    def _test(self, rows: Flow) -> Callable[[pa.RecordBatch], Bools]:
        columns = rows.columns(self.columns)
        if self.expect and len(self.expect) != len(columns):
            raise MistakeError(f"'expect' needs one entry for each of the {len(columns)} columns.", "expect")
        pairs = list(zip(columns, self.expect or ["filled"] * len(columns), strict=True))
        return lambda batch: any_or_all(self.need, [_is_as_expected(batch[name], wanted) for name, wanted in pairs])


def _is_as_expected(cells: pa.Array, expected: str) -> Bools:
    by_length = expected in ("filled", "empty") and pa.types.is_string(cells.type)
    present = as_numpy(pc.not_equal(cells, "").fill_null(False) if by_length else cells.is_valid())
    return present if expected in ("filled", "not-null") else ~present
