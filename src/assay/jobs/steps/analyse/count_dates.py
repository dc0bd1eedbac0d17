from collections import Counter
from collections.abc import Iterable
from typing import Literal

import numpy as np
import pyarrow.compute as pc

from assay.jobs.analyser import AnalysedColumn, MeasureAnalyser, Measures
from assay.values.buffers import as_numpy
from assay.values.counted import Counted
from assay.values.date_masks import MONTH_NAMES, WEEKDAY_NAMES

_PARTS = {"year": pc.year, "month": pc.month, "week": pc.iso_week, "weekday": pc.day_of_week}
_NAMES = {"month": dict(enumerate(MONTH_NAMES, 1)), "weekday": dict(enumerate(WEEKDAY_NAMES))}


class CountDatesStep(MeasureAnalyser):
    """Counts the dates in each year, month, week or day of the week. A time that names its zone counts on its own
    clock."""

    TITLE = "Dates"
    per: Literal["year", "month", "week", "weekday"]
    """What to count by. Weeks are those of ISO 8601."""

    def measure(self, subject: AnalysedColumn) -> Measures:
        read = subject.reader("timestamp", "date", local=True)
        function = _PARTS[self.per]

        def count(values: Counted) -> Counter[int]:
            moments, counts = read(values)
            sums = np.bincount(as_numpy(function(moments)), counts)
            return Counter({int(part): int(sums[part]) for part in np.flatnonzero(sums)})

        found = sum(subject.counted.map(count), Counter[int]())
        names = _NAMES.get(self.per) or {part: str(part) for part in found}
        return {**{name: found[part] for part, name in names.items()}, **subject.unreadable(found.total())}

    def ordered(self, found: Iterable[Measures]) -> list[str]:
        return sorted(super().ordered(found), key=lambda label: int(label) if label.isdigit() else np.inf)
