import math

import numpy as np
import pyarrow as pa

from assay.jobs.analyser import AnalysedColumn, MeasureAnalyser, Measures
from assay.profiling.distribution import Distribution, sorted_run
from assay.profiling.sample_statistics import excess_kurtosis, finite, percentiles, skewness, total
from assay.values.buffers import as_numpy
from assay.values.counted import Counted, as_text

_LEVELS = ("Highest value", "Lowest value", "Sum", "Mean", "Geometric mean")
_SCATTER = ("Standard deviation", "Variance", "Second moment", "Sum of squares")
_SHAPE = ("Median", "25th percentile", "75th percentile", "Skewness", "Kurtosis")


class MeasureNumbersStep(MeasureAnalyser):
    """Gives the extremes, sum, means and spread of numbers. Deviation and variance are those of a sample."""

    TITLE = "Numbers"
    shape: bool = False
    """Adds the median, the quartiles at rank p(n + 1), the skewness and the excess kurtosis."""

    def measure(self, subject: AnalysedColumn) -> Measures:
        read = subject.reader("decimal", "integer")

        def run(values: Counted) -> tuple[None, pa.RecordBatch]:
            numbers, counts = read(values)
            return None, sorted_run(as_numpy(_floats(numbers)), counts)

        _, spread = Distribution.of(subject.counted, pa.float64(), run)
        labels = (*_LEVELS, *_SCATTER, *(_SHAPE if self.shape else ()))
        figures = self._figures(spread) if spread.rows and _may_show(subject, spread) else [math.nan] * len(labels)
        found = dict(zip(labels, map(finite, figures), strict=True))
        return {**subject.totals(), **subject.unreadable(spread.rows), **found}

    def _figures(self, spread: Distribution) -> list[float]:
        low, high = spread.extremes()
        mean, deviation = spread.mean_and_stddev()
        moment = total(spread, lambda keys: np.square(keys - mean))
        figures = [high, low, total(spread, np.positive), mean, math.exp(total(spread, np.log) / spread.rows)]
        figures += [deviation or 0.0, moment / max(spread.rows - 1, 1), moment, total(spread, np.square)]
        if self.shape:
            figures += [*percentiles(spread), skewness(spread), excess_kurtosis(spread)]
        return figures


def _floats(numbers: pa.Array) -> pa.Array:
    """Converts numbers to floats. A decimal goes by way of its text, which gives the nearest float."""
    return (as_text(numbers) if pa.types.is_decimal(numbers.type) else numbers).cast(pa.float64(), safe=False)


def _may_show(subject: AnalysedColumn, spread: Distribution) -> bool:
    """Tells whether the figures may be shown. Those of card numbers or national ids would reveal some of them."""
    mask = subject.mask()
    texts = [f"{figure:.0f}" for figure in (*spread.extremes(), *percentiles(spread))]
    return mask is not None and all(mask(text) == text for text in texts)
