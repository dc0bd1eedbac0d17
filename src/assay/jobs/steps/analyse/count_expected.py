import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.jobs.analyser import AnalysedColumn, MeasureAnalyser, Measures
from assay.jobs.step import Names
from assay.values.buffers import Floats, as_numpy
from assay.values.counted import Counted


class CountExpectedStep(MeasureAnalyser):
    """Counts the cells that hold each of some values, and those that hold another."""

    TITLE = "Expected values"
    DESCRIBES_VALUES = False
    values: Names
    """The expected values."""
    case_sensitive: bool = True
    """False lets `a` match `A`."""
    space_sensitive: bool = True
    """False ignores all white space."""

    def measure(self, subject: AnalysedColumn) -> Measures:
        expected = self._comparable(pa.array(self.values))

        def count(values: Counted) -> Floats:
            positions = pc.index_in(self._comparable(values.text), expected).fill_null(len(expected))
            return np.bincount(as_numpy(positions), values.counts, len(expected) + 1).astype(np.float64)

        counts = sum(subject.counted.map_with_blanks(count), np.zeros(len(expected) + 1))
        places = zip(self.values, pc.index_in(expected, expected).to_pylist(), strict=True)
        return {
            "Null count": subject.counted.nulls,
            "Unexpected value count": int(counts[-1]),
            **{f"Value count ({value})": int(counts[place]) for value, place in places},
        }

    def _comparable(self, text: pa.Array) -> pa.Array:
        text = text if self.case_sensitive else pc.utf8_lower(text)
        return text if self.space_sensitive else pc.replace_substring_regex(text, r"[\s\pZ]+", "")
