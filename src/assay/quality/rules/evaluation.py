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
from assay.engine.binding import QueryError
from assay.engine.needs import literal_kind
from assay.errors import AssayError
from assay.quality.listings import FAILURES
from assay.quality.model import MetricResult, RuleResult
from assay.quality.rules.base import RowRule, Rule, TableRule
from assay.quality.rules.parents import Parents
from assay.quality.rules.plan import Plan, plan
from assay.quality.rules.rule_set import TableRules
from assay.quality.rules.scans import Flags, flag_rows, measure
from assay.quality.rules.scope import Scope
from assay.quality.rules.table_rules import Metric
from assay.quality.rules.typings import KIND_OF
from assay.quality.rules.views import UnknownColumnError, Views
from assay.sources import Found, Loaded, ReadContext
from assay.sources.columns import plain_batch, plain_schema
from assay.values.buffers import from_numpy
from assay.values.counted import as_text
from assay.values.types import Typing, stored_type

_KIND_WORDS = {"number": "a number", "moment": "a date", "time": "a time", "boolean": "true or false"}


@dataclass(frozen=True)
class Evaluation:
    rules: list[RuleResult]
    metrics: list[MetricResult]
    _engine: Engine
    _flags: dict[int, Flags]

    def failures(self) -> Table:
        """`row` and `rule`, an index into `rules`, for every row that broke a rule. Sorted by both."""
        columns: dict[Table, dict[str, int]] = defaultdict(dict)
        for index, flags in self._flags.items():
            if flags.failed:
                columns[flags.table][flags.column] = index
        engine = self._engine
        pairs = [engine.transform(table, FAILURES, functools.partial(_pairs, own)) for table, own in columns.items()]
        return engine.sort(engine.chain(pairs), FAILURES.names) if pairs else engine.store(FAILURES, [])


def _pairs(rules: Mapping[str, int], flags: pa.RecordBatch, _: int) -> pa.RecordBatch:
    rows = [flags["row"].filter(flags[column]) for column in rules]
    numbers = np.repeat(np.array([*rules.values()], np.int32), [*map(len, rows)])
    return pa.record_batch([pa.concat_arrays(rows), from_numpy(numbers)], FAILURES)


@dataclass(frozen=True)
class _Outcome:
    """`error` says why there is nothing else."""

    plan: Plan | None
    error: AssayError | None
    flags: Flags | None = None
    measures: Sequence[pa.Array] = ()


def evaluate(
    rules: TableRules,
    loaded: Loaded,
    context: ReadContext,
    typings: Mapping[str, Typing] | None = None,
    siblings: Sequence[Found] = (),
) -> Evaluation:
    """`siblings` are all the tables that are checked, to which a rule may refer by name."""
    views = Views(loaded, context, typings)
    parents = Parents(views, context, siblings)
    entries, planned = rules.entries, []
    for done, entry in enumerate(entries):
        context.progress(f"Checking {loaded.name}", done, len(entries) + 1)
        with rules.blaming(entry):
            scope = Scope(views, functools.partial(parents.find, rules.folder_of(entry)))
            planned.append(_planned(rules, entry, scope))

    plans = [each for each in planned if isinstance(each, Plan)]
    flags, measures = flag_rows(views, plans), measure(views, plans)
    outcomes = [_outcome(each, flags, measures) for each in planned]
    return Evaluation(
        [_rule_result(rule, outcome, loaded.table.rows) for rule, outcome in zip(rules.rules, outcomes, strict=False)],
        [_metric_result(*pair) for pair in zip(rules.metrics, outcomes[len(rules.rules) :], strict=True)],
        context.engine,
        {index: outcome.flags for index, outcome in enumerate(outcomes) if outcome.flags},
    )


def _planned(rules: TableRules, entry: Rule | Metric, scope: Scope) -> Plan | AssayError:
    try:
        return plan(entry, scope)
    except QueryError as error:
        return error
    except UnknownColumnError as error:
        if rules.expects(error.name):
            return error
        raise


def _outcome(
    planned: Plan | AssayError,
    flags: Mapping[Plan, Flags | QueryError],
    measures: Mapping[Plan, list[pa.Array] | QueryError],
) -> _Outcome:
    if isinstance(planned, AssayError):
        return _Outcome(None, planned)
    flagged, measured = flags.get(planned), measures.get(planned, [])
    if isinstance(flagged, QueryError):
        return _Outcome(planned, flagged)
    return (
        _Outcome(planned, measured) if isinstance(measured, QueryError) else _Outcome(planned, None, flagged, measured)
    )


def _rule_result(rule: Rule, outcome: _Outcome, table_rows: int) -> RuleResult:
    columns = outcome.plan.scope.columns if outcome.plan else []
    about = (rule.title, rule.KIND, rule.description or rule.in_full, columns, rule.severity)
    if outcome.error or not outcome.plan:
        return RuleResult(*about, passed=False, failed=None, checked=0, message=str(outcome.error))
    measures = [array[0].as_py() for array in outcome.measures]
    checked = measures[0] if measures else table_rows
    if isinstance(rule, TableRule):
        _, unreadable, holds, *others = measures
        passed = bool(holds) and not unreadable
        message = _unreadable_note(outcome.plan) if unreadable else rule.seen(*others)
        return RuleResult(*about, passed=passed, failed=int(not passed), checked=checked, message=message)

    assert isinstance(rule, RowRule)
    assert outcome.flags
    failed, allowed = outcome.flags.failed, rule.allowed(checked)
    return RuleResult(*about, failed <= allowed, failed, checked, allowed, outcome.flags.first)


def _unreadable_note(planned: Plan) -> str | None:
    notes = [
        f"{view.unreadable_cells:,} {'cell' if view.unreadable_cells == 1 else 'cells'} of {view.column} "
        f"cannot be read as {_KIND_WORDS[KIND_OF[view.typing.type]]}."
        for view in dict.fromkeys(planned.scope.needed)
        if view.unreadable_cells
    ]
    return " ".join(notes) or None


def _metric_result(metric: Metric, outcome: _Outcome) -> MetricResult:
    low, high = _bound(metric.min or metric.above), _bound(metric.max or metric.below)
    result = MetricResult(
        metric.title,
        metric.in_full,
        None,
        low,
        high,
        metric.severity,
        passed=False,
        min_exclusive=bool(metric.above and not metric.min),
        max_exclusive=bool(metric.below and not metric.max),
    )
    if outcome.error or not outcome.plan:
        return replace(result, evaluated=False, message=str(outcome.error))
    holds, value = outcome.measures[2][0].as_py(), _plain(outcome.measures[3])
    passed = not metric.bound_kind or (bool(holds) and value is not None)
    notes = ["There is no value."] if value is None else []
    if note := _unreadable_note(outcome.plan):
        notes.append(f"Left out: {note}")
    return replace(result, value=value, passed=passed, message=" ".join(notes) or None)


def _bound(text: str | None) -> float | str | None:
    return _number(Decimal(text)) if text and literal_kind(text) == "number" else text


def _number(number: Decimal | float) -> float | None:
    if not math.isfinite(number):
        return None
    return int(number) if not isinstance(number, float) and number == int(number) else float(number)


def _plain(measure: pa.Array) -> Any:
    """As JSON can hold it."""
    value_type = stored_type(measure.type)
    if measure.null_count:
        return None
    if value_type in ("integer", "decimal"):
        return _number(measure[0].as_py())
    batch = pa.record_batch([measure], ["value"])
    return ", ".join(str(as_text(part)[0].as_py()) for part in plain_batch(batch, plain_schema(batch.schema)).columns)
