"""Applies the suggestions that are safe."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine, Table
from assay.engine.table import placed
from assay.quality import listings
from assay.quality.check import dismissals, find_faults, study_all
from assay.quality.model import TableFix
from assay.quality.showing import Showing
from assay.sources.model import Loaded, ReadContext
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
        cells = find_faults(loaded, context, studies, dismissals(rules)).cells
        self._flagged, self._safe = cells.rows, safe_cells(context.engine, cells)
        self._showing = Showing.of(studies, values=values, sensitive=show_sensitive)

    def fixed(self) -> Table:
        return with_changes(self._engine, self._loaded.table, self._safe)

    def changed(self) -> Table:
        return listings.changed_cells(self._safe, self._showing)

    def summary(self) -> TableFix:
        changed, changes = self._safe.rows, listings.changes_by_reason(self._engine, self._safe, self._showing)
        return TableFix(**self._loaded.description(), changed=changed, left=self._flagged - changed, changes=changes)


def safe_cells(engine: Engine, cells: Table) -> Table:
    return engine.transform(cells, cells.schema, lambda batch, _: batch.filter(batch["safe"]))


def with_changes(engine: Engine, table: Table, cells: Table) -> Table:
    """The table with the suggestions of `cells`, which are in order, in place. An emptied cell is null."""
    changes = cells.select(["row", "column", "suggestion"])
    return engine.along(table, lambda _, stretch, before, cells: _Changed(stretch, before, cells), cells=changes)


class _Changed(Table):
    """A stretch of a table. It is changed as it is read, so that no second copy is held."""

    def __init__(self, stretch: Table, before: int, changes: Table) -> None:
        self._stretch, self._before, self._changes = stretch, before, changes
        self.schema, self.rows = stretch.schema, stretch.rows

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        coming, waiting = self._changes.batches(), pa.RecordBatch.from_pylist([], self._changes.schema)
        for batch, before in placed(self._stretch.batches(columns), self._before):
            end = before + len(batch)
            while (not len(waiting) or waiting["row"][-1].as_py() <= end) and (more := next(coming, None)):
                waiting = pa.concat_batches([waiting, more])
            due = int(np.searchsorted(as_numpy(waiting["row"]), end, side="right"))
            yield _changed(batch, waiting[:due], first_row=before + 1)
            waiting = waiting[due:]


def _changed(batch: pa.RecordBatch, changes: pa.RecordBatch, first_row: int) -> pa.RecordBatch:
    for name in set(changes["column"].unique().to_pylist()).intersection(batch.schema.names):
        own, field = changes.filter(pc.equal(changes["column"], name)), batch.schema.field(name)
        is_changed = np.zeros(len(batch), bool)
        is_changed[as_numpy(own["row"]) - first_row] = True
        values = pc.if_else(pc.equal(own["suggestion"], ""), None, own["suggestion"]).cast(field.type)
        column = pc.replace_with_mask(batch[name], from_numpy(is_changed), values)
        batch = batch.set_column(batch.schema.get_field_index(name), field, column)
    return batch
