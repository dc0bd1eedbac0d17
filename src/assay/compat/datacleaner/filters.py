"""Translates the filters, which sort rows into categories."""

import functools

from assay.compat.datacleaner import reference
from assay.compat.datacleaner.component import Input, component
from assay.compat.datacleaner.properties import Property, enum, flag, moment
from assay.compat.datacleaner.use import Use
from assay.errors import AssayError

_MATCHED = ("matched",)
_UNMATCHED = ("unmatched",)
validation = functools.partial(component, "filter", outcomes={"VALID": _MATCHED, "INVALID": _UNMATCHED})
range_filter = functools.partial(
    component, "filter", outcomes={"LOWER": ("below", "unknown"), "VALID": ("within",), "HIGHER": ("above",)}
)


@component(
    "filter",
    "Null check",
    Input("Columns", many=True),
    flag("Consider empty string as null", False),
    enum("Evaluation mode", "EvaluationMode", ANY_FIELD="any", ALL_FIELDS="all"),
    aliases=("Not null",),
    outcomes={"NULL": _MATCHED, "NOT_NULL": _UNMATCHED},
    old_outcomes={"INVALID": "NULL", "VALID": "NOT_NULL"},
)
def _null(use: Use) -> None:
    label = f"{use.column.label} is null?" if len(use.columns) == 1 else None
    missing = "empty" if use["Consider empty string as null"] else "null"
    use.filter("is-null", label, columns=use.names, need=use["Evaluation mode"], missing=missing)


@component(
    "filter",
    "Equals",
    Input("Input column"),
    Input("Compare column", required=False),
    Property("Compare values", "String[]", aliases=("Values",)),
    outcomes={"EQUALS": _MATCHED, "NOT_EQUALS": _UNMATCHED},
    old_outcomes={"VALID": "EQUALS", "INVALID": "NOT_EQUALS"},
)
def _equals(use: Use) -> None:
    column = use.column
    values = use["Compare values"] or []
    others = use.inputs["Compare column"]
    if bool(values) == bool(others):
        raise AssayError("'Equals' needs either the property 'Compare values' or the input 'Compare column'.")
    shown = [other.label for other in others] or values
    label = f"{column.label} = {shown[0]}" if len(shown) == 1 else f"{column.label} IN ({','.join(shown)})"
    if column.kind == "date":
        try:
            values = list(map(moment, values))
        except ValueError:
            raise AssayError("The property 'Compare values' takes dates such as 2024-01-31 here.") from None
    other = others[0].name if others else None
    use.filter("equals", label, column=column.name, values=values or None, other=other, as_=column.kind)


def _range(use: Use) -> None:
    low, high = str(use["Lowest value"]), str(use["Highest value"])
    use.filter("in-range", f"{low} =< {use.column.label} =< {high}", column=use.column.name, min=low, max=high)


for _name, _type in {"Number": "Double", "Date": "Date"}.items():
    _bounds = [Property(f"{end} value", _type, required=True) for end in ("Lowest", "Highest")]
    range_filter(f"{_name} range", Input("Column", _name), *_bounds)(_range)


@validation(
    "Max rows",
    Input("Order column", required=False),
    Property("Max rows", "int", 1000),
    Property("First row", "int", 1),
    flag("Apply ordering", True),
)
def _max_rows(use: Use) -> None:
    if use["Apply ordering"] and any("name" in node.attributes for node in use.node.all("input")):
        raise AssayError(
            "The input 'Order column' is not supported. Set 'Apply ordering' to false, or sort the source."
        )
    use.filter("first-rows", f"Max {use['Max rows']} rows", count=use["Max rows"], skip=use["First row"] - 1 or None)


@validation("Single word", Input("Input", "String"))
def _single_word(use: Use) -> None:
    use.filter("matches", None, column=use.column.name, pattern=r"\pL+")


@validation(
    "Validate in dictionary",
    Input("Column", "String"),
    Property("Dictionary", "Dictionary", required=True),
    aliases=("Dictionary lookup",),
)
def _dictionary(use: Use) -> None:
    use.filter("in-dictionary", None, column=use.column.name, **reference.entries(use, "dictionary", use["Dictionary"]))


@validation(
    "Validate with string pattern",
    Input("Column", "String"),
    Property("String patterns", "StringPattern[]", required=True),
    enum("Match criteria", "MatchFilterCriteria", ANY="any", ALL="all"),
    aliases=("String pattern match",),
)
def _patterns(use: Use) -> None:
    patterns = [reference.pattern(use, name) for name in use["String patterns"]]
    use.filter("matches", None, column=use.column.name, pattern=patterns, need=use["Match criteria"])
