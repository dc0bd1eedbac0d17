"""Vets users' SQL, which may be one expression over the columns of one table, and nothing else."""

import copy
import functools
import itertools
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from assay.engine.binder import Node, functions, keywords, parse, unparse
from assay.errors import AssayError, unknown_name

MOST_CHARACTERS = 100_000
MOST_LEVELS = 80
"""DuckDB prints a tree of at most 256 levels of JSON, and a call takes three."""
_MOST_EXPANDED = 200_000
"""The most nodes that an expression may have once DuckDB has expanded its macros."""
_COPIES_PER_MACRO = 3

CLOCKS = {
    **dict.fromkeys(["current_date", "current_timestamp", "localtimestamp"], "TIMESTAMP"),
    **dict.fromkeys(["current_time", "localtime"], "TIME"),
}
"""These keywords parse as columns do. Each is listed with its SQL type."""
_ALLOWED = {"BETWEEN", "CASE", "CAST", "COLLATE", "COLUMN_REF", "COMPARISON", "CONJUNCTION", "CONSTANT", "FUNCTION"}
_ALLOWED |= {"LAMBDA", "OPERATOR", "TYPE", "WINDOW"}
_REFUSED = {"SUBQUERY": "a subquery", "STAR": "* or COLUMNS", "PARAMETER": "a parameter"}
_VARIABLE_HINT = "Only a rules file has variables. Declare each variable under `variables`."
_QUOTE_HINT = "Text goes in 'single quotes', and a column with an unusual name in \"double quotes\"."


@dataclass(frozen=True)
class Expression:
    text: str
    columns: tuple[str, ...]
    """The columns that it mentions, each once and spelt as in the SQL."""
    aggregates: bool
    has_window: bool
    _tree: Node = field(repr=False)

    def copy_of_root(self) -> Node:
        """Returns a tree that the caller may change. A node that mentions a column has its name under `column`."""
        return copy.deepcopy(_select_list(self._tree)[0])

    def sql(self, root: Node | None = None) -> str:
        """Prints the tree, or a changed copy, so that no comment or bracket of the user's reaches the outer query."""
        (statement,) = self._tree["statements"]
        node = {**statement["node"], "select_list": [root] if root else _select_list(self._tree)}
        select = unparse({**self._tree, "statements": [{**statement, "node": node}]})
        return f"({select.removeprefix('SELECT ')})"


@functools.lru_cache(1024)
def vet(text: str) -> Expression:
    """Raises `AssayError` for anything but one expression that sees only its table's columns."""
    tree = parsed(text, before="SELECT ")
    if tree["error"] or not _is_one_expression(tree):
        raise AssayError(f"The SQL must be one expression, such as amount > 0, with no clause or alias. {_QUOTE_HINT}")
    (root,) = _select_list(tree)
    nodes = list(_vetted(root, variables=frozenset(), level=0))
    refuse_expansion(root)
    return Expression(
        text,
        columns=tuple(dict.fromkeys(node["column"] for node in nodes if "column" in node)),
        aggregates=any(node["class"] == "FUNCTION" and name_of(node) in functions().aggregates for node in nodes),
        has_window=any(node["class"] == "WINDOW" for node in nodes),
        _tree=tree,
    )


def parsed(text: str, before: str = "") -> Node:
    """Parses users' SQL, within the limits. The tree may still say `error`, for a statement that is no SELECT."""
    if len(text) > MOST_CHARACTERS or "\0" in text:
        raise AssayError(f"The SQL is plain text of at most {MOST_CHARACTERS:,} characters.")
    if _has_case_as_subject(text):
        raise AssayError("The SQL has a CASE between another CASE and its first WHEN. Write CASE WHEN ... instead.")
    try:
        tree = parse(before + text)
    except RecursionError:
        raise too_deep() from None
    if tree["error"] and tree["error_type"] == "parser":
        hint = _VARIABLE_HINT if "${" in text else _QUOTE_HINT
        raise AssayError(f"The SQL cannot be read: {tree['error_message'].splitlines()[0][:200]}. {hint}")
    return tree


