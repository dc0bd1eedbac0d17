"""A date that precedes another, which it follows in nearly all rows, as a delivery before its order does."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from assay.quality.findings.comparisons.invariants import Invariant, RowMarks, SampledNumbers
from assay.quality.findings.comparisons.typed_rows import MOMENTS, TypedRows, around
from assay.quality.findings.model import Reason
from assay.values.buffers import Floats

_NEIGHBOURS = 12
"""Each column of dates is compared with this many of the nearest."""
_MOST_BROKEN = 0.1
"""If more rows have the other order, both orders are in use."""
_LEAST_LATER = 0.1
"""Two columns that differ in a smaller share of rows are copies, and show no order."""
_ROWS_PER_BREACH, _FEWEST_NEAR_ROWS = 4, 20
"""A tail that thins out evenly holds most breaches within the span of four times as many of the shortest waits."""
_LATER_IS_LIKELIER = 2.0
"""The later date was entered later, and more often by hand. These are the log odds that it is the wrong one."""


@dataclass(frozen=True)
class DateOrder(Invariant):
    later: str
    earlier: str
    spreads: tuple[SampledNumbers, SampledNumbers]
    near: float
    """A wait of more days than this, which is zero or negative, only continues the shortest of the right waits."""

    @property
    def columns(self) -> tuple[str, ...]:
        return self.later, self.earlier

    @property
    def most_broken(self) -> float:
        return _MOST_BROKEN

    @property
    def vouches_for(self) -> tuple[str, ...]:
        return ()

    def test(self, rows: TypedRows) -> RowMarks:
        waits = _waits(rows, self.later, self.earlier)
        return RowMarks(np.isfinite(waits), waits < 0, waits > self.near)

    def reason(self, column: str) -> Reason:
        if column == self.later:
            message = f"The date is before {self.earlier}, which it follows in nearly all other rows."
        else:
            message = f"The date is after {self.later}, which it precedes in nearly all other rows."
        return Reason("out_of_order", message, f"order of {list(self.columns)}")

    def doubt(self, rows: TypedRows, column: str) -> Floats:
        spread = self.spreads[self.columns.index(column)]
        return _LATER_IS_LIKELIER * (column == self.later) - spread.usualness(rows.numbers(column))


def find(sample: TypedRows) -> Iterator[DateOrder]:
    names = sample.names(*MOMENTS)
    for position, later in enumerate(names):
        for earlier in around(names, position, _NEIGHBOURS):
            waits = _waits(sample, later, earlier)
            outcome = RowMarks(np.isfinite(waits), waits < 0, waits < 0)
            if outcome.is_convincing and np.count_nonzero(waits > 0) >= _LEAST_LATER * outcome.holding:
                spreads = SampledNumbers.of(sample.numbers(later)), SampledNumbers.of(sample.numbers(earlier))
                yield DateOrder(later, earlier, spreads, _near(waits))


def _waits(rows: TypedRows, later: str, earlier: str) -> Floats:
    """Gives the days between the two. Beside a date, a timestamp counts only by its day."""
    end, start = rows.numbers(later), rows.numbers(earlier)
    if rows.typings[later].type != rows.typings[earlier].type:
        return np.floor(end) - np.floor(start)
    return end - start


def _near(waits: Floats) -> float:
    """Returns the wait down to which a breach only continues the shortest of the right waits.

    A deadline is often met narrowly, and so also missed narrowly. Under a strict order, breaches lie further off.
    """
    right = np.sort(waits[waits >= 0])
    fewest = min(_FEWEST_NEAR_ROWS, len(right) // (2 * _ROWS_PER_BREACH))
    shortest = max(_ROWS_PER_BREACH * int(np.count_nonzero(waits < 0)), fewest)
    return float(right[0] - (right[min(shortest, len(right) // 2)] - right[0]))
