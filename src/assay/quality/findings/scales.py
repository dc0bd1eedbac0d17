"""Numbers in a second unit, such as cents among euros or kilograms among grams."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from assay.quality.findings.column import Column
from assay.quality.findings.model import Reason, Suspects, suspect
from assay.quality.findings.outliers import add_tallies, read_positions, tallied
from assay.quality.findings.repeats import KEY_HEADER
from assay.values.buffers import Floats, Ints, where
from assay.values.counted import Counted

SECOND_UNIT = "scale"
"""The variant of this finding's reason."""
_POWERS = np.array([2, 3, 6])
"""Units differ by these powers of ten. A column's own spread hides a factor of ten."""
_STEPS = 100
"""Sizes are counted in this many steps for each power of ten."""
_FEWEST_CELLS, _FEWEST_SIZES = 10, 4
"""Fewer cells or sizes in a hump have no shape to compare, and are left to the search for outliers."""
_VALLEY_WIDTH, _MOST_IN_VALLEY = 0.1, 0.1
"""Within a tenth of a power of ten of the cut, and likewise midway between the humps, lie at most this many cells for
each in the smaller hump. A tail has no such valley."""
_EDGE, _LEAST_GAP = 0.05, 0.5
"""The humps lie this many powers of ten apart, but for strays on either side that number this share of the smaller.

A wide column has narrower thin places by chance.
"""
_QUARTILES = np.array([0.25, 0.5, 0.75])
_LEAST_LEEWAY, _STANDARD_ERRORS = 0.04, 3
"""The humps' quartiles must differ by the factor to within a tenth, and what chance adds in a small hump."""
_MOST_LEEWAY = 0.4
"""A hump that is too small to place within this many powers of ten proves nothing."""
_CONFIDENCE = 0.9
"""Two kinds of thing may differ by just such a factor, but seldom."""


def find(column: Column) -> Iterator[Suspects]:
    """Looks for a second hump that is a copy of the first, moved by a power of ten. Other humps are no fault."""
    if not column.is_number or column.class_name or column.typing.ambiguity or KEY_HEADER.search(column.name):
        return

    def sizes_of(values: Counted) -> tuple[Counted, Floats]:
        readable, numbers = read_positions(column, values)
        return readable.where(numbers != 0), numbers[numbers != 0]

    def tally(values: Counted) -> tuple[Floats, Ints]:
        readable, numbers = sizes_of(values)
        return tallied(_size(numbers), readable.counts)

    if not (found := _second_hump(*column.total(tally, add_tallies))):
        return
    cut, power = found

    def in_second_unit(values: Counted) -> pa.RecordBatch:
        readable, numbers = sizes_of(values)
        is_other = (_size(numbers) > cut) == (power > 0)
        converted = np.strings.mod("%.15g", numbers[is_other] / 10.0**power)  # Fifteen digits hide a float's noise.
        suggestions = None if column.profile.spelling else pa.array(converted, pa.string())
        return suspect(where(readable.text, is_other), suggestions, confidence=_CONFIDENCE)

    message = f"The number is {10 ** abs(power):,} times as {'large' if power > 0 else 'small'} as is usual"
    yield Suspects(Reason("unit", f"{message}, as if in another unit.", SECOND_UNIT), in_second_unit)


def _size(numbers: Floats) -> Floats:
    sizes: Floats = np.round(np.log10(np.abs(numbers)) * _STEPS) / _STEPS
    return sizes


def _second_hump(sizes: Floats, counts: Ints) -> tuple[float, int] | None:
    """Gives the size between the humps, and the power of ten from the larger hump to the smaller. `sizes` rise."""
    if len(sizes) < 2 * _FEWEST_SIZES or sizes[-1] - sizes[0] < _POWERS[0]:
        return None
    before = np.concatenate([[0], counts.cumsum()])
    total = before[-1]
    places = np.arange(_FEWEST_SIZES, len(sizes) - _FEWEST_SIZES + 1)
    cuts, below = (sizes[places - 1] + sizes[places]) / 2, before[places]
    fewer = np.minimum(below, total - below)
    is_cut = (fewer >= _FEWEST_CELLS) & (2 * fewer < total)

    lower = sizes[np.searchsorted(before[1:], below[:, None] * _QUARTILES)]
    upper = sizes[np.searchsorted(before[1:], below[:, None] + (total - below)[:, None] * _QUARTILES)]
    for valley in (cuts, (lower[:, 1] + upper[:, 1]) / 2):
        start, stop = (before[np.searchsorted(sizes, valley + side * _VALLEY_WIDTH)] for side in (-1, 1))
        is_cut &= stop - start <= _MOST_IN_VALLEY * fewer
    top, bottom = np.searchsorted(before[1:], [below - fewer * _EDGE, below + 1 + fewer * _EDGE])
    is_cut &= sizes[bottom] - sizes[top] >= _LEAST_GAP
    is_upper_other = below > total - below
    width = np.ptp(np.where(is_upper_other[:, None], lower, upper), axis=1)
    shifts = upper - lower
    powers = _POWERS[np.abs(shifts[:, 1:2] - _POWERS).argmin(axis=1)]
    leeway = _LEAST_LEEWAY + _STANDARD_ERRORS * width / np.sqrt(fewer)
    is_cut &= np.abs(shifts - powers[:, None]).max(axis=1) <= leeway
    # If the middle half of a hump spans half the distance to the other, they are one wide column.
    is_cut &= (width <= powers / 2) & (leeway <= _MOST_LEEWAY)
    if not is_cut.any():
        return None
    gaps = np.where(is_cut, sizes[places] - sizes[places - 1], 0)
    best = int(gaps.argmax())
    return float(cuts[best]), int(powers[best] if is_upper_other[best] else -powers[best])
