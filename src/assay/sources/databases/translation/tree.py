"""Walks DuckDB's syntax tree of an expression, and builds the term for each node from those of its children."""

import copy
import datetime
import functools
import re
from collections.abc import Mapping
from decimal import Decimal

from assay.engine.binder import Node, parse, unparse
from assay.engine.expressions import children, name_of
from assay.sources.databases.dialect import SqlDialect
from assay.sources.databases.terms import SqlTerm, UntranslatableError
from assay.sources.databases.translation import functions, logic
from assay.sources.databases.translation.aggregates import AGGREGATES, Aggregation
from assay.sources.databases.translation.builder import MOST_DIGITS, TermBuilder, computed, constant

_COMPARISONS = {
    "COMPARE_EQUAL": "=",
    "COMPARE_NOTEQUAL": "<>",
    "COMPARE_LESSTHAN": "<",
    "COMPARE_GREATERTHAN": ">",
    "COMPARE_LESSTHANOREQUALTO": "<=",
    "COMPARE_GREATERTHANOREQUALTO": ">=",
}
_OPERATORS: dict[str, functions.Function] = {
    "COMPARE_IN": logic.listed,
    "COMPARE_BETWEEN": logic.between,
    "COMPARE_DISTINCT_FROM": logic.distinct,
    "OPERATOR_IS_NULL": logic.is_null,
    "OPERATOR_NOT": logic.negation,
    "OPERATOR_COALESCE": logic.coalesced,
}
_NEGATED = {
    "COMPARE_NOT_IN": "COMPARE_IN",
    "COMPARE_NOT_BETWEEN": "COMPARE_BETWEEN",
    "COMPARE_NOT_DISTINCT_FROM": "COMPARE_DISTINCT_FROM",
    "OPERATOR_IS_NOT_NULL": "OPERATOR_IS_NULL",
}
_CLOCKS = {
    **dict.fromkeys(["now", "current_timestamp", "get_current_timestamp", "transaction_timestamp"], "TIMESTAMPTZ"),
    **dict.fromkeys(["localtimestamp", "current_localtimestamp"], "TIMESTAMP"),
    **dict.fromkeys(["current_date", "today"], "DATE"),
}
_FOR_CONSTANTS = re.compile(r"to_\w+s|make_(date|timestamp)|chr|pow(er)?|\*\*|\^|sqrt|pi|strptime|last_day|date_add")
"""These functions are not translated, but DuckDB works them out if their arguments are constant."""
_REFUSED = {"WINDOW": "a window function", "SUBQUERY": "a subquery", "COLLATE": "a collation", "LAMBDA": "a lambda"}


@functools.lru_cache(1024)
def _parsed(sql: str) -> Node:
    tree = parse(f"SELECT {sql}")
    if tree["error"]:
        raise UntranslatableError("SQL that cannot be read")
    root: Node = tree["statements"][0]["node"]["select_list"][0]
    return root


@functools.cache
def _bare_query() -> Node:
    return parse("SELECT 1")


def _printed(node: Node) -> str:
    query = copy.deepcopy(_bare_query())
    query["statements"][0]["node"]["select_list"] = [node]
    return unparse(query).removeprefix("SELECT ")


