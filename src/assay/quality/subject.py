"""What a check is asked to do, for all tables and for each."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import pyarrow as pa

from assay.errors import AssayError
from assay.quality import row_keys
from assay.quality.model import Drift, Severity
from assay.quality.schemas import own_schema_first
from assay.quality.shown_values import Showing
from assay.sources import Found
from assay.sources.databases.source_table import database_table
from assay.sources.model import ReadLog

if TYPE_CHECKING:  # These load pydantic, which a check with no rules and no baseline does without.
    from assay.quality.baseline import BaselineTable
    from assay.quality.rules import TableRules


@dataclass(frozen=True)
class CheckOptions:
    """What a check does for all of its tables."""

    rules_only: bool = False
    min_score: float | None = None
    values: bool = True
    show_sensitive: bool = False
    profile: bool = False
    """Whether to give each table's profile too. It comes from the counts that the findings need anyway."""
    drift_severity: Severity = "error"
    """Drift from a baseline that nobody chose, such as the last run's profile, should be only a warning."""
    key: Sequence[str] = ()
    """The columns that name a row, in each table that has them."""
    bad_rows: bool = False
    """Whether `CheckedTable.bad_rows` will be called, for which a database must send the failing rows."""
    needs_rows: bool = False
    """Whether the caller uses `CheckedTable.table`, so that even a database's table must be read whole."""

    @property
    def allowed(self) -> Showing:
        """What the user lets reports show. It has no masks yet."""
        return Showing.of([], values=self.values, sensitive=self.show_sensitive)

    def __post_init__(self) -> None:
        if self.min_score is None:
            return
        if self.rules_only:
            raise AssayError("--min-score needs the findings, which --rules-only leaves out.")
        if not 0 <= self.min_score <= 100:
            raise AssayError("--min-score takes a number from 0 to 100.")


@dataclass(frozen=True)
class Subject:
    """A table to check, with all that it is held against."""

    found: Found
    rules: Sequence["TableRules"] = ()
    """Its rules from each origin, such as its own and its project's. They add up."""
    baseline: "BaselineTable | None" = None
    siblings: Sequence[Found] = ()
    """The tables that its `references` rules may name."""
    name: str | None = None
    """What results call it, if not `found.name`."""
    known_drift: Sequence[Drift] = ()
    """Drift that was seen without reading it, such as that the baseline lacks this table."""
    is_narrowed: bool = False
    """Whether `--columns` applies. Its key is then read even if it is not listed, but has no findings or score."""
    fetched: Literal["columns", "copy"] | None = None
    """What its database must send because it cannot narrow it. Rules were validated before `columns` were picked."""

    @property
    def is_alone(self) -> bool:
        return len(self.siblings) <= 1

    @property
    def parents(self) -> list[Found]:
        """The siblings, and the other tables of its database, which `--table` may have left out."""
        source = database_table(self.found)
        tables = [*self.siblings, *(source.neighbours.values() if source else ())]
        return own_schema_first(self.found, tables) if any(each.is_for_any_schema for each in self.rules) else tables

    def key(self, names: Sequence[str], log: ReadLog, options: CheckOptions) -> list[str]:
        """Gives those of the table's columns that name its rows."""
        rules = self.all_rules()
        in_rules = () if rules is None else rules.key
        return row_keys.key_of(names, options.key, in_rules, log.declared, is_alone=self.is_alone)

    def validate(self, rules: "TableRules | None", options: CheckOptions, schema: pa.Schema) -> None:
        """Refuses a key or rules that do not fit the table's columns."""
        if self.is_alone:
            row_keys.require_key(options.key, schema.names, self.found.name)
        if rules is not None:
            rules.validate(schema)

    def all_rules(self) -> "TableRules | None":
        return functools.reduce(lambda ours, theirs: ours.plus(theirs), self.rules) if self.rules else None
