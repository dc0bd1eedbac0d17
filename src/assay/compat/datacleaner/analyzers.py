"""Translates the components that analyse."""

import dataclasses
import functools

from assay.compat.datacleaner import text
from assay.compat.datacleaner.component import Input, analyzer
from assay.compat.datacleaner.plan import Branch
from assay.compat.datacleaner.properties import Property, enum, flag
from assay.compat.datacleaner.use import Use
from assay.errors import AssayError

_GROUP = Input("Group column", "String", required=False)
_STATISTICS = flag("Descriptive statistics", False)
_MOST_SINGLES = 1_000
"""A value distribution lists the values that occur once only if there are no more than this."""
_MOST_PATTERNS = 10_000


def _tabulated(use: Use, step: str, **options: object) -> None:
    use.result(step, text.table(use.columns), columns=use.names, **options)


@analyzer("String analyzer", Input("Columns", "String", many=True))
def _strings(use: Use) -> None:
    _tabulated(use, "measure-text")


@analyzer("Number analyzer", Input("Columns", "Number", many=True), _STATISTICS)
def _numbers(use: Use) -> None:
    _tabulated(use, "measure-numbers", shape=use[_STATISTICS.name] or None)


@analyzer("Date/time analyzer", Input("Columns", "Date", many=True), _STATISTICS)
def _dates(use: Use) -> None:
    _tabulated(use, "measure-dates", shape=use[_STATISTICS.name] or None)


@analyzer("Character set distribution", Input("Columns", "String", many=True))
def _scripts(use: Use) -> None:
    _tabulated(use, "count-scripts")


for _name, _part in {"Year": "year", "Month": "month", "Week number": "week", "Weekday": "weekday"}.items():
    analyzer(f"{_name} distribution", Input("Date columns", "Date", many=True))(
        functools.partial(_tabulated, step="count-dates", per=_part)
    )


@analyzer("Boolean analyzer", Input("Columns", "Boolean", many=True))
def _booleans(use: Use) -> None:
    use.result("count-booleans", text.booleans(use.columns), columns=use.names)


@analyzer("Unique key check", Input("Column"), Property("Buffer size", "int"))
def _keys(use: Use) -> None:
    use.result("count-repeats", text.metrics("Unique key check result"), columns=use.names)


@analyzer(
    "Value matcher",
    Input("Column"),
    Property("Expected values", "String[]", required=True),
    flag("Case sensitive matching", True),
    flag("White space sensitive matching", True),
)
def _expected(use: Use) -> None:
    use.own_label = f"Value matcher: {use.column.label}"
    use.result(
        "count-expected",
        text.metrics("ValueMatchAnalyzerResult"),
        columns=use.names,
        values=use["Expected values"],
        case_sensitive=use["Case sensitive matching"],
        space_sensitive=use["White space sensitive matching"],
    )


def _one_by_one(use: Use) -> list[Use]:
    """Splits a use into one for each column, since these components give a separate result for each."""
    return [dataclasses.replace(use, inputs=use.inputs | {"Column": [column]}) for column in use.columns]


def _group(use: Use) -> str | None:
    return next((column.name for column in use.inputs[_GROUP.name]), None)


@analyzer(
    "Value distribution",
    Input("Column", many=True),
    _GROUP,
    flag("Record unique values", True),
    flag("Record drill-down information", True),
    Property("Top n most frequent values", "Integer"),
    Property("Bottom n most frequent values", "Integer"),
)
def _values(use: Use) -> None:
    by = _group(use)
    singles = _MOST_SINGLES if use["Record unique values"] and not by else None
    for each in _one_by_one(use):
        body = (text.grouped_distribution if by else text.distribution)(each.column)
        each.result("count-values", body, columns=each.names, by=by, top="all", singles=singles)


_PATTERN_OPTIONS = {
    "tell_case": flag("Discriminate text case", True),
    "tell_negatives": flag("Discriminate negative numbers", False),
    "tell_decimals": flag("Discriminate decimals", True),
    "mixed": flag("Enable mixed tokens", True),
    "stretch_spaces": flag("Ignore repeated spaces", False),
    "stretch_upper": flag("Upper case patterns expand in size", False),
    "stretch_lower": flag("Lower case patterns expand in size", True),
    "decimal_mark": Property("Decimal separator", "Character", "."),
    "group_mark": Property("Thousands separator", "Character", ","),
    "minus": Property("Minus sign", "Character", "-"),
}


@analyzer(
    "Pattern finder",
    Input("Column", "String", many=True),
    _GROUP,
    *_PATTERN_OPTIONS.values(),
    Property("Predefined token name", "String"),
    Property("Predefined token regexes", "String[]"),
)
def _patterns(use: Use) -> None:
    if use["Predefined token name"] and use["Predefined token regexes"]:
        raise AssayError("The property 'Predefined token name' is supported only as <null>.")
    given = {option: use[each.name] for option, each in _PATTERN_OPTIONS.items() if use[each.name] != each.default}
    options = {option: "" if value is None else value for option, value in given.items()}
    by = _group(use)
    for each in _one_by_one(use):
        body = text.patterns(each.column, is_grouped=bool(by))
        each.result("count-patterns", body, columns=each.names, by=by, top=_MOST_PATTERNS, **options)


@analyzer(
    "Completeness analyzer",
    Input("Values", many=True),
    Input("Additional output values", many=True, required=False),
    Property(
        "Conditions",
        "Condition[]",
        choices={"NOT_BLANK_OR_NULL": "filled", "NOT_NULL": "not-null", "NULL": "null", "BLANK_OR_NULL": "empty"},
    ),
    enum("Evaluation mode", "EvaluationMode", ANY_FIELD="all", ALL_FIELDS="any"),
)
def _completeness(use: Use) -> None:
    body = text.metrics("CompletenessAnalyzerResult")
    step = use.result("count-complete", body, columns=use.names, expect=use["Conditions"], need=use["Evaluation mode"])
    for outlet in ("complete", "incomplete"):
        rows = Branch(step, [*use.branch.names], outlet)
        columns = [dataclasses.replace(column, branch=rows, conditions=()) for column in use.all_columns]
        use.streams[f"{outlet.title()} rows"] = columns
