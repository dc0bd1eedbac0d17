"""The user's word on findings: which flagged cells an entry under `dismiss` or `accept` means."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine, Table
from assay.quality.findings.model import Reason
from assay.values.buffers import Bools, as_numpy, from_numpy, trim

_LABELS = pa.schema(dict.fromkeys(["column", "kind", "finding"], pa.string()))


@dataclass(frozen=True)
class CellSelection:
    """Some flagged cells. A part that is None or empty matches any."""

    column: str | None = None
    kind: str | None = None
    values: tuple[str, ...] = ()
    finding: str | None = None
    """The id of a finding."""


def are_selected(selections: Sequence[CellSelection], cells: pa.RecordBatch) -> Bools:
    """Marks the cells that any of the selections means. `cells` has `column`, `kind`, `finding` and `value`."""
    is_selected = np.zeros(len(cells), bool)
    for each in selections:
        matches = np.ones(len(cells), bool)
        for label, wanted in (("column", each.column), ("kind", each.kind), ("finding", each.finding)):
            if wanted is not None:
                matches &= as_numpy(pc.equal(cells[label], wanted).fill_null(False))
        if each.values and matches.any():
            matches &= as_numpy(pc.is_in(trim(cells["value"]), trim(pa.array(each.values))))
        is_selected |= matches
    return is_selected


def is_selected(selections: Sequence[CellSelection], column: str, reason: Reason, value: str) -> bool:
    """Tells whether the selections would mean a cell with this value, if it were flagged for this reason."""
    relevant = [each for each in selections if each.column in (None, column)]
    return bool(relevant and are_selected(relevant, _labels(column, [reason]).append_column("value", [value]))[0])


def without_selected(
    engine: Engine, selections: Sequence[CellSelection], column: str | None, cells: Table, reasons: Sequence[Reason]
) -> Table:
    """Drops the selected cells from those of one column."""
    relevant = [each for each in selections if each.column in (None, column)]
    if not (relevant and cells.rows):
        return cells
    labels = _labels(column, reasons)

    def kept(batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
        labelled = labels.take(batch["reason"]).append_column("value", batch["value"])
        return batch.filter(from_numpy(~are_selected(relevant, labelled)))

    return engine.transform(cells, cells.schema, kept)


def _labels(column: str | None, reasons: Sequence[Reason]) -> pa.RecordBatch:
    rows = [{"column": column, "kind": reason.kind, "finding": reason.finding_id(column)} for reason in reasons]
    return pa.RecordBatch.from_pylist(rows, _LABELS)
