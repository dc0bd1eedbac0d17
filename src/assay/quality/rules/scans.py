"""Runs planned rules together. Where a shared query fails, each runs alone, so that one cannot spoil the others."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import pyarrow as pa

from assay.engine import Table
from assay.engine.binding import QueryError, attempt
from assay.quality.rules.plan import Plan
from assay.quality.rules.scope import WIDTHS, Width, source
from assay.quality.rules.views import Views

Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Flags:
    """`table` holds rows that broke some rule, in order. Its boolean `column` says which of them broke this one."""

    table: Table
    column: str


def flag_rows(views: Views, plans: Sequence[Plan]) -> dict[Plan, Flags | QueryError]:
    def run(group: Sequence[Plan], width: Width) -> list[Flags]:
        read = [view for plan in group for view in plan.scope.read_views]
        names = [f"f{number}" for number in range(len(group))]
        flags = [
            f"coalesce(CASE WHEN {plan.rows} THEN {plan.failing} END, false) AS {name}"
            for plan, name in zip(group, names, strict=True)
        ]
        rows = group[0].rows if len(group) == 1 else "true"
        sql = f"FROM (SELECT row, {', '.join(flags)} FROM {source(read, width)} WHERE {rows})"
        others = {name: table for plan in group for name, table in plan.scope.tables.items()}
        table = attempt(views.engine, f"{sql} WHERE {' OR '.join(names)} ORDER BY row", t=views.scan(read), **others)
        return [Flags(table, name) for name in names]

    return dict(_isolating(run, [plan for plan in plans if plan.failing]))


def measure(views: Views, plans: Sequence[Plan]) -> dict[Plan, list[pa.Array] | QueryError]:
    """Each measure as an array of one value."""

    def run(group: Sequence[Plan], width: Width) -> list[list[pa.Array]]:
        read = [view for plan in group for view in plan.measured]
        measures = [sql for plan in group for sql in plan.measures]
        listed = ", ".join(f"{sql} AS m{number}" for number, sql in enumerate(measures))
        sql = f"SELECT {listed} FROM {source(read, width)} WHERE {group[0].rows}"
        values = iter(next(attempt(views.engine, sql, t=views.scan(read)).batches()).columns)
        return [[next(values) for _ in plan.measures] for plan in group]

    by_rows = defaultdict(list)
    for plan in plans:
        if plan.measures:
            by_rows[plan.rows].append(plan)
    return {plan: outcome for group in by_rows.values() for plan, outcome in _isolating(run, group)}


def _isolating(
    run: Callable[[Sequence[Plan], Width], list[Outcome]], plans: Sequence[Plan]
) -> Iterator[tuple[Plan, Outcome | QueryError]]:
    shared = [plan for plan in plans if not plan.runs_alone]
    try:
        yield from zip(shared, run(shared, "narrow") if shared else [], strict=True)
    except QueryError:
        shared = []
    for plan in plans:
        if plan not in shared:
            yield plan, _alone(run, plan)


def _alone(run: Callable[[Sequence[Plan], Width], list[Outcome]], plan: Plan) -> Outcome | QueryError:
    errors: list[QueryError] = []
    for width in WIDTHS[WIDTHS.index(plan.scope.width) :]:
        try:
            return run([plan], width)[0]
        except QueryError as error:
            errors.append(error)
            if not errors[0].is_overflow:
                break
    return errors[0]
