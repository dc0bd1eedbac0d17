"""A user's SQL expression as two more columns of a flow. It is typed as a rule's is, so it needs the whole table."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import pyarrow as pa

from assay.engine import Table
from assay.engine.binding import QueryError, attempt
from assay.engine.expressions import vet
from assay.engine.needs import Kind
from assay.errors import AssayError
from assay.jobs.step import Outlets
from assay.jobs.typed import IN_A_JOB
from assay.jobs.wiring import Wiring
from assay.quality.rules.scope import WIDTHS, Scope, settled, source
from assay.quality.rules.views import Views

VALUE, UNREADABLE = "\0value", "\0unreadable"


def with_expression(
    wiring: Wiring, text: str, want: Kind | None, sql_type: str, build: Callable[[Wiring], Outlets]
) -> Outlets:
    """Builds a step on rows that also have the expression's `VALUE`, and whether it met an `UNREADABLE` cell."""
    rows, expression = wiring.input, vet(text)
    if expression.aggregates:
        raise AssayError("The SQL must give a value for each row. To use an aggregate, write sum(x) OVER ().")

    def computed(table: Table) -> Table:
        scope = Scope(Views(replace(rows.origin, table=table), rows.context))
        sql = scope.sql(expression, want)
        for view in scope.needed:
            try:
                settled(view)
            except AssayError as error:
                raise AssayError(f"{error} {IN_A_JOB}") from None
        order = " ORDER BY row" if expression.has_window else ""
        for width in WIDTHS[WIDTHS.index(scope.width) :]:
            select = f"SELECT {sql}::{sql_type}, {scope.unreadable} FROM {source(scope.read_views, width)}{order}"
            try:
                return attempt(rows.engine, select, t=scope.views.scan(scope.read_views))
            except QueryError as error:
                if not error.is_overflow or width == WIDTHS[-1]:
                    raise
        raise AssertionError

    kind = computed(rows.engine.store(rows.schema, ())).schema[0].type
    schema = pa.schema([*rows.schema, (VALUE, kind), (UNREADABLE, pa.bool_())])

    def produce() -> Iterator[pa.RecordBatch]:
        results = wiring.blamed(computed)(rows.table()).batches()
        waiting = pa.RecordBatch.from_pylist([], pa.schema([schema[-2], schema[-1]]))
        for batch in rows.table().batches():
            while len(waiting) < len(batch):
                waiting = pa.concat_batches([waiting, pa.record_batch(next(results).columns, waiting.schema)])
            yield pa.record_batch([*batch.columns, *waiting.slice(0, len(batch)).columns], schema)
            waiting = waiting.slice(len(batch))

    def without_own_columns(batch: pa.RecordBatch) -> pa.RecordBatch:
        return batch.drop_columns([VALUE, UNREADABLE])

    outlets = build(wiring.with_input(rows.then(schema, produce)))
    return {name: flow.map(without_own_columns) for name, flow in outlets.items()}
