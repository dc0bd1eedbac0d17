"""Numbers and dates that lie far from all others. A long tail is no outlier, however long."""

import math
import re
from collections.abc import Iterator
from typing import TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from assay.quality.findings.column import Column
from assay.quality.findings.model import Reason, Suspects, suspect
from assay.quality.findings.repeats import KEY_HEADER, is_id
from assay.quality.findings.tails import Tails, tails_of
from assay.values.buffers import Bools, Floats, Ints, where
from assay.values.counted import Counted
from assay.values.moments import parse_moments
from assay.values.numbers import looks_like_code, parse_numbers

_FEWEST_CELLS = 20
_FEWEST_STEPS = 3
"""Different distances before a gap. With fewer, the numbers are more likely codes or a price list."""
_MOST_OUTLIERS = 0.1
_GAP = 2.5
"""The value after a gap is this many times as far from the median as the one before."""
_SURPRISE = 9
"""A tail like the column's own leaves such a gap once in e to this power."""
_BITS = 9
"""Distances are rounded to this many binary digits, so that few are held."""
_PLAIN_RANGE = 2
"""No value is far if the extremes lie within this many times the quartiles' range from the median."""
_MOST_NEGATIVES = 0.01
"""More negative numbers than this share are a part of the column, such as refunds."""
_LEAST_NUMBERS, _MOST_CODES = 0.8, 2
"""A text column is one of numbers if this share of its sample is, and hardly any of it has a leading zero."""
_TAIL_SHARE, _FEWEST_IN_TAIL = 4, 12
"""How heavy a tail is shows in the last quarter of the distances before a gap, or at least in this many."""
_SURE_GAP = 100
"""No tail explains a jump by this factor."""
_BELL_QUANTILES, _BELL_RATIO = np.array([0.4, 0.8]), 2.7
"""On one side of a bell curve, these quantiles of the distance differ by a factor of 2.4; in an exponential, by 3.2."""
_FEWEST_IN_BELL, _FEWEST_BELL_STEPS = 50, 4
"""A side with fewer cells or distances has no shape to rely on."""
_FAR, _FAR_AFTER_GAP, _SMALL_GAP = 7, 5, 1.5
"""Multiples of the distance to the outer decile. For a bell curve they are nine and six standard deviations."""
_LEAST_SPREAD, _FEWEST_UPPER_STEPS = 0.1, 10
"""A power law is fitted only if the ninth decile is a tenth above the median, with this many values about there."""
_DECILE_RARITY = 5
"""The ninth decile is passed a fifth as often as the median. No outlier is less than this many times the median."""
_TABLES_PER_FLUKE = 25
"""The fitted power law reaches an outlier in about one of twice this many columns."""
_CROWD, _FEWEST_POSITIVE_STEPS = 20, 10
"""Stray negatives have this many times their number of cells just above zero, in a column of many values."""
_CONFIDENCE = 0.8
"""Some far values are real."""

CODE_HEADER = re.compile(
    rf"{KEY_HEADER.pattern}|(?i:code|sku|(^|[\W_])(no|nr|num|number))\W?$|[a-z](No|Nr|Num|Number)$"
)

Step = TypeVar("Step", np.float64, np.int64)


def find(column: Column) -> Iterator[Suspects]:
    profile = column.profile
    if column.typing.ambiguity:
        return  # The distances would be a guess.
    if column.filled < _FEWEST_CELLS or column.class_name or not (summary := _five_figures(column)):
        return
    if is_id(column):
        return  # An id has no size.
    if column.type == "text" and CODE_HEADER.search(column.name):
        return  # A code has no size, though it may be all digits.
    low, q1, median, q3, high = summary
    has_few_negatives = 0 < (profile.negatives or 0) <= _MOST_NEGATIVES * column.filled
    if max(high - median, median - low) <= _PLAIN_RANGE * (q3 - q1) and not has_few_negatives:
        return

    steps, counts = _distances_from(median, column)
    above = first_outlier(steps[steps > 0], counts[steps > 0], column.filled)
    below = -first_outlier(-steps[steps < 0][::-1], counts[steps < 0][::-1], column.filled)
    if not column.is_moment and median > 0:
        above = min(above, _beyond_any_tail(steps, counts, median))
    if has_few_negatives:
        below = max(below, _last_stray_negative(steps, counts, zero=-median))

    if not np.isfinite([above, below]).any():
        return

    def is_far(positions: Floats) -> Bools:
        distances = rounded(positions - median, _BITS)
        return (distances >= above) | (distances <= below)

    tails = Tails()
    if not column.is_moment:
        # Rounding must not move the first far number back among the others.
        sizes, cells = _distances_from(0, column)
        tails = tails_of(sizes, cells, is_far(sizes * (1 + 2.0 ** (1 - _BITS))))

    def outside(values: Counted) -> pa.RecordBatch:
        readable, positions = read_positions(column, values)
        return suspect(where(readable.text, is_far(positions) & ~tails.hold(positions)), confidence=_CONFIDENCE)

    yield Suspects(Reason("outlier", "The value lies far from all the others."), outside)


def _distances_from(origin: float, column: Column) -> tuple[Floats, Ints]:
    """Returns the rounded distances, rising, and the cells at each."""

    def tally(values: Counted) -> tuple[Floats, Ints]:
        readable, positions = read_positions(column, values)
        return tallied(rounded(positions - origin, _BITS), readable.counts)

    return column.total(tally, add_tallies)


