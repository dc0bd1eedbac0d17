"""What ingestion is given, and what it returns. Times are ISO 8601 text in UTC. Field names are JSON keys."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from assay.ingest.group import Group
    from assay.quality.rules import RuleSet

Step = Literal["cdc", "merge", "switch", "recrawl-metadata", "recrawl-data", "expire", "export"]
CYCLE: tuple[Step, ...] = ("cdc", "merge", "switch")
SwitchCause = Literal["switch", "expire", "rollback"]
Stage = Literal["stopped", "held back", "to merge", "to switch", "not published", "published"]
Log = Callable[[str], None]
"""A function that takes a line of the run's log. It may be called from any thread."""

KEYS_LISTED = 20


def _as_typed(to: str) -> str | Path:
    return to if "://" in to else Path(to)


@dataclass(frozen=True)
class Copy:
    """A group with its source, target and rules resolved. The caller has checked that they may be reached."""

    group: "Group"
    target: str
    """The group's own folder as an absolute path, or `s3://BUCKET/PREFIX`. It is made when first needed."""
    source: str | Path = field(default="", repr=False)
    """The source's URL, with its password, or its path. `status`, `switches` and `rollback` need none."""
    rules: "RuleSet | None" = None
    locate: Callable[[str], str | Path] = _as_typed
    """A function that turns an export's `to` into a URL or a path."""


@dataclass
class TableRun:
    """What one run did to one table."""

    name: str
    read: int = 0
    """The rows fetched from the source, including any that earlier runs had fetched."""
    captured: int = 0
    """The new, changed and deleted rows that cdc stored. If the table was loaded anew, all its rows count."""
    inserted: int = 0
    updated: int = 0
    deleted: int = 0
    """Merge counts these three. Loading a table anew deletes all its old rows and inserts the new ones."""
    expired: int = 0
    exported: int = 0
    is_switched: bool = False
    rows: int | None = None
    """The number of published rows when the run ended. It is None before the first switch."""
    error: str | None = None
    """Why this table was stopped, and what to do about it."""
    notes: list[str] = field(default_factory=list)
    """The first few notes on what was left out, assumed or written elsewhere. The log has them all."""


@dataclass(frozen=True)
class Breach:
    """A rule or metric that failed at the gate. Its detail quotes keys, and no other values."""

    table: str
    rule: str
    detail: str


@dataclass
class IngestResult:
    group: str
    steps: list[Step]
    tables: list[TableRun]
    switch: int | None = None
    """The number of the last switch that this run made."""
    breaches: list[Breach] = field(default_factory=list)
    """The rules that made the gate refuse. If there are any, readers keep what they had."""
    error: str | None = None
    """Why the run failed: a table was stopped, the gate refused, or a step failed after a switch."""
    unpublished: list[str] = field(default_factory=list)
    """The tables whose captured or merged changes readers still cannot see."""


@dataclass(frozen=True)
class TableStatus:
    name: str
    mode: str
    path: str
    """The Delta table, which exists from the first switch on."""
    history_path: str | None
    rows: int | None
    """The number of published rows. It is None before the first switch."""
    as_of: str | None
    """When the source was last seen to hold the published rows. A cycle that finds no change moves it too."""
    age_seconds: float | None
    switched: str | None
    captured: str | None
    """When cdc last read the table."""
    waiting_batches: int
    waiting_rows: int
    """The rows that are captured and not yet merged. Merged changes are not counted: see `state`."""
    is_merged: bool
    error: str | None
    """Why the last cdc stopped this table."""
    state: Stage
    """How far the table's newest changes have come. "held back" means that the gate refused them."""


@dataclass(frozen=True)
class Status:
    group: str
    target: str
    tables: list[TableStatus]
    switch: int | None
    """The number of the latest switch."""
    is_overdue: bool
    """Whether a published table is older than the group's `overdue`. A table that was never published has no age."""
    breaches: list[Breach]
    """Why the gate refused the last switch, if it did."""
    is_switching: bool
    """Whether a switch is under way, or was killed between two tables. The next run completes it."""
    unpublished: list[str]
    """The tables whose captured or merged changes readers cannot see yet."""


@dataclass(frozen=True)
class Backlog:
    slot: str
    bytes: int
    """The size of the log that the database keeps for the replication slot."""
    is_lost: bool
    """Whether the database has given up that log. If so, the next cdc reads the tables whole."""


@dataclass(frozen=True)
class Switch:
    number: int
    """Switches are numbered from 1, through the whole group."""
    time: str
    cause: SwitchCause
    rows: dict[str, int]
    """The row count of each table that this switch changed, and that can still be rolled back to it."""


@dataclass(frozen=True)
class Difference:
    count: int = 0
    keys: list[dict[str, str | None]] = field(default_factory=list)
    """The first `KEYS_LISTED` keys, each as masked text by column. A table without a key lists none."""


@dataclass(frozen=True)
class TableVerdict:
    name: str
    passed: bool
    source_rows: int = 0
    """The rows of the source that have not expired."""
    copy_rows: int = 0
    source_checksum: str = ""
    copy_checksum: str = ""
    missing: Difference = Difference()
    extra: Difference = Difference()
    """The rows that only the copy has. They fail a table, unless it is meant to keep deleted rows."""
    changed: Difference = Difference()
    repeated: Difference = Difference()
    """The keys that the source has more than once."""
    expired: int = 0
    """The rows of the source that the copy has let expire."""
    notes: list[str] = field(default_factory=list)
    error: str | None = None
    """Why the two could not be compared."""

    @property
    def agreement(self) -> Literal["agrees", "keeps more", "differs"]:
        """A table that is meant to keep deleted rows may pass, and yet not equal its source: it "keeps more"."""
        if not self.passed:
            return "differs"
        return "keeps more" if self.extra.count or self.changed.count else "agrees"


@dataclass(frozen=True)
class Verification:
    group: str
    passed: bool
    tables: list[TableVerdict]
