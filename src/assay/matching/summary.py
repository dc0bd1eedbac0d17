"""What a match found. The field names are the keys of its JSON."""

from dataclasses import dataclass

from assay.matching.columns import Unused
from assay.matching.explaining import Evidence
from assay.sources.model import Described


@dataclass(frozen=True)
class Size:
    rows: int
    entities: int


@dataclass(frozen=True)
class FieldUse:
    name: str
    role: str
    columns: dict[str, str]
    """By table."""
    weights: dict[str, float]
    """By level, in bits. They hold for rare values."""
    typical: float
    """What sharing a value weighs for the median row, since common values count for less."""


@dataclass(frozen=True)
class Row:
    row: int
    """From 1, through all the tables: its row in the output."""
    table: str
    entity_id: int


@dataclass(frozen=True)
class Pair:
    left: Row
    right: Row
    merged: bool
    evidence: Evidence
    """Of these two rows alone."""
    probability: float
    """For a doubtful pair, that of the two clusters which it stood for. Otherwise the evidence's."""


@dataclass(frozen=True)
class ClusterMember(Row):
    values: list[str | None]
    """For each of the fields."""


@dataclass(frozen=True)
class Cluster:
    entity_id: int
    rows: int
    members: list[ClusterMember]
    """The first few."""
    weakest: Pair
    """The least alike of those."""


@dataclass(frozen=True)
class Doubtful:
    count: int
    merged: int
    pairs: list[Pair]
    """The most doubtful."""


@dataclass(frozen=True)
class Match:
    engine: str
    created: str
    values_shown: bool
    tables: list[Described]
    rows: int
    entities: int
    duplicates: int
    """The rows beyond each entity's first."""
    linked: int
    """The entities that have rows in several tables."""
    threshold: float
    sizes: list[Size]
    fields: list[FieldUse]
    unused: list[Unused]
    largest: list[Cluster]
    doubtful: Doubtful
    explained: list[Pair]
    written: list[str]
