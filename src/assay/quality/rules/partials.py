"""Aggregates of a whole table. Where they can be merged from those of its parts, its rows stay where they lie."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from assay.engine import Engine, Table
from assay.engine.binder import Node, QueryError, attempt, bind, functions, parse, unparse
from assay.engine.expressions import children, name_of

_MERGED_BY = {
    **dict.fromkeys(["count_star", "count", "count_if", "countif", "sum"], "sum"),
    **{name: name for name in ("min", "max", "bool_and", "bool_or")},
}
_MEANS = ("avg", "mean")


def aggregate(engine: Engine, measures: Sequence[str], rows: str, table: Table) -> list[pa.Array]:
    """Gives each measure as an array of one value. `rows` is a FROM clause, in which the table is `t`."""
    if table.is_spread and (partials := Partials(measures)).can_merge(rows, table.schema):
        return partials.merged(engine, attempt(engine, f"{partials.select} {rows}", {"t": []}, t=table).to_arrow())
    return _first_row(attempt(engine, f"{_select(measures)} {rows}", {}, t=table))


class Partials:
    """Splits measures into bare aggregates, which parts of a table or a database compute, and the rest of the SQL.

    With `among`, the aggregates take in only the rows for which that condition is true.
    """

    def __init__(self, measures: Sequence[str], among: str = "true") -> None:
        self._measures = _select(measures)
        self._tree = parse(self._measures)
        self._calls = list(_aggregates(_listed(self._tree)))
        self.others = [name_of(call) for call in self._calls if not _is_simple(call)]
        """The aggregates that cannot be split off, such as `median`."""
        self.aggregates: dict[str, str] = {}
        """The SQL of each, by the name of its column among the parts."""
        types = []
        for at, call in enumerate(self._calls):
            if name_of(call) in _MEANS:
                self.aggregates |= {f"p{at}": _sql(call, among, "sum"), f"n{at}": _sql(call, among, "count")}
            else:  # Arrow lacks some of DuckDB's types
                self.aggregates[f"p{at}"] = _sql(call, among)
                types.append(f"typeof({self.aggregates[f'p{at}']}) AS type{at}")
        self.select = "SELECT " + ", ".join([*(f"{sql} AS {name}" for name, sql in self.aggregates.items()), *types])

    def can_merge(self, rows: str, schema: pa.Schema) -> bool:
        """Tells whether the aggregates of several parts give those of the whole."""
        if self.others or any(call["distinct"] for call in self._calls) or "COLLATE" in self._measures:
            return False
        try:
            bind(f"{self.select} {rows}", t=schema)
        except QueryError:  # dates have a mean, and no sum
            return False
        return True

    def merged(self, engine: Engine, parts: pa.Table) -> list[pa.Array]:
        """Gives the measures. `parts` has a row of `select` for each part. Call it only once."""
        for at, call in enumerate(self._calls):
            (merged,) = _listed(parse(f"SELECT {_merging(name_of(call), at, parts)}"))
            merged["alias"] = call["alias"]
            call.clear()  # This replaces the call where it stands in the tree.
            call.update(merged)
        stored = engine.local.store(parts.schema, parts.to_batches())
        return _first_row(attempt(engine.local, f"{unparse(self._tree)} FROM t", t=stored))


def _select(measures: Sequence[str]) -> str:
    return "SELECT " + ", ".join(f"{sql} AS m{number}" for number, sql in enumerate(measures))


def _first_row(table: Table) -> list[pa.Array]:
    return list(table.to_arrow().to_batches()[0].columns)


def _merging(function: str, at: int, parts: pa.Table) -> str:
    if function not in _MEANS:
        return f"{_MERGED_BY[function]}(p{at})::{parts[f'type{at}'][0]}"
    unit = 10 ** getattr(parts[f"p{at}"].type, "scale", 0)  # whole numbers divide with a single rounding
    return f"sum(p{at}) * {unit} / (sum(n{at}) * {unit})"


def _aggregates(nodes: list[Node]) -> Iterator[Node]:
    for node in nodes:
        if node["class"] == "FUNCTION" and name_of(node) in functions().aggregates:
            yield node
        else:
            yield from _aggregates(list(children(node)))


def _is_simple(call: Node) -> bool:
    return name_of(call) in (*_MERGED_BY, *_MEANS) and len(call["arguments"]) < 2


def _listed(tree: Node) -> list[Node]:
    listed: list[Node] = tree["statements"][0]["node"]["select_list"]
    return listed


def _sql(call: Node, among: str, function: str | None = None) -> str:
    tree = parse(f"SELECT {function or name_of(call)}(1) FILTER (WHERE true AND ({among}))")
    (bare,) = _listed(tree)
    own, *others = bare["filter"]["children"]
    bare["filter"]["children"] = [call["filter"] or own, *others]
    bare.update(arguments=call["arguments"], distinct=call["distinct"])
    if among == "true":
        bare["filter"] = call["filter"]
    return unparse(tree).removeprefix("SELECT ")
