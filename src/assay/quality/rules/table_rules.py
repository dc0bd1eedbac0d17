"""Rules and metrics that judge a table as a whole."""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Self

from pydantic import AfterValidator, model_validator

from assay.documents import MistakeError, Text
from assay.engine import quote_text
from assay.engine.binder import Node, functions, parse
from assay.engine.expressions import children, name_of, vet
from assay.quality.rules.base import Count, Names, RuleOrMetric, Sql, TableRule, ValueBounds, listing
from assay.quality.rules.scope import Scope
from assay.sources.names import fits_pattern

_COLUMNS_LISTED = 20
_SECONDS = {"week": 604_800, "day": 86_400, "hour": 3_600, "minute": 60}
_DURATION = re.compile(r"(\d{1,5}(?:\.\d+)?) ?(w|d|h|m|min|(?:week|day|hour|minute)s?)", re.ASCII)


class AggregateCheck(TableRule):
    KIND = "check"
    check: Sql
    """An SQL condition on aggregates."""

    def label(self) -> str:
        return self.check

    def measures(self, scope: Scope) -> list[str]:
        holds = scope.sql(vet(self.check), "boolean")
        return [holds, holds, *self._sides(holds).values()]

    def figures(self, holds: str, values: Sequence[Any]) -> dict[str, Any]:
        """Names the values of the last measures, given the SQL of the first."""
        return dict(zip(self._sides(holds), values, strict=True))

    def _sides(self, holds: str) -> dict[str, str]:
        """Gives the aggregates that it compares: as the user wrote them, and as they stand in `holds`."""
        check = vet(self.check)
        written = list(_compared(check.copy_of_root()))
        typed = list(_compared(parse(f"SELECT {holds}")["statements"][0]["node"]["select_list"][0]))
        if len(written) != len(typed):
            return {}
        printed = (check.sql(each)[1:-1].replace("count_star()", "count(*)") for each in written)
        names = (re.sub(r'"(\w+)"\(', r"\1(", each) for each in printed)  # DuckDB quotes a function such as nullif.
        return dict(zip(names, map(check.sql, typed), strict=True))

    def seen(self, *others: Any) -> str | None:
        if others[0] is None:
            return "There are no values to judge."
        return None if others[0] else "It does not hold."


def _compared(node: Node) -> Iterator[Node]:
    """Yields the sides of comparisons that aggregate. It skips those that an earlier part may guard from an error."""
    parts = list(children(node))
    if node["class"] in ("COMPARISON", "BETWEEN") or node["type"] in ("COMPARE_IN", "COMPARE_NOT_IN"):
        yield from filter(_aggregates, parts)
    elif node["type"] in ("CONJUNCTION_AND", "CONJUNCTION_OR", "OPERATOR_COALESCE"):
        for part in parts if node["type"] == "CONJUNCTION_AND" else parts[:1]:
            yield from _compared(part)


def _aggregates(node: Node) -> bool:
    is_aggregate = node["class"] == "FUNCTION" and name_of(node) in functions().aggregates
    return is_aggregate or any(map(_aggregates, children(node)))


class RowCount(TableRule):
    KIND = "row_count"
    row_count: Count
    """The number of rows. A sample is held only to the upper bound."""

    def label(self) -> str:
        return f"the number of rows is {self.row_count.in_words()}"

    def measures(self, scope: Scope) -> list[str]:
        if scope.views.loaded.may_be_longer:
            upper = self.row_count.model_copy(update={"min": None, "above": None})
            return [upper.hold_for("count(*)"), "count(*)", "true"]
        return [self.row_count.hold_for("count(*)"), "count(*)", "false"]

    def seen(self, *others: Any) -> str:
        if others[1]:
            return f"The sample has {others[0]:,}. It cannot show that the table has too few."
        return "There is 1 row." if others[0] == 1 else f"There are {others[0]:,} rows."


