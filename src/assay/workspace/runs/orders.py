"""What a run's process is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from assay.runs import Records
from assay.workspace.runs.meter import Meter
from assay.workspace.runs.model import RunStatus

if TYPE_CHECKING:
    from assay.api.context import ReadingKeywords
    from assay.workspace.places.bounds import RunBounds
    from assay.workspace.places.confinement import Unconfined


@dataclass(frozen=True)
class Limits:
    """What a worker allows each of its runs."""

    memory: str | None = None
    seconds: int | None = None
    engine: str | None = None
    spark_url: str | None = field(default=None, repr=False)
    """It may hold a token."""


@dataclass(frozen=True)
class RunContext:
    """What a runner works with, besides its request. It has no connection to the workspace's database."""

    user: str
    bounds: "RunBounds"
    host: "Unconfined"
    """Resolves the names of sources and files, and refuses those that the run may not reach."""
    reading: "ReadingKeywords"
    """The options for `read_context` that apply the worker's limits, and report progress."""
    meter: Meter
    log: Callable[[str], None]


@dataclass(frozen=True)
class RunOutcome:
    """How a run ended."""

    status: RunStatus
    error: str | None = None
    records: Records | None = None
    result: dict[str, Any] | None = None
    """The JSON that users get."""
    passed: bool | None = None
    """The verdict of its checks, or None if it gives none."""
    snapshots: list[Any] = field(default_factory=list)
    """What it saw of registered tables, for its kind's `after_end` to store."""
    unread: list[Any] = field(default_factory=list)
    """The registered tables that it could not check, for `after_end` too."""
    warnings: list[str] = field(default_factory=list)
    """What its verdict alone would hide, such as an empty table. They are emailed, so they quote no data."""

    @property
    def is_good(self) -> bool:
        """Whether it succeeded, and failed no check."""
        return self.status == "succeeded" and self.passed is not False
