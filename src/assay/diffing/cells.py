"""Compares one column of the rows that go together, cell by cell."""

import sys
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from assay.diffing.columns import ColumnPair, tidy_json
from assay.diffing.partners import of_partners
from assay.engine import Engine, Table

SPELT = pa.schema([("row", pa.int64()), ("l", pa.string()), ("r", pa.string())])
CELLS = pa.schema([*SPELT, ("a", pa.string()), ("b", pa.string())])
"""A changed cell: its row on the left, its text on each side, and the value that each text has, if any."""

_NUMERALS = "-0123456789e"
_EXACT = "DECIMAL(37, 17)"
_LEAST_EXACT_TOLERANCE = 1e-15


def changed_cells(engine: Engine, column: ColumnPair, partners: Table, tolerance: float) -> Table:
    """Gives the `CELLS` that differ between each row on the left and its partner, in the left's order."""
    right = of_partners(engine, column.right.cells, partners)
    both = engine.beside([column.left.cells.rename(["l"]), right, partners])
    (spell_left, spell_right), is_stored_alike = column.spellings, column.is_stored_alike

    def spelt_otherwise(batch: pa.RecordBatch, before: int) -> pa.RecordBatch:
        left, right, partner = batch.columns
        if not is_stored_alike:
            left, right = _in_one_type(left, right) or (spell_left(left), spell_right(right))
        return picked(batch, before, pc.and_(_differ(left, right), partner.is_valid()))

    def picked(batch: pa.RecordBatch, before: int, is_kept: pa.Array) -> pa.RecordBatch:
        at = pc.indices_nonzero(is_kept)
        rows = pc.add(at.cast(pa.int64()), before + 1)
        return pa.record_batch([rows, spell_left(batch["l"].take(at)), spell_right(batch["r"].take(at))], SPELT)

    cells = engine.transform(both, SPELT, spelt_otherwise)
    if not cells.rows and not column.may_differ_in_notation:
        return engine.store(CELLS, [])
    if column.differs_in_notation:
        cells = engine.transform(both, SPELT, lambda batch, before: picked(batch, before, batch[2].is_valid()))
    cells = _of_other_value(engine, column, cells)
    if cells.rows and column.is_json:
        cells = engine.query(f"FROM t WHERE {tidy_json('l')} IS DISTINCT FROM {tidy_json('r')}", {"t": []}, t=cells)
    if cells.rows and tolerance and column.meanings[0].kind == "number":
        cells = engine.query(f"FROM t WHERE NOT {are_close('a', 'b', tolerance)}", {"t": []}, t=cells)
    return cells.cast(CELLS)


def _of_other_value(engine: Engine, column: ColumnPair, cells: Table) -> Table:
    own, other = column.meanings

    def kernel(batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
        values = own.values(batch["l"]), other.values(batch["r"])
        differ = pc.coalesce(pc.not_equal(*values), _differ(batch["l"], batch["r"]))
        return pa.record_batch([*batch.columns, *values], CELLS).filter(differ)

    return engine.transform(cells, CELLS, kernel)


def _differ(left: pa.Array, right: pa.Array) -> pa.Array:
    differ = pc.not_equal(left, right)
    return pc.coalesce(differ, pc.xor(left.is_null(), right.is_null())) if differ.null_count else differ


def _in_one_type(left: pa.Array, right: pa.Array) -> tuple[pa.Array, pa.Array] | None:
    """Casts between two sizes of one exact type, which is far quicker than spelling both. Arrow refuses any loss."""
    if not any(test(left.type) and test(right.type) for test in (pa.types.is_integer, pa.types.is_timestamp)):
        return None
    try:
        return left, right.cast(left.type)
    except pa.ArrowInvalid:
        return None


def are_close(one: str, other: str, tolerance: float) -> str:
    """Writes SQL that is true if two values are numbers of one unit, within the tolerance.

    As floats, 1.01 - 1 would exceed 0.01. So floats decide only where decimals cannot, and only beyond their own error.
    """
    units = (f"ltrim({value}, '{_NUMERALS}')" for value in (one, other))
    numbers = [f"regexp_extract({value}, '^[{_NUMERALS}]*')" for value in (one, other)]
    x, y = (f"try_cast({number} AS DOUBLE)" for number in numbers)
    is_close = f"abs({x} - {y}) + {sys.float_info.epsilon} * greatest(abs({x}), abs({y})) <= {tolerance!r}::DOUBLE"
    if tolerance >= _LEAST_EXACT_TOLERANCE:
        x, y, most = (f"try_cast({number} AS {_EXACT})" for number in [*numbers, f"'{Decimal(repr(tolerance)):f}'"])
        is_close = f"coalesce(abs({x} - {y}) <= {most}, {is_close})"
    return f"coalesce({' = '.join(units)} AND {is_close}, false)"
