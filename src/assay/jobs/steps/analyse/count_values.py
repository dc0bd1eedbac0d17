from typing import Literal, NamedTuple

import numpy as np
import pydantic

from assay.jobs.analyser import CountedCells, ListAnalyser, label, listed
from assay.runs import Cell, Tabulation
from assay.values.counted import Counted
from assay.values.masking import Mask


class _Survey(NamedTuple):
    distinct: int
    unique: int
    repeated: Counted
    """The commonest of the values that occur more than once."""
    singles: Counted
    """The first of the values that occur once."""


class CountValuesStep(ListAnalyser):
    """Counts distinct values, of which null is one, and lists the commonest."""

    top: pydantic.NonNegativeInt | Literal["all"] = 100
    """How many of the repeated values to list."""
    singles: pydantic.NonNegativeInt = 0
    """How many of the values that occur once to list after them."""

    def list_cells(self, cells: CountedCells, mask: Mask | None) -> list[Tabulation]:
        top = cells.rows if self.top == "all" else self.top
        singles = self.singles
        if not mask:
            top = singles = 0

        def survey(values: Counted) -> _Survey:
            once = values.counts == 1
            unique = int(np.count_nonzero(once))
            return _Survey(
                len(values), unique, _first([values.where(~once)], top), _first([values.where(once)], singles)
            )

        def merge(parts: list[_Survey]) -> _Survey:
            return _Survey(
                sum(part.distinct for part in parts),
                sum(part.unique for part in parts),
                _first([part.repeated for part in parts], top),
                _first([part.singles for part in parts], singles),
            )

        found = cells.map(survey, merge)
        measures = {
            "Distinct count": found.distinct + (1 if cells.nulls else 0),
            "Null count": cells.nulls,
            "Total count": cells.rows,
            "Unique count": found.unique,
        }
        if not mask:
            return [listed("", measures)]
        pairs = found.repeated.pairs() + found.singles.pairs()
        rows: list[list[Cell]] = [[label(value, mask), count] for value, count in pairs]
        return [listed("", measures), Tabulation("", ["Value", "Count"], rows)]


def _first(parts: list[Counted], size: int) -> Counted:
    values = Counted.joined(parts if size else [])
    return values.commonest(size) if len(values) else values
