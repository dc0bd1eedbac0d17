"""What reading a column as one type finds, and how many misfits a type can bear."""

import functools
import operator
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Self, TypeVar

import pyarrow as pa

from assay.profiling.counted import CountedColumn, Partial
from assay.profiling.distribution import Distribution
from assay.profiling.model import Bin
from assay.profiling.survey import ColumnSurvey, survey
from assay.sources.model import Reading
from assay.values.buffers import Bools
from assay.values.counted import Counted
from assay.values.placeholders import could_be_placeholders
from assay.values.types import Typing

Tally = TypeVar("Tally")
FEWEST_CELLS_WITH_A_SLIP = 4
"""Among fewer cells than this, one that differs cannot be taken for a mistake."""
_CELLS_PER_MISFIT = 10


class Additive:
    """A base for dataclasses that describe one batch. Adding two of them adds each of their fields."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __add__(self, other: Self) -> Self:
        return type(self)(*(getattr(self, each.name) + getattr(other, each.name) for each in fields(self)))


@dataclass(frozen=True)
class Misfits(Additive):
    """The values that do not fit a type. `lengths` counts their cells by length."""

    lengths: Counter[int] = field(default_factory=Counter)
    commonest: tuple[Counted, ...] = ()
    """The commonest misfits of each batch."""

    @classmethod
    def among(cls, values: Counted, fits: Bools, top: int) -> "Misfits":
        if fits.all():
            return cls()
        misfits = values.where(~fits)
        return cls(misfits.lengths(), (misfits.commonest(top),))

    @property
    def rows(self) -> int:
        return self.lengths.total()


@dataclass(frozen=True)
class Typed:
    """A column's type, with the parts of its profile that depend on the type."""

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
    ambiguities: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Hints:
    """What the user said, and how the file is written."""

    day_first: bool | None = None
    decimal_comma: bool | None = None
    reading: Reading = field(default_factory=Reading)
    latest_year: int | None = None
    binary_columns: frozenset[str] = frozenset()
    """The columns whose text is the hexadecimal spelling of bytes. They are never read as numbers."""
    marks_in_the_file: Callable[[], frozenset[str]] = frozenset
    """Returns the decimal marks that a delimited file plainly uses: `point`, `comma`, both or neither."""
    typing_around: Callable[[str], Typing | None] | None = None
    """Returns the typing of a column with the rows that `--where` left out, which may settle what these cannot."""

    @property
    def is_continental(self) -> bool:
        """Semicolons separate the fields where decimal commas and day-first dates are the custom."""
        return self.reading.delimiter == ";"


@dataclass(frozen=True)
class Trial:
    """A column that is about to be tried as numbers, dates or booleans."""

    column: CountedColumn
    survey: ColumnSurvey
    hints: Hints
    top: int

    @classmethod
    def of(cls, column: CountedColumn, hints: Hints) -> "Trial | None":
        """Prepares to learn only the column's type. It returns None for a column without values."""
        found = survey(column, top=1)
        return cls(column, found, hints, top=1) if found else None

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
        """Makes one pass over the column. For each batch, `read` returns a tally that adds up, and a sorted run."""
        tallies, distribution = Distribution.of(self.column, kind, self._without_placeholders(read))
        return functools.reduce(operator.add, tallies), distribution

    def bears(self, invalid: int) -> bool:
        """Tells whether a type still holds with this many invalid cells: a tenth of all, or one in a short column."""
        if self.column.stored_type is not None:
            return True
        cells = self.survey.filled - self.survey.suspects.rows
        return _CELLS_PER_MISFIT * invalid <= cells or (invalid == 1 and cells >= FEWEST_CELLS_WITH_A_SLIP)
