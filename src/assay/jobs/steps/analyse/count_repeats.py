import numpy as np

from assay.jobs.analyser import AnalysedColumn, MeasureAnalyser, Measures


class CountRepeatsStep(MeasureAnalyser):
    """Counts the rows whose value stands alone, and those whose value is in another row too."""

    TITLE = "Repeats"
    DESCRIBES_VALUES = False

    def measure(self, subject: AnalysedColumn) -> Measures:
        column = subject.counted
        unique = sum(column.map_with_blanks(lambda values: int(np.count_nonzero(values.counts == 1))))
        return {**subject.totals(), "Unique count": unique, "Non-unique count": column.rows - column.nulls - unique}
