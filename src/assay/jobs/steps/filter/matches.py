from collections.abc import Callable
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from assay.jobs.flow import Flow
from assay.jobs.step import Filter, Names, any_or_all, check_pattern
from assay.jobs.wiring import Wiring
from assay.values.buffers import Bools, as_numpy
from assay.values.counted import as_text


class MatchesStep(Filter):
    """Matches cells against regular expressions, in RE2's syntax."""

    column: str
    """The column to look at."""
    pattern: Names
    """One expression, or several."""
    need: Literal["any", "all"] = "any"
    """How many of them must match."""
    whole: bool = True
    """False lets a pattern match anywhere in the cell."""

    def test(self, rows: Flow, wiring: Wiring) -> Callable[[pa.RecordBatch], Bools]:
        column = rows.column(self.column)
        for pattern in self.pattern:
            check_pattern(pattern, "pattern")
        patterns = [f"^(?:{pattern})$" if self.whole else pattern for pattern in self.pattern]

        def matches(batch: pa.RecordBatch) -> Bools:
            text = as_text(batch[column])
            found = [as_numpy(pc.match_substring_regex(text, each).fill_null(False)) for each in patterns]
            return any_or_all(self.need, found)

        return matches
