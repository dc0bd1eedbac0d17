"""What a search for keys reports. The field names are the keys of its JSON."""

from dataclasses import dataclass

from assay.sources.model import Described

ROWS_LISTED = 20


@dataclass(frozen=True)
class Offenders:
    """Rows that break a near-key or a link."""

    count: int
    rows: list[int]
    """The first `ROWS_LISTED` row numbers."""
    examples: list[list[str]]
    """A few of their values, each with a text for every column. There are none where values are left out."""


@dataclass(frozen=True)
class NearKey:
    columns: list[str]
    repeated: Offenders
    """Every row whose value another row has too."""
    missing: Offenders


@dataclass(frozen=True)
class TableKeys(Described):
    columns: list[str]
    keys: list[list[str]]
    """Each is minimal, and has no value missing. The likeliest primary key comes first."""
    near_keys: list[NearKey]
    bounded: list[str]
    """Sentences that say where the search stopped short."""


@dataclass(frozen=True)
class ForeignKey:
    table: str
    columns: list[str]
    references: str
    to: list[str]
    coverage: float
    """The share of the `checked` rows that find their parent."""
    checked: int
    """The number of rows that have a value in each of the columns."""
    orphans: Offenders
    evidence: list[str]
    """What speaks for the link besides its coverage: `values`, `range`, `hierarchy` or `names`."""


@dataclass(frozen=True)
class Keys:
    engine: str
    created: str
    values_shown: bool
    tables: list[TableKeys]
    foreign_keys: list[ForeignKey]
