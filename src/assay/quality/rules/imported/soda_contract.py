"""Translates the data contracts of Soda 4."""

from dataclasses import replace
from decimal import Decimal

from assay.quality.rules.imported import expectations, measures
from assay.quality.rules.imported.arguments import Arguments
from assay.quality.rules.imported.measures import Faults, Figure, TestedColumn, all_of, rows_of
from assay.quality.rules.imported.portable_sql import portable_expression, portable_query
from assay.quality.rules.imported.soda_cells import AGGREGATES, SodaCells
from assay.quality.rules.imported.soda_filters import declare_variables, filter_in
from assay.quality.rules.imported.thresholds import NO_FAULTS, Span, Threshold
from assay.quality.rules.imported.translation import NotCheckedError, TableTranslation, Translation

_COMPARISONS = {"greater_than": ">", "greater_than_or_equal": ">=", "less_than": "<", "less_than_or_equal": "<="}
_THRESHOLDS = {"must_be": "=", "must_not_be": "!=", **{f"must_be_{key}": sign for key, sign in _COMPARISONS.items()}}
_HOURS = {"minute": 1 / 60, "hour": 1, "day": 24}
_SOME_ROWS = Span({"above": "0"})
_OF_CELLS = ("missing_", "valid_", "invalid_")
"""A column's keys that start so hold for each of its checks."""


def translate(*translations: Translation) -> None:
    for out in translations:
        out.settings["partial"] = True
        root = Arguments(out.document, out.document.root, 1)
        path = (root.label("dataset") or root.text("dataset")).split("/")
        schema = path[-2] if len(path) > 2 and "{" not in path[-2] else None
        table = out.table(f"{schema}.{path[-1]}" if schema else path[-1], root.lines["dataset"])
        for column in (None, *root.parts("columns")):
            for line, reason in (column or root).slips("checks", "columns"):
                table.skip_test(column.label("name") if column else None, "some checks", line, reason)
            for kind, given in (column or root).named_parts("checks"):
                with table.attempt(
                    column.label("name") if column else None, kind or given.label("type") or "a check", given.line
                ):
                    _add(table, kind, given, column, root)
        if "reconciliation" in root:
            table.skip_test(None, "reconciliation", root.lines["reconciliation"], "`assay diff` compares two tables")
        declare_variables(out, root)


def _add(table: TableTranslation, kind: str, given: Arguments, column: Arguments | None, root: Arguments) -> None:
    given.ignore("qualifier", "attributes", "description", "store_failed_rows_query")
    operand = None
    if column:
        is_computed = "column_expression" in column
        operand = (
            TestedColumn.written(column.text("column_expression"))
            if is_computed
            else TestedColumn.named(column.text("name"))
        )
        inherited = {key: value for key, value in column.values.items() if key.startswith(_OF_CELLS)}
        given.values = inherited | given.values
    threshold = given.part("threshold")
    severity = threshold.choice("level", {"fail": "error", "warn": "warning"}, "fail")
    is_percent = threshold.choice("metric", {"count": False, "percent": True}, "count")
    allowed = _allowed(threshold, _SOME_ROWS if kind == "row_count" else NO_FAULTS)
    measure = _measure(kind, given, operand, root)
    where = None if kind == "schema" else all_of([filter_in(root, "filter"), filter_in(given, "filter")])
    name = given.label("name") or (f"{kind}({column.text('name')})" if column else kind)
    given.refuse_unread()
    threshold.refuse_unread()
    measures.add_test(table, given.line, name, measure, [Threshold(allowed, severity, is_percent)], where)
    if kind == "schema" and any("data_type" in each for each in root.parts("columns")):
        table.skip_test(None, "the columns' data_type", given.line, "Assay does not compare a warehouse's types")


def _allowed(threshold: Arguments, default: Span) -> Span:
    hours = threshold.choice("unit", _HOURS, "hour")

    def spans(given: Arguments, signs: dict[str, str]) -> list[Span]:
        numbers = {sign: given.number(key) for key, sign in signs.items() if key in given}
        if hours != 1:
            numbers = {sign: Decimal(f"{float(number) * hours:.9g}") for sign, number in numbers.items()}
        return [Span.comparing(*each) for each in numbers.items()]

    def joined(parts: list[Span]) -> Span:
        return Span({key: bound for part in parts for key, bound in part.bounds.items()})

    found = spans(threshold, _THRESHOLDS)
    if "must_be_between" in threshold:
        found.append(joined(spans(threshold.part("must_be_between"), _COMPARISONS)))
    if "must_be_not_between" in threshold:  # Its keys say where the allowed values are, on either side.
        sides = spans(threshold.part("must_be_not_between"), _COMPARISONS)
        found.append(joined([side.opposite() for side in sides]).opposite())
    if len(found) > 1:
        raise NotCheckedError("it has several thresholds")
    return found[0] if found else default


def _measure(kind: str, given: Arguments, column: TestedColumn | None, root: Arguments) -> Faults | Figure:
    match kind:
        case "row_count":
            return Figure("count(*)")
        case "schema":
            names = [each.text("name") for each in root.parts("columns") if "column_expression" not in each]
            is_closed, any_order = not given.flag("allow_extra_columns"), given.flag("allow_other_column_order")
            return expectations.has_columns(names, exact=is_closed, any_order=any_order)
        case "freshness":
            return measures.age_in_hours(TestedColumn.named(given.text("column")))
        case "failed_rows" if "query" in given:
            return rows_of({"query": portable_query(given.text("query"))})
        case "failed_rows":
            return measures.rows_failing(f"NOT ({portable_expression(given.text('expression'))})")
        case "metric" if "query" in given:
            return Figure(portable_query(given.text("query")), is_query=True)
        case "metric":
            return Figure(portable_expression(given.text("expression")))
        case "duplicate" if not column:
            return measures.repeats(
                [TestedColumn.named(name) for name in given.texts("columns")], "> 1", nulls_match=True
            )
        case "missing" | "invalid" | "duplicate" | "aggregate" if column:
            return _of_column(kind, given, column)
    raise NotCheckedError("Assay does not know this check")


def _of_column(kind: str, given: Arguments, column: TestedColumn) -> Faults | Figure:
    cells = SodaCells(column, given, "_")
    if kind != "invalid":
        given.ignore("valid_reference_data")
    if kind == "missing":
        return cells.missing()
    if kind == "invalid" and "valid_reference_data" in given and column.name and cells.usable() == column.sql:
        parent = given.part("valid_reference_data")
        table = ".".join(parent.text("dataset").split("/")[-2:])
        return rows_of(measures.reference([column.name], table, [parent.text("column")]))
    if kind == "invalid":
        return cells.invalid()
    if kind == "duplicate":
        return _duplicates(column if cells.present() == column.sql else TestedColumn(cells.present()), given)
    return Figure(given.choice("function", AGGREGATES, "").format(cells.present()))


def _duplicates(column: TestedColumn, given: Arguments) -> Faults:
    """A percentage is one of the values that are not missing."""
    is_percent = "metric" in given.part("threshold")
    return replace(measures.repeats([column], "> 1"), where=f"{column.sql} IS NOT NULL" if is_percent else None)
