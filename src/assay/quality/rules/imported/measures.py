"""What other tools' tests measure, and the rules that measure the same.

A test either counts `Faults` or works out a `Figure`. `add_test` holds that against the test's levels.
"""

import functools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import pydantic

from assay.documents import MistakeError
from assay.engine import quote_name, quote_text
from assay.engine.needs import literal_kind
from assay.quality.rules.base import text_list
from assay.quality.rules.cell_rules import valid_pattern
from assay.quality.rules.file import AnyRule
from assay.quality.rules.imported.portable_sql import portable_expression
from assay.quality.rules.imported.thresholds import Span, Threshold
from assay.quality.rules.imported.translation import Keys, NotCheckedError, TableTranslation
from assay.quality.rules.table_rules import Metric

_NAME = re.compile(r'"([^"]+)"|`([^`]+)`|\[([^\]]+)\]|([\w .$#]+)')
_DAY = re.compile(r"^\d{4}-\d\d-\d\d$")
_ONLY_SHOWN = {"as_stored": "strict", "severity": "warning"}
_ALWAYS_VALID = {"name", "required", "unique", "match_nulls", "severity", "as_stored"}
"""Most tests come to rules with only these keys, and a large file loads faster if they are validated just once."""


@dataclass(frozen=True)
class TestedColumn:
    """A column, or an expression that stands in a column's place."""

    sql: str
    name: str | None = None

    @classmethod
    def named(cls, name: str) -> "TestedColumn":
        return cls(quote_name(name), name)

    @classmethod
    def written(cls, text: str) -> "TestedColumn":
        """Reads what the other tool would put into its SQL as it is."""
        name = unquoted(text)
        return cls.named(name) if name else cls(f"({portable_expression(text)})")

    @property
    def title(self) -> str:
        return self.name or self.sql

    @property
    def as_key(self) -> str:
        """Gives SQL that tells values apart as they are stored, as `unique` does with `as_stored`."""
        return f"{self.sql}::VARCHAR"


def unquoted(text: str) -> str | None:
    """Gives the name in `id`, `"id"` or another dialect's quotes. It gives None for an expression."""
    match = _NAME.fullmatch(text.strip())
    return match and next(filter(None, match.groups()))


@dataclass(frozen=True)
class Faults:
    rule: Keys
    """It fails if there is any fault."""
    counter: Keys | None = None
    """It fails on as many rows as the tool counts faults. It is None where no rule does."""
    holds: str | None = None
    """SQL that is false for just those rows."""
    where: str | None = None
    """The rows that the test looks at, and of which it takes a percentage."""
    is_one_at_most: bool = False
    """Whether the tool counts the table as a whole as one fault."""
    shown: str | None = None
    """The aggregate that the rule judges. A metric reports it."""


@dataclass(frozen=True)
class Figure:
    value: str
    """An SQL aggregate, or a query for one value."""
    is_query: bool = False


def rows_failing(holds: str, rule: Keys | None = None) -> Faults:
    """Each row for which the condition is false is a fault. `rule` says the same more plainly."""
    rule = rule or {"check": holds}
    return Faults(rule, rule, holds)


def rows_failing_as_decided(holds: str) -> Faults:
    """Takes a condition that says itself what a cell comes to that is unreadable as the type needed."""
    return rows_failing(holds, {"check": holds, "as_stored": True})


def rows_of(rule: Keys) -> Faults:
    return Faults(rule, rule)


def all_of(conditions: Iterable[str | None], operator: str = "AND") -> str:
    given = [each for each in conditions if each]
    return given[0] if len(given) == 1 else f" {operator} ".join(f"({each})" for each in given)


def any_of(conditions: Iterable[str | None]) -> str:
    return all_of(conditions, "OR")


def filled(column: TestedColumn) -> Faults:
    return rows_failing(f"{column.sql} IS NOT NULL", {"required": column.name} if column.name else None)


