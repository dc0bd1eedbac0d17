"""What a diff finds. The left side is taken as the earlier one, so a pattern says what became of it on the right."""

from dataclasses import dataclass, field
from typing import Literal

from assay.quality.model import RowKey
from assay.sources.model import Described

Change = Literal["changed", "only_left", "only_right"]
KeySource = Literal["given", "declared", "found"]


@dataclass(frozen=True)
class DiffOptions:
    key: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    """Names or patterns of columns, on either side."""
    rename: dict[str, str] = field(default_factory=dict)
    """The right side's name for some columns of the left."""
    tolerance: float = 0
    where: str | None = None
    max_malformed: int = 0
    values: bool = True
    show_sensitive: bool = False


@dataclass(frozen=True)
class CellPattern:
    """One way in which cells of a column changed. A cell counts for the first pattern that it fits."""

    kind: str
    text: str
    """It follows the column's name, as in `is cut at 20 characters`."""
    count: int


@dataclass(frozen=True)
class RowPattern:
    """What some rows all have in common, and few others do."""

    column: str
    text: str
    """It follows the column's name, as in `is 9001 or more`."""


@dataclass(frozen=True)
class CellChange:
    left: str | None
    right: str | None


@dataclass(frozen=True)
class ColumnDiff:
    name: str
    changed: int
    patterns: list[CellPattern]
    rows: RowPattern | None = None
    """What the rows have in common in which it changed."""


@dataclass(frozen=True)
class TypeChange:
    column: str
    left: str
    right: str


@dataclass(frozen=True)
class ChangedRow:
    key: RowKey
    cells: dict[str, CellChange]
    """Only its changed cells, by column."""


@dataclass(frozen=True)
class TableDiff:
    """Columns have the names that they have on the left."""

    name: str
    equal: bool
    left: Described
    right: Described
    key: list[str]
    key_source: KeySource | None
    left_rows: int
    right_rows: int
    only_left: int
    only_right: int
    changed: int
    repeated_keys: int
    """The keys that several rows of one side have. Their rows are compared whole."""
    null_keys: int
    """The rows of both sides that have a null in their key."""
    columns: list[ColumnDiff]
    """The columns that have changed cells, those with the most first."""
    columns_compared: int
    columns_ignored: list[str]
    columns_only_left: list[str]
    columns_only_right: list[str]
    type_changes: list[TypeChange]
    only_left_pattern: RowPattern | None
    only_right_pattern: RowPattern | None
    changed_rows: list[ChangedRow]
    rows_only_left: list[RowKey]
    rows_only_right: list[RowKey]
    """The first rows of each kind, unless values are left out."""
    fetched_rows: int | None
    """How many rows left the databases, if those compared checksums first."""
    notes: list[str]

    @property
    def source(self) -> str:
        return self.left.source


@dataclass(frozen=True)
class Diff:
    engine: str
    created: str
    values_shown: bool
    tolerance: float
    equal: bool
    tables: list[TableDiff]
    tables_only_left: list[str]
    tables_only_right: list[str]
