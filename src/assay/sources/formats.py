"""The one list of formats: how each is recognised, which module reads and writes it, and what reports call it."""

import pkgutil
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from assay.sources.databases.kinds import KINDS, DatabaseKind
from assay.sources.model import Found, ReadContext
from assay.sources.paths import first_bytes

_MAGIC_BYTES = 64


@dataclass(frozen=True)
class Format:
    """Readers and writers are named, and imported on demand, so that a command pays only for those that it uses."""

    name: str
    """What results hold in `reading.format`."""
    label: str
    """What reports for people call it."""
    reader: str = ""
    """The module whose `find(source, context)` returns a source's tables."""
    suffixes: tuple[str, ...] = ()
    magic: bytes | None = None
    """A pattern for the first bytes of a file."""
    writer: str = ""
    """The module whose `write(output, engine)` writes a table, and returns notes for the user."""
    output_suffixes: tuple[str, ...] = ()
    is_grid: bool = False
    """Its cells stand in lines under a header, if there is one. It has no null, and writes that as an empty cell."""
    has_own_numbers: bool = False
    """Its numbers always have a decimal point, and may stand in one column with text that has a decimal comma."""
    has_named_tables: bool = False
    """A file holds sheets or tables with names of their own."""
    needs_local_file: bool = False
    """A file on S3 must be copied to this machine first."""

    def find(self, source: object, context: ReadContext) -> list[Found]:
        find: Callable[[object, ReadContext], list[Found]] = pkgutil.resolve_name(f"{self.reader}:find")
        return find(source, context)


CSV = Format(
    "csv",
    "CSV",
    reader="assay.sources.csv.reader",
    suffixes=(".csv", ".tsv", ".tab", ".psv"),
    writer="assay.sources.csv.writer",
    output_suffixes=(".csv", ".tsv", ".csv.gz", ".csv.zst"),
    is_grid=True,
)
WORKBOOK = Format(
    "xlsx",
    "Excel sheet",
    reader="assay.sources.workbook.reader",
    suffixes=(".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    magic=rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    writer="assay.sources.workbook.writer",
    output_suffixes=(".xlsx",),
    is_grid=True,
    has_own_numbers=True,
    has_named_tables=True,
    needs_local_file=True,
)
WORKBOOK_COPIES = (".xlsx", ".xlsm")
"""The endings of a marked or mended copy of a workbook."""
WEB_PAGE = Format("html", "web page", reader="assay.sources.workbook.web_page", is_grid=True, needs_local_file=True)
PARQUET = Format(
    "parquet",
    "Parquet",
    reader="assay.sources.parquet.reader",
    suffixes=(".parquet", ".pq"),
    magic=rb"PAR1[\x00-\x1f]",
    writer="assay.sources.parquet.writer",
    output_suffixes=(".parquet",),
)
DELTA = Format("delta", "Delta table", reader="assay.sources.parquet.delta")
# The JSON reader tells these two apart by what the file holds.
JSON_LINES = Format(
    "jsonl",
    "JSON Lines",
    writer="assay.sources.json.writer",
    output_suffixes=(".jsonl", ".ndjson"),
    has_own_numbers=True,
)
JSON = Format(
    "json",
    "JSON",
    reader="assay.sources.json.reader",
    suffixes=(".json", ".jsonl", ".ndjson", ".geojson"),
    writer="assay.sources.json.writer",
    output_suffixes=(".json",),
    has_own_numbers=True,
)
FRAME = Format("frame", "data frame", reader="assay.sources.frames")


def _of_database(kind: DatabaseKind) -> Format:
    return Format(
        kind.name,
        kind.title,
        reader="assay.sources.databases.tables",
        suffixes=kind.suffixes,
        magic=kind.signature,
        has_named_tables=True,
        needs_local_file=True,
    )


ALL = (CSV, WORKBOOK, WEB_PAGE, PARQUET, DELTA, JSON_LINES, JSON, FRAME, *map(_of_database, KINDS))


def named(name: str) -> Format:
    """Returns the format that a result names. One that is not listed, such as `fixed-width`, is its own label."""
    return next((each for each in ALL if each.name == name), Format(name, name))


def by_suffix(suffix: str) -> Format | None:
    return next((each for each in ALL if suffix.lower() in each.suffixes), None)


def by_content(start: bytes) -> Format | None:
    return next((each for each in ALL if each.magic and re.match(each.magic, start)), None)


def of_file(path: Path) -> Format | None:
    """Returns the format of a binary file, or None for text. A file that is yet to be written goes by its suffix."""
    if not path.is_file() or not path.stat().st_size:
        return by_suffix(path.suffix)
    return by_content(first_bytes(path, _MAGIC_BYTES))


def of_output(path: Path) -> Format:
    """Returns the format that an output's name asks for, which is CSV if it asks for none."""
    return next((each for each in ALL if path.name.lower().endswith(each.output_suffixes)), CSV)
