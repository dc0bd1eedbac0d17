"""What this area takes and gives. The field names are the keys of its JSON."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from assay.workspace.model import Run, Snapshot, TableRef
from assay.workspace.table_names import full_name

Pick = Literal[
    "all",
    "values",
    "least_frequent",
    "invalid_values",
    "placeholder_values",
    "patterns",
    "missing",
    "findings",
    "rules",
]
"""Which rows of a table. Most name a list in a profile's column, or in a check."""
TableOrder = Literal["score", "name", "recent"]
RULES_NAME = "Rules"
"""What messages call a table's own rules file."""


def analysis_name(table: TableRef) -> str:
    """The name of each run that analyses this table."""
    return f"Analyse {full_name(table)}"


@dataclass(frozen=True)
class TablePart:
    source: str
    table: str
    part: str | None


@dataclass(frozen=True)
class FailingRule:
    name: str
    failed: int | None
    """Rows. None for a metric, for a rule on the whole table, and for one that could not be evaluated."""
    checked: int


@dataclass(frozen=True)
class Verdict:
    """The gist of a check."""

    findings: int
    rules: int
    failing: list[FailingRule]
    drift: list[dict[str, Any]]


@dataclass(frozen=True)
class Standing(TablePart):
    """A table as its latest runs saw it."""

    time: datetime
    rows: int
    trend: list[float]
    """Its last scores, the latest last."""
    failing: list[FailingRule]


@dataclass(frozen=True)
class Standings:
    """The figures cover all the tables that match, and `tables` is one page of them."""

    count: int
    mean_score: float | None
    failing_rules: int
    tables: list[Standing]
    failing_tables: list[Standing]
    """The first few with a failing rule."""
    unread: list[TableRef]
    """The latest few whose last analysis failed, with or without a history, whatever the search."""


@dataclass(frozen=True)
class TableState:
    part: str | None
    parts: list[str]
    profile: Snapshot | None
    check: Snapshot | None
    """The latest that sought findings."""
    judged: Snapshot | None
    """The latest that tested rules."""
    rules: str
    analysis: Run | None
    keys: Run | None


@dataclass(frozen=True)
class Entry:
    """What one run saw of a table."""

    run: int
    time: datetime
    rows: int
    is_sample: bool
    score: float | None
    profile: int | None
    """Its id in the history."""
    verdict: Verdict | None


@dataclass(frozen=True)
class View:
    """An answer that needs users' data, and so a run. Ask again until it has a result."""

    stage: str
    progress: int
    result: dict[str, Any] | None = None


@dataclass(frozen=True)
class OutlineStep:
    name: str
    use: str
    subject: str
    """What it reads, writes or works on, as written."""
    inputs: list[tuple[int, str]]
    """The position of each step that it reads, with the outlet."""
    outlets: list[str]
    """Besides the main one."""


@dataclass(frozen=True)
class Outline:
    name: str
    description: str
    options: dict[str, str | None]
    steps: list[OutlineStep]
    replaced_uploads: list[str]
    """Uploaded files that it writes over."""
