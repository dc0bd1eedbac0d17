"""The moments and percentiles of a distribution, as statistics packages define them for a sample."""

import math
from collections.abc import Callable

import numpy as np

from assay.profiling.distribution import Distribution, Keys


class Spread(Distribution):
    def total(self, term: Callable[[Keys], Keys]) -> float:
        with np.errstate(all="ignore"):
            return float(np.sum([(term(keys.astype(np.float64)) * counts).sum() for keys, counts in self._runs()]))

    def percentile(self, share: float) -> float:
        """At rank p(n + 1), between the two nearest values."""
        whole, part = divmod(min(max(share * (self.rows + 1), 1), self.rows) - 1, 1)
        low, high = self._at_ranks(np.array([int(whole), min(int(whole) + 1, self.rows - 1)]))
        return float(low + (high - low) * part)

    def skewness(self) -> float:
        n = self.rows
        return n / (n - 1) / (n - 2) * self._standard_moment(3) if n > 2 else math.nan

    def excess_kurtosis(self) -> float:
        if (n := self.rows) < 4:
            return math.nan
        moment = self._standard_moment(4)
        return moment and (n * (n + 1) / (n - 1) * moment - 3 * (n - 1) ** 2) / (n - 2) / (n - 3)

    def _standard_moment(self, power: int) -> float:
        mean, deviation = self.mean_and_stddev()
        return self.total(lambda keys: ((keys - mean) / deviation) ** power) if deviation else 0.0


def finite(figure: float) -> float | None:
    return figure if math.isfinite(figure) else None
