"""Tells which far numbers belong to their column: the end of a long tail, and the credits among amounts."""

from dataclasses import dataclass

import numpy as np

from assay.values.buffers import Bools, Floats, Ints

_SENTINELS = [10**digits - 1 for digits in range(2, 13)]
"""People write 99 or -999 for an unknown number, so no tail explains one."""
_MOST_FAR_SHARE, _MOST_FAR_CELLS = 0.015, 2
"""More far cells than both of these are a fault that recurs, and not the end of a tail."""
_TAIL = 2
"""A column has a tail if the numbers that are not far reach this many times the ninth decile."""
_STEP = 2.5
"""The tail goes on while each number is at most this many times the one before."""
_SKEW, _FEWEST_AMOUNTS = 3, 100
"""In a column of amounts, the ninth decile is this many times the median, and there are this many different numbers."""
_FEWEST_CREDITS = 2


@dataclass(frozen=True)
class Tails:
    """The ranges in which a far number is no outlier."""

    largest_credit: float = 0
    start: float = np.inf
    end: float = np.inf

    def hold(self, numbers: Floats) -> Bools:
        is_credit = (numbers < 0) & (numbers >= -self.largest_credit)
        is_in_tail = (numbers > self.start) & (numbers <= self.end)
        held: Bools = (is_credit | is_in_tail) & ~np.isin(np.abs(numbers), _SENTINELS)
        return held


def tails_of(numbers: Floats, counts: Ints, is_far: Bools) -> Tails:
    """Takes the different numbers of a column, the cells of each, and which of them are suspected as outliers."""
    if is_far.all():
        return Tails()
    median, decile, percentile = np.quantile(numbers, [0.5, 0.9, 0.99], weights=counts, method="inverted_cdf")
    # An amount that can be nil, such as a balance, can also be owed. A price or a small count cannot.
    may_be_owed = decile >= _SKEW * median > 0 and len(numbers) >= _FEWEST_AMOUNTS and (numbers == 0).any()
    credits = np.count_nonzero((numbers < 0) & (numbers >= -percentile))
    largest_credit = percentile if may_be_owed and credits >= _FEWEST_CREDITS else 0

    top, is_high = numbers[~is_far].max(), is_far & (numbers > decile)
    are_few = counts[is_high].sum() <= max(_MOST_FAR_SHARE * counts.sum(), _MOST_FAR_CELLS)
    if not (are_few and top > 0 and top >= _TAIL * decile >= 0):
        return Tails(largest_credit)
    reaches = np.sort(numbers[(numbers >= decile) & (numbers > 0)]) * _STEP
    is_last = np.append(reaches[1:] > reaches[:-1] * _STEP, True)
    return Tails(largest_credit, decile, reaches[is_last.argmax()])
