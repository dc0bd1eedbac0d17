"""From suspect values to the cells that hold them."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import BATCH_ROWS, Engine, Table
from assay.quality.findings.model import SUSPECTS, Reason, Suspects
from assay.relations.dependencies import NumberedText
from assay.values.buffers import as_numpy, from_numpy

_VALUES = SUSPECTS.append(pa.field("reason", pa.int64()))
CELLS = _VALUES.insert(0, pa.field("row", pa.int64()))
"""The flagged cells of one column, by row. `reason` is a position in that column's list of reasons."""


def find_cells(engine: Engine, table: Table, name: str, found: Iterable[Suspects]) -> tuple[Table, list[Reason]]:
    """A value that is suspect for several reasons keeps the first. The empty value stands for all missing cells."""
    reasons: list[Reason] = []

    def numbered() -> Iterator[pa.RecordBatch]:
        for suspects in found:
            for batch in filter(len, suspects.batches):
                yield batch.append_column("reason", from_numpy(np.full(len(batch), len(reasons))))
            reasons.append(suspects.reason)

    values, text = engine.store(_VALUES, numbered()), NumberedText(table, value=name)
    if not values.rows:
        return engine.store(CELLS, []), reasons
    if values.rows > BATCH_ROWS:
        held = engine.query("SELECT row, s.* FROM text JOIN suspects s USING (value)", text=text, suspects=values)
        ordered = engine.query("FROM held ORDER BY row, reason", held=held).cast(CELLS)
        return engine.store(CELLS, _first_of_each_row(ordered)), reasons
    listed = _followed_through(pa.concat_batches(list(values.batches())))
    return engine.store(CELLS, engine.map(lambda batch: _look_up(batch, listed), text.batches())), reasons


def _followed_through(suspects: pa.RecordBatch) -> pa.RecordBatch:
    """A suggestion that has a safe fix of its own gives way to that, so that fixing twice changes nothing more."""
    known = suspects.filter(
        from_numpy(as_numpy(pc.index_in(suspects["value"], suspects["value"])) == np.arange(len(suspects)))
    )
    fixes = known.filter(known["safe"])
    further = fixes["suggestion"].take(pc.index_in(suspects["suggestion"], fixes["value"]))
    return suspects.set_column(
        suspects.schema.get_field_index("suggestion"), "suggestion", pc.coalesce(further, suspects["suggestion"])
    )


def _look_up(text: pa.RecordBatch, suspects: pa.RecordBatch) -> pa.RecordBatch:
    positions = pc.index_in(text["value"], suspects["value"])
    return suspects.take(positions.drop_null()).add_column(0, "row", text["row"].filter(positions.is_valid()))


def _first_of_each_row(cells: Table) -> Iterator[pa.RecordBatch]:
    last = 0
    for batch in cells.batches():
        rows = as_numpy(batch["row"])
        yield batch.filter(from_numpy(np.diff(rows, prepend=last) > 0))
        last = rows[-1]


def in_table_order(engine: Engine, columns: Sequence[tuple[str | None, Table, Sequence[Reason]]]) -> Table:
    """The cells of all columns as one table, by row and then in the order given."""
    names = ["row", "column", "value", "kind", "suggestion", "safe"]
    schema = pa.schema(zip(names, [pa.int64(), *[pa.string()] * 4, pa.bool_()], strict=True))

    def named() -> Iterator[pa.RecordBatch]:
        for position, (name, cells, reasons) in enumerate(columns):
            for batch in cells.batches():
                kinds = pa.array([reason.kind for reason in reasons]).take(batch["reason"])
                batch = batch.append_column("column", pa.repeat(pa.scalar(name, pa.string()), len(batch)))
                batch = batch.append_column("kind", kinds).select(names)
                yield batch.append_column("position", from_numpy(np.full(len(batch), position)))

    unsorted = engine.store(schema.append(pa.field("position", pa.int64())), named())
    if not unsorted.rows:
        return unsorted.select(names)
    return engine.query("SELECT * EXCLUDE (position) FROM t ORDER BY row, position", t=unsorted).cast(schema)
