"""Runs planned rules together. Where a shared query fails, each runs alone, so that one cannot spoil the others."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import pyarrow as pa

from assay.engine import Table
from assay.engine.binder import QueryError, attempt
from assay.quality.model import ROWS_LISTED
from assay.quality.rules.partials import aggregate
from assay.quality.rules.plan import RulePlan
from assay.quality.rules.scope import WIDTHS, Width, source
from assay.quality.rules.views import Views

Outcome = TypeVar("Outcome")
_Tallies = list[tuple[int, list[int]]]
"""For each rule, the number of rows that broke it, and the first of them."""


@dataclass(frozen=True)
class BrokenRows:
    """`table` holds rows that broke some rule, in order. Its boolean `column` says which of them broke this one."""

    table: Table
    column: str
    count: int
    first: list[int]
    """The first `ROWS_LISTED` of their numbers."""


def find_broken_rows(views: Views, plans: Sequence[RulePlan]) -> dict[RulePlan, BrokenRows | QueryError]:
    def run(group: Sequence[RulePlan], width: Width) -> list[BrokenRows]:
        read = [view for plan in group for view in plan.scope.read_views]
        names = [f"f{number}" for number in range(len(group))]
        flags = [
            f"coalesce(CASE WHEN {plan.rows} THEN {plan.failing} END, false) AS {name}"
            for plan, name in zip(group, names, strict=True)
        ]
        rows = group[0].rows if len(group) == 1 else "true"
        sql = f"FROM (SELECT row, {', '.join(flags)} FROM {source(read, width)} WHERE {rows})"
        sql += f" WHERE {' OR '.join(names)} ORDER BY row"
        marks = {name: table for plan in group for name, table in plan.scope.marks.items()}
        engine, table = views.engine, views.scan(read)
        if group[0].sees_other_rows:
            table = attempt(engine, sql, {}, t=table, **marks)
        else:
            table = engine.along(table, lambda local, t, _, **own: attempt(local, sql, t=t, **own), **marks)
        tallies = _merged([[(0, [])] * len(names), *engine.gather(table, _tallied, _merged)])
        return [BrokenRows(table, name, *tally) for name, tally in zip(names, tallies, strict=True)]

    return dict(_isolating(run, [plan for plan in plans if plan.failing]))


def _tallied(flags: pa.RecordBatch) -> _Tallies:
    return [(each.true_count, flags[0].filter(each)[:ROWS_LISTED].to_pylist()) for each in flags.columns[1:]]


def _merged(parts: Iterable[_Tallies]) -> _Tallies:
    return [
        (sum(count for count, _ in rule), [row for _, rows in rule for row in rows][:ROWS_LISTED])
        for rule in zip(*parts, strict=True)
    ]


def measure(views: Views, plans: Sequence[RulePlan]) -> dict[RulePlan, list[pa.Array] | QueryError]:
    """Gives each measure as an array of one value."""

    def run(group: Sequence[RulePlan], width: Width) -> list[list[pa.Array]]:
        read = [view for plan in group for view in plan.measured]
        measures = [sql for plan in group for sql in plan.measures]
        rows = f"FROM {source(read, width)} WHERE {group[0].rows}"
        values = iter(aggregate(views.engine, measures, rows, views.scan(read)))
        return [[next(values) for _ in plan.measures] for plan in group]

    by_rows = defaultdict(list)
    for plan in plans:
        if plan.measures:
            by_rows[plan.rows].append(plan)
    return {plan: outcome for group in by_rows.values() for plan, outcome in _isolating(run, group)}


def _isolating(
    run: Callable[[Sequence[RulePlan], Width], list[Outcome]], plans: Sequence[RulePlan]
) -> Iterator[tuple[RulePlan, Outcome | QueryError]]:
    shared = [plan for plan in plans if not plan.runs_alone]
    try:
        yield from zip(shared, run(shared, "narrow") if shared else [], strict=True)
    except QueryError:
        shared = []
    for plan in plans:
        if plan not in shared:
            yield plan, _alone(run, plan)


def _alone(run: Callable[[Sequence[RulePlan], Width], list[Outcome]], plan: RulePlan) -> Outcome | QueryError:
    errors: list[QueryError] = []
    for width in WIDTHS[WIDTHS.index(plan.scope.width) :]:
        try:
            return run([plan], width)[0]
        except QueryError as error:
            errors.append(error)
            if not errors[0].is_overflow:
                break
    return errors[0]
