"""What a hub takes and gives. The field names are the keys of its JSON."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from assay.errors import AssayError

EventKind = Literal["merged", "split", "linked", "unlinked", "withdrawn", "removed"]
Values = dict[str, str]
"""By column, without the empty ones. Sensitive values are masked, unless they were asked for."""
ID_FIELD = "memIdnum"
"""What an extract calls the members' ids."""
Mode = Literal["MEMPUT", "MEMCOMPUTE"]


class AbsentError(AssayError):
    """There is no such hub, member or entity."""


class ClashError(AssayError):
    """The hub is busy, or a decision contradicts others."""


@dataclass(frozen=True)
class Author:
    """Of a change, for the hub's history."""

    user: str
    action: str


@dataclass(frozen=True)
class Extract:
    """What `mpxdata` is to read, and to do with it."""

    mode: Mode
    file: str
    """From the work directory."""
    system: str
    delimiter: str = "|"
    fields: list[str] = field(default_factory=list)
    """Empty if the file has a header."""
    encoding: str | None = None
    skip: int = 0
    most: int | None = None
    most_rejects: int = 0

    def check(self) -> None:
        """In the words of the template."""
        names = [name.casefold() for name in self.fields]
        if len(self.delimiter.encode()) != 1 or self.delimiter in '"\r\n':
            raise AssayError("fldDelim takes one ASCII character other than a quote, or the word tab.")
        if names and (ID_FIELD.casefold() not in names or "" in names or len(set(names)) < len(names)):
            raise AssayError(f"`fields` names each field once, with commas between. That of the ids is {ID_FIELD}.")
        if min(self.skip, self.most_rejects, 0 if self.most is None else self.most - 1) < 0:
            raise AssayError("skipRecs, maxRecs and maxErrs count records, and cannot be negative.")


@dataclass(frozen=True)
class HubSummary:
    name: str
    members: int
    entities: int
    systems: dict[str, int]
    """How many members each has."""
    columns: list[str]
    fields: list[str]
    """Those of its model, which searches can name."""
    doubts: int
    is_model_fixed: bool
    """Loads do not refit it."""
    changed: datetime


@dataclass
class Tally:
    """What a change did."""

    added: int = 0
    updated: int = 0
    unchanged: int = 0
    left_out: int = 0
    """Rows of members that were removed for good."""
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
    """Of the member that fits best."""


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
    """What caused it, such as `load crm`."""
    kind: EventKind
    entity_id: int
    other_id: int | None
    """Where the members of a merge or a split went; or the entity of a decision's second member."""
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
    """For an id that was merged away, that of its successor."""
    size: int
    members: list[Member]
    """The oldest thousand."""
    golden: Values
    decisions: list[Decision]
    history: list[Event]
    """Oldest first, with that of the entities that merged into it."""


@dataclass(frozen=True)
class Clue:
    field: str
    left: str | None
    right: str | None
    level: str
    weight: float
    reasons: list[str]


@dataclass(frozen=True)
class Doubt:
    id: int
    left: Member
    right: Member
    is_merged: bool
    probability: float
    """That the two clusters of which they are the best link are one entity."""
    evidence: list[Clue]
    """Of the two members alone."""


@dataclass(frozen=True)
class Ruling:
    """What a steward's change came to."""

    entities: dict[str, int]
    """Of the members that it named, afterwards."""
    was: Literal["linked", "unlinked"] | None
    """The earlier decision on the pair."""
    merges: int
    splits: int
