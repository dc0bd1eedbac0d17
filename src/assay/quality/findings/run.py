"""Runs every detector on a table."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine, Table
from assay.profiling.column import ColumnStudy
from assay.quality.findings import absent
from assay.quality.findings.cells import CELLS, find_cells, in_table_order
from assay.quality.findings.column import Column
from assay.quality.findings.model import Dismissal, Flags, Reason, Suspects
from assay.quality.findings.summary import findings_of, score
from assay.quality.model import ColumnScore
from assay.sources import ReadContext
from assay.values.buffers import as_numpy, from_numpy, trim

_DETECTORS = ()


def flag_cells(
    table: Table,
    studies: Sequence[ColumnStudy],
    context: ReadContext,
    *,
    duplicate_rows: int,
    dismissed: Sequence[Dismissal] = (),
) -> Flags:
    """`studies` covers all columns, in order."""
    engine = context.engine
    customary = absent.customary_placeholders(studies, table.rows)
    found: list[tuple[str | None, Table, Sequence[Reason]]] = []
    for done, study in enumerate(studies, 1):
        column = Column(table, study)
        cells, reasons = find_cells(engine, table, column.name, _suspects(column, customary))
        found.append((column.name, cells, reasons))
        context.progress("Looking for wrong cells", done, len(studies) + 1)
    found.insert(0, (None, engine.store(CELLS, []), []))

    kept = [(name, _without(engine, dismissed, name, cells, reasons), reasons) for name, cells, reasons in found]
    repeats, *flagged = (cells.rows for _, cells, _ in kept)
    size = table.rows * len(studies)
    return Flags(
        cells=in_table_order(engine, kept),
        findings=sorted((finding for each in kept for finding in findings_of(*each)), key=lambda each: -each.count),
        columns=[
            ColumnScore(column.name, column.type, column.class_, count, score(table.rows - count, table.rows))
            for column, count in zip((study.profile for study in studies), flagged, strict=True)
        ],
        score=score((size - sum(flagged)) * (table.rows - repeats), size * table.rows),
        dismissed=sum(cells.rows for _, cells, _ in found) - repeats - sum(flagged),
    )


def _suspects(column: Column, customary: frozenset[str]) -> Iterator[Suspects]:
    if column.filled:
        yield from absent.find(column, customary)
        for detector in _DETECTORS:
            yield from detector.find(column)


def _without(
    engine: Engine, dismissed: Sequence[Dismissal], name: str | None, cells: Table, reasons: Sequence[Reason]
) -> Table:
    def kept(batch: pa.RecordBatch) -> pa.RecordBatch:
        is_dismissed = np.zeros(len(batch), bool)
        for each in relevant:
            matches = np.array([each.kind in (None, reason.kind) for reason in reasons])[as_numpy(batch["reason"])]
            if each.values:
                matches &= as_numpy(pc.is_in(trim(batch["value"]), trim(pa.array(each.values))))
            is_dismissed |= matches
        return batch.filter(from_numpy(~is_dismissed))

    relevant = [each for each in dismissed if each.column in (None, name)]
    return engine.store(CELLS, map(kept, cells.batches())) if relevant else cells
