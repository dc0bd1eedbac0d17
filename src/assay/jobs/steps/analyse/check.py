from collections.abc import Callable
from dataclasses import replace

import pydantic

from assay.api.check import CheckResult
from assay.documents import MistakeError
from assay.files import replacing
from assay.jobs.flow import Flow
from assay.jobs.report_step import Reporting, context_of, shows_values, with_own_rules
from assay.jobs.step import Names
from assay.jobs.wiring import Wiring
from assay.phrases import counted
from assay.quality.baseline import load_baseline
from assay.quality.check import CheckOptions, run_check, subjects_of, summarise
from assay.quality.model import TableCheck
from assay.quality.row_keys import require_key
from assay.report.text import printable
from assay.runs import StepResult
from assay.sources.formats import WORKBOOK_COPIES

_RULES_NAMED = 3


class CheckStep(Reporting):
    """Finds wrong cells and tests rules, as `assay check` does. If the check fails, the job writes no data.

    On the rows of a workspace's table, before any step has changed or filtered them, it also tests its own rules.
    If `to` ends in .xlsx, it gets the marked workbook: the source's own, if the rows come straight from one.
    """

    rules: str | None = None
    """A rules file. The job's options set its variables of the same names."""
    rules_only: bool = False
    """Looks for no findings."""
    key: Names | None = None
    """The columns that name a failing row, if not the key that the table declares."""
    min_score: float | None = pydantic.Field(None, ge=0, le=100)
    """Fails below this score."""
    baseline: str | None = None
    """Fails on drift from this saved profile."""

    def start(self, rows: Flow, wiring: Wiring) -> Callable[[], StepResult]:
        is_marking = self.to is not None and self.to.lower().endswith(WORKBOOK_COPIES)
        marked = wiring.output(self.to, WORKBOOK_COPIES) if self.to and is_marking else None
        save = None if marked else self.saver(CheckResult, wiring)
        run, context = wiring.run, context_of(rows)
        key = self.key or ()
        options = CheckOptions(
            rules_only=self.rules_only,
            min_score=self.min_score,
            values=run.values,
            show_sensitive=run.show_sensitive,
            key=key,
        )
        source = with_own_rules(rows)
        rules = None
        if self.rules:
            from assay.quality.rules import RuleSet

            rules = RuleSet.from_files(wiring.input_file(self.rules), offered=run.options)
        baseline = wiring.input_file(self.baseline) if self.baseline else None
        (subject,) = subjects_of([source], context, rules, load_baseline(baseline) if baseline else None)
        if self.rules_only and not subject.rules:
            raise MistakeError("'rules_only' needs `rules`. `assay suggest SOURCE` prints some.", "rules_only")
        require_key(key, rows.names, source.name)
        for each in subject.rules:
            each.validate(rows.schema)

        def check() -> StepResult:
            shown = replace(options, values=shows_values(run, rows))
            checked = run_check(subject, context, shown)
            table = replace(checked.result, notes=list(checked.result.notes))  # The read step reports the same list.
            if marked:
                from assay.api.marks import MarkedBook

                book = MarkedBook([source], context.engine)
                book.add(checked)
                table.notes.extend(book.write([run.reports.enter_context(replacing(marked))]))
            verdict = summarise([subject], [table], context, shown, baseline=baseline.name if baseline else None)
            report = CheckResult(**vars(verdict))
            if save:
                save(report)
            summary = f"Checked {counted(table.rows, 'row')}: {'passed' if report.passed else 'failed'}"
            if failing := _failing(table):
                summary += f" ({failing})"
            registered = rows.origin.loaded.log.registered
            if registered and registered.rules and not rows.is_whole_table:
                summary += ". The table's own rules were not tested, since its rows or columns have been changed"
            return self.result(summary, passed=report.passed, rows=table.rows, report=report)

        return check


def _failing(table: TableCheck) -> str:
    """Names the first few rules and metrics that fail the check."""
    names = [each.name for each in table.rules if each.fails_check]
    names += [each.name for each in table.metrics if each.fails_check]
    others = len(names) - _RULES_NAMED
    return printable(", ".join(names[:_RULES_NAMED])) + (f" and {others:,} more" if others > 0 else "")
