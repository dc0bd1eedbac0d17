"""What readers and writers are given, and what they give back."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa

from assay.engine import Engine, Table
from assay.progress import Progress
from assay.sources.names import without_compression
from assay.sources.paths import AnyPath
from assay.sources.places import SheetPlaces, WorkbookFile
from assay.sources.stored import Stored

LINES_LISTED = 1_000


@dataclass(frozen=True)
class Sample:
    """Which rows to take, as `--sample` says."""

    method: Literal["sequential", "every_nth", "random"]
    size: int
    step: int | None = None
    seed: int | None = None
    percent: float | None = None
    """A random sample takes at most this share of the rows."""


@dataclass(frozen=True)
class Narrowing:
    """Which rows and columns were read, as `--where` and `--columns` say. None stands for all."""

    where: str | None = None
    columns: list[str] | None = None

    def __str__(self) -> str:
        parts = []
        if self.where:
            parts.append(f"the rows where {' '.join(self.where.split())}")
        if self.columns:
            parts.append(f"the {'column' if len(self.columns) == 1 else 'columns'} {', '.join(self.columns)}")
        return f"Only {', and '.join(parts)}."


@dataclass(frozen=True)
class ReadOptions:
    """What the user says about reading. An option that is None is detected from the file."""

    tables: tuple[str, ...] = ()
    delimiter: str | None = None
    quote: str = '"'
    """It is empty if cells are never quoted."""
    escape: str | None = None
    """The character that makes the next one plain text. It is empty if the file has none."""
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
        """Adds the lines of a later part of the file, whose numbers are too low by `shift`."""
        self.add(line + shift for line in other.lines)
        self.count += other.count - len(other.lines)


@dataclass
class Reading:
    """How a table was read."""

    format: str = ""
    """The name of an entry in `formats.ALL`, such as `csv`."""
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


@dataclass(frozen=True)
class DeclaredReference:
    """A foreign key that a database declares."""

    columns: Sequence[str]
    table: str
    """The table that they refer to, by the name that users give it."""
    table_columns: Sequence[str]


@dataclass(frozen=True)
class Declared:
    """The keys that a database declares for a table. A file declares none."""

    keys: Sequence[Sequence[str]] = ()
    """The sets of columns that are unique and never null. The primary key comes first."""
    references: Sequence[DeclaredReference] = ()
    is_enforced: bool = True
    """Warehouses such as Snowflake declare keys that their rows may break."""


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
    needs_all_rows: bool = False
    """Tells a reader not to stop early for the sample that was asked for when its table was found."""
    registered: RegisteredTable | None = None
    stored: dict[str, Stored] = field(default_factory=dict)
    """How the source stores each column, by its name. It is complete as soon as the columns are known."""
    declared: Callable[[], Declared] = Declared
    """Gives the table's declared keys. The first call for a database asks it, for all of its tables."""
    places: SheetPlaces | None = None
    """Where the cells stand, if the table is a workbook's sheet."""
    narrowing: Narrowing | None = None
    all_columns: list[str] | None = None
    """The columns of a narrowed table, with those that were left out."""
    texts_around: Table | None = None
    """The columns of text as they were read, before they were narrowed. They may settle a notation or a mask."""
    row_numbers: Table | None = None
    """The number that each row has in its file, in the column `row`, if `--where` has left some out."""


@dataclass(frozen=True)
class ReadContext:
    engine: Engine
    options: ReadOptions
    progress: Progress

    def without_sample(self) -> "ReadContext":
        return replace(self, options=replace(self.options, sample=None))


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
    is_view: bool = False
    xlsx: WorkbookFile | None = None
    """The workbook that holds the table, if a changed copy of it can be written."""


@dataclass(frozen=True)
class Described:
    """The fields with which every result says which table it is about."""

    name: str
    source: str
    rows: int
    sample: Sample | None
    reading: Reading
    malformed: Lines
    skipped: Lines
    notes: list[str]
    narrowing: Narrowing | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class Loaded:
    """A table that is ready for analysis."""

    name: str
    location: str
    table: Table
    log: ReadLog
    sample: Sample | None
    places: SheetPlaces | None = None
    """Where its cells stand in a workbook. It is None if they come from elsewhere, or may have been moved since."""

    @property
    def may_be_longer(self) -> bool:
        """Whether these rows are only a sample. One that asked for more rows than it got holds them all."""
        sample = self.sample
        return bool(sample and (sample.step or sample.percent or self.table.rows >= sample.size))

    @property
    def where(self) -> str | None:
        """The condition that picked its rows, if there is one."""
        return self.log.narrowing.where if self.log.narrowing else None

    def around(self, column: str) -> Table:
        """Gives a column of text with the rows and columns that were read beside it, and any other as it is."""
        around = self.log.texts_around
        return around if around and column in around.names else self.table

    def description(self) -> dict[str, Any]:
        """Returns the fields of `Described`, as keywords for a result."""
        return {
            "name": self.name,
            "source": self.location,
            "rows": self.table.rows,
            "sample": self.sample,
            "reading": self.log.reading,
            "malformed": self.log.malformed,
            "skipped": self.log.skipped,
            "notes": self.log.notes,
            "narrowing": self.log.narrowing,
        }


@dataclass(frozen=True)
class CsvStyle:
    """How to write a delimited file."""

    delimiter: str = ","
    byte_order_mark: bool = False
    for_people: bool = False
    """Whether to put an apostrophe before text that a spreadsheet would run as a formula."""
    quote: str = '"'
    escape: str = ""
    """Without an escape character, a quote inside quotes is doubled."""
    quote_all: bool = False
    header: bool | None = None
    """Whether to write a header. By default there is one, unless all columns come from a file that had none."""
    encoding: str = "utf-8"
    is_delimiter_chosen: bool = False
    """Whether the user named the delimiter. If not, a .tsv file gets tabs."""

    @classmethod
    def like(cls, source: Loaded) -> "CsvStyle":
        """Keeps a .csv file's delimiter, and any file's semicolons, which go with decimal commas."""
        reading = source.log.reading
        is_kept = reading.delimiter == ";" or without_compression(Path(source.location)).suffix.lower() == ".csv"
        # Excel needs the mark to recognise UTF-8.
        return cls((is_kept and reading.delimiter) or ",", byte_order_mark=reading.encoding not in (None, "utf-8"))


@dataclass(frozen=True)
class Output:
    """A table for a format's writer to write."""

    path: Path
    rows: Stream
    forms: list[Stored]
    """How the source stored each column."""
    header: list[str] | None
    """The cells of the header, for formats that have one."""
    style: CsvStyle
