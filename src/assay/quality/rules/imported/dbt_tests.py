"""What each generic test of dbt, dbt_utils and dbt_expectations counts as a failure."""

import functools
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal

from assay.engine import quote_name
from assay.engine.needs import literal_kind
from assay.quality.rules.imported import expectations, measures
from assay.quality.rules.imported.arguments import Arguments
from assay.quality.rules.imported.measures import Faults, TestedColumn, all_of, rows_failing, rows_of
from assay.quality.rules.imported.portable_sql import portable_expression
from assay.quality.rules.imported.thresholds import Span
from assay.quality.rules.imported.translation import NotCheckedError

_RELATION = re.compile(r"""\s*(ref|source)\s*\(\s*['"]([^'"]+)['"]\s*(?:,\s*['"]([^'"]+)['"]\s*)?\)\s*""")
_DATE_PARTS = {part: part.upper() for part in ("second", "minute", "hour", "day", "week", "month", "quarter", "year")}


@dataclass(frozen=True)
class DbtTest:
    given: Arguments
    table: str
    operand: TestedColumn | None
    tables: Mapping[tuple[str, ...], str]
    """The names that tables have in the warehouse, by their arguments for `ref` or `source`."""

    @property
    def column(self) -> TestedColumn:
        return self.operand or self.column_in("column_name")

    def column_in(self, key: str) -> TestedColumn:
        return TestedColumn.written(self.given.text(key))

    def columns_in(self, key: str) -> list[TestedColumn]:
        return [TestedColumn.written(text) for text in self.given.texts(key)]

    def relation(self, key: str) -> str:
        text = self.given.get(key)
        match = _RELATION.fullmatch(text.strip("{} ") if isinstance(text, str) else self.given.text(key))
        if not match:
            raise NotCheckedError(f"its {key!r} is no plain ref() or source()")
        function, *names = filter(None, match.groups())
        reference = tuple(names[-1:] if function == "ref" else names)
        return self.tables.get(reference, ".".join(reference))

    def span(self, *, is_strict: bool | None = None) -> Span:
        """Reads the bounds, which dbt puts into its SQL as they are."""
        low, high = (_as_sql(self.given.optional(key)) for key in ("min_value", "max_value"))
        if low is None and high is None:
            raise NotCheckedError("it has no bounds")
        is_open = self.given.flag("strictly") if is_strict is None else is_strict
        return Span.between(low, high, is_open, is_open)

    def partition(self) -> str:
        groups = [*self.given.optional_texts("group_by_columns"), *self.given.optional_texts("group_by")]
        return f"PARTITION BY {', '.join(TestedColumn.written(each).sql for each in groups)}" if groups else ""

    def interval(self) -> str:
        return f"INTERVAL ({self.given.number('interval', '1'):f}) {self.given.choice('datepart', _DATE_PARTS, '')}"

    def age(self) -> str:
        number = self.given.number("interval", "1")
        return f"{number:f} {self.given.text('datepart')}{'' if number == 1 else 's'}"

    def aggregated(self, value: Callable[[str], str], allowed: Span) -> Faults:
        """Tests the table, or each of its groups. `value` gets the window for its aggregates. A null passes."""
        if partition := self.partition():
            return Faults({"check": allowed.holds_for(value(f" OVER ({partition})"))})
        rule = {"check": f"coalesce({allowed.holds_for(value(''))}, true)"}
        return Faults(rule, is_one_at_most=True, shown=value(""))


def _as_sql(text: str | None) -> str | None:
    return text if text is None or literal_kind(text) == "number" else f"({portable_expression(text)})"


def _in_quotes(text: str) -> str:
    """dbt puts a text between quotes as it is, so its users double each quote in it."""
    return text.replace("''", "'")


def _values(test: DbtTest) -> list[str] | str:
    """Gives the listed values, or SQL for them if dbt does not put them in quotes."""
    key, quote_key = ("value_set", "quote_values") if "value_set" in test.given else ("values", "quote")
    values = test.given.texts(key)
    if test.given.flag(quote_key, default=True) or all(literal_kind(each) == "boolean" for each in values):
        return [*map(_in_quotes, values)]
    return portable_expression(", ".join(values))


