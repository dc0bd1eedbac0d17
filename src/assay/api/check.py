"""`assay.check`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Unpack

from assay.api.outputs import FOR_PEOPLE, File, Files, as_path, as_paths, check_outputs, write_together
from assay.api.reading import Reading, read_context
from assay.api.result import Report
from assay.engine import Table
from assay.errors import AssayError
from assay.quality import listings
from assay.quality.check import Checked, CheckOptions, check_table
from assay.quality.drift import table_drift
from assay.quality.model import Check
from assay.results import now, version
from assay.sources import Found, ReadContext, find_all, load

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
    options = CheckOptions(rules_only, min_score, values, show_sensitive, cells is not None, bad_rows is not None)
    paths = [as_path(cells), as_path(bad_rows)]
    with read_context(reading) as context:
        checker = Checker(options, as_paths(rules), as_path(baseline))
        tables = find_all([source, *more_sources], context)
        check_outputs(paths, tables, *as_paths(rules), baseline)
        result, *lists = checker.check(tables, context)
        files = [(path, listings.stacked(parts), FOR_PEOPLE) for path, parts in zip(paths, lists, strict=True) if path]
        write_together(context.engine, files)
        return result


class Checker:
    """A check whose options, rules and baseline have been validated."""

    def __init__(self, options: CheckOptions, rules: Sequence[Path], baseline: Path | None) -> None:
        _refuse_contradictions(options, has_rules=bool(rules))
        self._options, self._rules_paths, self._baseline_path = options, rules, baseline
        self.rules, self._baseline = _rules(rules), _baseline(baseline)

    def check(self, tables: Sequence[Found], context: ReadContext) -> tuple[CheckResult, list[Table], list[Table]]:
        """The result; and each table's flagged cells and bad rows, if the options ask for them."""
        names, saved = [found.name for found in tables], self._baseline
        if self.rules:
            self.rules.check_tables(names, context.options.tables)
        earlier = saved.paired_with(names) if saved else {}
        drift = table_drift(saved, names, is_complete=not context.options.tables) if saved else {}

        def check_one(found: Found) -> Checked:
            rules = self.rules.for_table(found.name) if self.rules else None
            loaded = load(found, context, None if rules is None else rules.validate)
            baseline, other_drift = earlier.get(found.name), drift.get(found.name, ())
            return check_table(loaded, context, self._options, rules, baseline, other_drift, tables)

        checked = list(map(check_one, tables))
        result = CheckResult(
            engine=context.engine.name,
            created=now(),
            version=version(),
            passed=all(each.result.passed for each in checked),
            values_shown=self._options.values,
            rules_file=self.rules.file if self.rules else None,
            baseline=self._baseline_path.name if self._baseline_path else None,
            min_score=self._options.min_score,
            tables=[each.result for each in checked],
        )
        result.other_inputs = [*self._rules_paths, self._baseline_path]
        cells, bad_rows = [each.cells for each in checked], [each.bad_rows for each in checked]
        return result, list(filter(None, cells)), list(filter(None, bad_rows))


def _refuse_contradictions(options: CheckOptions, *, has_rules: bool) -> None:
    if not has_rules and (options.rules_only or options.list_bad_rows):
        flag = "--rules-only" if options.rules_only else "--bad-rows"
        raise AssayError(f"{flag} needs --rules FILE. `assay suggest SOURCE` prints one to start from.")
    if options.rules_only and (options.list_cells or options.min_score is not None):
        raise AssayError("--cells and --min-score need the findings, which --rules-only leaves out.")
    if not 0 <= (options.min_score or 0) <= 100:
        raise AssayError("--min-score takes a number from 0 to 100.")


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
