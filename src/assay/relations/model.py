"""What a search for keys reports. The field names are the keys of its JSON."""

from dataclasses import dataclass, field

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
    keys: list[dict[str, str | None]] = field(default_factory=list)
    """The key of each of `rows`, if their table declares one and values are shown."""


@dataclass(frozen=True)
class NearKey:
    """A key with the rows that break it. One that is declared may have none."""

    columns: list[str]
    repeated: Offenders
    """Every row whose value another row has too."""
    missing: Offenders

    @property
    def holds(self) -> bool:
        return not self.repeated.count and not self.missing.count


@dataclass(frozen=True)
class TableKeys(Described):
    columns: list[str]
    keys: list[list[str]]
    """Each is minimal, and has no value missing. The likeliest primary key comes first."""
    near_keys: list[NearKey]
    bounded: list[str]
    """Sentences that say where the search stopped short."""
    declared_keys: list[NearKey] = field(default_factory=list)
    """The keys that the database declares, the primary key first. They are not among `near_keys`."""

    @property
    def all_keys(self) -> list[list[str]]:
        """The declared keys that hold, and then the others that were found."""
        declared = [key.columns for key in self.declared_keys if key.holds]
        return [*declared, *(key for key in self.keys if set(key) not in map(set, declared))]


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
    declared: bool = False
    """Whether the database declares it. Such a link is listed whatever its coverage, and may have no evidence."""


@dataclass(frozen=True)
class Keys:
    engine: str
    created: str
    values_shown: bool
    tables: list[TableKeys]
    foreign_keys: list[ForeignKey]
