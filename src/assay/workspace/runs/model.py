"""What the operations on runs and schedules take and give. The field names are the keys of their JSON."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from assay.runs import Records

RunStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]


@dataclass(frozen=True)
class Run:
    id: int
    name: str
    kind: str
    """`job`, a task's kind, `ingest`, `hub` or `view`."""
    status: RunStatus
    progress: int
    """From 0 to 100."""
    stage: str
    user: str
    submitted: datetime
    started: datetime | None
    ended: datetime | None
    records: Records | None
    error: str | None


@dataclass(frozen=True)
class LogLine:
    id: int
    time: datetime
    text: str


@dataclass(frozen=True)
class Schedule:
    job: str
    cron: str
    after: str | None
    """What it follows, if `cron` is empty: a job, or a table group as `GROUP/switch`."""
    timezone: str
    user: str
    notify: list[str]
    next: datetime | None
    stopped: str | None
    """Why it no longer fires."""


@dataclass(frozen=True)
class View:
    """An answer that needs users' data, and so a run. Ask again until it has a result."""

    stage: str
    progress: int
    result: dict[str, Any] | None = None
