"""Translates the components that turn text into dates, numbers and booleans, and back."""

from assay.compat.datacleaner.component import Input, transformer
from assay.compat.datacleaner.properties import Property, enum
from assay.compat.datacleaner.use import Use

_ANYTHING = Input("Input", many=True)
_CLOCKS = ["yyyy-MM-dd HH:mm:ss.S", "yyyy-MM-dd HH:mm:ss", "yyyy-MM-dd HH:mm", "yyyyMMddHHmmssZ", "yyMMddHHmmssZ"]
_DAYS = [mask.replace("-", mark) for mask in ("yyyy-MM-dd", "dd-MM-yyyy", "MM-dd-yyyy") for mark in "-./"]
_MATCHED = ["yyyy-MM-dd", "yyyy/MM/dd", "dd.MM.yyyy", "dd/MM/yyyy", "MM/dd/yy", "d MMM yyyy HH:mm:ss", _CLOCKS[0]]


@transformer(
    "Convert to date",
    _ANYTHING,
    Property("Time zone", "String"),
    Property("Null replacement", "Date"),
    Property("Date masks", "String[]"),
)
def _date(use: Use) -> None:
    use.step(
        "parse-date",
        columns=use.names,
        into=use.output_for_each("as date", "date"),
        masks=use["Date masks"] or _CLOCKS + _DAYS,
        numbers=True,
        zone=use["Time zone"] or None,
        default=use["Null replacement"],
    )


@transformer(
    "Date mask matcher",
    Input("Column", "String"),
    Property("Date masks", "String[]", _MATCHED),
    enum("Output type", "MatchOutputType", TRUE_FALSE="fits", INPUT_OR_NULL="text"),
)
def _date_masks(use: Use) -> None:
    for mask in use["Date masks"]:
        into = use.output(f"{use.column.label} '{mask}'", "boolean" if use["Output type"] == "fits" else "text")
        use.step("parse-date", columns=use.names, into=[into], masks=[mask], give=use["Output type"])


@transformer("Date to age", Input("Date column", "Date"))
def _age(use: Use) -> None:
    for unit in ("days", "years"):
        use.step("age", columns=use.names, into=[use.output(f"Age in {unit}", "number")], unit=unit, otherwise="empty")


@transformer(
    "Convert to number",
    _ANYTHING,
    Property("Decimal separator", "char", "."),
    Property("Thousand separator", "char", ","),
    Property("Minus sign", "char", "-"),
    Property("Null replacement", "Number"),
)
def _number(use: Use) -> None:
    point, group = use["Decimal separator"], use["Thousand separator"]
    use.step(
        "parse-number",
        columns=use.names,
        into=use.output_for_each("as number", "number"),
        decimal_mark=point,
        group_mark="" if group == point else group,
        minus=use["Minus sign"],
        default=use["Null replacement"],
    )


@transformer("Convert to string", _ANYTHING, Property("Null replacement", "String"))
def _text(use: Use) -> None:
    use.step("to-text", columns=use.names, into=use.output_for_each("as string"), null=use["Null replacement"])


@transformer(
    "Convert to boolean",
    _ANYTHING,
    Property("Null replacement", "boolean"),
    Property("True tokens", "String[]", ["true", "yes", "1", "x", "y"]),
    Property("False tokens", "String[]", ["false", "no", "0", "-", "n"]),
)
def _boolean(use: Use) -> None:
    into = use.output_for_each("as boolean", "boolean")
    use.step(
        "to-boolean",
        columns=use.names,
        into=into,
        true=use["True tokens"],
        false=use["False tokens"],
        otherwise="empty",
    )
    if use["Null replacement"] is not None:
        use.step("to-text", columns=into, null=str(use["Null replacement"]).lower())
        use.step("to-boolean", columns=into, otherwise="empty")
