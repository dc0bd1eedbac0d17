"""Works out which type each mention of a column needs, so that text can be read as that type.

In `amount > 0 AND length(amount) < 9` the first needs numbers and the second text, whatever most cells look like.
"""

import re
from collections.abc import Collection, Sequence
from typing import Literal, Protocol

from assay.engine.binder import Node, Overload, functions
from assay.engine.expressions import CLOCKS, Expression, children, name_of
from assay.values.types import Kind

"""A moment is a date or a timestamp."""
Need = Kind | Literal["presence"]
"""`IS NULL` and `count` need only presence: whether a cell has a value."""

_KINDS: tuple[Kind, ...] = ("text", "number", "moment", "time", "boolean")
"""Where operands differ in kind, the one that comes first here wins."""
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
_CAST_FROM: dict[str, list[Kind]] = {
    "number": ["number", "boolean"],
    "moment": ["moment"],
    "time": ["time", "moment"],
    "boolean": ["boolean"],
}
"""The kinds that a column may be read as for a CAST to each kind. For any other CAST it is read as text."""
_ORDERING = {"min", "max", "median", "quantile", "quantile_disc", "greatest", "least"}
_PASSED_ON = {
    **dict.fromkeys([*_ORDERING, "mode", "any_value", "first", "last", "arg_min", "arg_max"], slice(1)),
    **dict.fromkeys(["lag", "lead", "first_value", "last_value", "nth_value"], slice(1)),
    **dict.fromkeys(["greatest", "least", "nullif"], slice(None)),
    "if": slice(1, None),
}
"""These functions return one of their arguments. The slice says which arguments that may be."""
_ON_TEXT = {"||", "concat", "concat_ws", "split_part", "string_agg"}
"""These functions work on text, although DuckDB's catalog says that they take any type."""
_EQUALITY = re.compile(r"COMPARE_(EQUAL|NOTEQUAL|(NOT_)?(IN|DISTINCT_FROM))")


class TypedColumns(Protocol):
    """The columns of the table that an expression runs on."""

    def kind(self, name: str) -> Kind:
        """Returns the column's kind according to its profile."""

    def likely_kind(self, name: str) -> Kind:
        """Returns the kind of most cells, even if so many cells are not of that kind that the profile says text."""

    def read(self, name: str, need: Need) -> str:
        """Returns the name under which the query will find the column, read as needed."""


def typed_sql(expression: Expression, columns: TypedColumns, want: Kind | None = None) -> str:
    """Returns SQL in which each column has the kind that its place needs. `want` is the kind of the whole."""
    root = expression.copy_of_root()
    resolve(root, columns, want)
    return expression.sql(root)


def resolve(root: Node, columns: TypedColumns, want: Kind | None = None) -> None:
    """Points each mention of a column in the tree at what `columns.read` gives for the kind that is needed there."""
    _Resolver(columns).alike([root], [want] if want else ())


def literal_kind(text: str) -> Kind:
    """Returns the kind of value that a quoted text spells, such as "moment" for `2024-01-31`."""
    return next((kind for kind, pattern in _LITERALS.items() if re.fullmatch(pattern, text, re.ASCII)), "text")


def _kind_of(sql_type: str | None) -> str:
    """Returns a `Kind`, or else "interval", "any" or "other"."""
    name = (sql_type or "ANY").upper()
    return next((kind for kind, pattern in _SQL_TYPES.items() if re.fullmatch(pattern, name)), "other")


def _in_order(kinds: Collection[str]) -> list[Kind]:
    return [kind for kind in _KINDS if kind in kinds]


def _is_mention(node: Node) -> bool:
    """Tells whether the node mentions a column of the table, and has not been resolved yet."""
    return "column" in node


def _is_string(node: Node) -> bool:
    return bool(node["class"] == "CONSTANT" and node["literal"]["kind"] == "STRING")


def _arguments(function: Node) -> list[Node]:
    return [argument["expression"] for argument in function.get("arguments", [])]


def _passed_on(node: Node) -> list[Node]:
    """Returns the parts that can become the node's value, such as the branches of a CASE."""
    if node["type"] == "OPERATOR_COALESCE":
        return list(node["children"])
    if node["class"] == "CASE":
        return [*(check["then_expr"] for check in node["case_checks"]), node["else_expr"]]
    if "function_name" in node and name_of(node) in _PASSED_ON:
        return _arguments(node)[_PASSED_ON[name_of(node)]]
    return []