def _five_figures(column: Column) -> list[float] | None:
    """Returns the extremes and quartiles. If wrong cells have made a column text, they come from its sample."""
    profile = column.profile
    if column.is_number or column.type in ("date", "timestamp"):
        figures = [*map(position_of, (profile.min, profile.q1, profile.median, profile.q3, profile.max))]
        return figures if math.isfinite(figures[-1] - figures[0]) else None
    if column.type != "text" or column.is_prose or np.count_nonzero(looks_like_code(column.sample)) > _MOST_CODES:
        return None
    numbers = parse_numbers(column.sample).floats
    is_mostly_numbers = len(numbers) >= _LEAST_NUMBERS * len(column.sample)
    return [-np.inf, *np.quantile(numbers, [0.25, 0.5, 0.75]), np.inf] if is_mostly_numbers else None


def position_of(figure: str | float | None) -> float:
    """Returns a profile's figure as a number, which for a date is in microseconds."""
    if isinstance(figure, str) and "-" in figure[1:]:
        return float(np.datetime64(figure.removesuffix("Z"), "us").astype(np.int64))
    return float(figure or 0)


def read_positions(column: Column, values: Counted) -> tuple[Counted, Floats]:
    """Gives the values that are numbers or dates, and each as a number."""
    if not column.is_moment:
        numbers = parse_numbers(values.trimmed, decimal_comma=column.typing.decimal_comma, unit=column.typing.unit)
        return values.where(numbers.fits), numbers.floats
    moments = parse_moments(values.trimmed, day_first=column.typing.day_first, latest_year=column.typing.latest_year)
    return values.where(moments.fits), moments.micros[moments.fits].astype(np.float64)


def rounded(numbers: Floats, bits: int) -> Floats:
    fraction, exponent = np.frexp(numbers)
    coarse: Floats = np.ldexp(np.round(fraction * 2**bits), exponent - bits)
    return coarse


def tallied(numbers: NDArray[Step], counts: Ints) -> tuple[NDArray[Step], Ints]:
    """Gives the different numbers, rising, and the sum of the counts of each."""
    steps, positions = np.unique(numbers, return_inverse=True)
    return steps, np.bincount(positions, counts).astype(np.int64)


def add_tallies(one: tuple[NDArray[Step], Ints], other: tuple[NDArray[Step], Ints]) -> tuple[NDArray[Step], Ints]:
    return tallied(np.concatenate([one[0], other[0]]), np.concatenate([one[1], other[1]]))


def first_outlier(distances: Floats, counts: Ints, cells: int) -> float:
    """Returns the distance at which outliers begin on one side of the median, or infinity. `distances` rise."""
    beyond = counts[::-1].cumsum()[::-1]
    may_begin = (beyond <= _MOST_OUTLIERS * cells) & (np.arange(len(counts)) >= _FEWEST_STEPS)
    if not may_begin.any():
        return np.inf
    logs, first = np.log(distances), np.inf
    gaps = np.diff(logs, prepend=logs[0])
    for step in np.flatnonzero(may_begin & (gaps >= np.log(_GAP))).tolist():
        # Hill's estimate of how heavy the tail is, from the values just before the gap.
        start = max(step - max(step // _TAIL_SHARE, _FEWEST_IN_TAIL), 0)
        weights = np.minimum(counts[start:step], np.median(counts[start:step]))
        heaviness = np.average(logs[start:step] - logs[start], weights=weights)
        if gaps[step] * min(len(counts) - step, 2) >= _SURPRISE * heaviness or gaps[step] > np.log(_SURE_GAP):
            first = distances[step]
            break

    # Where the body thins out as fast as a bell curve does, distance alone is proof.
    half, most = distances[np.searchsorted(counts.cumsum(), beyond[0] * _BELL_QUANTILES)]
    has_shape = beyond[0] >= _FEWEST_IN_BELL and np.count_nonzero(distances <= most) >= _FEWEST_BELL_STEPS
    if has_shape and most <= _BELL_RATIO * half:
        is_far = (distances > _FAR * most) | ((distances > _FAR_AFTER_GAP * most) & (gaps >= np.log(_SMALL_GAP)))
        first = min(first, distances[may_begin & is_far].min(initial=np.inf))
    return float(first)


def _beyond_any_tail(steps: Floats, counts: Ints, median: float) -> float:
    """Returns the first distance that a power law through the median and the ninth decile would hardly reach."""
    cells = counts.cumsum()
    spread = np.log1p(steps[np.searchsorted(cells, 0.9 * cells[-1])] / median)
    if spread < _LEAST_SPREAD or np.count_nonzero((steps > 0) & (cells < 0.95 * cells[-1])) < _FEWEST_UPPER_STEPS:
        return np.inf
    reach = max(spread / np.log(_DECILE_RARITY) * np.log(_TABLES_PER_FLUKE * cells[-1]), np.log(_DECILE_RARITY))
    return float(steps[np.log1p(np.maximum(steps, 0) / median) > reach].min(initial=np.inf))


def _last_stray_negative(steps: Floats, counts: Ints, zero: float) -> float:
    """Returns the distance of the highest negative number, if it stands apart from a crowd just above zero."""
    first = int(np.searchsorted(steps, zero - abs(zero) / 2**_BITS))
    if not 0 < first < len(steps) - _FEWEST_POSITIVE_STEPS:
        return -np.inf
    reach = steps[first] - steps[first - 1]
    crowd = counts[first:][steps[first:] <= steps[first] + reach].sum()
    return float(steps[first - 1]) if crowd >= _CROWD * counts[first - 1] else -np.inf
