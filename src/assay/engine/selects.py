"""Vets users' queries. Each is one SELECT, which can reach nothing but the tables that it is given."""

import copy
import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from assay.engine.binder import Node, parse, unparse
from assay.engine.expressions import (
    CLOCKS,
    MOST_LEVELS,
    children,
    name_of,
    parsed,
    refuse_expansion,
    too_deep,
    vet_node,
)
from assay.errors import AssayError

MOST_TABLES = 200
"""The most entries that all the FROM clauses of a query may have. Planning takes far longer than their number."""
MOST_ROUNDS = 10_000
MOST_RECURSIVE_ROWS = 10_000_000
"""A recursive query may make this many rows, and as many again for each 100,000 that it reads."""
_ROWS_PER_ALLOWANCE = 100_000

_ONE_SELECT = "A query is one SELECT, such as SELECT id FROM orders WHERE total < 0."
_REFUSED_SOURCES = {"TABLE_FUNCTION": "a table function", "SHOW_REF": "SHOW, DESCRIBE or SUMMARIZE"}
_ONLY_IN_QUERIES = ("SUBQUERY", "STAR", "POSITIONAL_REFERENCE")
_COUNTS = ("count", "count_star", "count_if", "countif", "approx_count_distinct")
_COUNTED_ROUND = "SELECT * FROM (SELECT 1) WHERE nextval('made') > 0 AND (SELECT nextval('rounds') FROM t LIMIT 1) > 0"


def folded(name: str) -> str:
    """Gives a name as DuckDB compares it, which ignores the case of ASCII letters only."""
    return name.encode().lower().decode()


def stand_in(position: int) -> str:
    """Gives the name under which `Select.sql` expects the table at this position of `Select.tables`."""
    return f"table#{position}"


