"""Histograms whose edges are round numbers, or the starts of calendar periods."""

import decimal
from decimal import Decimal

import numpy as np

from assay.profiling.distribution import Distribution
from assay.profiling.model import Bin
from assay.values.buffers import Ints
from assay.values.moments import iso_text
from assay.values.types import ValueType

MOST_BINS = 30
_PERIODS = (
    *(("s", size) for size in (1, 5, 15)),
    *(("m", size) for size in (1, 5, 15)),
    *(("h", size) for size in (1, 3, 6)),
    *(("D", size) for size in (1, 2, 7)),
    *(("M", size) for size in (1, 3, 6)),
    *(("Y", size) for size in (1, 2, 5, 10, 20, 50, 100, 200, 500)),
)


def number_bins(
    distribution: Distribution, low: Decimal, high: Decimal, *, origin: Decimal, is_whole: bool
) -> list[Bin]:
    """The distribution holds each number's distance from `origin`."""
    with decimal.localcontext(prec=1_000):
        exponent = ((high - low) / MOST_BINS).adjusted() if high > low else 0
        exponent = max(exponent, 0) if is_whole else exponent
        steps = (Decimal(size).scaleb(exponent).normalize() for size in (1, 2, 5, 10, 20))
        step = next(step for step in steps if _floor(high / step) - _floor(low / step) < MOST_BINS)
        edges = [step * index for index in range(_floor(low / step), _floor(high / step) + 2)]
        below = distribution.rows_below([float(edge - origin) for edge in edges[1:-1]])
    return _bins([f"{edge:f}" for edge in edges], below, distribution.rows)


def _floor(number: Decimal) -> int:
    return int(number.to_integral_value(decimal.ROUND_FLOOR))


def moment_bins(distribution: Distribution, value_type: ValueType, *, in_utc: bool) -> list[Bin]:
    ends = np.array(distribution.extremes(), "datetime64[us]")
    for unit, size in _PERIODS:
        start = {"Y": 1970, "D": 3}.get(unit, 0)  # periods begin in round years, and weeks on Mondays
        first, last = (ends.astype(f"datetime64[{unit}]").astype(np.int64) + start) // size
        if last - first < MOST_BINS and (value_type != "date" or unit in "DMY"):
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
