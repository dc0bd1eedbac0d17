"""Evaluates a table's rules and metrics."""

import functools
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from assay.engine import Engine, Table
from assay.engine.binder import QueryError
from assay.engine.needs import literal_kind
from assay.errors import AssayError
from assay.quality.listings import FAILURES
from assay.quality.model import MetricResult, RuleResult
from assay.quality.rules.base import RowRule, Rule, TableRule
from assay.quality.rules.parents import Parents
from assay.quality.rules.plan import RulePlan, plan
from assay.quality.rules.queries import Query
from assay.quality.rules.rules_of_table import TableRules
from assay.quality.rules.scans import BrokenRows, find_broken_rows, measure
from assay.quality.rules.scope import Scope
from assay.quality.rules.table_rules import AggregateCheck, Metric
from assay.quality.rules.views import Views
from assay.quality.shown_values import Showing
from assay.sources import Found, Loaded, ReadContext
from assay.sources.columns import plain_batch, plain_schema
from assay.values.buffers import from_numpy
from assay.values.counted import as_text
from assay.values.types import Typing, stored_type

_LONGEST_FIGURE = 80
"""An aggregate such as `string_agg` may hold a whole column, which a report must not."""
_NO_VALUES = Showing.of([], values=False, sensitive=False)


@dataclass(frozen=True)
class Evaluation:
    rules: list[RuleResult]
    metrics: list[MetricResult]
    _engine: Engine
    _broken: dict[int, BrokenRows]
    """By the position of a rule in `rules`."""

    def failures(self, only: int | None = None) -> Table:
        """Lists each `row` that broke a `rule`, which is a position in `rules`, sorted by both."""
        columns: dict[Table, dict[str, int]] = defaultdict(dict)
        for index, broken in self._broken.items():
            if broken.count and only in (None, index):
                columns[broken.table][broken.column] = index
        engine = self._engine
        pairs = [
            engine.transform(table, FAILURES, functools.partial(failure_pairs, own)) for table, own in columns.items()
        ]
        return engine.sort(engine.chain(pairs), FAILURES.names) if pairs else engine.store(FAILURES, [])


def failure_pairs(rules: Mapping[str, int], flags: pa.RecordBatch, _: int) -> pa.RecordBatch:
    """Lists the rows and the rules that they broke. `rules` gives the rule of each boolean column."""
    rows = [flags["row"].filter(flags[column]) for column in rules]
    numbers = np.repeat(np.array([*rules.values()], np.int32), [*map(len, rows)])
    return pa.record_batch([pa.concat_arrays(rows), from_numpy(numbers)], FAILURES)


@dataclass(frozen=True)
class ScannedRule:
    """What the scans found for one rule or metric."""

    plan: RulePlan
    broken: BrokenRows | None
    measures: Sequence[pa.Array]


def evaluate(
    rules: TableRules,
    loaded: Loaded,
    context: ReadContext,
    typings: Mapping[str, Typing] | None = None,
    siblings: Sequence[Found] = (),
    showing: Showing = _NO_VALUES,
    entries: Sequence[Rule | Metric] | None = None,
) -> Evaluation:
    """Tests all rules and metrics in shared scans. `typings` saves work on the columns whose types are known.

    `showing` says what the user allows of the rows that a query gives. `entries` picks some of the rules and metrics.
    """
    views = Views(loaded, context, typings)
    parents = Parents(views, context, siblings)
    entries, planned = rules.entries if entries is None else entries, []
    for done, entry in enumerate(entries):
        context.progress(f"Checking {loaded.name}", done, len(entries) + 1)
        with rules.blaming(entry):
            scope = Scope(views, functools.partial(parents.find, rules.folder_of(entry)))
            planned.append(planned_or_error(rules, entry, scope, showing))

    plans = [each for each in planned if isinstance(each, RulePlan)]
    broken, measures = find_broken_rows(views, plans), measure(views, plans)
    evaluation = Evaluation([], [], context.engine, {})
    for index, (entry, its_plan) in enumerate(zip(entries, planned, strict=True)):
        if isinstance(its_plan, RuleResult):
            evaluation.rules.append(its_plan)
            continue
        scanned = _scanned(its_plan, broken, measures) if isinstance(its_plan, RulePlan) else its_plan
        columns = its_plan.scope.columns if isinstance(its_plan, RulePlan) else []
        result = result_of(rules, entry, columns, scanned, loaded.table.rows)
        if isinstance(result, MetricResult):
            evaluation.metrics.append(result)
            continue
        evaluation.rules.append(result)
        if isinstance(scanned, ScannedRule) and scanned.broken:
            evaluation._broken[index] = scanned.broken
    return evaluation


