"""Applies the suggestions that are safe, or that the rules accept."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine, Table
from assay.engine.table import placed
from assay.quality import listings
from assay.quality.addresses import addressed_fix, addressed_list
from assay.quality.check import find_faults, study_all
from assay.quality.model import TableFix
from assay.quality.safety import safe_cells, storable_cells
from assay.quality.shown_values import Showing
from assay.sources.csv.patch import ChangeQueue
from assay.sources.model import Loaded, ReadContext
from assay.values.buffers import as_numpy, from_numpy

if TYPE_CHECKING:
    from assay.quality.rules import TableRules


class FixedTable:
    """A table with its safe suggestions: the rows once they are applied, and the list of what they change."""

    def __init__(
        self,
        loaded: Loaded,
        context: ReadContext,
        rules: "TableRules | None",
        *,
        values: bool,
        show_sensitive: bool,
        encoding: str | None = None,
    ) -> None:
        """`encoding` is that of the output, if it is not UTF-8."""
        studies = study_all(loaded, context)
        self._loaded, self._engine = loaded, context.engine
        cells = find_faults(loaded, context, studies, rules).cells
        self._flagged = cells.rows
        accepted = [] if rules is None else rules.accepted
        self.changes = safe_cells(context.engine, cells, encoding, accepted)
        if accepted:
            self.changes = storable_cells(context.engine, self.changes, loaded.table.schema)
        self._showing = Showing.of(studies, values=values, sensitive=show_sensitive)

    def fixed(self) -> Table:
        return with_changes(self._engine, self._loaded.table, self.changes)

    def changed(self) -> Table:
        return addressed_list(listings.changed_cells(self.changes, self._showing), self._loaded.places)

    def summary(self) -> TableFix:
        changed, changes = self.changes.rows, listings.changes_by_reason(self._engine, self.changes, self._showing)
        fix = TableFix(**self._loaded.description(), changed=changed, left=self._flagged - changed, changes=changes)
        return addressed_fix(fix, self._loaded.places)


def with_changes(engine: Engine, table: Table, cells: Table) -> Table:
    """Applies the suggestions of `cells`, which are in the order of their rows. An emptied cell becomes null."""
    changes = cells.select(["row", "column", "suggestion"])
    return engine.along(table, lambda _, stretch, before, cells: _Changed(stretch, before, cells), cells=changes)


class _Changed(Table):
    """A stretch of a table. It is changed as it is read, so that no second copy is held."""

    def __init__(self, stretch: Table, before: int, changes: Table) -> None:
        self._stretch, self._before, self._changes = stretch, before, changes
        self.schema, self.rows = stretch.schema, stretch.rows

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        queue = ChangeQueue(self._changes)
        for batch, before in placed(self._stretch.batches(columns), self._before):
            yield _changed(batch, queue.take_until(before + len(batch)), first_row=before + 1)


def _changed(batch: pa.RecordBatch, changes: pa.RecordBatch, first_row: int) -> pa.RecordBatch:
    for name in set(changes["column"].unique().to_pylist()).intersection(batch.schema.names):
        own, field = changes.filter(pc.equal(changes["column"], name)), batch.schema.field(name)
        is_changed = np.zeros(len(batch), bool)
        is_changed[as_numpy(own["row"]) - first_row] = True
        values = pc.if_else(pc.equal(own["suggestion"], ""), None, own["suggestion"]).cast(field.type)
        column = pc.replace_with_mask(batch[name], from_numpy(is_changed), values)
        batch = batch.set_column(batch.schema.get_field_index(name), field, column)
    return batch
