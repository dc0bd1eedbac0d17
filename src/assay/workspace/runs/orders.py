"""What passes between a worker and a run's process."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from assay.workspace.runs.meter import Meter
from assay.workspace.runs.model import RunStatus
from assay.workspace.tables.model import TableRef, Task

if TYPE_CHECKING:
    from assay.api.reading import Reading
    from assay.api.result import Report


@dataclass(frozen=True)
class Bounds:
    home: Path
    folders: Mapping[str, str]
    databases: Mapping[str, str] = field(repr=False)
    """Their URLs, with passwords."""
    refused: Mapping[str, str]
    """Registered sources that no run can use, and why."""
    copies: Mapping[str, str] = field(default_factory=dict)
    """The targets of table groups."""


@dataclass(frozen=True)
class Limits:
    """What a worker allows each of its runs."""

    memory: str | None = None
    seconds: int | None = None
    engine: str | None = None
    spark_url: str | None = field(default=None, repr=False)
    """It may hold a token."""


@dataclass(frozen=True)
class JobOrder:
    """The job as it was when the run was submitted."""

    text: str
    file_name: str
    files: dict[str, str]
    options: dict[str, str]
    overrides: dict[str, dict[str, Any]]

    @property
    def folder(self) -> Path | None:
        return Path(self.file_name).parent if Path(self.file_name).is_absolute() else None


@dataclass(frozen=True)
class Errand:
    """Work whose arguments only the runner of its kind reads."""

    kind: str
    arguments: dict[str, Any]
    """JSON, with no secret in it."""
    files: dict[str, str] = field(default_factory=dict)
    """The text of the definition files that came with it."""
    start: str | None = None
    """The folder that a local caller's relative paths start at."""

    @property
    def folder(self) -> Path | None:
        return Path(self.start) if self.start else None


Work = JobOrder | Task | Errand
ERRANDS = {
    "ingest": "assay.workspace.groups.runs:run",
    "hub": "assay.workspace.hubs.runs:run",
    "view": "assay.workspace.runs.view_runner:run",
}
"""The runner of each kind. It is called as `run(errand, order, host, reporter)`, and gives an `Outcome`."""
_NEVER_ON_A_CLUSTER = ("ingest", "view")
"""The first is bound by its source, and for the second someone is waiting."""


@dataclass(frozen=True)
class Order:
    work: Work
    bounds: Bounds
    is_confined: bool
    limits: Limits = Limits()

    def uploads(self) -> dict[str, str]:
        if not isinstance(self.work, Task):
            return self.work.files
        return self.work.options["files"] if self.work.kind == "rules" else {}

    def reading(self, reporter: "Reporter") -> "Reading":
        """For `read_context`."""
        reading: Reading = {"progress": reporter.meter, "memory": self.limits.memory}
        if isinstance(self.work, Errand) and self.work.kind in _NEVER_ON_A_CLUSTER:
            return reading
        return {**reading, "engine": self.limits.engine, "spark_url": self.limits.spark_url}


@dataclass(frozen=True)
class Reporter:
    meter: Meter
    log: Callable[[str], None]


@dataclass(frozen=True)
class Outcome:
    status: RunStatus
    error: str | None = None
    records: dict[str, int] | None = None
    result: dict[str, Any] | None = None
    report: str = ""
    snapshots: list[dict[str, Any]] = field(default_factory=list)
    """Rows for `history`, without their run and time."""


def page_of(result: "Report") -> str:
    """As text that both databases can hold."""
    return result.to_html().replace("\0", "\ufffd").encode(errors="backslashreplace").decode()


def snapshot(table: TableRef, kind: str, part: dict[str, Any], name_in_file: str | None = None) -> dict[str, Any]:
    """`part` is one of the `tables` in a profile's or a check's JSON."""
    figures = {"rows": part["rows"], "score": part.get("score"), "is_sample": part["sample"] is not None}
    return {**vars(table), "kind": kind, **figures, "part": name_in_file, "result": part}
