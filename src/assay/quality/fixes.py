"""Applies the suggestions that are safe."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Table
from assay.quality import listings
from assay.quality.check import dismissals, find_faults, study_all
from assay.quality.model import TableFix
from assay.quality.showing import Showing
from assay.sources.model import Loaded, ReadContext, Stream
from assay.values.buffers import as_numpy, from_numpy

if TYPE_CHECKING:
    from assay.quality.rules import TableRules


class Fixing:
    """A table's flagged cells, and what follows from them."""

    def __init__(
        self, loaded: Loaded, context: ReadContext, rules: "TableRules | None", *, values: bool, show_sensitive: bool
    ) -> None:
        studies = study_all(loaded, context)
        self._loaded, self._engine = loaded, context.engine
        self._cells = find_faults(loaded, context, studies, dismissals(rules)).cells
        self._showing = Showing.of(studies, values=values, sensitive=show_sensitive)

    def rows(self) -> Stream:
        return Stream(self._loaded.table.schema, fixed_batches(self._loaded.table, self._cells))

    def changes(self) -> Stream:
        return Stream(listings.CHANGES, listings.changed_cells(self._cells, self._showing))

    def summary(self) -> TableFix:
        changes = listings.changes_by_reason(self._engine, self._cells, self._showing)
        changed = sum(change.count for change in changes)
        return TableFix(**self._loaded.description(), changed=changed, left=self._cells.rows - changed, changes=changes)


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
