"""What a profile holds. The field names are the keys of its JSON."""

from collections import Counter
from dataclasses import dataclass, field

from assay.sources.model import Described
from assay.values.types import ValueType


@dataclass(frozen=True)
class ProfileOptions:
    """What a profile shows. Each field stands for an option of `assay profile`."""

    columns: tuple[str, ...] = ()
    top: int = 10
    classes: bool = True
    values: bool = True
    show_sensitive: bool = False


@dataclass(frozen=True)
class ValueCount:
    value: str
    count: int


@dataclass(frozen=True)
class PatternCount:
    """A pattern such as `Aa-99`, the number of cells that have it, and the value of one of them."""

    pattern: str
    count: int
    example: str | None


@dataclass(frozen=True)
class LengthSummary:
    min: int
    max: int
    mean: float

    @classmethod
    def of(cls, cells_by_length: Counter[int]) -> "LengthSummary | None":
        if not cells_by_length:
            return None
        characters = sum(length * cells for length, cells in cells_by_length.items())
        return cls(min(cells_by_length), max(cells_by_length), characters / cells_by_length.total())


@dataclass(frozen=True)
class Bin:
    """Counts the values from `from_` up to, but without, `to`. An edge is a number or ISO 8601, or None if hidden."""

    from_: str | None
    to: str | None
    count: int


@dataclass(frozen=True)
class ColumnProfile:
    """The profile of one column. `missing`, `placeholders`, `invalid`, `zeros` and `negatives` count cells."""

    name: str
    type: ValueType
    class_: str | None = None
    personal: bool = False
    masked: bool = False
    """Whether sensitive values were masked."""
    sql_type: str | None = None
    spelling: str | None = None
    """How the typed values are written, such as `DD.MM.YYYY` or `1.234,5`; None where they are plain."""
    missing: int = 0
    placeholders: int = 0
    invalid: int = 0
    stray_spaces: int = 0
    """Cells with white space before or after their value."""
    distinct: int = 0
    unique: int = 0
    min: str | None = None
    max: str | None = None
    mean: float | None = None
    stddev: float | None = None
    q1: float | str | None = None
    median: float | str | None = None
    """The median and the quartiles are numbers, or ISO 8601 for dates and times."""
    q3: float | str | None = None
    zeros: int | None = None
    negatives: int | None = None
    length: LengthSummary | None = None
    histogram: list[Bin] = field(default_factory=list)
    values: list[ValueCount] = field(default_factory=list)
    least_frequent: list[ValueCount] = field(default_factory=list)
    categories: list[ValueCount] = field(default_factory=list)
    """Every value of a text column that repeats only a few, so that a later check can tell which are new."""
    placeholder_values: list[ValueCount] = field(default_factory=list)
    invalid_values: list[ValueCount] = field(default_factory=list)
    patterns: list[PatternCount] = field(default_factory=list)
    distinct_patterns: int | None = None
    """The number of different patterns. It is None for prose, whose patterns are not counted."""
    notes: list[str] = field(default_factory=list)
    ambiguities: list[str] = field(default_factory=list)
    """Those of the notes which say that values could be read in another way. Reports show them as warnings."""


@dataclass(frozen=True)
class TableProfile(Described):
    duplicate_rows: int
    """Rows that repeat an earlier one, in every column that was profiled."""
    columns: list[ColumnProfile]


@dataclass(frozen=True)
class Profile:
    """The result of `assay profile`, for all tables of its sources."""

    engine: str
    created: str
    """When the profile was made, as ISO 8601 in UTC."""
    values_shown: bool
    """False where all cell values were left out."""
    tables: list[TableProfile]
