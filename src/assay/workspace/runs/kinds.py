"""The kinds of run.

A kind is a frozen dataclass that extends `Request`, and a line in `KINDS`. The queue, the scheduler and the worker know
a run only through `Request`, and import its module when they first meet one.
"""

import pkgutil
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import sqlalchemy as sa

from assay.workspace.model import Caller
from assay.workspace.places.bounds import RunBounds
from assay.workspace.runs.orders import Limits, RunContext, RunOutcome
from assay.workspace.store.database import Database

KINDS = {
    ("job", ""): "jobs.kinds:JobRequest",
    ("profile", ""): "tables.kinds:TaskRequest",
    ("check", ""): "tables.kinds:TaskRequest",
    ("keys", ""): "tables.kinds:TaskRequest",
    ("rules", ""): "tables.kinds:TaskRequest",
    ("check", "project"): "tables.kinds:ProjectCheck",
    ("check", "source"): "tables.kinds:SourceCheck",
    ("ingest", "run"): "groups.kinds:GroupSteps",
    ("ingest", "verify"): "groups.kinds:GroupVerification",
    ("ingest", "rollback"): "groups.kinds:GroupRollback",
    ("ingest", "suggest"): "groups.kinds:GroupSuggestion",
    ("hub", "load"): "hubs.kinds:HubLoad",
    ("hub", "bulk-load"): "hubs.kinds:HubBulkLoad",
    ("hub", "model"): "hubs.kinds:HubNewModel",
    ("hub", "refit"): "hubs.kinds:HubRefit",
    ("hub", "export"): "hubs.kinds:HubExport",
    ("hub", "mpxdata"): "hubs.kinds:HubExtract",
    ("hub", "template"): "hubs.kinds:ExtractLayout",
    ("view", "preview"): "jobs.kinds:JobPreview",
    ("view", "rows"): "tables.kinds:RowsView",
    ("view", "workbook"): "tables.kinds:WorkbookView",
    ("view", "suggestions"): "tables.kinds:SuggestionsView",
    ("view", "trial"): "tables.kinds:TrialView",
}
"""The class of each request, below `assay.workspace`, by the `kind` and `action` that a run's row stores."""


@dataclass(frozen=True)
class Repeat:
    """The occasion on which a request is made again: someone asks for it, or its schedule fires."""

    connection: sa.Connection
    home: Path
    caller: Caller
    has_succeeded: bool = False
    """Whether the run that is being repeated is known to have succeeded."""


class Request:
    """What a run is asked to do. Its fields are stored as JSON, so they hold no password or key in the clear."""

    kind: Any
    action = ""
    runner: ClassVar[str]
    """The function that carries it out, as `module:name`. It takes the request and a `RunContext`."""
    may_use_cluster: ClassVar[bool] = True
    shares_result: ClassVar[bool] = True
    """Whether the result is stored with the run, where every user may read it."""
    is_trusted = False
    """Whether all of it was written on this machine. Any other request is confined, even if a local command runs it."""
    project: str | None = None

    @property
    def run_name(self) -> str:
        raise NotImplementedError

    @property
    def owner(self) -> str | None:
        """The stored thing that it works on, such as `hub:people`. Removing that removes the request's schedules."""
        return None

    @property
    def lock(self) -> str | None:
        """Runs that have the same lock take turns, in the order in which they were queued."""
        return None

    @property
    def leads_as(self) -> str | None:
        """The name that `followed_as` may give its runs. It tells which schedules would follow each other for ever."""
        return None

    @property
    def folder(self) -> Path | None:
        """The folder that its relative paths start at."""
        return None

    @property
    def uploads(self) -> dict[str, str]:
        """The text of the rules files that came with it, by name."""
        return {}

    def to_json(self: Any) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        """Rebuilds a stored request. One with a dataclass among its fields overrides this."""
        return cls(**stored)

    def renewed(self, repeat: Repeat) -> "Request":
        """Returns the same request for things as they are now, such as a job's latest text, or raises `AssayError`."""
        return self

    def check_reach(self, bounds: RunBounds) -> None:
        """Refuses what a confined run of it could not reach, so that nobody stores a schedule that must fail."""

    def after_queued(self, connection: sa.Connection, run: Any) -> None:
        """Called with the run's row, in the transaction that queues it."""

    def for_process(self, database: Database) -> "Request":
        """Returns what the run's process gets. The worker calls it as the run starts, and does not store the answer."""
        return self

    def carry_out(self, run: RunContext) -> RunOutcome:
        """Called in the run's own process."""
        outcome: RunOutcome = pkgutil.resolve_name(self.runner)(self, run)
        return outcome

    @classmethod
    def after_end(cls, connection: sa.Connection, run: Any, outcome: RunOutcome) -> None:
        """Called with the run's row, in the transaction that ends it. That includes a run that never started."""

    @classmethod
    def followed_as(cls, run: Any, outcome: RunOutcome) -> str | None:
        """Returns the name under which schedules follow this run, which has succeeded and failed no check."""
        return None

    @classmethod
    def report(cls, kind: str, result: dict[str, Any]) -> str:
        """Draws the HTML page of a stored result."""
        raise NotImplementedError


@dataclass(frozen=True)
class Order:
    """What a worker sends to a run's process."""

    request: Request
    user: str
    bounds: RunBounds
    is_confined: bool
    limits: Limits


def request_class(kind: str, action: str) -> type[Request]:
    found: type[Request] = pkgutil.resolve_name(f"assay.workspace.{KINDS[kind, action]}")
    return found


def request_of(row: Any) -> Request:
    """Rebuilds the request that a row of `runs` or `schedules` holds."""
    return request_class(row.kind, row.action).from_json(row.request["work"])


def as_columns(request: Request, *, is_confined: bool) -> dict[str, Any]:
    """Returns the columns in which a row of `runs` or `schedules` holds a request."""
    stored = {"work": request.to_json(), "is_confined": is_confined}
    return {"kind": request.kind, "action": request.action, "request": stored, "lock": request.lock}
