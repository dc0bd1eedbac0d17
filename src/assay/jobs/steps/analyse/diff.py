import sys
from collections.abc import Callable
from dataclasses import replace

import pydantic

from assay.api.diff import DiffResult
from assay.diffing.hidden import refuse_hidden
from assay.diffing.model import DiffOptions
from assay.diffing.paired_columns import PairedColumns
from assay.diffing.run import ComparedTables, summarise
from assay.jobs.flow import Flow
from assay.jobs.report_step import Reporting, as_source, context_of, shows_values
from assay.jobs.step import Names
from assay.jobs.wiring import Wiring
from assay.report import diff_words
from assay.runs import StepResult


class DiffStep(Reporting):
    """Compares its rows with another step's, as `assay diff` does. If they differ, the job writes no data."""

    with_: str = pydantic.Field(alias="with")
    """The step whose rows are the right side."""
    key: Names | None = None
    """The columns that pair the rows, if not the declared key or one that is found."""
    ignore: Names | None = None
    """Columns to leave out, by name or pattern."""
    rename: dict[str, str] | None = None
    """The right side's name for some columns."""
    tolerance: float = pydantic.Field(0, ge=0, allow_inf_nan=False)
    """Numbers that are at most this far apart are equal."""
    visible_only: bool = False
    """Goes on if a database hides some columns or rows of either side from the login."""

    def start(self, rows: Flow, wiring: Wiring) -> Callable[[], StepResult]:
        save, run, other = self.saver(DiffResult, wiring), wiring.run, wiring.other(self.with_)
        other.demand()
        run.needs_every_row = True
        options = DiffOptions(
            key=tuple(self.key or ()),
            ignore=tuple(self.ignore or ()),
            rename=self.rename or {},
            tolerance=self.tolerance,
            max_malformed=sys.maxsize,  # Each read step has its own limit.
            show_sensitive=run.show_sensitive,
        )
        PairedColumns.of([rows.names, other.names], options, is_alone=True)

        def diff() -> StepResult:
            for side in () if self.visible_only else (rows, other):
                refuse_hidden([side.origin.found], side.context, "set `visible_only: true`")
            shown, context = replace(options, values=shows_values(run, rows, other)), context_of(rows)
            compared = ComparedTables([as_source(rows), as_source(other)], context, shown, is_alone=True)
            found = summarise([(compared.result, compared.paired)], context, shown)
            report = DiffResult(**vars(found))
            save(report)
            summary = diff_words.verdict(report).removesuffix(".")
            return self.result(summary, passed=report.equal, rows=compared.result.left_rows, report=report)

        return diff