def planned_or_error(
    rules: TableRules, entry: Rule | Metric, scope: Scope, showing: Showing = _NO_VALUES
) -> RulePlan | RuleResult | AssayError:
    """Returns an error that breaks only this entry, and raises one that stops the check."""
    try:
        if isinstance(entry, Query):
            return entry.tested(_untested(entry, rules.origin_of(entry), []), scope, showing)
        return plan(entry, scope)
    except AssayError as error:
        if isinstance(error, QueryError) or rules.tolerates(entry, error):
            return error
        raise


def _scanned(
    planned: RulePlan,
    broken: Mapping[RulePlan, BrokenRows | QueryError],
    measures: Mapping[RulePlan, list[pa.Array] | QueryError],
) -> ScannedRule | AssayError:
    rows, measured = broken.get(planned), measures.get(planned, [])
    if isinstance(rows, QueryError):
        return rows
    if isinstance(measured, QueryError):
        return measured
    return ScannedRule(planned, rows, measured)


def result_of(
    rules: TableRules, entry: Rule | Metric, columns: list[str], scanned: ScannedRule | AssayError, table_rows: int
) -> RuleResult | MetricResult:
    if isinstance(entry, Metric):
        return _metric_result(entry, rules.origin_of(entry), scanned)
    return _rule_result(entry, rules.origin_of(entry), columns, scanned, table_rows)


def _untested(rule: Rule, origin: str | None, columns: list[str]) -> RuleResult:
    words = rule.title, rule.KIND, rule.description or rule.in_full
    return RuleResult(*words, columns, rule.severity, False, failed=None, checked=0, origin=origin, owner=rule.owner)


def _rule_result(
    rule: Rule, origin: str | None, columns: list[str], scanned: ScannedRule | AssayError, table_rows: int
) -> RuleResult:
    result = _untested(rule, origin, columns)
    if isinstance(scanned, AssayError):
        return replace(result, message=str(scanned))
    measures = [array[0].as_py() for array in scanned.measures]
    if isinstance(rule, TableRule):
        checked, unreadable, holds, *others = measures
        passed = bool(holds) and not unreadable
        message = _unreadable_note(scanned.plan) if unreadable else rule.seen(*others)
        if isinstance(rule, AggregateCheck) and holds is False and not unreadable:
            values = [None if len(str(each)) > _LONGEST_FIGURE else each for each in map(_plain, scanned.measures[4:])]
            result = replace(result, figures=rule.figures(scanned.plan.measures[2], values))
        return replace(result, passed=passed, failed=int(not passed), checked=checked, message=message)

    assert isinstance(rule, RowRule)
    assert scanned.broken
    checked = measures[0] if measures else table_rows
    failed, allowed = scanned.broken.count, rule.allowed(checked)
    return replace(
        result, passed=failed <= allowed, failed=failed, checked=checked, allowed=allowed, rows=scanned.broken.first
    )


def _unreadable_note(planned: RulePlan) -> str | None:
    notes = [view.unreadable_note(view.column) for view in dict.fromkeys(planned.scope.needed) if view.unreadable_cells]
    return " ".join(notes) or None


def _metric_result(metric: Metric, origin: str | None, scanned: ScannedRule | AssayError) -> MetricResult:
    result = MetricResult(
        metric.title,
        metric.in_full,
        value=None,
        min=_bound(metric.min or metric.above),
        max=_bound(metric.max or metric.below),
        severity=metric.severity,
        passed=False,
        min_exclusive=bool(metric.above and not metric.min),
        max_exclusive=bool(metric.below and not metric.max),
        origin=origin,
        owner=metric.owner,
    )
    if isinstance(scanned, AssayError):
        return replace(result, evaluated=False, message=str(scanned))
    _checked, _unreadable, holds, measured = scanned.measures
    value = _plain(measured)
    passed = not metric.bound_kind or (bool(holds[0].as_py()) and value is not None)
    notes = ["There is no value."] if value is None else []
    if note := _unreadable_note(scanned.plan):
        notes.append(f"Left out: {note}")
    return replace(result, value=value, passed=passed, message=" ".join(notes) or None)


def _bound(text: str | None) -> float | str | None:
    return _number(Decimal(text)) if text and literal_kind(text) == "number" else text


def _number(number: Decimal | float) -> float | None:
    if not math.isfinite(number):
        return None
    return int(number) if not isinstance(number, float) and number == int(number) else float(number)


def _plain(measure: pa.Array) -> Any:
    """Gives a metric's value as a number or as text, which JSON can hold."""
    value_type = stored_type(measure.type)
    if measure.null_count:
        return None
    if value_type in ("integer", "decimal"):
        return _number(measure[0].as_py())
    batch = pa.record_batch([measure], ["value"])
    return ", ".join(str(as_text(part)[0].as_py()) for part in plain_batch(batch, plain_schema(batch.schema)).columns)