def _among(test: DbtTest) -> Faults:
    return measures.one_of(test.column, _values(test))


def _not_among(test: DbtTest) -> Faults:
    return measures.none_of(test.column, _values(test))


def _counted_by_value(test: DbtTest, faults: Faults) -> Faults:
    """dbt counts each bad value once, however many rows have it."""
    words = f"{test.column.title} has only values that are allowed, where each other value counts once"
    check = f"({faults.holds}) OR row_number() OVER (PARTITION BY {test.column.as_key}) > 1"
    return Faults(faults.rule, {"description": words, "check": check, "as_stored": True})


def _relationships(test: DbtTest) -> Faults:
    column, parent, field = test.column, test.relation("to"), test.column_in("field")
    ours, theirs = (test.given.optional(key) for key in ("from_condition", "to_condition"))
    if column.name and field.name and not theirs:
        faults = rows_of(measures.reference([column.name], parent, [field.name]))
        return replace(faults, where=ours and portable_expression(ours))
    own_rows = [
        f"{column.sql} IS NOT NULL",
        *map(portable_expression, filter(None, [ours, test.given.optional("where")])),
    ]
    known_rows = [f"{field.sql} IS NOT NULL", theirs and portable_expression(theirs)]
    test.given.values.pop("where", None)  # The query does the filtering.
    known = f"SELECT {field.sql} FROM {quote_name(parent)} WHERE {all_of(known_rows)}"
    orphans = all_of([*own_rows, f"{column.sql} NOT IN ({known})"])
    return rows_of({"query": f"SELECT {column.sql} FROM {quote_name(test.table)} WHERE {orphans}"})


def _expression_is_true(test: DbtTest) -> Faults:
    """Under a column, the expression is the rest of a condition that starts with the column."""
    start = f"{test.operand.sql} " if test.operand else ""
    condition = test.given.optional("condition")
    faults = rows_failing(portable_expression(start + test.given.text("expression")))
    return replace(faults, where=condition and portable_expression(condition))


def _not_empty_string(test: DbtTest) -> Faults:
    is_trimmed = test.given.flag("trim_whitespace", default=True)
    return rows_failing(f"trim({test.column.sql}) <> ''" if is_trimmed else f"{test.column.sql} <> ''")


def _not_null_proportion(test: DbtTest) -> Faults:
    span = Span.between(f"{test.given.number('at_least'):f}", f"{test.given.number('at_most', '1'):f}")
    return test.aggregated(lambda over: f"count({test.column.sql}){over} / nullif(count(*){over}, 0)", span)


def _recency(test: DbtTest) -> Faults:
    kind = "DATE" if test.given.flag("ignore_time_component") else "TIMESTAMP"
    field, earliest = test.column_in("field").sql, f"(now() - {test.interval()})::{kind}"
    faults = test.aggregated(lambda over: f"max({field}::{kind}){over}", Span({"min": earliest}))
    return replace(faults, rule={"description": f"the newest {field} is at most {test.age()} old", **faults.rule})


def _recent_data(test: DbtTest) -> Faults:
    """Unlike `recency`, it passes over values in the future, and fails if there are no values."""
    moment = f"{test.column.sql}::TIMESTAMP"
    is_recent = f"{moment} >= (now() - {test.interval()})::TIMESTAMP AND {moment} <= now()::TIMESTAMP"
    words = f"some {test.column.title} is at most {test.age()} old"
    return Faults({"description": words, "check": f"count(*) FILTER (WHERE {is_recent}) > 0"}, is_one_at_most=True)


def _sequential_values(test: DbtTest) -> Faults:
    is_time = "datepart" in test.given
    value = test.column.sql + ("::TIMESTAMP" if is_time else "")
    step = test.interval() if is_time else f"{test.given.number('interval', '1'):f}"
    return rows_of({"check": f"{value} = lag({value}) OVER ({test.partition()} ORDER BY {value}) + {step}"})


