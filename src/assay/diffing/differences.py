"""Every row and cell at which two loaded tables differ."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from assay.diffing.cells import changed_cells
from assay.diffing.columns import ColumnPair
from assay.diffing.rows import ROWS, Unmatched, in_order, match_keys, rows_where, side_by_side
from assay.diffing.whole_rows import unmatched_rows
from assay.engine import Engine, Table
from assay.phrases import counted
from assay.progress import Progress
from assay.values.conversion import filled_text


@dataclass(frozen=True)
class Differences:
    unmatched: Unmatched
    changed: Table
    """The rows on the left that have a changed cell, in order."""
    cells: dict[str, Table]
    """The changed cells of each column that has some."""
    repeated_keys: int = 0
    null_keys: int = 0


def find_differences(
    engine: Engine, columns: Sequence[ColumnPair], key: Sequence[str], tolerance: float, progress: Progress
) -> Differences:
    stage = f"Comparing {columns[0].left.loaded.name}"
    progress(stage, 0, len(columns) + 1)
    if not key:
        unmatched = _without_empty(engine, columns, unmatched_rows(engine, columns, tolerance))
        return Differences(unmatched, engine.store(ROWS, []), {})
    rows = match_keys(engine, *side_by_side(engine, [each.by_value(engine) for each in columns if each.name in key]))

    def compared(column: ColumnPair) -> Table:
        return changed_cells(engine, column, rows.partners, tolerance)

    others = [column for column in columns if column.name not in key]
    others.sort(key=lambda column: column.right.type != pa.string())  # The slowest go first, so that no core waits.
    cells = {}
    for done, (column, changed) in enumerate(zip(others, engine.overlap(compared, others), strict=True), len(key) + 1):
        progress(stage, done, len(columns) + 1)
        if changed.rows:
            cells[column.name] = changed
    cells = {column.name: cells[column.name] for column in columns if column.name in cells}
    crowded = unmatched_rows(engine, columns, tolerance, rows.crowded, key)
    unmatched = Unmatched(*(in_order(engine, side) for side in zip(rows.alone, crowded, strict=True)))
    if rows.null_keys:
        unmatched = _without_empty(engine, columns, unmatched)
    return Differences(unmatched, _rows_of(engine, list(cells.values())), cells, rows.repeated_keys, rows.null_keys)


def _without_empty(engine: Engine, columns: Sequence[ColumnPair], unmatched: Unmatched) -> Unmatched:
    """Leaves out rows without any value if the other side is a CSV file or a sheet, whose reader skips them."""
    if columns[0].has_null:
        return unmatched
    kept = []
    for side, rows in zip(columns[0].sides, unmatched, strict=True):
        if rows.rows and not side.format.is_grid:
            cells = engine.rows_at(side.loaded.table, rows)
            numbered = engine.beside([rows, cells.rename([f"c{at}" for at in range(len(cells.schema))])])
            rows = rows_where(engine, numbered, "row", _has_a_value)
            if empty := numbered.rows - rows.rows:
                note = "without any value, which the other side would skip as empty, did not count"
                side.loaded.log.notes.append(f"{counted(empty, 'row')} {note}.")
        kept.append(rows)
    return Unmatched(*kept)


def _has_a_value(numbered: pa.RecordBatch) -> pa.Array:
    return functools.reduce(pc.or_, (filled_text(cells).is_valid() for cells in numbered.columns[1:]))


def _rows_of(engine: Engine, cells: Sequence[Table]) -> Table:
    rows = [each.select(["row"]) for each in cells]
    if len(rows) < 2:
        return rows[0] if rows else engine.store(ROWS, [])
    return in_order(engine, [engine.query("SELECT DISTINCT row FROM t", {"t": ["row"]}, t=engine.chain(rows))])
