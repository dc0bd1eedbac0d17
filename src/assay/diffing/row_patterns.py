"""Says what some rows have in common that few others do, such as that all missing ones have an `id` of 9001 or more.

The first rows suggest a few columns, and only those are read whole.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.diffing.model import RowPattern
from assay.engine import Engine, Table
from assay.quality.key_words import literal
from assay.values.buffers import Ints
from assay.values.conversion import filled_text, typed
from assay.values.counted import as_text
from assay.values.masking import Mask
from assay.values.types import Typing

FEWEST_ROWS = 3
"""Fewer rows than this have too much in common by chance."""
_MOST_COLUMNS_READ = 4
_MOST_SHARE = 0.5
"""A range that holds more of the other rows than this says little."""
_MOST_CHANCE = 1e-3
"""Rows that were picked at random would fall in so narrow a range of some column less often than this."""
_NUMBERS, _MOMENTS = ("integer", "decimal"), ("date", "timestamp")


class FirstRows(NamedTuple):
    own: pa.RecordBatch
    """The first of the rows in question."""
    of_table: pa.RecordBatch
    overlap: int
    """How many of the table's first rows are rows in question."""


@dataclass(frozen=True)
class _Range:
    """The values of one column from `low` to `high`. If both are null, it holds the empty cells."""

    column: str
    typing: Typing
    low: pa.Scalar
    high: pa.Scalar

    @classmethod
    def of(cls, rows: pa.RecordBatch, column: str, typing: Typing) -> "_Range | None":
        """Gives None if only some of the cells are values, or if their order means nothing, as that of categories."""
        cells = _values(rows, column, typing)
        low, high = pc.min_max(cells).values()
        if cells.null_count:
            return cls(column, typing, low, high) if filled_text(rows[column]).null_count == len(rows) else None
        is_ordered = typing.type in (*_NUMBERS, *_MOMENTS) or len(cells.unique()) == len(cells)
        return cls(column, typing, low, high) if low == high or is_ordered else None

    def counts(self, rows: pa.RecordBatch) -> Ints:
        """Counts the cells in the range, below it and above it."""
        cells = _values(rows, self.column, self.typing)
        if not self.low.is_valid:
            return np.array([cells.null_count, 0, 0])
        below, above = pc.less(cells, self.low).true_count, pc.greater(cells, self.high).true_count
        return np.array([len(cells) - cells.null_count - below - above, below, above])

    def widened(self, engine: Engine, cells: Table) -> "_Range | None":
        """Gives the range that holds all these cells, if there is one."""
        parts = list(engine.gather(cells, lambda batch: self.of(batch, self.column, self.typing)))
        ends = pa.array([end for part in parts if part for end in (part.low, part.high)], self.low.type)
        if not all(parts) or 0 < ends.null_count < len(ends):
            return None
        return _Range(self.column, self.typing, *pc.min_max(ends).values())

    def in_words(self, counts: Ints, mask: Mask) -> str:
        if not self.low.is_valid:
            return "has no value"
        ends = map(mask, as_text(pa.array([self.low, self.high], self.low.type)).to_pylist())
        low, high = ends if self.typing.type in (*_NUMBERS, *_MOMENTS) else map(literal, ends)
        more, less = ("more", "less") if self.typing.type in _NUMBERS else ("later", "earlier")
        _, below, above = counts
        if self.low == self.high:
            return f"is {low}"
        if not above:
            return f"is {low} or {more}"
        return f"is from {low} to {high}" if below else f"is {high} or {less}"


def row_pattern(
    engine: Engine,
    table: Table,
    rows: Table,
    first: FirstRows,
    typings: Mapping[str, Typing],
    mask_of: Callable[[str], Mask],
) -> RowPattern | None:
    """Looks at the rows of a table that have these numbers, in the columns that have a typing."""
    others = table.rows - rows.rows
    guesses = filter(None, (_Range.of(first.own, column, typing) for column, typing in typings.items()))
    shares = {guess: guess.counts(first.of_table)[0] / len(first.of_table) for guess in guesses}
    # The rows in question are among the table's first ones too, and may even be all of those.
    most = _MOST_SHARE + max(rows.rows / table.rows, first.overlap / len(first.of_table))
    likely = sorted((guess for guess in shares if shares[guess] <= most), key=shares.__getitem__)
    found: list[tuple[float, bool, RowPattern]] = []
    for guess in likely[:_MOST_COLUMNS_READ]:
        cells = table.select([guess.column])
        whole = guess if len(first.own) == rows.rows else guess.widened(engine, engine.rows_at(cells, rows))
        if whole is None:
            continue
        counts = np.sum(list(engine.gather(cells, whole.counts)), axis=0)
        share = (counts[0] - rows.rows + 1) / (others + 1)
        is_bounded = counts[1:].any() or whole.low == whole.high
        if is_bounded and share <= _MOST_SHARE and len(typings) * rows.rows * share ** (rows.rows - 1) <= _MOST_CHANCE:
            pattern = RowPattern(whole.column, whole.in_words(counts, mask_of(whole.column)))
            found.append((round(share, 2), whole.low != whole.high, pattern))
    return min(found, key=lambda each: each[:2])[2] if found else None


def _values(rows: pa.RecordBatch, column: str, typing: Typing) -> pa.Array:
    values = typed(rows[column], typing) if typing.type in (*_NUMBERS, *_MOMENTS) else filled_text(rows[column])
    # Arrow finds no least value among narrower decimals.
    return values.cast(pa.decimal128(38, values.type.scale)) if pa.types.is_decimal(values.type) else values
