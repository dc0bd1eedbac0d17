"""Puts a column of the right table in the order of the left one's rows."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import BATCH_ROWS, Engine, Table
from assay.engine.bits import in_bits, viewed
from assay.engine.codes import as_codes, has_few_values
from assay.engine.table import decoded, in_groups, rebatched, size_of
from assay.values.buffers import Ints, as_numpy, from_numpy

_MEMORY_SHARE_OF_COLUMN = 0.05
"""Two columns are compared at once, and each is held twice while it is put together."""
_MOST_BYTES_AT_ONCE = 1 << 30
"""An Arrow array of text ends at 2 GB."""


def as_partners(engine: Engine, numbers: Ints) -> Table:
    """Takes the partner of each of the left's rows in turn, with 0 for none."""
    whole = pa.record_batch([from_numpy(numbers, numbers > 0)], ["partner"])
    return engine.store(whole.schema, rebatched([whole]))


def of_partners(engine: Engine, column: Table, partners: Table) -> Table:
    """Gives the column's cell for each of the partners, and null where there is none. It is named `r`."""
    column = column.rename(["r"])
    if column.is_spread or partners.is_spread:
        return _shuffled(engine, column, partners)
    taken: list[Table] = []
    ends = [0]
    for batches in in_groups(column.batches(), _room(engine), size_of):
        cells = pa.concat_arrays([batch[0] for batch in batches])
        batches.clear()
        if len(cells) == column.rows:
            return _Taken(engine, cells, partners)
        taken.append(_taken_from(engine, cells, ends[-1], partners))
        ends.append(ends[-1] + len(cells))
    return _Merged(column.schema, taken, ends, partners)


def _room(engine: Engine) -> int:
    return min(int(engine.memory * _MEMORY_SHARE_OF_COLUMN), _MOST_BYTES_AT_ONCE)


def _shuffled(engine: Engine, column: Table, partners: Table) -> Table:
    is_too_wide = pa.types.is_decimal256(column.schema[0].type)  # for DuckDB
    cells = column.cast(pa.schema([("r", pa.string())])) if is_too_wide else in_bits(column)
    sql = "SELECT p.row, t.r FROM p LEFT JOIN t ON p.partner = t.row"
    joined = engine.query(sql, {"p": ["partner"], "t": ["row"]}, p=partners.numbered(), t=cells.numbered())
    ordered = engine.sort(joined, ["row"]).select(["r"])
    return ordered.cast(column.schema) if is_too_wide else viewed(ordered, column.schema)


def _taken_from(engine: Engine, stretch: pa.Array, before: int, partners: Table) -> Table:
    """Stores, for each batch of partners, a batch with the cells of those that lie in one stretch of the column."""
    schema = pa.schema([("r", stretch.type)])

    def kernel(batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
        positions = as_numpy(batch[0].fill_null(0)) - before - 1
        return pa.record_batch([stretch.take(positions[positions.view(np.uint64) < len(stretch)])], schema)

    return engine.transform(partners, schema, kernel)


class _Taken(Table):
    """The partners' cells of a column that is in memory."""

    def __init__(self, engine: Engine, cells: pa.Array, partners: Table) -> None:
        self._engine, self._cells, self._partners = engine, cells, partners
        self.schema, self.rows = pa.schema([("r", cells.type)]), partners.rows
        if len(cells) > BATCH_ROWS and cells.type == pa.string() and has_few_values(cells[:BATCH_ROWS]):
            self._cells = as_codes(cells)  # Codes stay in the processor's cache, where the texts would not.

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        def taken(partners: pa.RecordBatch) -> pa.RecordBatch:
            return decoded(pa.record_batch([self._cells.take(pc.subtract(partners[0], 1))], ["r"]))

        return self._engine.map(taken, self._partners.batches())


class _Merged(Table):
    """The partners' cells of a column that was read in stretches. `ends` has 0, and the last row of each stretch."""

    def __init__(self, schema: pa.Schema, taken: Sequence[Table], ends: Sequence[int], partners: Table) -> None:
        self._taken, self._ends, self._partners = taken, np.array(ends), partners
        self.schema, self.rows = schema, partners.rows

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        streams = [table.batches() for table in self._taken]
        for partners in self._partners.batches():
            stretches = self._ends.searchsorted(as_numpy(partners[0].fill_null(0))).astype(np.uint16)
            lacking, *counts = np.bincount(stretches, minlength=len(self._ends))
            parts = [next(stream)[0] for stream in itertools.compress(streams, counts)]
            places = np.empty(len(stretches), np.int64)
            places[stretches.argsort(kind="stable")] = np.arange(len(stretches))
            cells = pa.concat_arrays([pa.nulls(lacking, self.schema[0].type), *parts])
            yield pa.record_batch([cells.take(places)], self.schema)