class ExpectedColumns(TableRule):
    KIND = "columns"
    columns: Names
    """Columns that the table must have."""
    exact: bool = False
    """Whether these must be all of its columns, in this order."""
    any_order: bool = False
    """With `exact`, lets the columns come in any order."""
    absent: bool = False
    """Turns the rule round: no column may have one of these names, or fit one as a pattern such as ssn*."""

    @model_validator(mode="after")
    def _asks_one_thing(self) -> Self:
        if self.absent and self.exact:
            raise MistakeError("'absent' does not go with 'exact'.", "absent")
        return self

    def label(self) -> str:
        if self.absent:
            return f"no column is called {listing(self.columns)}"
        return f"the columns {'are exactly' if self.exact else 'include'} {listing(self.columns)}"

    def measures(self, scope: Scope) -> list[str]:
        names = scope.views.loaded.log.all_columns or scope.views.table.names
        if self.absent:
            present = [name for name in names if any(fits_pattern(name, pattern) for pattern in self.columns)]
            return [str(not present), quote_text(f"Present: {listing(present, _COLUMNS_LISTED)}." if present else "")]
        by_folded = {name.strip().casefold(): name for name in names}
        found = [name if name in names else by_folded.get(name.strip().casefold()) for name in self.columns]
        missing = [name for name, match in zip(self.columns, found, strict=True) if match is None]
        faults = [f"Missing: {listing(missing, _COLUMNS_LISTED)}."] if missing else []
        if self.exact and (others := [name for name in names if name not in found]):
            faults.append(f"Not expected: {listing(others, _COLUMNS_LISTED)}.")
        if self.exact and not self.any_order and not faults and found != names:
            faults.append(f"The order is {listing(names, _COLUMNS_LISTED)}.")
        return [str(not faults), quote_text(" ".join(faults))]

    def seen(self, *others: Any) -> str | None:
        return others[0] or None


def _seconds(duration: str) -> float:
    if not (match := _DURATION.fullmatch(duration)):
        raise MistakeError(f"'fresh' takes an age, such as 30 minutes, 6 hours, 2 days or 1 week; not {duration!r}.")
    number, unit = match.groups()
    return float(number) * next(seconds for name, seconds in _SECONDS.items() if name.startswith(unit[0]))


def _duration(text: str) -> str:
    _seconds(text)
    return text


class Fresh(TableRule):
    KIND = "fresh"
    column: Text
    fresh: Annotated[str, AfterValidator(_duration)]
    """How old the newest date or timestamp may be, such as 6 hours."""

    def label(self) -> str:
        return f"the newest {self.column} is at most {self.fresh} old"

    def measures(self, scope: Scope) -> list[str]:
        view, day = scope.need(self.column, "moment"), _SECONDS["day"]
        # A date lasts its whole day. One far in the future, as 9999-12-31 is, would keep a table fresh for ever.
        cell = f"{view.value}::TIMESTAMP" if view.typing.nanoseconds == "kept" else view.value
        newest = f"epoch(max({cell}) FILTER (WHERE {cell} <= now() + INTERVAL 1 DAY))"
        age = f"(epoch(now()) - {newest} - {day if view.typing.type == 'date' else 0})"
        return [f"{age} <= {_seconds(self.fresh)}", age]

    def seen(self, *others: Any) -> str:
        if others[0] is None:
            return "There is no date up to the present."
        age = max(others[0], 0)
        unit = next((unit for unit in ("day", "hour") if age >= 2 * _SECONDS[unit]), "minute")
        return f"The newest is {age / _SECONDS[unit]:,.1f} {unit}s old."


def _aggregating(text: str) -> str:
    if not vet(text).aggregates:
        raise MistakeError("A metric's value is one figure for the whole table, such as sum(amount) or count(*).")
    return text


class Metric(RuleOrMetric, ValueBounds):
    value: Annotated[Sql, AfterValidator(_aggregating)]
    """An SQL aggregate."""

    def label(self) -> str:
        return self.value

    def measures(self, scope: Scope) -> list[str]:
        value = scope.sql(vet(self.value), self.bound_kind, self.hold_for)
        return [self.hold_for(value), value]