class Select:
    """A query that has been vetted. All names are folded, but for those in `tables`.

    What it says of columns goes by their names alone, and errs on the side of reading and hiding too much.
    """

    def __init__(self, tree: Node) -> None:
        self._tree, self._root = tree, tree["statements"][0]["node"]
        self.tables: list[str] = []
        """The tables that it reads, each once and spelt as in the SQL."""
        self.qualifiers: dict[str, set[str]] = defaultdict(set)
        """The tables that each name before a dot may stand for. A subquery or a CTE stands for none."""
        self.aliases: dict[str, list[Node]] = defaultdict(list)
        self.mentions: list[Node] = []
        self.joined_on: set[str] = set()
        """The columns under USING."""
        self.is_recursive = False
        self.takes_whole_rows = False
        """Whether columns that it does not name may decide its rows, or come out under other names."""
        self.is_merging = False
        """Whether it puts columns under others' names by their positions, as UNION does."""
        self.is_ordered = any(each["type"] == "ORDER_MODIFIER" for each in self._root["modifiers"])
        self._starred: set[str] = set()
        self._sources = 0
        self._query(self._root, frozenset(), 0)
        for expression in children(self._root):
            refuse_expansion(expression)
        in_full = {*map(folded, self.tables)}
        for mention in self.mentions:
            if ".".join(_parts(mention)[:-1]) in in_full:  # A stand-in has no schema.
                del mention["column_names"][:-2]
        if any(folded(each["column"]) in self.qualifiers for each in self.mentions):
            self._starred.update(self.tables)  # It may be a whole row, as in `SELECT o FROM orders o`.

    def columns_of(self, table: str) -> set[str] | None:
        """Names the columns that it may read of a table, which need not have them all. None stands for every column."""
        table = self._as_spelt(table)
        if table in self._starred:
            return None
        return self.joined_on | {name for each in self.mentions if (name := self.column_in(each, table))}

    def column_in(self, mention: Node, table: str) -> str | None:
        """Gives the name of the table's column that a mention may mean."""
        *before, name = _parts(mention)
        meant = self.qualifiers.get(before[-1], ()) if before else ()
        return name if not meant or table in meant or "" in meant else None

    def expressions(self) -> list[tuple[Node, bool]]:
        """Gives copies of its expressions. Beside each is whether it is only listed, and so decides no row."""
        root = self._root
        only_lists = root["type"] == "SELECT_NODE" and not (root["modifiers"] or root["group_expressions"])
        only_lists = only_lists and root["aggregate_handling"] == "STANDARD_HANDLING"
        used = {part for each in self.mentions for part in _parts(each)}
        listed = {id(each) for each in root["select_list"] if folded(each["alias"]) not in used} if only_lists else ()
        return [(copy.deepcopy(each), id(each) in listed) for each in children(root)]

    def shown_in(self, position: int, name: str) -> tuple[set[str] | None, bool]:
        """Names the columns whose cells may show in a column of the result, or gives None if any may.

        It also tells whether that column is one of them as it is, with nothing computed.
        """
        if self.takes_whole_rows or self.is_merging:
            return None, False
        listed = self._root["select_list"]
        has_star = any(each["class"] == "STAR" for each in listed)
        waiting = [_mention_of(name) if has_star else listed[position]]
        shown: set[str] = set()
        is_plain = True
        for node in waiting:  # the list grows as the loop goes on
            if node["class"] == "STAR":
                return None, False
            # A lambda's parameter counts as a column here, since DuckDB may take it for one.
            if node["class"] != "COLUMN_REF" or ".".join(_parts(node)) in CLOCKS.keys() - self.aliases.keys():
                is_plain = False
                is_count = node["class"] == "FUNCTION" and name_of(node) in _COUNTS
                waiting += [] if is_count else children(node)
                continue
            *before, last = _parts(node)
            if not before and last in self.qualifiers:
                return None, False
            for part in {last, *(each for each in before if each not in self.qualifiers or each in self.aliases)}:
                waiting += [] if part in shown else self.aliases.get(part, [])
                shown.add(part)
        return shown, is_plain

    def sql(self) -> str:
        """Prints the tree, so that no comment or bracket of the user's reaches the outer query."""
        return f"({unparse(self._tree)})"

    def setup(self, rows: int) -> str:
        """Gives the statements that must precede `sql`. Their counters fail once a recursion passes its limits."""
        if not self.is_recursive:
            return ""
        most = MOST_RECURSIVE_ROWS * (1 + rows // _ROWS_PER_ALLOWANCE)
        limits = {"rounds": MOST_ROUNDS, "made": most}
        return "".join(f"CREATE TEMP SEQUENCE {name} MAXVALUE {limit}; " for name, limit in limits.items())

    def _query(self, node: Node, ctes: frozenset[str], level: int) -> None:
        """Vets a query, in which the names in `ctes` stand for no table."""
        if level > MOST_LEVELS:
            raise too_deep()
        for entry in node["cte_map"]["map"]:
            cte = entry["value"]
            cte["materialized"] = "CTE_MATERIALIZE_DEFAULT"  # Copies of copies would grow without bound.
            self.is_merging |= bool(cte["aliases"])
            self._query(cte["query_node"], ctes, level + 1)
            self._expressions([cte["key_targets"], cte["payload_aggregates"]], ctes, level)
            ctes |= {folded(entry["key"])}
        match node["type"]:
            case "SELECT_NODE":
                self._select(node, ctes, level)
            case "SET_OPERATION_NODE":
                self.is_merging = True
                for part in node["children"]:
                    self._query(part, ctes, level + 1)
            case "RECURSIVE_CTE_NODE":
                self.is_merging = self.is_recursive = True
                self._query(node["left"], ctes, level + 1)
                self._query(node["right"], ctes | {folded(node["cte_name"])}, level + 1)
                self._expressions(node["key_targets"], ctes, level)
            case _:
                raise AssayError(_ONE_SELECT)
        self._expressions(node["modifiers"], ctes, level)
        if self._starred and _compares_rows(node):
            self.takes_whole_rows = True

    def _select(self, node: Node, ctes: frozenset[str], level: int) -> None:
        if node["sample"]:
            raise _refusal("a sample")
        own = self._source(node["from_table"], ctes, level + 1)
        clauses = {key: part for key, part in node.items() if key not in ("cte_map", "from_table", "modifiers")}
        for each in self._expressions(clauses, ctes, level):
            if each["class"] == "POSITIONAL_REFERENCE":
                self._take_whole(own)
            elif each["class"] == "STAR":
                meant = self.qualifiers.get(folded(each["relation_name"]), own)
                self._starred.update(own & meant)
                is_plain = not (each["columns"] or each["rename_list"] or each["replace_list"])
                if not is_plain or not any(each is item for item in node["select_list"]):
                    self._take_whole(own)

    def _source(self, node: Node, ctes: frozenset[str], level: int) -> set[str]:
        """Vets what follows FROM, and returns the tables that stand there themselves."""
        self._sources += node["type"] != "JOIN"
        if self._sources > MOST_TABLES or level > MOST_LEVELS:
            raise AssayError("The query reads from too many tables and subqueries. Split it up.")
        if node["sample"] or node.get("at_clause"):
            raise _refusal("a sample" if node["sample"] else "AT")
        own: set[str] = set()
        match node["type"]:
            case "BASE_TABLE":
                own = self._table(node, ctes)
            case "JOIN":
                own = self._source(node["left"], ctes, level + 1) | self._source(node["right"], ctes, level + 1)
                self.joined_on.update(map(folded, node["using_columns"]))
                self._expressions([node["condition"], node.get("ranking_expression")], ctes, level, own)
                if node["ref_type"] == "NATURAL":
                    self._take_whole(own)
            case "SUBQUERY":
                self._query(node["subquery"]["node"], ctes, level + 1)
            case "EXPRESSION_LIST":
                self._expressions(node["values"], ctes, level)
            case "EMPTY":
                pass
            case other:
                raise _refusal(_REFUSED_SOURCES.get(other) or other)
        if node["alias"]:
            self.qualifiers[folded(node["alias"])].update(own or {""})
        if node.get("column_name_alias"):
            self._take_whole(own)
        return own

    def _table(self, node: Node, ctes: frozenset[str]) -> set[str]:
        """Points the node at the table's stand-in, so that no name can reach a file or DuckDB's catalog."""
        path = node["qualified_name"]["path"]
        node["alias"] = node["alias"] or path[-1]
        if folded(path[-1]) in ctes and [*map(folded, path[:-1])] in ([], ["recurring"]):
            return set()
        name = self._as_spelt(".".join(path))
        if name not in self.tables:
            self.tables.append(name)
        new = stand_in(self.tables.index(name))
        node.update(table_name=new, schema_name="", catalog_name="", qualified_name={"path": [new]})
        return {name}

    def _expressions(self, part: Any, ctes: frozenset[str], level: int, own: set[str] | None = None) -> list[Node]:
        """Vets the expressions in a part of a query, and lists their nodes but for those of their subqueries."""
        nodes = [each for root in children(part) for each in self._nodes(root, ctes, frozenset(), level + 1)]
        if own and any(each["class"] in ("STAR", "POSITIONAL_REFERENCE") for each in nodes):
            self._take_whole(own)
        return nodes

    def _nodes(self, node: Node, ctes: frozenset[str], variables: frozenset[str], level: int) -> Iterator[Node]:
        variables = vet_node(node, variables, level, also=_ONLY_IN_QUERIES)
        if "column" in node:
            self.mentions.append(node)
        if node["alias"]:
            self.aliases[folded(node["alias"])].append(node)
        if node["class"] == "SUBQUERY":
            inner = node["subquery"]["node"]
            if node["subquery_type"] == "EXISTS" and _is_lone_star(inner):  # It needs no column.
                inner["select_list"] = _statement("SELECT 1")["select_list"]
            self._query(inner, ctes, level + 1)
            self.takes_whole_rows |= _is_lone_star(inner)
        yield node
        for child in children({key: part for key, part in node.items() if key != "subquery"}):
            yield from self._nodes(child, ctes, variables, level + 1)

    def _as_spelt(self, table: str) -> str:
        return next((each for each in self.tables if folded(each) == folded(table)), table)

    def _take_whole(self, tables: set[str]) -> None:
        self._starred.update(tables)
        self.takes_whole_rows = True


@functools.lru_cache(256)
def vet_select(text: str) -> Select:
    """Raises `AssayError` for anything but one SELECT that sees only tables, by their names."""
    tree = parsed(text)
    if tree["error"] or len(tree["statements"]) != 1:
        raise AssayError(_ONE_SELECT)
    select = Select(tree)
    for recursion in list(_recursions(tree)):
        counted = _statement(_COUNTED_ROUND)
        counted["from_table"]["subquery"]["node"] = recursion["right"]
        (rounds,) = (each for each in _all_nodes(counted["where_clause"]) if each["class"] == "SUBQUERY")
        name = recursion["cte_name"]
        rounds["subquery"]["node"]["from_table"].update(table_name=name, qualified_name={"path": [name]})
        recursion["right"] = counted
    select.sql()
    return select


def mentions_in(node: Node) -> list[Node]:
    return [each for each in _all_nodes(node) if "column" in each]


def _all_nodes(node: Node) -> Iterator[Node]:
    return itertools.chain([node], *map(_all_nodes, children(node)))


def _recursions(part: Any) -> Iterator[Node]:
    if isinstance(part, dict) and part.get("type") == "RECURSIVE_CTE_NODE":
        yield part
    if isinstance(part, dict | list):
        for inner in part.values() if isinstance(part, dict) else part:
            yield from _recursions(inner)


def _compares_rows(query: Node) -> bool:
    """Tells whether the query may compare columns that it does not name, as DISTINCT * and GROUP BY 1 do."""
    if query["type"] != "SELECT_NODE":
        return True
    if not any(each["class"] == "STAR" for each in query["select_list"]):
        return False
    keys = children([[each.get("orders") for each in query["modifiers"]], query["group_expressions"]])
    return (
        query["aggregate_handling"] != "STANDARD_HANDLING"
        or any(each["type"] == "DISTINCT_MODIFIER" for each in query["modifiers"])
        or any(each["class"] in ("CONSTANT", "STAR") for each in keys)
    )


def _is_lone_star(query: Node) -> bool:
    listed = query.get("select_list", [])
    return len(listed) == 1 and listed[0]["class"] == "STAR" and not _compares_rows(query)


def _parts(mention: Node) -> list[str]:
    return [*map(folded, mention["column_names"])]


def _mention_of(name: str) -> Node:
    return {"class": "COLUMN_REF", "column_names": [name]}


def _statement(sql: str) -> Node:
    node: Node = parse(sql)["statements"][0]["node"]
    return node


def _refusal(what: str) -> AssayError:
    return AssayError(f"The query may not use {what}. It sees only the tables of its source, by name.")
