"""Evaluates a user's SQL expression for the steps `sql` and `where`.

Its columns are typed as in a rule's `check`, from all their cells, so the rows are stored first.
"""

from collections.abc import Callable
from dataclasses import replace

import pyarrow as pa

from assay.engine import Table
from assay.engine.binder import QueryError, attempt, bind
from assay.engine.expressions import Expression, vet
from assay.errors import AssayError
from assay.jobs.flow import HIDDEN, Flow
from assay.jobs.lineage import PLAIN, UNKNOWN, Notation
from assay.jobs.notation import agreed_typing, read_alike, settled_typing
from assay.jobs.relational import beside
from assay.jobs.step import Outlets
from assay.jobs.wiring import Wiring
from assay.profiling.typed import Hints
from assay.quality.rules.scope import WIDTHS, Scope, Width, settled, source
from assay.quality.rules.views import Views
from assay.values.types import KIND_OF, Kind, Typing

VALUE = f"{HIDDEN}value"
UNREADABLE = f"{HIDDEN}unreadable"


def with_expression(
    wiring: Wiring, text: str, want: Kind | None, sql_type: str, build: Callable[[Wiring], Outlets]
) -> Outlets:
    """Calls `build` on rows with two more columns, and drops them from its outlets.

    `VALUE` is the expression's result as `sql_type`. `UNREADABLE` is true where a cell did not fit its column's type,
    or the result did not fit `sql_type`.
    """
    rows = wiring.input
    expression = vet(text)
    if expression.aggregates:
        raise AssayError("The SQL must give a value for each row. To use an aggregate, write sum(x) OVER ().")
    used = list(filter(None, map(rows.find, expression.columns)))

    # A trial on no rows validates the SQL, and tells the type of its result.
    trial, _ = _evaluate(rows.then(rows.schema, list), expression, used, want, sql_type)
    added = pa.schema([(VALUE, trial.schema[0].type), (UNREADABLE, pa.bool_())])
    notation = Notation([UNKNOWN])

    def compute() -> Table:
        values, notation.ways = _evaluate(rows.part(wiring.when), expression, used, want, sql_type)
        values = values.rename(added.names)
        if wiring.when:
            return rows.engine.beside([values, rows.row_numbers(wiring.when)])
        return values.numbered().select([*added.names, "row"])

    widened = beside(rows, added, wiring.blamed(compute), when=wiring.when)
    widened.lineage[VALUE] = replace(rows.made_of(used), notations=(notation,))
    outlets = build(wiring.with_input(widened))
    return {name: flow.drop(added.names) for name, flow in outlets.items()}


def _evaluate(
    rows: Flow, expression: Expression, used: list[str], want: Kind | None, sql_type: str
) -> tuple[Table, list[Hints]]:
    """Returns each row's value and whether it is unreadable, and the ways in which the values write numbers."""
    known = _own_typings(rows, used)
    scope = Scope(Views(rows.loaded(), rows.context, known))
    sql = scope.sql(expression, want)
    for view in map(settled, scope.needed):
        if view.column in known and known[view.column].type == "text":
            _refuse_misreading(rows, view.column, view.typing)
    # A window may look at any row, so its query cannot be split over a cluster.
    order, split = (" ORDER BY row", {}) if expression.has_window else ("", {"t": list[str]()})
    table = scope.views.scan(scope.read_views)
    cast = f"TRY_CAST(value AS {sql_type})"

    def run(width: Width) -> tuple[Table, list[Hints]]:
        values = f"SELECT {sql} AS value, {scope.unreadable} AS bad, row FROM {source(scope.read_views, width)}"
        kind = bind(values, t=table.schema)[0].type
        is_lost = f"value IS NOT NULL AND {cast} IS NULL"
        if kind == pa.timestamp("ns") and sql_type == "timestamp":
            is_lost = "coalesce(epoch_ns(value) % 1000 <> 0, false)"
        result = attempt(rows.engine, f"SELECT {cast}, bad OR ({is_lost}) FROM ({values}){order}", split, t=table)
        return result, _ways_of_text(rows, scope) if pa.types.is_string(kind) else [PLAIN]

    # Narrow numbers are faster, so wider ones are tried only after an overflow.
    for width in WIDTHS[WIDTHS.index(scope.width) : -1]:
        try:
            return run(width)
        except QueryError as error:
            if not error.is_overflow:
                raise
    return run(WIDTHS[-1])


def _own_typings(rows: Flow, columns: list[str]) -> dict[str, Typing]:
    """Types the text columns if any has a notation of its own. Views would read them all in that of the source."""
    if all(rows.ways(name) == [rows.origin.hints] for name in rows.names):
        return {}
    return {name: agreed_typing(rows, name) for name in columns if pa.types.is_string(rows.type_of(name))}


def _ways_of_text(rows: Flow, scope: Scope) -> list[Hints]:
    """Text that SQL makes from text keeps its notation. Text made from typed values is plain."""
    ways = []
    for view in scope.needed:
        if view.typing.type == "text":
            ways += rows.ways(view.column)
        elif view.typing.type != "boolean":
            ways.append(PLAIN)
    return ways or [PLAIN]


def _refuse_misreading(rows: Flow, column: str, typing: Typing) -> None:
    """Stops if the SQL would read the numbers or dates of a mostly textual column in another notation than its own."""
    kind = KIND_OF[typing.type]
    if kind not in ("number", "moment"):
        return
    own = settled_typing(rows, column, kind)
    if not read_alike(rows, column, typing, typing.in_notation_of(own)):
        raise AssayError(f"The SQL would misread {column!r}. Convert it first, with to-number or to-date.")
