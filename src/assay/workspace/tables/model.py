"""What the operations on sources, tables and projects take and give. The field names are the keys of their JSON."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from assay.workspace.runs.model import Run

TaskKind = Literal["profile", "check", "keys", "rules"]


@dataclass(frozen=True)
class Source:
    """A registered folder or database."""

    name: str
    kind: Literal["folder", "database"]
    location: str
    """A path, or a URL without its password."""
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
class Task:
    """An analysis of some of a project's tables."""

    kind: TaskKind
    tables: list[TableRef]
    sample: str | None = None
    seed: int | None = None
    options: dict[str, Any] = field(default_factory=dict)
    name: str | None = None
    """The name of its run, which by default is named after its tables."""
    labels: dict[str, Any] = field(default_factory=dict)
    """Notes that are kept for whoever submits it. Assay does not read them."""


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
    """If it is set, `rows` and `score` describe only the sample."""
    part: str | None
    """Which table it is about, in a file that holds several."""
    score_method: int | None = None
    """It is set for a check that sought findings. Scores of different methods cannot be compared."""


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
"""Says which rows of a table to show. Most of these name a list in a profile's column, or in a check."""

TableOrder = Literal["score", "name", "recent"]

RULES_NAME = "Rules"
"""What messages call a table's own rules file while it is being saved."""

RuleStatus = Literal["passed", "warned", "failed", "broken"]
"""A rule that is `broken` could not be evaluated. One that `warned` did not pass, and fails nothing."""

FAILING: tuple[RuleStatus, ...] = ("failed", "broken")
MALFORMED_ROWS = "Malformed rows"
"""Rows that no rule could see fail a check. Each rules file that was tested gets a failed rule of this name."""


@dataclass(frozen=True)
class TablePart:
    """One table. `part` is its name in a file that holds several, such as a workbook, and otherwise None."""

    source: str
    table: str
    part: str | None


@dataclass(frozen=True)
class TableReading:
    """How a table is read. Each field means what the option of `assay check` does, and None leaves it to detection."""

    encoding: str | None = None
    delimiter: str | None = None
    header: bool = True
    header_row: int | None = None
    day_first: bool | None = None
    decimal_comma: bool | None = None
    latest_year: int | None = None


@dataclass(frozen=True)
class LatestResult:
    """How one rule, or one of the user's metrics, fared when it was last tested on a table."""

    name: str
    project: str | None
    job: str | None
    """A rule with neither a project nor a job is the table's own."""
    file: str
    """The project's or the job's rules file. It is empty for rules that came with a task, as IAAdmin's do."""
    status: RuleStatus
    failed: int | None
    checked: int
    is_sample: bool
    run: int
    time: datetime
    snapshot: int
    """The entry of the history that holds the whole result."""
    position: int
    """Where it stands in that entry's `rules`, followed by its `metrics`, and then by its malformed rows."""


@dataclass(frozen=True)
class TableDetails(TablePart):
    """What is set for a table, and how its rules stand."""

    reading: TableReading
    rules: str
    """The text of its own rules file."""
    projects: list[str]
    results: list[LatestResult]


@dataclass(frozen=True)
class Measurement:
    """One figure that a run recorded of a table or of one of its columns."""

    run: int
    time: datetime
    is_sample: bool
    name: str
    value: float


@dataclass(frozen=True)
class FailingRule:
    name: str
    failed: int | None
    """How many rows fail. It is None for a metric, a rule on the whole table, and one that could not be evaluated."""
    checked: int


@dataclass(frozen=True)
class Verdict:
    """The summary of a check: how many findings and rules it had, which rules failed, and what has drifted."""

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
    """Its last scores, the latest last. They go back no further than a change of method, or a check of no rows."""
    failing: list[FailingRule]
    has_new_method: bool = False
    """Whether a change of method cuts the trend short."""


@dataclass(frozen=True)
class Standings:
    """The figures cover all the tables that match, and `tables` is one page of them."""

    count: int
    mean_score: float | None
    failing_rules: int
    tables: list[Standing]
    failing_tables: list[Standing]
    """The first few tables with a failing rule."""
    unread: list[TableRef]
    """The latest few tables whose last analysis failed, with or without a history, whatever the search."""


@dataclass(frozen=True)
class TableState:
    """What a table's page starts from: its latest entries in the history, and its latest runs."""

    part: str | None
    parts: list[str]
    profile: Snapshot | None
    check: Snapshot | None
    """The latest check that sought findings."""
    judged: Snapshot | None
    """The latest check that tested rules."""
    rules: str
    analysis: Run | None
    keys: Run | None


@dataclass(frozen=True)
class TimelineEntry:
    """What one run saw of a table."""

    run: int
    time: datetime
    rows: int
    is_sample: bool
    score: float | None
    profile: int | None
    """The id of its profile in the history."""
    verdict: Verdict | None
    score_method: int | None = None
