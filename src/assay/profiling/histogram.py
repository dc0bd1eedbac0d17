"""Histograms whose edges are round numbers, or the starts of calendar periods."""

import decimal
from decimal import Decimal
from math import floor

import numpy as np

from assay.profiling.distribution import Distribution
from assay.profiling.model import Bin
from assay.values.buffers import Ints
from assay.values.moments import iso_text
from assay.values.types import ValueType

_MOST_BINS = 30
_PERIOD_SIZES = {
    "s": (1, 5, 15),
    "m": (1, 5, 15),
    "h": (1, 3, 6),
    "D": (1, 2, 7),
    "M": (1, 3, 6),
    "Y": (1, 2, 5, 10, 20, 50, 100, 200, 500),
}
"""These are the widths that a bin may have, in NumPy's units of time. The first that needs few enough bins is used."""
_PERIODS = [(unit, size) for unit, sizes in _PERIOD_SIZES.items() for size in sizes]
_EPOCH_SHIFTS = {"Y": 1970, "D": 3}
"""NumPy counts from Thursday, 1 January 1970. These shifts make periods begin in round years, and weeks on Mondays."""


def number_bins(
    distribution: Distribution, low: Decimal, high: Decimal, *, origin: Decimal, is_whole: bool
) -> list[Bin]:
    """Returns bins 1, 2 or 5 times a power of ten wide. The distribution holds distances from `origin`."""
    with decimal.localcontext(prec=1_000):
        exponent = ((high - low) / _MOST_BINS).adjusted() if high > low else 0
        if is_whole:
            exponent = max(exponent, 0)
        steps = (Decimal(size).scaleb(exponent).normalize() for size in (1, 2, 5, 10, 20))
        step = next(step for step in steps if floor(high / step) - floor(low / step) < _MOST_BINS)
        edges = [step * index for index in range(floor(low / step), floor(high / step) + 2)]
        below = distribution.rows_below([float(edge - origin) for edge in edges[1:-1]])
    return _bins([f"{edge:f}" for edge in edges], below, distribution.rows)


def moment_bins(distribution: Distribution, value_type: ValueType, *, in_utc: bool) -> list[Bin]:
    ends = np.array(distribution.extremes(), "datetime64[us]")
    for unit, size in _PERIODS:
        start = _EPOCH_SHIFTS.get(unit, 0)
        first, last = (ends.astype(f"datetime64[{unit}]").astype(np.int64) + start) // size
        if last - first < _MOST_BINS and (value_type != "date" or unit in "DMY"):
            break
    periods = np.arange(first, last + 2) * size - start
    edges = periods.astype(f"datetime64[{unit}]").astype("datetime64[us]").astype(np.int64)
    labels = [iso_text(edge, value_type, in_utc=in_utc) for edge in edges.tolist()]
    if value_type == "time" and labels[-1].startswith("00:00:00"):
        labels[-1] = "24" + labels[-1][2:]
    return _bins(labels, distribution.rows_below(edges[1:-1]), distribution.rows)


def _bins(edges: list[str], below_inner_edges: Ints, rows: int) -> list[Bin]:
    below = [0, *below_inner_edges.tolist(), rows]
    return [Bin(edges[index], edges[index + 1], below[index + 1] - below[index]) for index in range(len(edges) - 1)]
