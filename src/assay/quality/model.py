"""What a check reports. The field names are the keys of its JSON."""

from dataclasses import dataclass, field
from typing import Literal

from assay.sources.model import Described
from assay.values.types import ValueType

Severity = Literal["error", "warning"]
"""A warning is reported, and does not fail the check."""

TestedOn = Literal["database", "counted values", "columns", "copy"]
"""Where a rule ran: in the database, or here, on one column's counted values, on a few columns or on all of them."""

ROWS_LISTED = 20
"""A finding or a rule lists this many of its rows."""

SCORE_METHOD = 2
"""It goes up with each change that makes scores unlike the earlier ones."""

OWN_RULES = "table"
"""The `origin` of the rules that a workspace keeps for a table itself."""

RowKey = dict[str, str | None]
"""The cells of a row's key, by column, as masked text."""


@dataclass(frozen=True)
class Example:
    row: int
    value: str | None
    """It is None where values are left out."""
    suggestion: str | None = None
    address: str | None = None
    """The cell's name in its workbook, such as `Orders!B8`. Other sources have no addresses."""
    key: RowKey | None = None
    """It is None if the table has no key, or if values are left out."""


@dataclass(frozen=True)
class Finding:
    """The cells of one column that are wrong for one reason."""

    id: str = field(default="", kw_only=True)
    """It is unique within the table, and the same in every run. It is empty in a result that was stored without one."""
    column: str | None
    """It is None for a finding about whole rows."""
    kind: str
    count: int
    """The number of cells, or of rows."""
    message: str
    """It quotes no cell: values stand in `examples`, where they can be masked or left out."""
    examples: list[Example]
    rows: list[int]
    """The first `ROWS_LISTED` row numbers."""
    addresses: list[str] = field(default_factory=list, kw_only=True)
    """In a workbook, the cell in each of `rows`."""
    keys: list[RowKey] = field(default_factory=list, kw_only=True)
    """The key of each of `rows`, if the table has a key and values are shown."""


@dataclass(frozen=True)
class ColumnScore:
    name: str
    type: ValueType
    class_: str | None
    flagged: int
    score: float | None
    """It is None in a table with no rows."""
    empty: int = 0
    """The number of cells that count against completeness. An optional column has none."""
    optional: bool = False


@dataclass(frozen=True)
class ScoreParts:
    """Each is a percentage."""

    completeness: float
    """The cells that hold a value, of those in columns that are not optional."""
    validity: float
    """The values that are not wrong in themselves."""
    consistency: float
    """The values that agree with the rest of their column and their row."""
    uniqueness: float
    """The rows that repeat neither an earlier row nor its key."""


@dataclass(frozen=True)
class TableScore:
    """`overall` and `parts` are None for a table with no cells."""

    overall: float | None
    parts: ScoreParts | None
    columns: list[ColumnScore]


@dataclass(frozen=True)
class RuleResult:
    name: str
    kind: str
    description: str
    """What the rule asks, in plain words."""
    columns: list[str]
    severity: Severity
    passed: bool
    failed: int | None
    """The number of rows, or 0 or 1 for a rule on the whole table. It is None if the rule could not be evaluated."""
    checked: int
    """The number of rows that the rule applied to."""
    allowed: int = 0
    rows: list[int] = field(default_factory=list)
    """The first `ROWS_LISTED` row numbers that failed. Rows that a database tested have no numbers."""
    message: str | None = None
    """What was seen, for a rule on the whole table; or why the rule could not be evaluated. It quotes no cell."""
    origin: str | None = None
    """Where the rule is kept, in a check that takes rules from several places."""
    owner: str | None = field(default=None, kw_only=True)
    addresses: list[str] = field(default_factory=list, kw_only=True)
    """In a workbook, the cell in each of `rows`; or the whole row, unless the rule reads just one column."""
    failing_keys: list[RowKey] = field(default_factory=list, kw_only=True)
    """The first `ROWS_LISTED` keys that failed, in key order. They need not be the keys of `rows`.

    For a `query` rule, they are the first rows that it gave.
    """
    tested_on: TestedOn | None = field(default=None, kw_only=True)
    """It is None unless a database's table was checked against rules alone."""
    why_not_in_database: str | None = field(default=None, kw_only=True)
    figures: dict[str, float | str | None] = field(default_factory=dict, kw_only=True)
    """For a `check` on aggregates that does not hold, the values that it compares, by their SQL."""

    @property
    def fails_check(self) -> bool:
        return not self.passed and self.severity == "error"

    @property
    def failed_rows(self) -> int:
        """The number of rows that failed, listed or not. A rule on the whole table has none, and a message instead."""
        is_on_rows = self.rows or self.failing_keys or not self.message
        return (self.failed or 0) if is_on_rows else 0


