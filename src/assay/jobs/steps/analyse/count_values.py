from typing import Literal

import numpy as np
import pydantic

from assay.jobs.analyser import listed
from assay.jobs.listing import Cells, Listing, label
from assay.runs import Cell, Tabulation
from assay.values.counted import Counted
from assay.values.masking import Mask

_Survey = tuple[int, int, Counted, Counted]
"""How many values there are, and how many occur once; then the first of the repeated ones, and of the others."""


class CountValuesStep(Listing):
    """Counts distinct values, of which null is one, and lists the commonest."""

    top: pydantic.NonNegativeInt | Literal["all"] = 100
    """How many of the repeated values to list."""
    singles: pydantic.NonNegativeInt = 0
    """How many of the values that occur once to list after them."""

    def list_cells(self, cells: Cells, mask: Mask | None) -> list[Tabulation]:
        top, singles = (cells.rows if self.top == "all" else self.top, self.singles) if mask else (0, 0)

        def survey(values: Counted) -> _Survey:
            once = values.counts == 1
            unique = int(np.count_nonzero(once))
            return len(values), unique, _first([values.where(~once)], top), _first([values.where(once)], singles)

        def merge(parts: list[_Survey]) -> _Survey:
            repeated, alone = _first([part[2] for part in parts], top), _first([part[3] for part in parts], singles)
            return sum(part[0] for part in parts), sum(part[1] for part in parts), repeated, alone

        distinct, unique, repeated, alone = cells.map(survey, merge)
        measures = {
            "Distinct count": distinct + bool(cells.nulls),
            "Null count": cells.nulls,
            "Total count": cells.rows,
            "Unique count": unique,
        }
        if not mask:
            return [listed("", measures)]
        rows: list[list[Cell]] = [[label(value, mask), count] for value, count in repeated.pairs() + alone.pairs()]
        return [listed("", measures), Tabulation("", ["Value", "Count"], rows)]


def _first(parts: list[Counted], size: int) -> Counted:
    values = Counted.joined(parts if size else [])
    return values.commonest(size) if len(values) else values
