"""What ingestion is given, and what it answers. Times are ISO 8601 text in UTC, and `results.to_plain` gives JSON."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from assay.ingest.group import Group
    from assay.quality.rules import RuleSet

Step = Literal["cdc", "merge", "switch", "recrawl-metadata", "recrawl-data", "expire", "export"]
CYCLE: tuple[Step, ...] = ("cdc", "merge", "switch")
KEYS_LISTED = 20


def _as_typed(to: str) -> str | Path:
    return to if "://" in to else Path(to)


@dataclass(frozen=True)
class Copy:
    """A group, with all that it names resolved. Whoever makes one has checked that its places may be reached."""

    group: "Group"
    target: str
    """The group's own folder as an absolute path, or `s3://BUCKET/PREFIX`. It is made when first needed."""
    source: str | Path = field(default="", repr=False)
    """A URL with its password, or a path. `status`, `switches` and `rollback` need none."""
    rules: "RuleSet | None" = None
    """The file that `group.rules` names."""
    locate: Callable[[str], str | Path] = _as_typed
    """The URL or path that an export's `to` stands for."""


@dataclass
class TableRun:
    name: str
    read: int = 0
    """Rows fetched from the source, with those that it had given before."""
    captured: int = 0
    """New, changed and deleted rows that cdc stored. A table that is loaded anew counts whole."""
    inserted: int = 0
    updated: int = 0
    deleted: int = 0
    """These three are the merge's. A table that is loaded anew has all its old rows deleted, and the new inserted."""
    expired: int = 0
    exported: int = 0
    is_switched: bool = False
    rows: int | None = None
    """Published, when the run ended. None before the first switch."""
    error: str | None = None
    """Why this table was stopped, and the way out."""
    notes: list[str] = field(default_factory=list)
    """What was left out, assumed or written elsewhere. The log has them all."""


@dataclass(frozen=True)
class Breach:
    """A rule or metric that the gate found broken. It quotes only keys."""

    table: str
    rule: str
    detail: str


@dataclass
class RunResult:
    group: str
    steps: list[Step]
    tables: list[TableRun]
    switch: int | None = None
    """The number of the last switch that this run made."""
    breaches: list[Breach] = field(default_factory=list)
    """If there are any, the gate refused, and readers keep what they had."""
    error: str | None = None
    """Set if a table was stopped or the gate refused: the run has failed, and this says why."""


@dataclass(frozen=True)
class TableStatus:
    name: str
    mode: str
    path: str
    """The Delta table, which exists from the first switch on."""
    history_path: str | None
    rows: int | None
    """Published. None before the first switch."""
    as_of: str | None
    """When the source was last seen to hold the published rows. A cycle that finds no change moves it too."""
    age_seconds: float | None
    switched: str | None
    captured: str | None
    """When cdc last read the table."""
    waiting_batches: int
    waiting_rows: int
    """Captured, and not yet merged."""
    is_merged: bool
    """A merged version waits for the switch."""
    error: str | None
    """Why the last cdc stopped this table."""


@dataclass(frozen=True)
class Status:
    group: str
    target: str
    tables: list[TableStatus]
    switch: int | None
    """The number of the latest."""
    is_overdue: bool
    """A published table is older than the group's `overdue`. One that was never published has no age."""
    breaches: list[Breach]
    """Why the gate refused the last switch, if it did."""
    is_switching: bool
    """A switch is under way, or was killed between two tables. The next run completes it."""


@dataclass(frozen=True)
class Backlog:
    slot: str
    bytes: int
    """Of log that the database keeps for the slot."""
    is_lost: bool
    """The database has given up that log, so the next cdc reads the tables whole."""


@dataclass(frozen=True)
class Switch:
    number: int
    """Counted through the group, from 1."""
    time: str
    cause: Literal["switch", "expire", "rollback"]
    rows: dict[str, int]
    """For each table that it changed and that can still return to it."""


@dataclass(frozen=True)
class Difference:
    count: int = 0
    keys: list[dict[str, str | None]] = field(default_factory=list)
    """The first `KEYS_LISTED`, as text by column. A table without a key lists none."""


@dataclass(frozen=True)
class TableVerdict:
    name: str
    passed: bool
    source_rows: int = 0
    """Without the expired."""
    copy_rows: int = 0
    source_checksum: str = ""
    copy_checksum: str = ""
    missing: Difference = Difference()
    """In the source, and not in the copy."""
    extra: Difference = Difference()
    """In the copy alone. They fail a table, unless it is meant to keep deleted rows."""
    changed: Difference = Difference()
    repeated: Difference = Difference()
    """Keys that the source has more than once."""
    expired: int = 0
    """Rows of the source that the copy has let expire."""
    notes: list[str] = field(default_factory=list)
    error: str | None = None
    """Why the two could not be compared."""


@dataclass(frozen=True)
class Verification:
    group: str
    passed: bool
    tables: list[TableVerdict]
