"""What the operations on table groups give. The field names are the keys of its JSON."""

from dataclasses import dataclass
from datetime import datetime
from typing import cast

from assay.ingest.model import CYCLE, Backlog, Status, Step
from assay.workspace.runs.model import Run, Schedule

WHOLE = "ingest"
"""The name of cdc, merge and switch in turn."""
SCHEDULED = ("cdc", "merge", "switch", WHOLE, "expire", "export")
"""What a group's file can schedule. Those that fall due together run in this order."""


def steps_of(scheduled: str) -> list[Step]:
    return list(CYCLE) if scheduled == WHOLE else [cast(Step, scheduled)]


@dataclass(frozen=True)
class TableGroup:
    """Its figures are those that its last run left."""

    name: str
    description: str
    source: str
    target: str
    tables: list[str]
    rows: int | None
    """Published. None before the first switch."""
    waiting_rows: int
    """Captured, and not yet merged."""
    as_of: datetime | None
    """When the source held the rows of its oldest published table."""
    is_overdue: bool
    last_run: Run | None
    """The latest that writes, so no `verify`."""
    schedules: dict[str, Schedule]
    """By step, in the order that they run in. `ingest` is cdc, merge and switch in turn."""
    timezone: str
    notify: list[str]
    updated: datetime
    text: str
    files: dict[str, str]
    """The text of its rules file, by name."""


@dataclass(frozen=True)
class GroupStatus(Status):
    backlog: Backlog | None
    backlog_error: str | None
    """Why the source could not be asked."""
    failure: str | None
    """Why the group's latest run failed, unless its tables or the gate say so."""


@dataclass(frozen=True)
class RemovedGroup:
    name: str
    target: str
    """Where its data still is."""
    is_slot_released: bool
