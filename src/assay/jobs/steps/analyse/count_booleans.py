from assay.jobs.analyser import Measures, Measuring, Subject
from assay.values.buffers import as_numpy
from assay.values.counted import Counted


class CountBooleansStep(Measuring):
    """Counts the true and the false cells."""

    TITLE = "Booleans"
    DESCRIBES_VALUES = False

    def measure(self, subject: Subject) -> Measures:
        read = subject.reader("boolean")

        def count(values: Counted) -> tuple[int, int]:
            truths, counts = read(values)
            return int(counts[as_numpy(truths)].sum()), int(counts.sum())

        parts = list(subject.counted.map(count))
        true, readable = sum(part[0] for part in parts), sum(part[1] for part in parts)
        return {**subject.totals(), **subject.unreadable(readable), "True count": true, "False count": readable - true}
