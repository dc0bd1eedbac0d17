"""Works out which type each mention of a column needs, so that text can be read as that type.

In `amount > 0 AND length(amount) < 9` the first needs numbers and the second text, whatever most cells look like.
"""

import re
from collections.abc import Sequence
from typing import Literal, Protocol

from assay.engine.binding import Node, Overload, functions
from assay.engine.expressions import CLOCKS, Expression, children, name_of

Kind = Literal["text", "number", "moment", "time", "boolean"]
"""A moment is a date or a timestamp."""
Need = Kind | Literal["presence"]

_KINDS: tuple[Kind, ...] = ("text", "number", "moment", "time", "boolean")
_SQL_TYPES = {
    "text": r"VARCHAR|TEXT|STRING|CHAR|JSON",
    "number": r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER|\d+)?|DECIMAL(\(.*\))?|NUMERIC|DOUBLE|FLOAT\d?|REAL|BIGNUM",
    "moment": r"DATE|DATETIME|TIMESTAMP[\w ]*",
    "time": r"TIME(TZ|_NS| WITH TIME ZONE)?",
    "boolean": r"BOOL(EAN)?",
    "interval": r"INTERVAL",
    "any": r"ANY|[A-Z]",
}
_LITERALS: dict[Kind, str] = {
    "number": r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d{1,2})?",
    "moment": r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d(:?\d\d)?)?)?",
    "time": r"\d\d:\d\d(:\d\d(\.\d+)?)?",
    "boolean": r"(?i:true|false)",
}
_ORDERING = {"min", "max", "median", "quantile", "quantile_disc", "greatest", "least"}
_PASSED_ON = {
    **dict.fromkeys([*_ORDERING, "mode", "any_value", "first", "last", "arg_min", "arg_max"], slice(1)),
    **dict.fromkeys(["lag", "lead", "first_value", "last_value", "nth_value"], slice(1)),
    **dict.fromkeys(["greatest", "least", "nullif"], slice(None)),
    "if": slice(1, None),
}
"""Functions whose result is one of these arguments."""
_ON_TEXT = {"||", "concat", "concat_ws", "split_part", "string_agg"}
"""The catalog says that they take anything."""
_EQUALITY = re.compile(r"COMPARE_(EQUAL|NOTEQUAL|(NOT_)?(IN|DISTINCT_FROM))")


class Columns(Protocol):
    def kind(self, name: str) -> Kind:
        """As the profile has it."""

    def likely_kind(self, name: str) -> Kind:
        """That of most cells. It differs where too many others have made the column text."""

    def read(self, name: str, need: Need) -> str:
        """The name that the query has for the column, read as this kind."""


def typed_sql(expression: Expression, columns: Columns, want: Kind | None = None) -> str:
    root = expression.copy_of_root()
    _Reader(columns).alike([root], [want] if want else ())
    return expression.sql(root)


def literal_kind(text: str) -> Kind:
    return next((kind for kind, pattern in _LITERALS.items() if re.fullmatch(pattern, text, re.ASCII)), "text")


def _kind_of(sql_type: str | None) -> str:
    kinds = (kind for kind, pattern in _SQL_TYPES.items() if re.fullmatch(pattern, (sql_type or "ANY").upper()))
    return next(kinds, "other")


def _is_string(node: Node) -> bool:
    return bool(node["class"] == "CONSTANT" and node["literal"]["kind"] == "STRING")


def _arguments(function: Node) -> list[Node]:
    return [argument["expression"] for argument in function.get("arguments", [])]


def _passed_on(node: Node) -> list[Node]:
    """The parts that can become this node's value."""
    if node["type"] == "OPERATOR_COALESCE":
        return list(node["children"])
    if node["class"] == "CASE":
        return [*(check["then_expr"] for check in node["case_checks"]), node["else_expr"]]
    return _arguments(node)[_PASSED_ON.get(name_of(node), slice(0))] if "function_name" in node else []


