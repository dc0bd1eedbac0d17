"""What users say about reading, and what readers say back."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import pyarrow as pa

from assay.engine import Engine, Table
from assay.progress import Progress
from assay.sources.names import AnyPath
from assay.sources.stored import Stored

LINES_LISTED = 1_000


@dataclass(frozen=True)
class Sample:
    method: Literal["sequential", "every_nth", "random"]
    size: int
    step: int | None = None
    seed: int | None = None
    percent: float | None = None
    """Of the rows: a second limit on a random sample."""


@dataclass(frozen=True)
class ReadOptions:
    """None means: detect it."""

    tables: tuple[str, ...] = ()
    delimiter: str | None = None
    quote: str = '"'
    """Empty if cells are never quoted."""
    escape: str | None = None
    """Empty if there is none."""
    keep_lone_escapes: bool = False
    """The escape is plain text, unless a quote or another escape follows it."""
    fit_rows: bool = False
    """A CSV row with the wrong number of cells is padded with nulls or cut, and so is not malformed."""
    encoding: str | None = None
    header_row: int | None = None
    """The header's line or sheet row, from 1. Zero says that there is no header."""
    exact_layout: bool = False
    """Nothing is taken for a title, footer, margin or padding. It needs `header_row`."""
    day_first: bool | None = None
    decimal_comma: bool | None = None
    latest_year: int | None = None
    """The last year that two digits can stand for: with 2030, `45` is 1945."""
    sample: Sample | None = None


@dataclass
class Lines:
    """Lines of a file, or rows of a sheet, numbered from 1. All are counted, and the first thousand are listed."""

    count: int = 0
    lines: list[int] = field(default_factory=list)

    def add(self, lines: Iterable[int]) -> None:
        added = list(lines)
        self.count += len(added)
        self.lines = sorted([*self.lines, *added])[:LINES_LISTED]

    def merge(self, other: "Lines", shift: int) -> None:
        self.add(line + shift for line in other.lines)
        self.count += other.count - len(other.lines)


@dataclass
class Reading:
    """How a table was read."""

    format: str = ""
    """csv, xlsx, html, json, jsonl, parquet, delta, sqlite, duckdb, postgresql, mysql or frame."""
    compression: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    header_line: int | None = None


@dataclass(frozen=True)
class RegisteredTable:
    """Says which table of a workspace this is, and what is kept for it there."""

    source: str
    table: str
    part: str | None
    """Its name in a file that holds several tables."""
    name: str
    """What its reader calls it, whatever else is read with it."""
    rules: str
    options: ReadOptions
    """Its stored reading options, as far as the user has not overruled them, and the user's."""


@dataclass
class ReadLog:
    """A reader fills this in as it goes. It is complete once the rows have been read."""

    reading: Reading = field(default_factory=Reading)
    malformed: Lines = field(default_factory=Lines)
    skipped: Lines = field(default_factory=Lines)
    notes: list[str] = field(default_factory=list)
    """Whole sentences for people. They quote no cell, since reports may have to leave values out."""
    unnamed: list[str] = field(default_factory=list)
    """Columns that the file gave no name. Those that hold no values either are margins, and are dropped."""
    sample: Sample | None = None
    """Set by a reader whose rows are a sample already."""
    registered: RegisteredTable | None = None
    stored: dict[str, Stored] = field(default_factory=dict)
    """By column. It is complete as soon as the columns are known."""


@dataclass(frozen=True)
class ReadContext:
    engine: Engine
    options: ReadOptions
    progress: Progress


@dataclass(frozen=True)
class Stream:
    """Rows that can be read once. Sampling may stop early, so a reader cleans up in a `finally` or `with`."""

    schema: pa.Schema
    batches: Iterator[pa.RecordBatch]


@dataclass(frozen=True)
class Found:
    """A table that a source holds. Finding it reads no rows."""

    name: str
    location: str
    """A path, or a URL without its password."""
    read: Callable[[ReadLog], Stream | Table]
    """A `Table` is used in place, and must have that class's column types. A `Stream` may have any Arrow types."""
    alias: str | None = None
    """Another name that `--table` accepts: that of a workbook's only sheet."""
    registered: RegisteredTable | None = None
    delimited_file: "AnyPath | None" = None
    """The delimited file that holds the table, which can be read again."""


@dataclass(frozen=True)
class Described:
    """How every result says which table it is about."""

    name: str
    source: str
    rows: int
    sample: Sample | None
    reading: Reading
    malformed: Lines
    skipped: Lines
    notes: list[str]


@dataclass(frozen=True)
class Loaded:
    """A table that is ready for analysis."""

    name: str
    location: str
    table: Table
    log: ReadLog
    sample: Sample | None

    def description(self) -> dict[str, Any]:
        """The fields of `Described`."""
        return {
            "name": self.name,
            "source": self.location,
            "rows": self.table.rows,
            "sample": self.sample,
            "reading": self.log.reading,
            "malformed": self.log.malformed,
            "skipped": self.log.skipped,
            "notes": self.log.notes,
        }
