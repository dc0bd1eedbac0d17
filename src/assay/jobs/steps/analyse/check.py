from collections.abc import Callable
from dataclasses import replace

import pydantic

from assay.api.check import Checker, CheckResult
from assay.jobs.flow import Flow
from assay.jobs.reporting import Reporting, as_source, context_of, shows_values
from assay.jobs.wiring import Wiring
from assay.quality.check import CheckOptions
from assay.report.text import counted
from assay.runs import StepResult


class Check(Reporting):
    """Finds wrong cells and tests rules, as `assay check` does. If the check fails, the job writes no data."""

    rules: str | None = None
    """A rules file."""
    rules_only: bool = False
    """Looks for no findings."""
    min_score: float | None = pydantic.Field(None, ge=0, le=100)
    """Fails below this score."""
    baseline: str | None = None
    """Fails on drift from this saved profile."""

    def start(self, rows: Flow, wiring: Wiring) -> Callable[[], StepResult]:
        save, run, source = self.saver(CheckResult, wiring), wiring.run, as_source(rows)
        rules = [wiring.input_file(self.rules)] if self.rules else []
        baseline = wiring.input_file(self.baseline) if self.baseline else None
        options = CheckOptions(self.rules_only, self.min_score, run.values, run.show_sensitive)
        checker = Checker(options, rules, baseline)
        if checker.rules:
            checker.rules.check_tables([source.name])
            checker.rules.for_table(source.name).validate(rows.schema)

        def check() -> StepResult:
            own = checker if shows_values(run, rows) else Checker(replace(options, values=False), rules, baseline)
            save(report := own.check([source], context_of(rows))[0])
            count = report.tables[0].rows
            summary = f"Checked {counted(count, 'row')}: {'passed' if report.passed else 'failed'}"
            return self.result(summary, passed=report.passed, rows=count, report=report)

        return check
