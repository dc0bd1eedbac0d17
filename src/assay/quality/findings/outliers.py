"""Numbers and dates that lie far from all others. A long tail is no outlier, however long."""

import math
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from assay.quality.findings.column import Column
from assay.quality.findings.model import Reason, Suspects, suspect
from assay.quality.findings.repeats import KEY_HEADER
from assay.values.buffers import Floats, Ints, where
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


def find(column: Column) -> Iterator[Suspects]:
    profile = column.profile
    if column.typing.ambiguity:
        return  # the distances would be a guess
    if column.filled < _FEWEST_CELLS or column.class_name or not (summary := _five_figures(column)):
        return
    if column.type == "integer" and profile.unique == column.filled and KEY_HEADER.search(column.name):
        return  # an id has no size
    low, q1, median, q3, high = summary
    has_few_negatives = 0 < (profile.negatives or 0) <= 0.01 * column.filled
    if max(high - median, median - low) <= 2 * (q3 - q1) and not has_few_negatives:
        return

    def distances(values: Counted) -> tuple[Counted, Floats]:
        readable, positions = _read(column, values)
        fraction, exponent = np.frexp(positions - median)
        return readable, np.ldexp(np.round(fraction * 2**_BITS), exponent - _BITS)

    def tally(values: Counted) -> tuple[Floats, Ints]:
        readable, found = distances(values)
        return _summed(found, readable.counts)

    steps, counts = column.total(tally, lambda *parts: _summed(*map(np.concatenate, zip(*parts, strict=True))))
    above = _first_outlier(steps[steps > 0], counts[steps > 0], column.filled)
    below = -_first_outlier(-steps[steps < 0][::-1], counts[steps < 0][::-1], column.filled)
    if not column.is_moment and median > 0:
        above = min(above, _beyond_any_tail(steps, counts, median))
    if has_few_negatives:
        below = max(below, _last_stray_negative(steps, counts, zero=-median))

    def outside(values: Counted) -> pa.RecordBatch:
        readable, found = distances(values)
        return suspect(where(readable.text, (found >= above) | (found <= below)))

    if np.isfinite([above, below]).any():
        yield Suspects(Reason("outlier", "The value lies far from all the others."), outside)


def _five_figures(column: Column) -> list[float] | None:
    """The extremes and quartiles. Where wrong cells have made text of a column of numbers, a sample gives them."""
    profile = column.profile
    if column.is_number or column.type in ("date", "timestamp"):
        figures = [*map(_position, (profile.min, profile.q1, profile.median, profile.q3, profile.max))]
        return figures if math.isfinite(figures[-1] - figures[0]) else None
    if column.type != "text" or column.is_prose or np.count_nonzero(looks_like_code(column.sample)) > 2:
        return None
    numbers = parse_numbers(column.sample).floats
    is_mostly_numbers = len(numbers) >= 0.8 * len(column.sample)
    return [-np.inf, *np.quantile(numbers, [0.25, 0.5, 0.75]), np.inf] if is_mostly_numbers else None


def _position(figure: str | float | None) -> float:
    """A profile's figure as a number; a date in microseconds."""
    if isinstance(figure, str) and "-" in figure[1:]:
        return float(np.datetime64(figure.removesuffix("Z"), "us").astype(np.int64))
    return float(figure or 0)


def _read(column: Column, values: Counted) -> tuple[Counted, Floats]:
    if not column.is_moment:
        numbers = parse_numbers(values.trimmed, decimal_comma=column.typing.decimal_comma, unit=column.typing.unit)
        return values.where(numbers.fits), numbers.floats
    moments = parse_moments(values.trimmed, day_first=column.typing.day_first, latest_year=column.typing.latest_year)
    return values.where(moments.fits), moments.micros[moments.fits].astype(np.float64)


def _summed(numbers: Floats, counts: Ints) -> tuple[Floats, Ints]:
    steps, positions = np.unique(numbers, return_inverse=True)
    return steps, np.bincount(positions, counts).astype(np.int64)


def _first_outlier(distances: Floats, counts: Ints, cells: int) -> float:
    """The distance at which outliers begin on one side of the median, or infinity. `distances` rise."""
    beyond = counts[::-1].cumsum()[::-1]
    may_begin = (beyond <= _MOST_OUTLIERS * cells) & (np.arange(len(counts)) >= _FEWEST_STEPS)
    if not may_begin.any():
        return np.inf
    logs, first = np.log(distances), np.inf
    gaps = np.diff(logs, prepend=logs[0])
    for step in np.flatnonzero(may_begin & (gaps >= np.log(_GAP))).tolist():
        # Hill's estimate of how heavy the tail is, from the values just before the gap.
        start = max(step - max(step // 4, 12), 0)
        weights = np.minimum(counts[start:step], np.median(counts[start:step]))
        heaviness = np.average(logs[start:step] - logs[start], weights=weights)
        if gaps[step] * min(len(counts) - step, 2) >= _SURPRISE * heaviness or gaps[step] > np.log(100):
            first = distances[step]
            break

    # Where the body thins out as fast as a bell curve does, distance alone is proof.
    half, most = distances[np.searchsorted(counts.cumsum(), beyond[0] * np.array([0.4, 0.8]))]
    if most <= 2.7 * half and beyond[0] >= 50 and np.count_nonzero(distances <= most) >= 4:
        is_far = (distances > 7 * most) | ((distances > 5 * most) & (gaps >= np.log(1.5)))
        first = min(first, distances[may_begin & is_far].min(initial=np.inf))
    return float(first)


def _beyond_any_tail(steps: Floats, counts: Ints, median: float) -> float:
    """The first distance that even a power law through the median and the ninth decile would hardly reach."""
    cells = counts.cumsum()
    spread = np.log1p(steps[np.searchsorted(cells, 0.9 * cells[-1])] / median)
    if spread < 0.1 or np.count_nonzero((steps > 0) & (cells < 0.95 * cells[-1])) < 10:
        return np.inf
    reach = max(spread / np.log(5) * np.log(25 * cells[-1]), np.log(5))
    return float(steps[np.log1p(np.maximum(steps, 0) / median) > reach].min(initial=np.inf))


def _last_stray_negative(steps: Floats, counts: Ints, zero: float) -> float:
    """Negatives are strays if the other values crowd above zero, and they do not continue that crowd."""
    first = int(np.searchsorted(steps, zero - abs(zero) / 2**_BITS))
    if not 0 < first < len(steps) - 10:
        return -np.inf
    reach = steps[first] - steps[first - 1]
    crowd = counts[first:][steps[first:] <= steps[first] + reach].sum()
    return float(steps[first - 1]) if crowd >= 20 * counts[first - 1] else -np.inf
