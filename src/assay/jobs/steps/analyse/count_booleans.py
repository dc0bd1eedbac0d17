from assay.jobs.analyser import AnalysedColumn, MeasureAnalyser, Measures
from assay.values.buffers import as_numpy
from assay.values.counted import Counted


class CountBooleansStep(MeasureAnalyser):
    """Counts the true and the false cells."""

    TITLE = "Booleans"
    DESCRIBES_VALUES = False

    def measure(self, subject: AnalysedColumn) -> Measures:
        read = subject.reader("boolean")

        def count(values: Counted) -> tuple[int, int]:
            truths, counts = read(values)
            return int(counts[as_numpy(truths)].sum()), int(counts.sum())

        parts = list(subject.counted.map(count))
        true, readable = sum(true for true, _ in parts), sum(readable for _, readable in parts)
        return {**subject.totals(), **subject.unreadable(readable), "True count": true, "False count": readable - true}