def is_listed(column: TestedColumn, values: list[str] | str) -> str:
    """Quoted values compare as numbers, dates or booleans only if they and the column all are such.

    The values may be SQL already.
    """
    return f"{column.sql} IN ({values if isinstance(values, str) else text_list(values)})"


def one_of(column: TestedColumn, values: list[str] | str) -> Faults:
    """Lets nulls pass, but not `N/A` among numbers, which is null once it is read as a number."""
    holds = f"{column.sql} IS NULL OR coalesce({is_listed(column, values)}, false)"
    is_plain = column.name and isinstance(values, list)
    return rows_failing(holds, {"column": column.name, "in": values} if is_plain else None)


def none_of(column: TestedColumn, values: list[str] | str) -> Faults:
    holds = f"NOT coalesce({is_listed(column, values)}, false)"
    is_plain = column.name and isinstance(values, list)
    return (
        rows_failing(holds, {"column": column.name, "not_in": values}) if is_plain else rows_failing_as_decided(holds)
    )


def within(column: TestedColumn, span: Span) -> Faults:
    """The span's bounds are SQL. A bound that is null, as another column may be, lets the row pass."""
    if not span.bounds:
        raise NotCheckedError("it has no bounds")
    are_numbers = all(literal_kind(bound) == "number" for bound in span.bounds.values())
    rule = {"column": column.name, **span.bounds} if column.name and are_numbers else None
    return rows_failing(span.holds_for(column.sql), rule)


@functools.lru_cache(1024)
def _is_valid(pattern: str) -> bool:
    try:
        valid_pattern(pattern)
    except MistakeError:
        return False
    return True


def is_found(column: TestedColumn, pattern: str) -> str:
    """All these tools search a value for the pattern, which need not match the whole."""
    if not _is_valid(pattern):
        raise NotCheckedError("RE2 cannot read its pattern")
    return f"regexp_matches({column.sql}, {quote_text(pattern)})"


def repeats(key: Sequence[TestedColumn], counted: str | None, *, nulls_match: bool = False) -> Faults:
    """`counted` says which rows of a repeated key the tool counts, by their position: `= 2` counts each key once.

    With None, it counts them all. A key with a null in it is passed over, unless `nulls_match`.
    """
    window = f"OVER (PARTITION BY {', '.join(part.as_key for part in key)})"
    passed_over = "" if nulls_match else "".join(f"{part.sql} IS NULL OR " for part in key)
    words = " + ".join(part.title for part in key) + " is unique"
    rule: Keys = {"description": words, "check": f"{passed_over}count(*) {window} = 1"}
    if all(part.name for part in key):
        rule = {"unique": [part.name for part in key], "match_nulls": nulls_match or None}
    counter = {"description": words, "check": f"{passed_over}NOT (row_number() {window} {counted})"}
    return Faults(rule, counter if counted else rule)


def reference(columns: Sequence[str], table: str, parent_columns: Sequence[str]) -> Keys:
    return {"column": list(columns), "references": {"table": table, "column": list(parent_columns)}}


def row_counts_compared(table: str, operator: str, other: str) -> Faults:
    ours, theirs = (f"(SELECT count(*) FROM {quote_name(name)})" for name in (table, other))
    counts = f"SELECT {ours} AS own_rows, {theirs} AS other_rows"
    query = f"SELECT own_rows, other_rows FROM ({counts}) WHERE NOT (own_rows {operator} other_rows)"
    return Faults({"description": f"the number of rows {operator} that of {other}", "query": query})


def _value_of_query(query: str, allowed: Span) -> Keys:
    """Fails unless the first value that the query gives is allowed."""
    holds = f"count(*) FILTER (WHERE {allowed.holds_for('measured')}) > 0"
    first_row = f"(SELECT * FROM ({query}) LIMIT 1) AS own(measured)"
    return {"query": f"SELECT max(measured) AS value FROM {first_row} HAVING NOT ({holds})"}


