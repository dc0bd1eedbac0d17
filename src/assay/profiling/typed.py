"""What reading a column as one type finds, and how many misfits a type can bear."""

import functools
import operator
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

import pyarrow as pa

from assay.profiling.counted import CountedColumn
from assay.profiling.distribution import Distribution
from assay.profiling.model import Bin
from assay.profiling.survey import Survey
from assay.sources.model import Reading
from assay.values.buffers import Bools
from assay.values.counted import Counted
from assay.values.placeholders import could_be_placeholders
from assay.values.types import Typing

Partial = TypeVar("Partial")
Tally = TypeVar("Tally")
FEWEST_CELLS_WITH_A_SLIP = 4
"""Among fewer cells, one that differs is not the odd one out."""


@dataclass(frozen=True)
class Misfits:
    """Values that do not fit a type. Those of two batches add up."""

    lengths: Counter[int] = field(default_factory=Counter)
    commonest: tuple[Counted, ...] = ()
    """Of each batch."""

    @classmethod
    def among(cls, values: Counted, fits: Bools, top: int) -> "Misfits":
        if fits.all():
            return cls()
        misfits = values.where(~fits)
        return cls(misfits.lengths(), (misfits.commonest(top),))

    def __add__(self, other: "Misfits") -> "Misfits":
        return Misfits(self.lengths + other.lengths, self.commonest + other.commonest)

    @property
    def rows(self) -> int:
        return self.lengths.total()


@dataclass(frozen=True)
class Typed:
    typing: Typing
    sql_type: str | None = None
    spelling: str | None = None
    invalid: Misfits = field(default_factory=Misfits)
    min: str | None = None
    max: str | None = None
    mean: float | None = None
    stddev: float | None = None
    quartiles: tuple[float | str | None, ...] = (None, None, None)
    zeros: int | None = None
    negatives: int | None = None
    histogram: list[Bin] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Hints:
    """What the user said, and how the file is written."""

    day_first: bool | None = None
    decimal_comma: bool | None = None
    reading: Reading = field(default_factory=Reading)
    latest_year: int | None = None
    binary_columns: frozenset[str] = frozenset()
    """Their text is the hexadecimal spelling of bytes."""
    marks_in_the_file: Callable[[], frozenset[str]] = frozenset
    """The decimal marks that the columns of a delimited file plainly use: `point`, `comma`, both or neither."""

    @property
    def is_continental(self) -> bool:
        """Semicolons separate the fields where decimal commas and day-first dates are the custom."""
        return self.reading.delimiter == ";"


@dataclass(frozen=True)
class Trial:
    """A column that is about to be tried as numbers, dates or booleans."""

    column: CountedColumn
    survey: Survey
    hints: Hints
    top: int

    @property
    def placeholders(self) -> frozenset[str]:
        return frozenset(self.survey.suspects.trimmed.to_pylist())

    def map(self, kernel: Callable[[Counted], Partial]) -> Iterator[Partial]:
        """Runs a kernel on the values that are neither missing nor placeholders."""
        return self.column.map(self._without_placeholders(kernel))

    def _without_placeholders(self, kernel: Callable[[Counted], Partial]) -> Callable[[Counted], Partial]:
        if not len(self.survey.suspects):
            return kernel
        return lambda values: kernel(values.where(~could_be_placeholders(values.trimmed)))

    def distribution(
        self, kind: pa.DataType, read: Callable[[Counted], tuple[Tally, pa.RecordBatch]]
    ) -> tuple[Tally, Distribution]:
        """`read` gives a batch's sorted run, and a tally of whatever else it saw."""
        tallies, distribution = Distribution.of(self.column, kind, self._without_placeholders(read))
        return functools.reduce(operator.add, tallies), distribution

    def bears(self, invalid: int) -> bool:
        """A tenth of the cells may be invalid; in a short column, one of four."""
        cells = self.survey.filled - self.survey.suspects.rows
        return (
            self.column.stored_type is not None
            or 10 * invalid <= cells
            or (invalid == 1 and cells >= FEWEST_CELLS_WITH_A_SLIP)
        )
