import numpy as np
import pyarrow as pa

from assay.jobs.analyser import AnalysedColumn, MeasureAnalyser, Measures
from assay.profiling.distribution import Distribution, sorted_run
from assay.profiling.sample_statistics import excess_kurtosis, finite, percentiles, skewness
from assay.values.buffers import Ints, as_numpy
from assay.values.counted import Counted
from assay.values.moments import DAY

_EXTREMES = ("Highest date", "Lowest date", "Highest time", "Lowest time", "Mean")
_SHAPE = ("Median", "25th percentile", "75th percentile", "Skewness", "Kurtosis")


class MeasureDatesStep(MeasureAnalyser):
    """Gives the first and last day, the earliest and latest time of day, and the mean."""

    TITLE = "Dates"
    shape: bool = False
    """Adds the median, the quartiles at rank p(n + 1), the skewness and the excess kurtosis."""

    def measure(self, subject: AnalysedColumn) -> Measures:
        read = subject.reader("timestamp", "date", "time")

        def run(values: Counted) -> tuple[list[int], pa.RecordBatch]:
            moments, counts = read(values)
            micros = _microseconds(moments)
            times = micros % DAY
            extremes = [times.min(), times.max()] if len(times) else []
            return extremes, sorted_run(micros, counts)

        clocks, spread = Distribution.of(subject.counted, pa.int64(), run)
        clock = [time for times in clocks for time in times]
        found: Measures = dict.fromkeys(_EXTREMES + _SHAPE if self.shape else _EXTREMES)
        if spread.rows and subject.wiring.run.values:
            low, high = spread.extremes()
            figures: list[str | float | None] = [_text(high, "D"), _text(low, "D")]
            figures += [_text(time, "ms").partition(" ")[2] for time in (max(clock), min(clock))]
            figures.append(_text(round(spread.mean_and_stddev()[0], -3), "m"))
            if self.shape:
                figures += [_text(moment, "m") for moment in percentiles(spread)]
                figures += [finite(skewness(spread)), finite(excess_kurtosis(spread))]
            found = dict(zip(found, figures, strict=True))
        return {**subject.totals(), **subject.unreadable(spread.rows), **found}


def _microseconds(moments: pa.Array) -> Ints:
    if pa.types.is_date(moments.type) or moments.type == pa.timestamp("ns"):
        moments = moments.cast(pa.timestamp("us"), safe=False)
    return as_numpy(moments.view(pa.int64()))


def _text(micros: float, unit: str) -> str:
    return str(np.datetime64(int(micros), "us").astype(f"datetime64[{unit}]")).replace("T", " ")