def age_in_hours(column: TestedColumn) -> Figure:
    """Measures the age of the newest value, where a date lasts its whole day."""
    newest = f"max({column.sql}::TIMESTAMP)"
    rest_of_day = f"if(typeof(max({column.sql})) = 'DATE', 24, 0)"
    return Figure(f"round((epoch(now()) - epoch({newest})) / 3600 - {rest_of_day}, 3)")


def add_test(
    table: TableTranslation,
    line: int,
    name: str,
    measure: Faults | Figure,
    levels: Sequence[Threshold],
    where: str | None = None,
) -> None:
    """Adds a rule or a metric for each level, or none at all if it raises `NotCheckedError`."""
    if isinstance(measure, Faults) and measure.where:
        where = all_of([where, measure.where])
    entries = []
    for level in levels:
        keys = _for_faults(measure, level) if isinstance(measure, Faults) else _for_figure(measure, level)
        if where and "query" in keys:
            raise NotCheckedError("Assay cannot filter a test that needs a query")
        is_warning = level.severity == "warning"
        entry = {"name": f"{name} (warning)" if is_warning and len(levels) > 1 else name, **keys}
        if where and "description" in keys:
            entry["description"] += f", where {where}"
        entry |= {"where": where or None, "severity": "warning" if is_warning else None}
        if "columns" not in keys and ("row_count" not in keys or where):
            entry["as_stored"] = entry.pop("as_stored", "strict")
        entries.append(_validated({key: value for key, value in entry.items() if value is not None}))
    if isinstance(measure, Faults) and measure.shown:
        entries.append({"name": f"{name} (value)", "value": measure.shown, "where": where or None, **_ONLY_SHOWN})
    for entry in entries:
        table.add(line, entry)


def _for_faults(faults: Faults, level: Threshold) -> Keys:
    most = level.max_failed()
    if most == "0":
        return faults.rule
    if most and faults.counter:
        return {**faults.counter, "max_failed": most}
    if most or not faults.holds:
        raise NotCheckedError(
            "Assay counts its failures in another way, and so can only allow none"
            if most
            else "Assay can only set an upper limit on its failures"
        )
    count = f"count(*) FILTER (WHERE NOT ({faults.holds}))"
    if level.is_percent:
        count = f"100 * {count} / greatest(count(*), 1)"
    keys = _for_figure(Figure(count if level.decimals is None else f"round({count}, {level.decimals})"), level)
    return keys | {"as_stored": faults.rule.get("as_stored", "strict")}


def _for_figure(figure: Figure, level: Threshold) -> Keys:
    span = level.allowed
    if not span.bounds:
        raise NotCheckedError("it has no bounds")
    if figure.is_query:
        return _value_of_query(figure.value, span)
    # A metric's bound would take in the whole of a day, where the other tools mean its start.
    span = replace(span, bounds={key: _DAY.sub(r"\g<0> 00:00:00", bound) for key, bound in span.bounds.items()})
    if span.is_outside:
        return {"check": span.holds_for(f"({figure.value})")}
    return {"row_count": span.bounds} if figure.value == "count(*)" else {"value": figure.value, **span.bounds}


def with_levels(levels: Sequence[Threshold], *, is_percent: bool, decimals: int | None = None) -> list[Threshold]:
    return [replace(level, is_percent=is_percent, decimals=decimals if is_percent else None) for level in levels]


@functools.cache
def _rule_reader() -> pydantic.TypeAdapter[object]:
    return pydantic.TypeAdapter(AnyRule)


def _validated(entry: Keys) -> Keys:
    """One test that makes no valid rule, as with a subquery, must not keep the file's other tests from running."""
    if entry.keys() <= _ALWAYS_VALID:
        return entry
    try:
        if "value" in entry:
            Metric.model_validate(entry)
        else:
            _rule_reader().validate_python(entry)
    except pydantic.ValidationError as invalid:
        problem = invalid.errors()[0]
        raise NotCheckedError(str(problem.get("ctx", {}).get("error", problem["msg"])).rstrip(".")) from None
    return entry