@dataclass(frozen=True)
class MetricResult:
    name: str
    expression: str
    value: float | str | None
    min: float | str | None
    max: float | str | None
    severity: Severity
    passed: bool
    message: str | None = None
    evaluated: bool = True
    """A metric that was evaluated may still have no value, or none that is shown."""
    min_exclusive: bool = False
    max_exclusive: bool = False
    origin: str | None = None
    owner: str | None = None
    tested_on: TestedOn | None = field(default=None, kw_only=True)
    """It is None unless a database's table was checked against rules alone."""
    why_not_in_database: str | None = field(default=None, kw_only=True)

    @property
    def fails_check(self) -> bool:
        return not self.passed and self.severity == "error"


@dataclass(frozen=True)
class Drift:
    """One way in which a table differs from its baseline."""

    column: str | None
    kind: str
    message: str
    values: list[str] = field(default_factory=list)
    severity: Severity = "error"


@dataclass(frozen=True)
class MarkedRow:
    """A row that reports show, with its faults marked."""

    row: int | None
    """It is None for a row that a database tested."""
    cells: list[str | None]
    """They are in the order of the table's `marked_columns`."""
    marks: dict[str, list[str]]
    """For each column at fault, the names of the rules that it breaks and the kinds of its findings."""
    rules: list[str]
    address: str | None = None
    """In a workbook, the row's cells, such as `Orders!A8:F8`."""
    key: RowKey | None = None


@dataclass(frozen=True)
class TableCheck(Described):
    passed: bool
    score: float | None
    """It is None for a table with no rows, and where only rules were checked."""
    score_parts: ScoreParts | None = field(default=None, kw_only=True)
    score_method: int | None = field(default=None, kw_only=True)
    """It is None where only rules were checked. A result that was stored with a score and no method has method 1."""
    columns: list[ColumnScore]
    findings: list[Finding]
    dismissed: int
    """The number of flagged cells and rows that the rules file sets aside."""
    rules: list[RuleResult]
    metrics: list[MetricResult]
    drift: list[Drift]
    marked_columns: list[str]
    marked_rows: list[MarkedRow]
    key: list[str] = field(default_factory=list, kw_only=True)
    """The columns that name a row. Without any, rows are named by their numbers."""

    @property
    def is_searched(self) -> bool:
        """Whether findings were sought, and not only rules tested."""
        return self.score is not None or self.score_method is not None


@dataclass(frozen=True)
class RulesFile:
    name: str
    sha256: str
    not_checked: list[str]
    """The parts of a data contract that Assay does not check."""


@dataclass(frozen=True)
class Check:
    """The result of checking one or more tables."""

    engine: str
    created: str
    version: str
    passed: bool
    values_shown: bool
    rules_file: RulesFile | None
    baseline: str | None
    min_score: float | None
    tables: list[TableCheck]


@dataclass(frozen=True)
class ChangeGroup:
    """The cells of one column that were changed for one reason."""

    column: str
    kind: str
    count: int
    examples: list[Example]


@dataclass(frozen=True)
class TableFix(Described):
    changed: int
    left: int
    """The number of flagged cells and rows that have neither a safe nor an accepted suggestion."""
    changes: list[ChangeGroup]


@dataclass(frozen=True)
class Fix:
    engine: str
    created: str
    values_shown: bool
    output: str
    tables: list[TableFix]
    """There is one, or one for each sheet of a workbook."""
