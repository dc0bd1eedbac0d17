"""Applies the suggestions that are safe."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Table
from assay.values.buffers import as_numpy, from_numpy


def fixed_batches(table: Table, cells: Table) -> Iterator[pa.RecordBatch]:
    """The table's rows in order, with the safe suggestions among `cells` in place. An emptied cell is null."""
    columns = ["row", "column", "suggestion"]
    coming = (batch.filter(batch["safe"]).select(columns) for batch in cells.batches([*columns, "safe"]))
    waiting = pa.RecordBatch.from_pylist([], cells.fields(columns))
    done = 0
    for batch in table.batches():
        end = done + len(batch)
        while (not len(waiting) or waiting["row"][-1].as_py() <= end) and (more := next(coming, None)) is not None:
            waiting = pa.concat_batches([waiting, more])
        due = int(np.searchsorted(as_numpy(waiting["row"]), end, side="right"))
        yield _changed(batch, waiting[:due], first_row=done + 1)
        waiting, done = waiting[due:], end


def _changed(batch: pa.RecordBatch, changes: pa.RecordBatch, first_row: int) -> pa.RecordBatch:
    for name in changes["column"].unique().to_pylist():
        own, field = changes.filter(pc.equal(changes["column"], name)), batch.schema.field(name)
        is_changed = np.zeros(len(batch), bool)
        is_changed[as_numpy(own["row"]) - first_row] = True
        values = pc.if_else(pc.equal(own["suggestion"], ""), None, own["suggestion"]).cast(field.type)
        column = pc.replace_with_mask(batch[name], from_numpy(is_changed), values)
        batch = batch.set_column(batch.schema.get_field_index(name), field, column)
    return batch
