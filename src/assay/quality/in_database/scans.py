"""Translates planned rules, and has the database test them in as few scans as it can."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from assay.engine.binder import QueryError, attempt
from assay.quality.in_database.held_table import COUNT, NotInDatabaseError
from assay.quality.in_database.views import DatabaseViews
from assay.quality.rules.partials import Partials
from assay.quality.rules.plan import RulePlan
from assay.sources.databases.terms import SqlTerm, TermDoubt


@dataclass(frozen=True)
class Answer:
    """What the database found for one rule or metric."""

    table_rows: int
    failed: int
    measures: Sequence[pa.Array]


class DoubtError(NotInDatabaseError):
    """Some row holds a value for which the database's answer cannot be trusted."""

    def __init__(self, doubts: Sequence[TermDoubt]) -> None:
        super().__init__(f"a row has {doubts[0].cause}, which the database may treat in another way")
        self.doubts = {doubt.sql for doubt in doubts}


class TranslatedRule:
    """A planned rule or metric as aggregates of the database. It raises `NotInDatabaseError` if there are none."""

    def __init__(self, views: DatabaseViews, plan: RulePlan, joins: Sequence[str]) -> None:
        if plan.scope.width == "float":
            raise NotInDatabaseError("its numbers are too long to be exact")
        if plan.sees_other_rows:
            raise NotInDatabaseError("it uses a window")
        self._views, self.plan, self.joins = views, plan, tuple(joins)
        self.failing: SqlTerm | None = None
        """The condition on the rows that break it."""
        self._partials: Partials | None = None
        if plan.failing:
            sql = plan.failing if plan.rows == "true" else f"{plan.rows} AND ({plan.failing})"
            self.failing = views.translate(sql) if joins else views.condition(sql, plan.scope.read_views)
            counted = [self.failing, *(views.translate(plan.rows) for _ in plan.measures)]
            self.aggregates = [views.held.translate("count(*) FILTER (WHERE x)", {"x": each}) for each in counted]
        else:
            self._partials = Partials(plan.measures, plan.rows)
            if self._partials.others:
                raise NotInDatabaseError(
                    f"the database has no exact match for the aggregate {self._partials.others[0]}"
                )
            self.aggregates = [views.translate(sql) for sql in self._partials.aggregates.values()]
        # A view counts even if the SQL does not read it: an infinite number breaks `type`, which says only `false`.
        self.doubts = [
            *views.doubts(plan.scope.read_views),
            *(each for term in self.aggregates for each in term.doubts),
        ]

    def answer(self, table_rows: int, values: Sequence[Any]) -> Answer:
        """Takes the value of each of `aggregates`."""
        if not self._partials:
            return Answer(table_rows, values[0], [pa.array([checked]) for checked in values[1:]])
        engine, no_rows = self._views.engine.local, self._views.scan(self.plan.measured)
        try:
            typed = attempt(engine, f"{self._partials.select} FROM t", t=no_rows).to_arrow()
            parts = typed.to_pylist()[0] | dict(zip(self._partials.aggregates, values, strict=True))
            return Answer(table_rows, 0, self._partials.merged(engine, pa.Table.from_pylist([parts], typed.schema)))
        except (QueryError, pa.ArrowInvalid, OverflowError):
            raise NotInDatabaseError("its numbers are too long to be exact") from None


def scan(
    views: DatabaseViews, translations: Sequence[TranslatedRule]
) -> Iterator[tuple[TranslatedRule, Answer | NotInDatabaseError]]:
    """All that need no join share one scan. Each join has its own, so that the database can plan it well."""
    by_joins = defaultdict(list)
    for each in translations:
        by_joins[each.joins].append(each)
    for group in by_joins.values():
        yield from _isolating(views, group)


def _isolating(
    views: DatabaseViews, group: Sequence[TranslatedRule]
) -> Iterator[tuple[TranslatedRule, Answer | NotInDatabaseError]]:
    """Halves a query that the database refuses, so that one rule cannot spoil the others."""
    held = views.held
    aggregates = [term for each in group for term in each.aggregates]
    doubts = (doubt for each in group for doubt in each.doubts)
    doubted = {doubt.sql: held.translator.doubted([replace(COUNT, doubts=(doubt,))]) for doubt in doubts}
    asked = {term.sql: term for term in (COUNT, *aggregates, *doubted.values()) if term}
    try:
        with held.joining(group[0].joins):
            [row] = held.values(list(asked.values()), held.rows(group[0].joins))
    except NotInDatabaseError as error:
        if len(group) == 1:
            yield group[0], error
        else:
            yield from _isolating(views, group[: len(group) // 2])
            yield from _isolating(views, group[len(group) // 2 :])
        return
    values = dict(zip(asked, row, strict=True))
    raised = {sql for sql, term in doubted.items() if term and values[term.sql]}
    for each in group:
        try:
            if met := [doubt for doubt in each.doubts if doubt.sql in raised]:
                raise DoubtError(met)
            yield each, each.answer(values[COUNT.sql], [values[term.sql] for term in each.aggregates])
        except NotInDatabaseError as error:
            yield each, error