class _Resolver:
    """Walks a syntax tree, and points each mention of a column at the column of the kind that is needed there."""

    def __init__(self, columns: TypedColumns) -> None:
        self._columns = columns

    def alike(self, nodes: Sequence[Node], accepted: Sequence[Kind] = (), *, ordered: bool = False) -> str:
        """Resolves operands that must be of one kind, such as both sides of `=`, and returns that kind.

        `accepted` lists the kinds that their place takes, and is empty if it takes any. They are `ordered` if they are
        compared by size, and not only for equality.
        """
        mentions, strings, kinds = [], [], []
        waiting = list(nodes)
        for node in waiting:  # the list grows as the loop goes on
            if _is_mention(node):
                mentions.append(node)
            elif _is_string(node):
                strings.append(node["literal"].get("text", ""))
            elif parts := _passed_on(node):
                waiting += parts
                if "function_name" in node and name_of(node) in _ORDERING:
                    ordered = True
                self._others(node, parts)
            else:
                kinds.append(self._kind(node))
        if not mentions:
            return next((kind for kind in kinds if kind != "any"), "text" if strings else "any")
        if fixed := _in_order(kinds):
            need = fixed[0]
        else:
            need = self._choose([mention["column"] for mention in mentions], strings, accepted, ordered)
        for mention in mentions:
            self._read(mention, need)
        return need

    def _choose(self, names: list[str], strings: list[str], accepted: Sequence[Kind], ordered: bool) -> Kind:
        """Chooses a kind for columns that meet only each other and quoted texts."""
        if len(accepted) == 1:
            return accepted[0]
        spelled = {literal_kind(text) for text in strings}
        if not ordered and ("text" in spelled or len(spelled) > 1):  # as in `code IN ('1', 'x')`
            return "text"
        if ordered and spelled in ({"moment"}, {"time"}):  # as in `day > '2024-01-31'`
            return spelled.pop()

        kinds = {self._columns.kind(name) for name in names}
        is_text_refused = bool(accepted) and "text" not in accepted
        if "text" in kinds and (ordered or len(kinds) > 1 or is_text_refused):
            kinds = {self._columns.likely_kind(name) for name in names}
        if ordered and len(kinds) > 1:
            kinds.discard("text")
        kind = _in_order(kinds)[0]
        if accepted:
            return kind if kind in accepted else accepted[0]
        all_agree = len(kinds) == 1 and spelled <= kinds
        return kind if ordered or all_agree else "text"

    def _read(self, mention: Node, need: Need) -> None:
        mention["column_names"] = [self._columns.read(mention.pop("column"), need)]

    def _others(self, node: Node, done: Sequence[Node]) -> None:
        """Resolves the children of a node that are not `done`, such as its conditions and sort keys."""
        conditions = [node.get("filter"), node.get("filter_expr")]
        conditions += [check["when_expr"] for check in node.get("case_checks", [])]
        sort_keys = list(children([node.get("orders"), node.get("order_bys"), node.get("arg_orders")]))
        for child in children(node):
            if not any(child is each for each in done):
                is_condition = any(child is each for each in conditions)
                self.alike([child], ["boolean"] if is_condition else (), ordered=child in sort_keys)

    def _kind(self, node: Node) -> str:
        """Resolves the mentions inside a node, and returns the kind of the node's own value."""
        match node["class"]:
            case "CONSTANT":
                return _kind_of(node["literal"]["kind"].replace("NULL_LITERAL", "ANY"))
            case "COLUMN_REF":  # a keyword such as current_date, or a lambda's parameter
                return _kind_of(CLOCKS.get(node["column_names"][0].lower()))
            case "FUNCTION" | "WINDOW":
                return self._call(node)
            case "CAST":
                return self._cast(node)
            case "COLLATE":
                return self.alike(list(children(node)), ["text"])
        return self._operator(node)

    def _operator(self, node: Node) -> str:
        operator = node["type"]
        operands = list(children(node))
        if operator.startswith("COMPARE_"):
            self.alike(operands, ordered=not _EQUALITY.fullmatch(operator))
            return "boolean"
        if node["class"] == "CONJUNCTION" or operator == "OPERATOR_NOT":
            for operand in operands:
                self.alike([operand], ["boolean"])
            return "boolean"
        if operator in ("OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL") and _is_mention(operands[0]):
            self._read(operands[0], "presence")
            return "boolean"
        if operator in ("ARRAY_EXTRACT", "ARRAY_SLICE"):
            self.alike(operands[:1], ["text"])
            self._others(node, operands[:1])
        else:
            self._others(node, ())
        return "any"

    def _cast(self, node: Node) -> str:
        target = _kind_of(node.get("type_expr", {}).get("type_name"))
        self.alike([node["child"]], ["text"] if node["try_cast"] else _CAST_FROM.get(target, ["text"]))
        return target

    def _call(self, node: Node) -> str:
        name = name_of(node)
        arguments = _arguments(node)
        self._others(node, arguments)
        if name == "count" and not node["distinct"] and arguments and _is_mention(arguments[0]):
            self._read(arguments[0], "presence")
            return "number"
        overloads = [each for each in functions().allowed[name] if _takes(each, len(arguments))]
        # Each argument narrows the overloads for the next, so columns, whose kinds are still open, go last.
        for position in sorted(range(len(arguments)), key=lambda position: _is_mention(arguments[position])):
            taken = {"text"} if name in _ON_TEXT else {_parameter(each, position) for each in overloads}
            kind = self.alike([arguments[position]], [] if "any" in taken else _in_order(taken))
            overloads = [each for each in overloads if _parameter(each, position) in (kind, "any")] or overloads
        results = {_kind_of(each.returns) for each in overloads}
        return results.pop() if len(results) == 1 else "any"


def _takes(overload: Overload, arguments: int) -> bool:
    return arguments >= len(overload.parameters) if overload.varargs else arguments == len(overload.parameters)


def _parameter(overload: Overload, position: int) -> str:
    return _kind_of(overload.parameters[position] if position < len(overload.parameters) else overload.varargs)
