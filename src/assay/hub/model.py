"""What a hub is given, and what it returns. The field names are the keys of its JSON."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from assay.errors import AssayError

EventKind = Literal["merged", "split", "linked", "unlinked", "withdrawn", "removed"]
Values = dict[str, str]
"""A member's or golden record's values by column, without empty ones. Sensitive values are masked by default."""
ID_FIELD = "memIdnum"
"""What an extract calls the members' ids."""
Mode = Literal["MEMPUT", "MEMCOMPUTE"]


class AbsentError(AssayError):
    """There is no such hub, member or entity."""


class ClashError(AssayError):
    """The hub is busy, or a decision contradicts others."""


@dataclass(frozen=True)
class Author:
    """Who makes a change, and by which action, for the hub's history."""

    user: str
    action: str


@dataclass(frozen=True)
class ExtractSettings:
    """The settings of an `mpxdata` job: which file to read, how, and what to do with it."""

    mode: Mode
    file: str
    """The file's path, relative to the work directory."""
    system: str
    delimiter: str = "|"
    fields: list[str] = field(default_factory=list)
    """The names of the file's fields, unless it has a header."""
    encoding: str | None = None
    skip: int = 0
    most: int | None = None
    most_rejects: int = 0

    def check(self) -> None:
        """Raises if a setting is invalid. The messages use the names of the job template's properties."""
        names = [name.casefold() for name in self.fields]
        if len(self.delimiter.encode()) != 1 or self.delimiter in '"\r\n':
            raise AssayError("fldDelim takes one ASCII character other than a quote, or the word tab.")
        if names and (ID_FIELD.casefold() not in names or "" in names or len(set(names)) < len(names)):
            raise AssayError(f"`fields` names each field once, with commas between. That of the ids is {ID_FIELD}.")
        if self.skip < 0 or self.most_rejects < 0 or (self.most is not None and self.most < 1):
            raise AssayError("skipRecs, maxRecs and maxErrs count records, and cannot be negative.")


@dataclass(frozen=True)
class HubSummary:
    name: str
    members: int
    entities: int
    systems: dict[str, int]
    """The number of members in each system, by its code."""
    columns: list[str]
    fields: list[str]
    """The fields of its model, which searches can name."""
    doubts: int
    is_model_fixed: bool
    """Whether loads keep the model, and do not fit it again."""
    changed: datetime


@dataclass
class HubTally:
    """The counts of what one change did, and the hub's totals after it."""

    added: int = 0
    updated: int = 0
    unchanged: int = 0
    left_out: int = 0
    """The rows that were not loaded, because their members had been removed for good."""
    merges: int = 0
    splits: int = 0
    is_rematched: bool = False
    """Whether all members were matched afresh."""
    members: int = 0
    entities: int = 0


@dataclass(frozen=True)
class Hit:
    entity_id: int
    score: float
    """The probability that this is the entity asked for."""
    weight: float
    """The evidence for it, in bits."""
    members: list[str]
    values: Values
    """The values of the member that fits best."""


@dataclass(frozen=True)
class Member:
    name: str
    entity_id: int
    added: datetime
    updated: datetime
    values: Values


@dataclass(frozen=True)
class Event:
    time: datetime
    user: str
    action: str
    """The action that caused it, such as `load crm`."""
    kind: EventKind
    entity_id: int
    other_id: int | None
    """The entity that the members of a merge or a split went to, or that of a decision's second member."""
    members: list[str]


@dataclass(frozen=True)
class Decision:
    id: int
    members: list[str]
    is_same: bool
    user: str
    time: datetime


@dataclass(frozen=True)
class Entity:
    entity_id: int
    """The current id, even if the entity was asked for by one that has been merged away."""
    size: int
    members: list[Member]
    """The oldest thousand members at most. `size` counts all."""
    golden: Values
    decisions: list[Decision]
    history: list[Event]
    """Its events, oldest first, with those of the entities that merged into it."""


@dataclass(frozen=True)
class FieldComparison:
    field: str
    left: str | None
    right: str | None
    level: str
    weight: float
    reasons: list[str]


@dataclass(frozen=True)
class Doubt:
    """A pair of members that was nearly merged or nearly kept apart, and that no steward has decided."""

    id: int
    left: Member
    right: Member
    is_merged: bool
    probability: float
    """The probability that two clusters are one entity. These members are the best link between them."""
    evidence: list[FieldComparison]
    """How the two members alone compare."""


@dataclass(frozen=True)
class Ruling:
    entities: dict[str, int]
    """The entity that each of the two members is now in."""
    was: Literal["linked", "unlinked"] | None
    """The earlier decision on the pair, if there was one."""
    merges: int
    splits: int
