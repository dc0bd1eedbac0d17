"""The moments and percentiles of a distribution, as statistics packages define them for a sample."""

import math
from collections.abc import Callable

import numpy as np

from assay.profiling.distribution import Distribution, Keys
from assay.values.buffers import Ints


def total(values: Distribution, term: Callable[[Keys], Keys]) -> float:
    def of_run(keys: Keys, counts: Ints) -> float:
        with np.errstate(all="ignore"):
            return float((term(keys.astype(np.float64)) * counts).sum())

    return sum(values.map(of_run), 0.0)


def percentiles(values: Distribution) -> list[float]:
    """Returns the median, then the 25th and 75th percentiles. Each is interpolated at the rank p(n + 1), from 1."""
    n = values.rows
    ranks = [min(max(share * (n + 1), 1.0), n) - 1 for share in (0.5, 0.25, 0.75)]
    return [float(low + (high - low) * part) for low, high, part in values.around(ranks)]


def skewness(values: Distribution) -> float:
    n = values.rows
    return n / (n - 1) / (n - 2) * _standard_moment(values, 3) if n > 2 else math.nan


def excess_kurtosis(values: Distribution) -> float:
    n = values.rows
    if n < 4:
        return math.nan
    moment = _standard_moment(values, 4)
    if not moment:  # all values are the same
        return 0.0
    return (n * (n + 1) / (n - 1) * moment - 3 * (n - 1) ** 2) / (n - 2) / (n - 3)


def _standard_moment(values: Distribution, power: int) -> float:
    mean, deviation = values.mean_and_stddev()
    return total(values, lambda keys: ((keys - mean) / deviation) ** power) if deviation else 0.0


def finite(figure: float) -> float | None:
    return figure if math.isfinite(figure) else None
