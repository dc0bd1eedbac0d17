from collections.abc import Callable, Iterator

import pydantic

from assay.api.profile import MOST_LISTED, ProfileResult
from assay.engine import count_ahead
from assay.jobs.analyser import study
from assay.jobs.flow import Flow
from assay.jobs.report_step import Reporting
from assay.jobs.step import Names
from assay.jobs.wiring import Wiring
from assay.phrases import counted
from assay.profiling.column import ColumnStudy
from assay.profiling.counted import CountedColumn
from assay.profiling.model import ProfileOptions
from assay.profiling.table import profile_table
from assay.results import now
from assay.runs import StepResult


class ProfileStep(Reporting):
    """Describes every column, as `assay profile` does."""

    columns: Names | None = None
    """Only these columns."""
    top: int = pydantic.Field(10, ge=1, le=MOST_LISTED)
    """How many values and patterns to list."""

    def start(self, rows: Flow, wiring: Wiring) -> Callable[[], StepResult]:
        save = self.saver(ProfileResult, wiring)
        run = wiring.run
        columns = tuple(dict.fromkeys(rows.columns(self.columns)))
        options = ProfileOptions(columns, self.top, values=run.values, show_sensitive=run.show_sensitive)

        def studies() -> Iterator[ColumnStudy]:
            table = rows.table()
            stage = f"Profiling {rows.origin.loaded.name}"
            rows.context.progress(stage, 0, len(columns) + 1)
            count_ahead(table, [*rows.to_count, *columns])
            found = rows.engine.overlap(
                lambda name: study(rows, CountedColumn(rows.engine, table, name), options), columns
            )
            for done, column in enumerate(found, 1):
                rows.context.progress(stage, done, len(columns) + 1)
                yield column

        def profile() -> StepResult:
            table = profile_table(rows.loaded(), rows.context, options, studies())
            report = ProfileResult(rows.engine.name, now(), run.values, [table])
            save(report)
            return self.result(f"Profiled {counted(table.rows, 'row')}", rows=table.rows, report=report)

        return profile