class _Reader:
    def __init__(self, columns: Columns) -> None:
        self._columns = columns

    def alike(self, nodes: Sequence[Node], accepted: Sequence[Kind] = (), *, ordered: bool = False) -> str:
        """Reads operands that must be of one kind, and gives that kind. `accepted` lists what their place takes."""
        waiting, mentions, strings, kinds = list(nodes), [], [], []
        for node in waiting:
            if "column" in node:
                mentions.append(node)
            elif _is_string(node):
                strings.append(node["literal"].get("text", ""))
            elif parts := _passed_on(node):
                waiting += parts
                ordered |= "function_name" in node and name_of(node) in _ORDERING
                self._others(node, parts)
            else:
                kinds.append(self._kind(node))
        if not mentions:
            return next((kind for kind in kinds if kind != "any"), "text" if strings else "any")
        names = [mention["column"] for mention in mentions]
        need = next((kind for kind in _KINDS if kind in kinds), None) or self._choose(names, strings, accepted, ordered)
        for mention in mentions:
            self._read(mention, need)
        return need

    def _choose(self, names: list[str], strings: list[str], accepted: Sequence[Kind], ordered: bool) -> Kind:
        if len(accepted) == 1:
            return accepted[0]
        spelled = {literal_kind(text) for text in strings}
        if not ordered and ("text" in spelled or len(spelled) > 1):
            return "text"
        if ordered and spelled in ({"moment"}, {"time"}):
            return spelled.pop()
        kinds = {self._columns.kind(name) for name in names}
        if "text" in kinds and (ordered or len(kinds) > 1 or (accepted and "text" not in accepted)):
            kinds = {self._columns.likely_kind(name) for name in names}
        if ordered and len(kinds) > 1:
            kinds.discard("text")
        kind = next(kind for kind in _KINDS if kind in kinds)
        if accepted:
            return kind if kind in accepted else accepted[0]
        return kind if ordered or (len(kinds) == 1 and spelled <= kinds) else "text"

    def _read(self, mention: Node, need: Need) -> None:
        mention["column_names"] = [self._columns.read(mention.pop("column"), need)]

    def _others(self, node: Node, done: Sequence[Node]) -> None:
        """Reads what is left of a node: conditions, sort keys and the like."""
        conditions = [
            node.get("filter"),
            node.get("filter_expr"),
            *(c["when_expr"] for c in node.get("case_checks", [])),
        ]
        sort_keys = list(children([node.get("orders"), node.get("order_bys"), node.get("arg_orders")]))
        for child in children(node):
            if not any(child is each for each in done):
                is_condition = any(child is each for each in conditions)
                self.alike([child], ["boolean"] if is_condition else (), ordered=child in sort_keys)

    def _kind(self, node: Node) -> str:
        parts = list(children(node))
        match node["class"]:
            case "CONSTANT":
                return _kind_of(node["literal"]["kind"].replace("NULL_LITERAL", "ANY"))
            case "COLUMN_REF":
                return _kind_of(CLOCKS.get(node["column_names"][0].lower()))
            case "FUNCTION" | "WINDOW":
                return self._call(node)
            case "CAST":
                return self._cast(node)
            case "COLLATE":
                return self.alike(parts, ["text"])
            case _ if node["type"].startswith("COMPARE_"):
                self.alike(parts, ordered=not _EQUALITY.fullmatch(node["type"]))
            case _ if node["class"] == "CONJUNCTION" or node["type"] == "OPERATOR_NOT":
                for part in parts:
                    self.alike([part], ["boolean"])
            case _ if node["type"] in ("OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL") and "column" in parts[0]:
                self._read(parts[0], "presence")
            case _ if node["type"] in ("ARRAY_EXTRACT", "ARRAY_SLICE"):
                self.alike(parts[:1], ["text"])
                self._others(node, parts[:1])
                return "any"
            case _:
                self._others(node, ())
                return "any"
        return "boolean"

    def _cast(self, node: Node) -> str:
        target = _kind_of(node.get("type_expr", {}).get("type_name"))
        sources: dict[str, list[Kind]] = {kind: [kind] for kind in _KINDS}
        sources |= {"number": ["number", "boolean"], "time": ["time", "moment"]}
        self.alike([node["child"]], ["text"] if node["try_cast"] else sources.get(target, ["text"]))
        return target

    def _call(self, node: Node) -> str:
        name, arguments = name_of(node), _arguments(node)
        self._others(node, arguments)
        if name == "count" and not node["distinct"] and arguments and "column" in arguments[0]:
            self._read(arguments[0], "presence")
            return "number"
        overloads = [
            each
            for each in functions().allowed[name]
            if len(each.parameters) == len(arguments) or (each.varargs and len(each.parameters) < len(arguments))
        ]
        # Each argument narrows the choice for the next, so those of a fixed type go first.
        for at, argument in sorted(enumerate(arguments), key=lambda pair: "column" in pair[1]):
            taken = {_parameter(each, at) for each in overloads}
            accepted: list[Kind] = [] if "any" in taken else [kind for kind in _KINDS if kind in taken]
            kind = self.alike([argument], ["text"] if name in _ON_TEXT else accepted)
            overloads = [each for each in overloads if _parameter(each, at) in (kind, "any")] or overloads
        results = {_kind_of(each.returns) for each in overloads}
        return results.pop() if len(results) == 1 else "any"


def _parameter(overload: Overload, position: int) -> str:
    return _kind_of(overload.parameters[position] if position < len(overload.parameters) else overload.varargs)
