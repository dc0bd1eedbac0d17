"""A user's SQL expression as two more columns of a flow. It is typed as a rule's is, so it needs the whole table."""

from collections.abc import Callable
from dataclasses import replace

import pyarrow as pa

from assay.engine import Table
from assay.engine.binding import QueryError, attempt, bind
from assay.engine.expressions import vet
from assay.engine.needs import Kind
from assay.errors import AssayError
from assay.jobs.flow import HIDDEN, Flow
from assay.jobs.lineage import PLAIN, UNKNOWN, Notation
from assay.jobs.notation import agreed_typing, read_alike, settled_typing
from assay.jobs.relational import beside
from assay.jobs.step import Outlets
from assay.jobs.wiring import Wiring
from assay.profiling.typed import Hints
from assay.quality.rules.scope import WIDTHS, Scope, settled, source
from assay.quality.rules.typings import KIND_OF
from assay.quality.rules.views import Views
from assay.values.types import Typing

VALUE, UNREADABLE = f"{HIDDEN}value", f"{HIDDEN}unreadable"


def with_expression(
    wiring: Wiring, text: str, want: Kind | None, sql_type: str, build: Callable[[Wiring], Outlets]
) -> Outlets:
    """Builds a step on rows that also have the expression's `VALUE`, and whether it met an `UNREADABLE` cell."""
    rows, expression = wiring.input, vet(text)
    if expression.aggregates:
        raise AssayError("The SQL must give a value for each row. To use an aggregate, write sum(x) OVER ().")

    used, notation = list(filter(None, map(rows.find, expression.columns))), Notation([UNKNOWN])

    def computed(rows: Flow) -> Table:
        # Views read all columns in the origin's notation, unless they are told otherwise.
        is_mixed = any(rows.ways(name) != [rows.origin.hints] for name in rows.names)
        texts = [name for name in used if is_mixed and pa.types.is_string(rows.schema.field(name).type)]
        known = {name: agreed_typing(rows, name) for name in texts}
        scope = Scope(Views(rows.loaded(), rows.context, known))
        sql = scope.sql(expression, want)
        for view in map(settled, scope.needed):
            kind = KIND_OF[view.typing.type]
            if view.column in known and known[view.column].type == "text" and kind in ("number", "moment"):
                _check_forced(rows, view.column, view.typing)
        # A window may look at any row, so one machine takes them all.
        order, split = (" ORDER BY row", {}) if expression.has_window else ("", {"t": list[str]()})
        table, cast = scope.views.scan(scope.read_views), f"TRY_CAST(value AS {sql_type})"
        for width in WIDTHS[WIDTHS.index(scope.width) :]:
            values = f"SELECT {sql} AS value, {scope.unreadable} AS bad, row FROM {source(scope.read_views, width)}"
            kind = bind(values, t=table.schema)[0].type
            is_lost = f"value IS NOT NULL AND {cast} IS NULL"
            if kind == pa.timestamp("ns") and sql_type == "timestamp":
                is_lost = "coalesce(epoch_ns(value) % 1000 <> 0, false)"
            select = f"SELECT {cast}, bad OR ({is_lost}) FROM ({values}){order}"
            try:
                result = attempt(rows.engine, select, split, t=table)
            except QueryError as error:
                if not error.is_overflow or width == WIDTHS[-1]:
                    raise
            else:
                notation.ways = (pa.types.is_string(kind) and _ways_of_text(rows, scope)) or [PLAIN]
                return result
        raise AssertionError

    def marks() -> Table:
        values = computed(rows.part(wiring.when)).rename(added.names)
        numbers = rows.row_numbers(wiring.when) if wiring.when else None
        return (
            values.numbered().select([*added.names, "row"])
            if numbers is None
            else rows.engine.beside([values, numbers])
        )

    kind = computed(rows.then(rows.schema, list)).schema[0].type
    notation.ways = [UNKNOWN]
    added = pa.schema([(VALUE, kind), (UNREADABLE, pa.bool_())])
    widened = beside(rows, added, wiring.blamed(marks), when=wiring.when)
    widened.lineage[VALUE] = replace(rows.made_of(used), notations=(notation,))
    outlets = build(wiring.with_input(widened))
    return {name: flow.map_columns(lambda batch: batch.drop_columns(added.names)) for name, flow in outlets.items()}


def _ways_of_text(rows: Flow, scope: Scope) -> list[Hints]:
    """Text that SQL makes of text keeps its notation."""
    views = (view for view in scope.needed if view.typing.type != "boolean")
    return [way for view in views for way in (rows.ways(view.column) if view.typing.type == "text" else [PLAIN])]


def _check_forced(rows: Flow, column: str, typing: Typing) -> None:
    """For a column that is mostly text, and in which the SQL looks for numbers or dates."""
    own = settled_typing(rows, column, KIND_OF[typing.type])
    if not read_alike(rows, column, typing, typing.in_notation_of(own)):
        raise AssayError(f"The SQL would misread {column!r}. Convert it first, with to-number or to-date.")
