"""Checks one table: its findings, rules, metrics and drift."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from assay.engine import Table
from assay.profiling.column import ColumnStudy
from assay.profiling.model import ProfileOptions
from assay.profiling.table import duplicate_rows, study_columns
from assay.quality import listings
from assay.quality.drift import find_drift
from assay.quality.findings import Dismissal, Flags, flag_cells
from assay.quality.marking import marked_rows
from assay.quality.model import Drift, RuleResult, TableCheck
from assay.quality.showing import Showing
from assay.sources import Found, Loaded, ReadContext

if TYPE_CHECKING:
    from assay.quality.baseline import BaselineTable
    from assay.quality.rules import TableRules

_ROWS_FOR_MASKS = 2_000


@dataclass(frozen=True)
class CheckOptions:
    rules_only: bool = False
    min_score: float | None = None
    values: bool = True
    show_sensitive: bool = False
    list_cells: bool = False
    list_bad_rows: bool = False


@dataclass(frozen=True)
class Checked:
    result: TableCheck
    cells: Table | None
    bad_rows: Table | None


def check_table(
    loaded: Loaded,
    context: ReadContext,
    options: CheckOptions,
    rules: "TableRules | None" = None,
    baseline: "BaselineTable | None" = None,
    other_drift: Sequence[Drift] = (),
    siblings: Sequence[Found] = (),
) -> Checked:
    engine, table = context.engine, loaded.table
    is_studied = not options.rules_only or baseline is not None
    studies = study_all(loaded, context) if is_studied else []

    evaluation = None
    if rules:
        from assay.quality.rules import evaluate

        typings = {study.profile.name: study.typing for study in studies} if is_studied else None
        evaluation = evaluate(rules, loaded, context, typings, siblings)
    results, metrics = (evaluation.rules, evaluation.metrics) if evaluation else ([], [])
    masks = studies if is_studied else study_all(_some_rows(loaded, context, results), context)
    showing = Showing.of(masks, values=options.values, sensitive=options.show_sensitive)
    flags = None if options.rules_only else find_faults(loaded, context, studies, dismissals(rules))
    drift = [*other_drift, *(find_drift(baseline, loaded, studies) if baseline else ())]

    findings = flags.findings if flags else []
    marked_columns, marked = marked_rows(engine, table, results, findings, flags.cells if flags else None, showing)
    has_failed = (
        any(not rule.passed and rule.severity == "error" for rule in results)
        or any(not metric.passed and metric.severity == "error" for metric in metrics)
        or bool(drift)
        or bool(rules and loaded.log.malformed.count)
        or bool(flags and flags.score < (options.min_score or 0))
    )
    result = TableCheck(
        **loaded.description(),
        passed=not has_failed,
        score=flags.score if flags else None,
        columns=flags.columns if flags else [],
        findings=[showing.finding(finding) for finding in findings],
        dismissed=flags.dismissed if flags else 0,
        rules=results,
        metrics=[showing.metric(metric) for metric in metrics],
        drift=[showing.drift(each) for each in drift],
        marked_columns=marked_columns,
        marked_rows=marked,
    )
    cells = bad_rows = None
    if options.list_cells and flags:
        cells = listings.flagged_cells(loaded.name, flags.cells, showing)
    if options.list_bad_rows:
        failures = evaluation.failures() if evaluation else engine.store(listings.FAILURES, [])
        bad_rows = listings.bad_rows(engine, loaded.name, table, failures, results, showing)
    return Checked(result, cells, bad_rows)


def study_all(loaded: Loaded, context: ReadContext) -> list[ColumnStudy]:
    return list(study_columns(loaded, context, ProfileOptions(), loaded.table.names))


def dismissals(rules: "TableRules | None") -> list[Dismissal]:
    return [] if rules is None else [Dismissal(each.column, each.kind, tuple(each.values)) for each in rules.dismissed]


def find_faults(
    loaded: Loaded, context: ReadContext, studies: Sequence[ColumnStudy], dismissed: Sequence[Dismissal] = ()
) -> Flags:
    repeats = duplicate_rows(context.engine, loaded.table, [study.profile for study in studies])
    return flag_cells(loaded.table, studies, context, duplicate_rows=repeats, dismissed=dismissed)


def _some_rows(loaded: Loaded, context: ReadContext, results: Sequence[RuleResult]) -> Loaded:
    """The first rows and all that a report may show: enough to tell which of its cells are sensitive."""
    shown = np.array([row - 1 for result in results for row in result.rows], np.int64)
    rows = loaded.table.take(np.union1d(np.arange(min(_ROWS_FOR_MASKS, loaded.table.rows)), shown))
    return replace(loaded, table=context.engine.local.store(loaded.table.schema, rows))
