"""Writes the `row_condition` of an expectation as SQL. It may be in pandas' syntax, in Spark's, or a tree of keys."""

import ast
import re

from assay.documents import Entries
from assay.engine import quote_name, quote_text
from assay.engine.needs import literal_kind
from assay.quality.rules.imported.arguments import Arguments
from assay.quality.rules.imported.measures import all_of
from assay.quality.rules.imported.portable_sql import portable_expression
from assay.quality.rules.imported.translation import NotCheckedError

_UNKNOWN = "Assay cannot read its row_condition"
_OPERATORS = {ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_OPERATORS |= {ast.In: "IN", ast.NotIn: "NOT_IN"}
_NULL_TESTS = {"notnull": "IS NOT NULL", "notna": "IS NOT NULL", "isnull": "IS NULL", "isna": "IS NULL"}
_NOT_PYTHON = re.compile(r"""'[^']*'|"[^"]*"|`([^`]*)`|([&|~])""")
_LOGIC = {"&": " and ", "|": " or ", "~": " not "}
_MOST_CHARACTERS = 2_000
"""Python's parser needs much memory for a long condition that is deeply nested."""


def sql_value(text: str) -> str:
    return text if literal_kind(text) in ("number", "boolean") else quote_text(text)


def row_condition(given: Arguments) -> str | None:
    parser = given.optional("condition_parser")
    if isinstance(given.get("row_condition"), Entries):
        return _from_keys(given.part("row_condition"))
    if not (text := given.optional("row_condition")):
        return None
    return portable_expression(text) if parser == "spark" else _from_text(text)


def _compared(left: str, operator: str, right: str) -> str:
    """In pandas, a missing value is unequal to every value."""
    if operator in ("!=", "NOT_IN"):
        return f"NOT coalesce({left} {'=' if operator == '!=' else 'IN'} {right}, false)"
    if operator not in _OPERATORS.values():
        raise NotCheckedError(_UNKNOWN)
    return f"{left} {operator.replace('==', '=')} {right}"


def _from_keys(node: Arguments) -> str:
    kind = node.text("type")
    if kind in ("and", "or"):
        return all_of([_from_keys(each) for each in node.parts("conditions")], kind.upper())
    if kind == "pass_through":
        return _from_text(node.text("pass_through_filter"))
    if kind not in ("nullity", "comparison"):
        raise NotCheckedError(_UNKNOWN)
    column = quote_name(node.part("column").text("name"))
    if kind == "nullity":
        return f"{column} IS {'' if node.flag('is_null') else 'NOT '}NULL"
    return _compared(column, node.text("operator"), f"({', '.join(map(sql_value, node.texts('parameter')))})")


def _from_text(text: str) -> str:
    """Both pandas' queries and `col("x") > 1` are nearly Python, which is only parsed here."""

    def as_python(match: re.Match[str]) -> str:
        return _LOGIC.get(match[0]) or (match[0] if match[1] is None else f"col({match[1]!r})")

    if len(text) > _MOST_CHARACTERS:
        raise NotCheckedError(_UNKNOWN)
    try:
        return _sql(ast.parse(_NOT_PYTHON.sub(as_python, text).strip(), mode="eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise NotCheckedError(_UNKNOWN) from None


def _sql(node: ast.expr) -> str:
    match node:
        case ast.BoolOp(operator, values):
            return all_of(map(_sql, values), "AND" if isinstance(operator, ast.And) else "OR")
        case ast.UnaryOp(ast.Not(), operand):
            return f"NOT coalesce({_sql(operand)}, false)"
        case ast.Compare(left, [operator], [right]) if type(operator) in _OPERATORS:
            return _compared(_sql(left), _OPERATORS[type(operator)], _sql(right))
        case ast.Call(ast.Attribute(column, method), []) if method.lower() in _NULL_TESTS:
            return f"{_sql(column)} {_NULL_TESTS[method.lower()]}"
        case ast.Name(name) | ast.Call(ast.Name("col"), [ast.Constant(str(name))]):
            return quote_name(name)
        case ast.Constant(str(text)) | ast.Call(ast.Name("date"), [ast.Constant(str(text))]):
            return quote_text(text)
        case ast.Constant(int() | float()) | ast.UnaryOp(ast.USub(), ast.Constant(int() | float())):
            return ast.unparse(node)
        case ast.List(values) | ast.Tuple(values):
            return f"({', '.join(map(_sql, values))})"
    raise NotCheckedError(_UNKNOWN)
