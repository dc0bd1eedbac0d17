"""What the operations on runs and schedules take and give. The field names are the keys of their JSON."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from assay.runs import Records

RunStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]


@dataclass(frozen=True)
class Run:
    id: int
    name: str
    kind: str
    """One of `job`, `profile`, `check`, `keys`, `rules`, `ingest`, `hub` and `view`."""
    status: RunStatus
    """Whether the work was done. A check that finds a broken rule has `succeeded`, and has not `passed`."""
    progress: int
    """From 0 to 100."""
    stage: str
    user: str
    submitted: datetime
    started: datetime | None
    ended: datetime | None
    records: Records | None
    error: str | None
    action: str = ""
    """What it does, where its kind can do several things: an `ingest` run may `verify`, for example."""
    passed: bool | None = None
    """The verdict of its checks, or None for a run that gives no verdict."""
    warnings: list[str] = field(default_factory=list)
    """What fails nothing but qualifies its verdict, such as that a table was empty or was only sampled."""

    @property
    def ending(self) -> str:
        return ending(self.status, self.passed, self.warnings)


def ending(status: str, passed: bool | None, warnings: list[str] | None) -> str:
    """Puts a status and a verdict into words that follow "The run", such as "succeeded, but its checks failed"."""
    if passed is None:
        return status
    if status == "succeeded" and passed and warnings:
        return "succeeded, and its checks passed with warnings"
    if status == "succeeded":
        return "succeeded, and its checks passed" if passed else "succeeded, but its checks failed"
    return f"{status}, though its checks passed" if passed else "failed its checks"


def counts(records: Records) -> str:
    """Puts a run's records into words. "Failed" is avoided, since a row that breaks a rule is read like any other."""
    parts = [f"{records.succeeded + records.failed:,} read"]
    if records.failed:
        parts.append(f"{records.failed:,} of them rejected")
    if records.malformed:
        parts.append(f"{records.malformed:,} malformed")
    return ", ".join(parts)


@dataclass(frozen=True)
class LogLine:
    id: int
    time: datetime
    text: str


@dataclass(frozen=True)
class Schedule:
    job: str
    """The schedule's name: a job's, or GROUP/STEP, project:NAME, source:NAME or run:ID."""
    cron: str
    after: str | None
    """What it follows if `cron` is empty: a job, or a table group as `GROUP/switch`."""
    timezone: str
    user: str
    notify: list[str]
    next: datetime | None
    stopped: str | None
    """Why it can no longer fire."""
    paused: bool
    subject: str
    """What it was set for: job:NAME, group:NAME, project:NAME, source:NAME or run:ID."""
    run_name: str
    """The name of the runs that it queues."""
    patterns: list[str]
    """The tables that a source's check is limited to."""

    @property
    def is_active(self) -> bool:
        return not (self.paused or self.stopped)

    @property
    def exact_name(self) -> str:
        """A name that stands for this schedule and no other."""
        return self.job if self.subject.startswith("group:") else self.subject


@dataclass(frozen=True)
class ViewAnswer:
    """An answer that needs users' data, and so a run. Ask again until it has a result."""

    stage: str
    progress: int
    result: dict[str, Any] | None = None
