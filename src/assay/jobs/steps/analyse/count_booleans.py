from assay.jobs.analyser import Measures, Measuring, Subject
from assay.values.buffers import as_numpy


class CountBooleans(Measuring):
    """Counts the true and the false cells."""

    TITLE = "Booleans"

    def measure(self, subject: Subject) -> Measures:
        true = readable = 0
        for truths, counts in subject.read_as("boolean"):
            true += int(counts[as_numpy(truths)].sum())
            readable += int(counts.sum())
        return {**subject.totals(), **subject.unreadable(readable), "True count": true, "False count": readable - true}
