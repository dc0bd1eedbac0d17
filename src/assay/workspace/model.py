"""What the workspace takes and gives. The field names are the keys of its JSON. Times are in UTC."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from assay.errors import AssayError
from assay.runs import Records

Role = Literal["viewer", "operator", "admin"]
ROLES: tuple[Role, ...] = ("viewer", "operator", "admin")
"""Each may do all that those before it may."""
RunStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]
TaskKind = Literal["profile", "check", "keys", "rules"]


class NotFoundError(AssayError):
    pass


class NotAllowedError(AssayError):
    pass


class ConflictError(AssayError):
    """The name is taken, or the thing is in use or in the wrong state."""


class SignInError(AssayError):
    """The name, password or token is wrong."""


class ThrottledError(SignInError):
    """Too many sign-ins have failed. This one was not tried."""

    def __init__(self, message: str, seconds: int = 0) -> None:
        super().__init__(message)
        self.seconds = seconds


class UnavailableError(AssayError):
    """The workspace's database does not answer. It may do so later."""


@dataclass(frozen=True)
class Caller:
    name: str
    role: Role
    is_local: bool = False
    """A command on the workspace's own machine, with its user's access to files. All others are confined."""
    has_token: bool = False
    """Signed in with a token, and not a password."""


@dataclass(frozen=True)
class User:
    name: str
    role: Role
    created: datetime


@dataclass(frozen=True)
class Token:
    id: int
    user: str
    label: str
    created: datetime
    secret: str | None = None
    """Given once, when the token is made."""


@dataclass(frozen=True)
class Source:
    name: str
    kind: Literal["folder", "database"]
    location: str
    """Never with its password."""
    host: str
    description: str


@dataclass(frozen=True)
class TableRef:
    """A table of a database, or a file's path inside a folder."""

    source: str
    table: str


@dataclass(frozen=True)
class Project:
    name: str
    description: str
    tables: int


@dataclass(frozen=True)
class Definition:
    """Something that a project keeps by name, such as rules, or a replaced tool's own form of them."""

    kind: str
    name: str
    content: dict[str, Any]


@dataclass(frozen=True)
class Job:
    name: str
    text: str
    options: dict[str, str | None]
    updated: datetime


@dataclass(frozen=True)
class Task:
    """An analysis of some of a project's tables."""

    kind: TaskKind
    tables: list[TableRef]
    sample: str | None = None
    seed: int | None = None
    options: dict[str, Any] = field(default_factory=dict)
    name: str | None = None
    """Of its run. By default it is named after its tables."""
    labels: dict[str, Any] = field(default_factory=dict)
    """Kept for whoever submits it, and not read."""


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
class Snapshot:
    """One entry in a table's history."""

    id: int
    run: int
    time: datetime
    kind: Literal["profile", "check"]
    rows: int
    score: float | None
    is_sample: bool
    """Then `rows` and `score` are the sample's."""
    part: str | None
    """Which table it is about, in a file that holds several."""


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
class Change:
    old: Any
    new: Any


@dataclass(frozen=True)
class AuditEntry:
    id: int
    time: datetime
    user: str
    action: str
    entity: str
    """Its kind and name, as in `source:crm`."""
    changes: dict[str, Change]
