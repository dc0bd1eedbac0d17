"""`assay.check`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Unpack

from assay.api.outputs import FOR_PEOPLE, File, Files, as_path, as_paths, check_outputs, write_together
from assay.api.reading import Reading, read_context
from assay.api.result import Report
from assay.errors import AssayError
from assay.quality import listings
from assay.quality.check import CheckOptions, run_check, subjects_of, summarise
from assay.quality.model import Check
from assay.sources import Found, ReadContext, find_all

if TYPE_CHECKING:
    from rich.console import RenderableType

    from assay.quality.baseline import Baseline
    from assay.quality.rules import RuleSet


class CheckResult(Check, Report):
    FORMATS: ClassVar[dict[str, str]] = {**Report.FORMATS, ".xml": "to_junit"}

    def to_html(self) -> str:
        from assay.report import check_html

        return check_html.render(self)

    def to_junit(self) -> str:
        from assay.report import junit

        return junit.render(self)

    def __rich__(self) -> "RenderableType":
        from assay.report import check_terminal

        return check_terminal.render(self)


def check(
    source: object,
    *more_sources: object,
    rules: Files | None = None,
    rules_only: bool = False,
    min_score: float | None = None,
    baseline: File | None = None,
    cells: File | None = None,
    bad_rows: File | None = None,
    values: bool = True,
    show_sensitive: bool = False,
    **reading: Unpack[Reading],
) -> CheckResult:
    """Finds the wrong cells of every table in the sources, and tests them against rules and a saved profile.

    The keywords are the options of `assay check`. The verdict is the result's `passed`. Bad input raises `AssayError`.
    """
    options = CheckOptions(rules_only, min_score, values, show_sensitive)
    rules_paths, baseline_path = as_paths(rules), as_path(baseline)
    cells_path, bad_rows_path = as_path(cells), as_path(bad_rows)
    if not rules_paths and (rules_only or bad_rows):
        flag = "--rules-only" if rules_only else "--bad-rows"
        raise AssayError(f"{flag} needs --rules FILE. `assay suggest SOURCE` prints one to start from.")
    if rules_only and cells:
        raise AssayError("--cells needs the findings, which --rules-only leaves out.")
    with read_context(reading) as context:
        rule_set, saved = _rules(rules_paths), _baseline(baseline_path)
        tables = find_all([source, *more_sources], context)
        check_outputs([cells_path, bad_rows_path], tables, *rules_paths, baseline)
        subjects = subjects_of(tables, context, rule_set, saved)
        results, flagged, broken = [], [], []
        for subject in subjects:
            checked = run_check(subject, context, options)
            results.append(checked.result)
            if cells_path:
                flagged.append(checked.cells())
            if bad_rows_path:
                broken.append(checked.bad_rows())
            del checked  # This frees its share of the memory for the next table.
        lists = [(cells_path, flagged), (bad_rows_path, broken)]
        write_together(context.engine, [(path, listings.stacked(parts), FOR_PEOPLE) for path, parts in lists if path])
        name = baseline_path.name if baseline_path else None
        result = CheckResult(**vars(summarise(subjects, results, context, options, baseline=name)))
        result.other_inputs = [*rules_paths, baseline_path]
        return result


class Checker:
    def __init__(self, options: CheckOptions, rules: Sequence[Path], baseline: Path | None) -> None:
        if options.rules_only and not rules:
            raise AssayError("--rules-only needs --rules FILE. `assay suggest SOURCE` prints one to start from.")
        self._options, self._name = options, baseline.name if baseline else None
        self.rules, self._baseline = _rules(rules), _baseline(baseline)

    def check(self, tables: Sequence[Found], context: ReadContext) -> tuple[CheckResult]:
        subjects = subjects_of(tables, context, self.rules, self._baseline)
        results = [run_check(subject, context, self._options).result for subject in subjects]
        return (CheckResult(**vars(summarise(subjects, results, context, self._options, baseline=self._name))),)


def _rules(paths: Sequence[Path]) -> "RuleSet | None":
    if not paths:
        return None
    from assay.quality.rules import load_rules

    return load_rules(*paths)


def _baseline(path: Path | None) -> "Baseline | None":
    if path is None:
        return None
    from assay.quality.baseline import load_baseline

    return load_baseline(path)
