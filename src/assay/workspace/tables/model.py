"""What the operations on sources, tables and projects take and give. The field names are the keys of their JSON."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from assay.workspace.runs.model import Run

TaskKind = Literal["profile", "check", "keys", "rules"]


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
