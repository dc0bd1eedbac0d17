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
    select = "SELECT " + ", ".join(f"{sql} AS m{number}" for number, sql in enumerate(measures))
    merged = _in_two_steps(engine, select, rows, table) if table.is_spread else None
    result = merged or attempt(engine, f"{select} {rows}", {}, t=table)
    return list(result.to_arrow().to_batches()[0].columns)


def _in_two_steps(engine: Engine, select: str, rows: str, table: Table) -> Table | None:
    """Aggregates each part, and then merges the parts. It gives None if some aggregate cannot be merged."""
    tree = parse(select)
    calls = list(_aggregates(_listed(tree)))
    if not all(map(_can_merge, calls)) or "COLLATE" in select:
        return None
    partials = []
    for at, call in enumerate(calls):
        if name_of(call) in _MEANS:
            partials += [f"{_sql(call, 'sum')} AS p{at}", f"{_sql(call, 'count')} AS n{at}"]
        else:  # Arrow lacks some of DuckDB's types
            partials += [f"{_sql(call)} AS p{at}", f"typeof({_sql(call)}) AS type{at}"]
    sql = f"SELECT {', '.join(partials)} {rows}"
    try:
        bind(sql, t=table.schema)
    except QueryError:  # dates have a mean, and no sum
        return None
    parts = attempt(engine, sql, {"t": []}, t=table).to_arrow()
    for at, call in enumerate(calls):
        (merged,) = _listed(parse(f"SELECT {_merging(name_of(call), at, parts)}"))
        merged["alias"] = call["alias"]
        call.clear()  # This replaces the call where it stands in the tree.
        call.update(merged)
    return attempt(engine.local, f"{unparse(tree)} FROM t", t=engine.local.store(parts.schema, parts.to_batches()))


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


def _can_merge(call: Node) -> bool:
    return name_of(call) in (*_MERGED_BY, *_MEANS) and not call["distinct"] and len(call["arguments"]) < 2


def _listed(tree: Node) -> list[Node]:
    listed: list[Node] = tree["statements"][0]["node"]["select_list"]
    return listed


def _sql(call: Node, function: str | None = None) -> str:
    tree = parse(f"SELECT {function or name_of(call)}(1)")
    (bare,) = _listed(tree)
    bare.update(arguments=call["arguments"], filter=call["filter"])
    return unparse(tree).removeprefix("SELECT ")
