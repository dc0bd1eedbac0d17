"""Translates a suite of Great Expectations, 0.x or 1.x, with the meanings that it has on a pandas frame."""

import functools
import re
from collections.abc import Callable
from dataclasses import replace

from assay.quality.rules.imported import expectations, measures
from assay.quality.rules.imported.arguments import Arguments
from assay.quality.rules.imported.measures import Faults, Figure, TestedColumn, rows_failing
from assay.quality.rules.imported.row_conditions import row_condition, sql_value
from assay.quality.rules.imported.thresholds import Span, Threshold
from assay.quality.rules.imported.translation import NotCheckedError, TableTranslation, Translation

_AROUND_TABLE = re.compile(
    r"(?i)^(suite|expectations)[ _.-]|([ _.-](suite|expectations?|warning|failure|critical|demo|basic|quality))+$"
)
"""A suite names no table, but is usually called after one: `orders_suite`, `orders.warning`."""
_SEVERITIES = {"critical": "error", "warning": "warning", "info": "warning"}
_UNREAD = ("result_format", "catch_exceptions", "include_config", "batch_id", "meta", "notes", "description")
_DATE_FIELDS = {
    "%Y": "yyyy",
    "%y": "yy",
    "%m": "M",
    "%d": "d",
    "%H": "H",
    "%M": "m",
    "%S": "s",
    "%b": "MMM",
    "%B": "MMMM",
}
"""As in Python, a number may lack its leading zero."""
_WORD = r"\pL\pN_"
_CLASS_OR_ESCAPE = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]?")
_FIGURES = {
    **expectations.AGGREGATES,
    "column_sum_to_be_between": "coalesce(sum({x}), 0)",
    "column_proportion_of_unique_values_to_be_between": "count(DISTINCT {x}::VARCHAR) / greatest(count({x}), 1)",
    "column_proportion_of_non_null_values_to_be_between": "count({x}) / greatest(count(*), 1)",
}


def translate(*translations: Translation) -> None:
    for out in translations:
        out.settings |= {"partial": True, "any_name": True}
        suite = Arguments(out.document, out.document.root, 1)
        name = suite.label("expectation_suite_name") or suite.label("name") or out.document.path.stem
        table = out.table(_AROUND_TABLE.sub("", name) or name, 1)
        for each in suite.parts("expectations"):
            kind = each.label("expectation_type") or each.text("type")
            given = each.part("kwargs")
            with table.attempt(given.label("column"), kind, each.line):
                _add(table, kind, each, given)


def _add(table: TableTranslation, kind: str, expectation: Arguments, given: Arguments) -> None:
    given.ignore(*_UNREAD)
    if "$PARAMETER" in str(given.values):
        raise NotCheckedError("it uses a parameter")
    measure, level = _measure(kind.removeprefix("expect_"), given)
    level = replace(level, severity=expectation.choice("severity", _SEVERITIES, "critical"))
    where = row_condition(given)
    given.refuse_unread()
    about = [name for key in ("column", "column_A", "column_B", "column_list") for name in given.optional_texts(key)]
    name = f"{kind}({', '.join(about)})" if about else kind
    measures.add_test(table, expectation.line, name, measure, [level], where)


def _measure(kind: str, given: Arguments) -> tuple[Faults | Figure, Threshold]:
    if kind in _FIGURES:
        column = "" if kind.startswith("table") else _column(given).sql
        return Figure(_FIGURES[kind].format(x=column, over="")), Threshold(_span(given))
    if kind == "table_row_count_to_equal":
        return Figure("count(*)"), Threshold(Span.comparing("=", given.number("value")))
    if kind in _OF_TABLES:
        return _OF_TABLES[kind](given), Threshold()
    faults = _OF_ROWS[kind](given) if kind in _OF_ROWS else _of_values(kind, given)
    allowed = 100 * (1 - given.number("mostly", "1"))
    if allowed and kind.startswith("column_value") and not kind.endswith("be_null"):  # a share of the filled cells
        faults = replace(faults, where=f"{_column(given).sql} IS NOT NULL")
    return faults, Threshold(Span.comparing("<=", allowed), is_percent=True)


def _column(given: Arguments, key: str = "column") -> TestedColumn:
    return TestedColumn.named(given.text(key))


def _span(given: Arguments) -> Span:
    low, high = given.optional("min_value"), given.optional("max_value")
    span = Span.between(low, high, given.flag("strict_min"), given.flag("strict_max"))
    if not span.bounds:
        raise NotCheckedError("it has no bounds")
    return span


