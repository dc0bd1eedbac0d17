"""Puts a column of the right table in the order of the left one's rows."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine, Table
from assay.engine.bits import in_bits, viewed
from assay.engine.table import rebatched, size_of
from assay.values.buffers import as_numpy, from_numpy

_MEMORY_SHARE_OF_COLUMN = 0.1
"""Two columns are compared at once, and each is held twice while it is put together."""
_MOST_TEXT_BYTES = 2**31 - 1


def in_left_order(engine: Engine, pairs: Table, rows: int) -> Table:
    """Takes row numbers in `own` and `partner`, and gives the partner of each of the left's rows in turn."""
    if pairs.is_spread or rows * pa.int64().byte_width > engine.memory * _MEMORY_SHARE_OF_COLUMN:
        return engine.sort(pairs, ["own"]).head(rows).select(["partner"])
    partners = np.zeros(rows + 1, np.int64)
    for own, partner in (batch.columns for batch in pairs.batches()):
        partners[as_numpy(own.fill_null(0))] = as_numpy(partner.fill_null(0))
    whole = pa.record_batch([from_numpy(partners[1:], partners[1:] > 0)], ["partner"])
    return engine.store(whole.schema, rebatched([whole]))


def of_partners(engine: Engine, column: Table, partners: Table) -> Table:
    """Gives the column's cell for each of the partners, and null where there is none. It is named `r`."""
    column = column.rename(["r"])
    if not column.is_spread and not partners.is_spread and (cells := _held(engine, column)) is not None:
        return _Gathered(engine, column.schema, cells, partners)
    sql = "SELECT p.row, t.r FROM p LEFT JOIN t ON p.partner = t.row"
    joined = engine.query(sql, {"p": ["partner"], "t": ["row"]}, p=partners.numbered(), t=_for_sql(column).numbered())
    ordered = engine.sort(joined, ["row"]).select(["r"])
    return (
        ordered.cast(column.schema) if pa.types.is_decimal256(column.schema[0].type) else viewed(ordered, column.schema)
    )


def _for_sql(column: Table) -> Table:
    is_too_wide = pa.types.is_decimal256(column.schema[0].type)
    return column.cast(pa.schema([("r", pa.string())])) if is_too_wide else in_bits(column)


def _held(engine: Engine, column: Table) -> pa.Array | None:
    """Reads a column into one array, unless that would take too much of the memory."""
    room = min(engine.memory * _MEMORY_SHARE_OF_COLUMN, _MOST_TEXT_BYTES)
    parts = [pa.nulls(0, column.schema[0].type)]
    for batch in column.batches():
        if (room := room - size_of(batch)) < 0:
            return None
        parts.append(batch[0])
    return pa.concat_arrays(parts)


class _Gathered(Table):
    def __init__(self, engine: Engine, schema: pa.Schema, cells: pa.Array, partners: Table) -> None:
        self._engine, self._cells, self._partners = engine, cells, partners
        self.schema, self.rows = schema, partners.rows

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        def taken(partners: pa.RecordBatch) -> pa.RecordBatch:
            return pa.record_batch([self._cells.take(pc.subtract(partners[0], 1))], self.schema)

        return self._engine.map(taken, self._partners.batches())