def children(part: Any) -> Iterator[Node]:
    """Yields the expressions directly inside a node, or inside a list of nodes."""
    if not isinstance(part, dict | list):
        return
    for inner in part.values() if isinstance(part, dict) else part:
        if isinstance(inner, dict) and "class" in inner:
            yield inner
        else:
            yield from children(inner)


def name_of(function: Node) -> str:
    return str(function["function_name"]).lower()


def _select_list(tree: Node) -> list[Node]:
    listed: list[Node] = tree["statements"][0]["node"].get("select_list", [])
    return listed


def _is_one_expression(tree: Node) -> bool:
    if len(tree["statements"]) != 1 or len(_select_list(tree)) != 1 or _select_list(tree)[0].get("alias"):
        return False
    statement = tree["statements"][0]["node"]
    return all(statement.get(key) == value for key, value in _bare_statement().items() if key != "select_list")


@functools.cache
def _bare_statement() -> Node:
    statement: Node = parse("SELECT 1")["statements"][0]["node"]
    return statement


def _has_case_as_subject(text: str) -> bool:
    """Finds `CASE CASE ...` without parsing it: the parser would copy the inner CASE for each WHEN."""
    words = [word for word in keywords(text) if word in ("case", "when")]
    return ("case", "case") in itertools.pairwise(words)


def refuse_expansion(node: Node) -> None:
    if _expanded_size(node) > _MOST_EXPANDED:
        raise AssayError("The SQL nests too many calls such as nullif, which repeat their arguments. Split it up.")


def _expanded_size(node: Node) -> int:
    """Estimates the nodes that DuckDB makes of a tree. It copies the arguments of macros and of BETWEEN."""
    copies = node["class"] == "BETWEEN" or (node["class"] == "FUNCTION" and name_of(node) in functions().macros)
    return 1 + (_COPIES_PER_MACRO if copies else 1) * sum(map(_expanded_size, children(node)))


def too_deep() -> AssayError:
    return AssayError(f"The SQL is nested more than {MOST_LEVELS} levels deep. Split it up.")


def _vetted(node: Node, variables: frozenset[str], level: int) -> Iterator[Node]:
    variables = vet_node(node, variables, level)
    yield node
    for child in children(node):
        yield from _vetted(child, variables, level + 1)


def vet_node(node: Node, variables: frozenset[str], level: int, also: Collection[str] = ()) -> frozenset[str]:
    """Refuses a node that is not allowed, and marks one that mentions a column. `also` allows more classes of node.

    `variables` are the parameters of the lambdas around the node, which parse as columns do. It returns those that hold
    inside the node.
    """
    kind = node["class"]
    if level > MOST_LEVELS:
        raise too_deep()
    if kind not in _ALLOWED and kind not in also:
        what = _REFUSED.get(kind, kind.lower().replace("_", " "))
        raise AssayError(f"The SQL may not use {what}. It sees only the columns of its table, by name.")
    if kind in ("FUNCTION", "WINDOW"):
        _vet_function(node)
    elif kind == "LAMBDA" and node["syntax_type"] == "LAMBDA_KEYWORD":
        variables |= {each["column_names"][0].casefold() for each in _references(node["lhs"])}
    elif kind == "COLUMN_REF":
        name = ".".join(node["column_names"])  # nested fields are columns with dots in their names
        if node["column_names"][0].casefold() not in variables and name.casefold() not in CLOCKS:
            node["column"] = name
    return variables


def _references(node: Node) -> list[Node]:
    if node["class"] == "COLUMN_REF":
        return [node]
    return [reference for child in children(node) for reference in _references(child)]


def _vet_function(node: Node) -> None:
    name = name_of(node)
    known = functions()
    if name not in known.allowed:
        if name in known.forbidden:
            raise AssayError(f"The SQL may not use {name}(). It sees only the columns of its table, a row at a time.")
        raise AssayError(f"{unknown_name('SQL function', name, filter(str.isidentifier, known.allowed))} {_QUOTE_HINT}")
    if node.get("schema") or node.get("catalog"):
        raise AssayError(f"Write {name}(x), not x.{name}().")
