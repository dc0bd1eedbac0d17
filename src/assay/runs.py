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
    """What one step of a job reports. `step` is its name in the job, and `use` is its kind."""

    step: str
    use: str
    summary: str
    """One line for people."""
    passed: bool = True
    rows: int | None = None
    """The number of rows that the step wrote or analysed."""
    tabulations: list[Tabulation] = field(default_factory=list)
    report: object | None = None
    """The result of `assay.profile`, `assay.check`, `assay.keys` or `assay.diff`."""


@dataclass(frozen=True)
class Records:
    succeeded: int
    """The number of rows that were read, and that no step rejected."""
    failed: int
    malformed: int
