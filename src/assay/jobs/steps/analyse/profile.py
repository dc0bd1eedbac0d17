from collections.abc import Callable

import pydantic

from assay.api.profile import MOST_LISTED, ProfileResult
from assay.jobs.analysing import Reporting, as_source, context_of
from assay.jobs.flow import Flow
from assay.jobs.step import Names
from assay.jobs.wiring import Wiring
from assay.profiling.model import ProfileOptions
from assay.profiling.run import profile_sources
from assay.report.text import counted
from assay.runs import StepResult


class Profile(Reporting):
    """Describes every column, as `assay profile` does."""

    columns: Names | None = None
    """Only these columns."""
    top: int = pydantic.Field(10, ge=1, le=MOST_LISTED)
    """How many values and patterns to list."""

    def start(self, rows: Flow, wiring: Wiring) -> Callable[[], StepResult]:
        save, run = self.saver(ProfileResult, wiring), wiring.run
        columns = tuple(rows.columns(self.columns))
        options = ProfileOptions(columns, self.top, values=run.values, show_sensitive=run.show_sensitive)

        def profile() -> StepResult:
            save(report := ProfileResult(**vars(profile_sources([as_source(rows)], context_of(rows), options))))
            count = report.tables[0].rows
            return self.result(f"Profiled {counted(count, 'row')}", rows=count, report=report)

        return profile
