"""What passes between a worker and a run's process."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from assay.workspace.meter import Meter
from assay.workspace.model import RunStatus, TableRef, Task

if TYPE_CHECKING:
    from assay.api.result import Report


@dataclass(frozen=True)
class Bounds:
    home: Path
    folders: Mapping[str, str]
    databases: Mapping[str, str] = field(repr=False)
    """Their URLs, with passwords."""
    refused: Mapping[str, str]
    """Registered sources that no run can use, and why."""


@dataclass(frozen=True)
class Limits:
    """What a worker allows each of its runs."""

    memory: str | None = None
    seconds: int | None = None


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
class Order:
    work: JobOrder | Task
    bounds: Bounds
    is_confined: bool
    memory: str | None = None

    def uploads(self) -> dict[str, str]:
        if isinstance(self.work, JobOrder):
            return self.work.files
        return self.work.options["files"] if self.work.kind == "rules" else {}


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