def _exclusive_ranges(test: DbtTest) -> Faults:
    low, high = test.column_in("lower_bound_column").sql, test.column_in("upper_bound_column").sql
    groups = test.given.optional("partition_by")
    order = f"PARTITION BY {portable_expression(groups)} ORDER BY" if groups else "ORDER BY"
    gap = test.given.choice("gaps", {"allowed": "<=", "not_allowed": "=", "required": "<"}, "allowed")
    length = "<=" if test.given.flag("zero_length_range_allowed") else "<"
    is_last = f"lead(true) OVER ({order} {low}, {high}) IS NULL"
    meets_next = f"{high} {gap} lead({low}) OVER ({order} {low}, {high})"
    return rows_of({"check": f"coalesce({low} {length} {high}, false) AND coalesce({meets_next}, {is_last})"})


def _row_counts(test: DbtTest, operator: str) -> Faults:
    return measures.row_counts_compared(test.table, operator, test.relation("compare_model"))


def _in_set(test: DbtTest) -> Faults:
    """Unlike `accepted_values`, it fails on null."""
    return rows_failing(f"{test.column.sql} IS NOT NULL AND ({_among(test).holds})")


def _distinct_values(test: DbtTest, *, no_others: bool) -> Faults:
    if isinstance(values := _values(test), str):
        raise NotCheckedError("its values are SQL")
    return expectations.holds_every(test.column, values, _in_set(test).holds if no_others else None)


def _compound_key(test: DbtTest) -> Faults:
    key = test.columns_in("column_list")
    return replace(measures.repeats(key, "= 2", nulls_match=True), where=expectations.rows_kept(key, test.given))


def _pair(test: DbtTest, operator: str) -> Faults:
    return rows_failing(f"{test.column_in('column_A').sql} {operator} {test.column_in('column_B').sql}")


def _on_text(kind: str, test: DbtTest) -> Faults:
    def finds(column: TestedColumn, pattern: str) -> str:
        if not test.given.flag("is_raw") and "\\\\" in pattern:
            raise NotCheckedError("warehouses differ on two backslashes in a pattern")
        return measures.is_found(column, test.given.choice("flags", {"": "", "c": "", "i": "(?i)"}, "") + pattern)

    test.given.ignore("quote_values")
    if "_not_" in kind and kind.endswith("_list"):  # Here its default is not that of Great Expectations.
        test.given.values.setdefault("match_on", "any")
    return rows_failing(str(expectations.text_condition(kind, test.column, test.given, test.span, finds, _in_quotes)))


def _aggregate_between(template: str, test: DbtTest) -> Faults:
    column = test.column.sql if "{x}" in template else ""
    return test.aggregated(lambda over: template.format(x=column, over=over), test.span())


def _distinct_count(test: DbtTest, operator: str, value: str | None = None) -> Faults:
    test.given.ignore("quote_values")
    allowed = Span.comparing(operator, Decimal(value) if value else test.given.number("value"))
    return test.aggregated(lambda over: f"count(DISTINCT {test.column.as_key}){over}", allowed)


def _has_columns(test: DbtTest, *, exact: bool = False, any_order: bool = False) -> Faults:
    test.given.ignore("transform")
    names = test.given.texts("column_list") if "column_list" in test.given else [str(test.column.name)]
    return expectations.has_columns(names, exact=exact, any_order=any_order)


