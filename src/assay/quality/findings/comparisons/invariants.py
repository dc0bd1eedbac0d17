"""What it takes to be a relation that holds within each row, such as that a total is the sum of its parts."""

import functools
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from assay.quality.findings.comparisons.typed_rows import FEWEST_ROWS, TypedRows
from assay.quality.findings.model import Reason
from assay.values.buffers import Bools, Floats

LEAST_HOLDING = 0.75
"""A relation must hold in this share of the sample, whose rows include those with cells that are flagged already."""
MOST_BY_CHANCE = 0.3
"""A relation says nothing if it holds this often between cells of different rows."""
_QUANTILES = np.linspace(0, 1, 101)
_LEAST_TAIL, _TAIL_OUTSIDE = 0.02, 0.001
"""How usual the ends of a column's range count as, and a value beyond them. Its median counts as a half."""
_MARGIN = 0.25
"""A sample misses the extremes, so the range is widened by this share of itself."""
_MOST_DECIMALS = 6
_ROUND_SHARE = 0.9
"""A column is rounded to the decimals that this share of it needs, since a wrong cell may have more."""
_NOISE = 1e-6
"""A float is a multiple of a step if it lies within this share of the step from one."""


class RowMarks(NamedTuple):
    is_tested: Bools
    is_broken: Bools
    is_near: Bools
    """Marks the rows that only just break it. If most do, the relation is a tendency, and they are its tail."""

    @property
    def holding(self) -> int:
        return int(np.count_nonzero(self.is_tested & ~self.is_broken))

    @property
    def is_convincing(self) -> bool:
        return self.holding >= max(LEAST_HOLDING * int(np.count_nonzero(self.is_tested)), FEWEST_ROWS)


class Invariant(ABC):
    """A relation between a few columns. It is pickled for a cluster, so it holds no rows."""

    @property
    @abstractmethod
    def columns(self) -> tuple[str, ...]:
        """The first is the one that follows from the others, and takes the blame where nothing else tells."""

    @property
    @abstractmethod
    def most_broken(self) -> float:
        """If a larger share of rows breaks it, they more likely follow another rule than are wrong."""

    @property
    def vouches_for(self) -> tuple[str, ...]:
        """The columns whose cells are right in a row where it holds."""
        return self.columns[:1]

    @abstractmethod
    def test(self, rows: TypedRows) -> RowMarks: ...

    @abstractmethod
    def reason(self, column: str) -> Reason:
        """Says what is wrong with a cell of this column, in a row that breaks the relation.

        The reasons of all its columns have one variant, which no other relation has.
        """

    def doubt(self, rows: TypedRows, column: str) -> Floats:
        """Gives the natural logarithm of the odds that this column has the wrong cell, in rows that break it."""
        return np.full(len(rows), float(column == self.columns[0]))

    def expected(self, rows: TypedRows, column: str) -> pa.Array:
        """Gives the text that would mend each row, or null."""
        return pa.nulls(len(rows), pa.string())


@dataclass(frozen=True, eq=False)
class SampledNumbers:
    """What the sample shows of a column's numbers."""

    numbers: Floats
    """None of them is NaN, and there is at least one."""

    @classmethod
    def of(cls, numbers: Floats) -> "SampledNumbers":
        return cls(numbers[np.isfinite(numbers)])

    @functools.cached_property
    def decimals(self) -> int | None:
        """The decimals to which the numbers are rounded, or None if they are not."""
        for decimals in range(_MOST_DECIMALS + 1):
            steps = self.numbers * 10**decimals
            if np.count_nonzero(np.abs(steps - np.round(steps)) < _NOISE) >= _ROUND_SHARE * len(steps):
                return decimals
        return None

    @property
    def step(self) -> float:
        return 0.0 if self.decimals is None else 10.0**-self.decimals

    @functools.cached_property
    def _quantiles(self) -> Floats:
        return np.quantile(self.numbers, _QUANTILES)

    def usualness(self, values: Floats) -> Floats:
        """Gives the logarithm of the share of the column that lies further out than each value."""
        quantiles = self._quantiles
        low, high = quantiles[1], quantiles[-2]
        below = np.searchsorted(quantiles, values, "right") / len(quantiles)
        above = 1 - np.searchsorted(quantiles, values, "left") / len(quantiles)
        is_inside = np.abs(values - (low + high) / 2) <= (0.5 + _MARGIN) * (high - low)
        is_inside &= (values >= 0) | (low < 0)
        return np.log(np.where(is_inside, np.clip(np.minimum(below, above), _LEAST_TAIL, 0.5), _TAIL_OUTSIDE))