class TreeWalk(TermBuilder):
    def __init__(self, dialect: SqlDialect, now: datetime.datetime, terms: Mapping[str, SqlTerm]) -> None:
        super().__init__(dialect)
        self._now, self._terms = now, terms
        self._lasting = {doubt for term in terms.values() for doubt in term.doubts}

    def defined(self, sql: str, **terms: SqlTerm) -> SqlTerm:
        return TreeWalk(self.dialect, self._now, terms).of(sql)

    def of(self, sql: str) -> SqlTerm:
        return self._walk(_parsed(sql))

    def _walk(self, node: Node) -> SqlTerm:
        if node["class"] == "CONSTANT":
            return _literal(node)
        if self._is_constant(node):
            return computed(_printed(self._with_clock(node)))
        match node["class"]:
            case "COLUMN_REF":
                if (name := ".".join(node["column_names"])) not in self._terms:
                    raise UntranslatableError(f"the value of {name}")
                return self._terms[name]
            case "FUNCTION":
                return self._call(node)
            case "CONJUNCTION":
                return self._conjunction(node)
            case "CASE":
                return self._case(node)
            case "CAST" if node["try_cast"]:
                raise UntranslatableError("TRY_CAST")
            case "CAST":
                limits = [_literal(limit).value for limit in children(node["type_expr"]) if "literal" in limit]
                return functions.cast(self, self._walk(node["child"]), node["type_expr"]["type_name"].lower(), limits)
        return self._operator(node)

    def _operator(self, node: Node) -> SqlTerm:
        operator: str = _NEGATED.get(node["type"]) or node["type"]
        if node["class"] in _REFUSED or (operator not in _COMPARISONS and operator not in _OPERATORS):
            raise UntranslatableError(_REFUSED.get(node["class"], operator.lower().replace("_", " ")))
        operands = [self._walk(child) for child in children(node)]
        if operator in _COMPARISONS:
            return logic.compared(self, _COMPARISONS[operator], *operands)
        term = _OPERATORS[operator](self, *operands)
        return logic.negation(self, term) if node["type"] in _NEGATED else term

    def _conjunction(self, node: Node) -> SqlTerm:
        operator = node["type"].removeprefix("CONJUNCTION_")
        terms: list[SqlTerm] = []
        deciding: list[SqlTerm] = []
        for child in node["children"]:
            term = self._walk(child)
            terms.append(logic.unless(self, term, deciding, self._lasting))
            deciding.append(term if operator == "OR" else logic.negation(self, term))
        return logic.joined(self, operator, terms)

    def _case(self, node: Node) -> SqlTerm:
        conditions: list[SqlTerm] = []
        results = []
        for check in node["case_checks"]:
            condition = logic.unless(self, self._walk(check["when_expr"]), conditions, self._lasting)
            results.append(self._only_if(condition, self._walk(check["then_expr"])))
            conditions.append(condition)
        results.append(logic.unless(self, self._walk(node["else_expr"]), conditions, self._lasting))
        return logic.case(self, conditions, results)

    def _only_if(self, condition: SqlTerm, term: SqlTerm) -> SqlTerm:
        """Lifts a term's doubts where a condition is not true."""
        if self._lasting.issuperset(term.doubts):
            return term
        is_not_true = logic.distinct(self, logic.condition(condition), constant(True))
        return logic.unless(self, term, [is_not_true], self._lasting)

    def _call(self, node: Node) -> SqlTerm:
        name = name_of(node)
        if name not in functions.FUNCTIONS and name not in AGGREGATES:
            raise UntranslatableError(f"the function {name}" if name.isidentifier() else f"the operator {name}")
        given = node.get("arguments", [])
        if node["order_bys"].get("orders") or any(argument.get("name") for argument in given):
            raise UntranslatableError(f"{name} with an order or a named argument")
        arguments = [self._walk(argument["expression"]) for argument in given]
        if name in functions.FUNCTIONS:
            return functions.called(self, name, arguments)
        if len(arguments) > 1:
            raise UntranslatableError(f"{name} with {len(arguments)} arguments")
        picked = logic.condition(self._walk(node["filter"])) if node.get("filter") else constant(True)
        arguments = [self._only_if(picked, argument) for argument in arguments]
        return Aggregation(self, picked).of(name, *arguments, is_distinct=node["distinct"])

    def _clock_type(self, node: Node) -> str | None:
        if node["class"] == "FUNCTION":
            return _CLOCKS.get(name_of(node))
        name = ".".join(node.get("column_names", []))
        return None if name in self._terms else _CLOCKS.get(name.lower())

    def _is_constant(self, node: Node) -> bool:
        if self._clock_type(node):
            return True
        if node["class"] == "FUNCTION":
            if name_of(node) not in functions.FUNCTIONS and not _FOR_CONSTANTS.fullmatch(name_of(node)):
                return False
        elif node["class"] == "COLUMN_REF" or node["class"] in _REFUSED:
            return False
        return all(map(self._is_constant, children(node)))

    def _with_clock(self, node: Node) -> Node:
        """Returns a copy of a tree in which the clock shows the one instant of this translation."""
        root = copy.deepcopy(node)
        waiting = [root]
        for each in waiting:  # the list grows as the loop goes on
            if kind := self._clock_type(each):
                each.clear()
                each.update(_parsed(f"TIMESTAMPTZ '{self._now.isoformat()}'::{kind}"))
            else:
                waiting += children(each)
        return root


def _literal(node: Node) -> SqlTerm:
    """Reads the usual constants without asking DuckDB, since a list may have thousands."""
    kind, text = node["literal"]["kind"], node["literal"].get("text", "")
    if kind in ("STRING", "NULL_LITERAL", "BOOLEAN"):
        return constant({"STRING": text, "BOOLEAN": text.lower() == "true"}.get(kind))
    if kind in ("INTEGER", "NUMERIC") and re.fullmatch(r"-?[0-9]*\.?[0-9]*", text) and len(text) <= MOST_DIGITS:
        return constant(int(text) if kind == "INTEGER" else Decimal(text))
    return computed(_printed(node))
