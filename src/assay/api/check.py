"""`assay.check`."""

from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Unpack

from assay.api.outputs import FOR_PEOPLE, File, as_path, check_outputs, write_together
from assay.api.reading import Reading, read_context
from assay.api.result import Report
from assay.errors import AssayError
from assay.quality import listings
from assay.quality.check import CheckOptions, check_table
from assay.quality.drift import table_drift
from assay.quality.model import Check
from assay.results import now, version
from assay.sources import find_all, load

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
    rules: File | None = None,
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
    _refuse_contradictions(options, has_rules=rules is not None)
    cells_path, bad_rows_path, baseline_path = as_path(cells), as_path(bad_rows), as_path(baseline)
    with read_context(reading) as context:
        rule_set, saved = _rules(as_path(rules)), _baseline(baseline_path)
        tables = find_all([source, *more_sources], context)
        check_outputs([cells_path, bad_rows_path], tables)
        names = [found.name for found in tables]
        if rule_set:
            rule_set.check_tables(names)
        earlier = saved.paired_with(names) if saved else {}
        drift = table_drift(saved, names, is_complete=not context.options.tables) if saved else {}

        checked = []
        for found in tables:
            table_rules = rule_set.for_table(found.name) if rule_set else None
            loaded = load(found, context, None if table_rules is None else table_rules.validate)
            checked.append(
                check_table(
                    loaded, context, options, table_rules, earlier.get(found.name), drift.get(found.name, ()), tables
                )
            )
            del loaded  # frees its share of the memory for the next table
        lists = [(cells_path, [each.cells for each in checked]), (bad_rows_path, [each.bad_rows for each in checked])]
        write_together(
            context.engine,
            [(path, listings.stacked([part for part in parts if part]), FOR_PEOPLE) for path, parts in lists if path],
        )
        return CheckResult(
            engine=context.engine.name,
            created=now(),
            version=version(),
            passed=all(each.result.passed for each in checked),
            values_shown=values,
            rules_file=rule_set.file if rule_set else None,
            baseline=baseline_path.name if baseline_path else None,
            min_score=min_score,
            tables=[each.result for each in checked],
        )


def _refuse_contradictions(options: CheckOptions, *, has_rules: bool) -> None:
    if not has_rules and (options.rules_only or options.list_bad_rows):
        flag = "--rules-only" if options.rules_only else "--bad-rows"
        raise AssayError(f"{flag} needs --rules FILE. `assay suggest SOURCE` prints one to start from.")
    if options.rules_only and (options.list_cells or options.min_score is not None):
        raise AssayError("--cells and --min-score need the findings, which --rules-only leaves out.")
    if not 0 <= (options.min_score or 0) <= 100:
        raise AssayError("--min-score takes a number from 0 to 100.")


def _rules(path: Path | None) -> "RuleSet | None":
    if path is None:
        return None
    from assay.quality.rules import load_rules

    return load_rules(path)


def _baseline(path: Path | None) -> "Baseline | None":
    if path is None:
        return None
    from assay.quality.baseline import load_baseline

    return load_baseline(path)
