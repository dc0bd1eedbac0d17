from collections.abc import Iterable
from typing import Literal

import numpy as np
import pydantic

from assay.jobs.analyser import Cells, Listing, Mask, label, listed
from assay.runs import Tabulation
from assay.values.counted import Counted


class CountValues(Listing):
    """Counts distinct values, of which null is one, and lists the commonest."""

    top: pydantic.NonNegativeInt | Literal["all"] = 100
    """How many of the repeated values to list."""
    singles: pydantic.NonNegativeInt = 0
    """How many of the values that occur once to list after them."""

    def list_group(self, group: Cells, mask: Mask | None) -> Iterable[Tabulation]:
        top = group.rows if self.top == "all" else self.top

        def first(values: Counted, size: int) -> Counted:
            return values.commonest(size) if size and mask and len(values) else Counted.joined([])

        def survey(values: Counted) -> tuple[int, int, Counted, Counted]:
            once = values.counts == 1
            unique = int(np.count_nonzero(once))
            return len(values), unique, first(values.where(~once), top), first(values.where(once), self.singles)

        parts = list(group.map(survey))
        measures = {
            "Distinct count": sum(part[0] for part in parts) + bool(group.nulls),
            "Null count": group.nulls,
            "Total count": group.rows,
            "Unique count": sum(part[1] for part in parts),
        }
        pairs = first(Counted.joined(part[2] for part in parts), top).pairs()
        pairs += first(Counted.joined(part[3] for part in parts), self.singles).pairs()
        yield listed(group.title, measures)
        if mask:
            yield Tabulation(group.title, ["Value", "Count"], [[label(value, mask), count] for value, count in pairs])