def _of_values(kind: str, given: Arguments) -> Faults:
    if "column" in given:
        span = functools.partial(_span, given)
        if holds := expectations.text_condition(kind, _column(given), given, span, _found):
            return rows_failing(holds)
    raise NotCheckedError("Assay does not know this expectation")


def _between(given: Arguments) -> Faults:
    given.ignore("parse_strings_as_datetimes")
    return measures.within(_column(given), Span({key: sql_value(each) for key, each in _span(given).bounds.items()}))


def _in_set(given: Arguments) -> Faults:
    return measures.one_of(_column(given), given.texts("value_set"))


def _pair(given: Arguments, operator: str) -> Faults:
    """A pair in which one value is missing fails, unless `ignore_row_if` passes over it."""
    first, second = _column(given, "column_A"), _column(given, "column_B")
    kept = expectations.rows_kept([first, second], given)
    return replace(rows_failing(f"coalesce({first.sql} {operator} {second.sql}, false)"), where=kept)


def _compound_key(given: Arguments) -> Faults:
    key = [TestedColumn.named(name) for name in given.texts("column_list")]
    return replace(measures.repeats(key, None, nulls_match=True), where=expectations.rows_kept(key, given))


def _sum_of_columns(given: Arguments) -> Faults:
    columns = [TestedColumn.named(name) for name in given.texts("column_list")]
    total = " + ".join(column.sql for column in columns)
    faults = rows_failing(f"coalesce({total} = {given.number('sum_total'):f}, false)")
    return replace(faults, where=expectations.rows_kept(columns, given))


def _distinct_values(given: Arguments, *, no_others: bool) -> Faults:
    column, values = _column(given), given.texts("value_set")
    return expectations.holds_every(column, values, measures.one_of(column, values).holds if no_others else None)


def _has_column_set(given: Arguments) -> Faults:
    """`exact_match` is true by default, but null means false."""
    is_exact = given.flag("exact_match", default="exact_match" not in given.values)
    return expectations.has_columns(given.texts("column_set"), exact=is_exact, any_order=True)


def _written_as(given: Arguments) -> Faults:
    written = given.text("strftime_format")
    parts = re.findall(r"%.?|[^%]", written)
    if not all(part in _DATE_FIELDS or re.fullmatch(r"[-./:, T]", part) for part in parts):
        raise NotCheckedError("Assay does not know a part of its format")
    mask = "".join(_DATE_FIELDS.get(part, part) for part in parts)
    return measures.rows_of({"column": given.text("column"), "type": "timestamp", "format": mask})


def _found(column: TestedColumn, pattern: str) -> str:
    """In Python, unlike RE2, `\\w` takes the letters of every script."""

    def widened(part: re.Match[str]) -> str:
        if part[0].startswith("["):
            return re.sub(r"\\.", lambda each: _WORD if each[0] == r"\w" else each[0], part[0])
        return {r"\w": f"[{_WORD}]", r"\W": f"[^{_WORD}]"}.get(part[0], part[0])

    return measures.is_found(column, _CLASS_OR_ESCAPE.sub(widened, pattern))


_OF_ROWS: dict[str, Callable[[Arguments], Faults]] = {
    "column_values_to_not_be_null": lambda given: measures.filled(_column(given)),
    "column_values_to_be_null": lambda given: rows_failing(f"{_column(given).sql} IS NULL"),
    "column_values_to_be_unique": lambda given: measures.repeats([_column(given)], None),
    "column_values_to_be_in_set": _in_set,
    "column_values_to_not_be_in_set": lambda given: measures.none_of(_column(given), given.texts("value_set")),
    "column_values_to_match_strftime_format": _written_as,
    "column_values_to_be_between": _between,
    "column_pair_values_to_be_equal": lambda given: _pair(given, "="),
    **dict.fromkeys(
        ["column_pair_values_a_to_be_greater_than_b", "column_pair_values_A_to_be_greater_than_B"],
        lambda given: _pair(given, ">=" if given.flag("or_equal") else ">"),
    ),
    "compound_columns_to_be_unique": _compound_key,
    "multicolumn_sum_to_equal": _sum_of_columns,
}
"""These take `mostly`."""
_OF_TABLES: dict[str, Callable[[Arguments], Faults]] = {
    "column_to_exist": lambda given: expectations.has_columns([given.text("column")]),
    "table_columns_to_match_ordered_list": lambda given: expectations.has_columns(
        given.texts("column_list"), exact=True
    ),
    "table_columns_to_match_set": _has_column_set,
    "column_distinct_values_to_be_in_set": _in_set,
    "column_distinct_values_to_contain_set": functools.partial(_distinct_values, no_others=False),
    "column_distinct_values_to_equal_set": functools.partial(_distinct_values, no_others=True),
}
