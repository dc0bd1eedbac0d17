"""What a run of a job reports. The field names are the keys of its JSON."""

from dataclasses import dataclass, field
from typing import Literal

Status = Literal["succeeded", "failed"]
Cell = str | int | float | None


@dataclass(frozen=True)
class Tabulation:
    """An analyser's answer: a small table whose first column names the measure or the value."""

    title: str
    columns: list[str]
    rows: list[list[Cell]]


@dataclass(frozen=True)
class StepResult:
    step: str
    use: str
    summary: str
    """One line for people."""
    passed: bool = True
    rows: int | None = None
    """Those written, or analysed."""
    tabulations: list[Tabulation] = field(default_factory=list)
    report: object | None = None
    """The result of `assay.profile`, `assay.check` or `assay.keys`."""


@dataclass(frozen=True)
class Records:
    succeeded: int
    """Rows that were read, and that no step rejected."""
    failed: int
    malformed: int