_Translator = Callable[[DbtTest], Faults]
_UTILS: dict[str, _Translator] = {
    "unique_combination_of_columns": lambda test: measures.repeats(
        test.columns_in("combination_of_columns"), "= 2", nulls_match=True
    ),
    "expression_is_true": _expression_is_true,
    "accepted_range": lambda test: measures.within(
        test.column, test.span(is_strict=not test.given.flag("inclusive", default=True))
    ),
    "not_accepted_values": lambda test: _counted_by_value(test, _not_among(test)),
    "not_empty_string": _not_empty_string,
    "not_null_proportion": _not_null_proportion,
    "at_least_one": lambda test: test.aggregated(lambda over: f"count({test.column.sql}){over}", Span({"above": "0"})),
    "not_constant": lambda test: _distinct_count(test, "<>", "1"),
    "recency": _recency,
    "relationships_where": _relationships,
    "sequential_values": _sequential_values,
    "mutually_exclusive_ranges": _exclusive_ranges,
    "equal_rowcount": lambda test: _row_counts(test, "="),
    "fewer_rows_than": lambda test: _row_counts(test, "<"),
}
_ON_TEXT = [
    *(f"column_value_lengths_to_{end}" for end in ("be_between", "equal")),
    *(
        f"column_values_to_{verb}_{pattern}"
        for verb in ("match", "not_match")
        for pattern in ("regex", "regex_list", "like_pattern", "like_pattern_list")
    ),
]
_AGGREGATES = {
    **expectations.AGGREGATES,
    "column_proportion_of_unique_values_to_be_between": (
        "coalesce(count(DISTINCT {x}::VARCHAR){over} / nullif(count({x}){over}, 0), 1)"
    ),
}
_EXPECTATIONS: dict[str, _Translator] = {
    **{kind: functools.partial(_on_text, kind) for kind in _ON_TEXT},
    **{kind: functools.partial(_aggregate_between, sql) for kind, sql in _AGGREGATES.items()},
    "column_values_to_not_be_null": lambda test: measures.filled(test.column),
    "column_values_to_be_null": lambda test: rows_failing(f"{test.column.sql} IS NULL"),
    "column_values_to_be_unique": lambda test: measures.repeats([test.column], "= 2"),
    "column_values_to_be_between": lambda test: measures.within(test.column, test.span()),
    "column_values_to_be_in_set": _in_set,
    "column_values_to_not_be_in_set": _not_among,
    "column_distinct_values_to_be_in_set": lambda test: _counted_by_value(test, _in_set(test)),
    "column_distinct_values_to_contain_set": functools.partial(_distinct_values, no_others=False),
    "column_distinct_values_to_equal_set": functools.partial(_distinct_values, no_others=True),
    "column_distinct_count_to_equal": lambda test: _distinct_count(test, "="),
    "column_distinct_count_to_be_greater_than": lambda test: _distinct_count(test, ">"),
    "column_distinct_count_to_be_less_than": lambda test: _distinct_count(test, "<"),
    "column_pair_values_to_be_equal": lambda test: _pair(test, "="),
    "column_pair_values_A_to_be_greater_than_B": lambda test: _pair(test, ">=" if test.given.flag("or_equal") else ">"),
    "compound_columns_to_be_unique": _compound_key,
    "row_values_to_have_recent_data": _recent_data,
    "column_to_exist": _has_columns,
    "table_columns_to_contain_set": _has_columns,
    "table_columns_to_match_set": functools.partial(_has_columns, exact=True, any_order=True),
    "table_columns_to_match_ordered_list": functools.partial(_has_columns, exact=True),
    "table_row_count_to_equal": lambda test: test.aggregated(
        lambda over: f"count(*){over}", Span.comparing("=", test.given.number("value"))
    ),
    "table_row_count_to_equal_other_table": lambda test: _row_counts(
        test, f"= {test.given.number('factor'):f} *" if "factor" in test.given else "="
    ),
}
TESTS: dict[str, _Translator] = {
    "not_null": lambda test: measures.filled(test.column),
    "unique": lambda test: measures.repeats([test.column], "= 2"),
    "accepted_values": lambda test: _counted_by_value(test, _among(test)),
    "relationships": _relationships,
    **{f"dbt_utils.{kind}": translator for kind, translator in _UTILS.items()},
    **{f"dbt_expectations.expect_{kind}": translator for kind, translator in _EXPECTATIONS.items()},
}
