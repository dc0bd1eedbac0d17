"""Reads the tables of a web page or a web archive, which many programs save as `.xls` because Excel opens them."""

import email
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from html.parser import HTMLParser
from pathlib import Path

import numpy as np

from assay import reach
from assay.errors import AssayError
from assay.sources import limits
from assay.sources.layout.header_names import Merged
from assay.sources.model import Found, ReadContext, ReadLog, Stream
from assay.sources.names import table_name
from assay.sources.text import utf8_chunks
from assay.sources.workbook.cells import SheetColumn
from assay.sources.workbook.table import SheetCells, table_in
from assay.values.charsets import detect_encoding

_WIDEST_SPAN = 1_000
"""The HTML standard has the same limit."""
_CELLS_PER_CHARACTER = 10
"""Spans could make a small page stand for a huge grid. A real page has far more characters than cells."""
_WHITE_SPACE = re.compile(r"[ \t\r\n\f]+")


@dataclass
class _Table:
    rows: list[dict[int, str]] = field(default_factory=list)
    """The text of each row's cells, by column."""
    merged: list[Merged] = field(default_factory=list)
    width: int = 0
    holds_table: bool = False
    """A table that holds another only lays the page out."""
    column: int = 0
    """The first column that the last row has not yet filled."""
    taken_until: dict[int, int] = field(default_factory=dict)
    """For each column, the last row that a cell from above spans."""
    cell: list[str] | None = None
    """The parts of the cell that is open."""

    def open_row(self) -> None:
        self.close_cell()
        self.rows.append({})
        self.column = 0

    def open_cell(self, height: int, width: int) -> None:
        self.close_cell()
        if not self.rows:
            self.open_row()
        row = len(self.rows) - 1
        while self.taken_until.get(self.column, -1) >= row:
            self.column += 1
        left = self.column
        self.column += width
        if height > 1:
            self.taken_until |= dict.fromkeys(range(left, self.column), row + height - 1)
        if height * width > 1:
            self.merged.append(((row, left), (row + height - 1, self.column - 1)))
        self.rows[-1][left] = ""
        self.cell = []
        self.width = max(self.width, left + 1)
        limits.check_columns("The page's table", self.column)

    def close_cell(self) -> None:
        if self.cell is not None:
            lines = (_WHITE_SPACE.sub(" ", line).strip(" ") for line in "".join(self.cell).split("\0"))
            text = "\n".join(lines).strip("\n")
            self.rows[-1][next(reversed(self.rows[-1]))] = text if text.strip() else ""
        self.cell = None


class _Page(HTMLParser):
    """Collects the tables of a page. Closing tags may be missing, as browsers allow."""

    def __init__(self) -> None:
        super().__init__()
        self.tables: list[_Table] = []
        self._open: list[_Table] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "table":
            if self._open:
                self._open[-1].holds_table = True
            self._open.append(_Table())
            self.tables.append(self._open[-1])
        elif self._open and tag == "tr":
            self._open[-1].open_row()
        elif self._open and tag in ("td", "th"):
            spans = (re.match(r"\d{1,9}", dict(attrs).get(name) or "") for name in ("rowspan", "colspan"))
            height, width = (max(1, int(span[0])) if span else 1 for span in spans)
            self._open[-1].open_cell(height, min(width, _WIDEST_SPAN))
        elif tag in ("br", "p", "div", "li"):
            self._add("\0")  # a line break, unlike those in the page's own text

    def handle_endtag(self, tag: str) -> None:
        if self._open and tag in ("td", "th", "tr", "table"):
            self._open[-1].close_cell()
            if tag == "table":
                self._open.pop()

    def handle_data(self, data: str) -> None:
        if not self.cdata_elem:
            self._add(data)

    def _add(self, text: str) -> None:
        if self._open and (cell := self._open[-1].cell) is not None:
            cell.append(text)


def find(path: Path, context: ReadContext) -> list[Found]:
    first_log = ReadLog()
    tables: list[_Table] = []
    for text in _pages(path, context, first_log):
        page = _Page()
        page.feed(text)
        page.close()
        for table in page.tables:
            table.close_cell()
            if len(table.rows) * table.width > _CELLS_PER_CHARACTER * len(text):
                raise AssayError(f"{path.name} is a web page whose cells span too far. Save it as xlsx or CSV.")
            has_text = any(any(row.values()) for row in table.rows)
            if has_text and not table.holds_table:
                tables.append(table)
    # A table of one row is a title or a bar of links, unless there is no other.
    tables = [table for table in tables if len(table.rows) > 1] or tables
    if not tables:
        raise AssayError(f"{path.name} is a web page (HTML) that holds no table. Save the sheet as xlsx or CSV.")
    return [
        Found(
            table_name(path) if len(tables) == 1 else f"{table_name(path)}_{number}",
            str(path),
            functools.partial(_read, path, table, first_log, context),
        )
        for number, table in enumerate(tables, 1)
    ]


def _pages(path: Path, context: ReadContext, log: ReadLog) -> Iterator[str]:
    """Yields the HTML of a page, or that of each page in a web archive."""
    text = b"".join(utf8_chunks(path, context, log))
    if not re.match(rb"(?i)\s*MIME-Version:", text):
        yield text.decode()
        return
    with reach.open_file(path) as file:
        archive = email.message_from_bytes(file.read().lstrip(b"\xef\xbb\xbf \r\n"))
    for part in archive.walk():
        if part.get_content_type() == "text/html" and isinstance(raw := part.get_payload(decode=True), bytes):
            encoding = context.options.encoding or part.get_content_charset() or detect_encoding(raw) or "utf-8"
            try:
                yield raw.decode(encoding)
            except (LookupError, UnicodeError):
                raise AssayError(f"{path.name} is not valid {encoding}. Name its encoding with --encoding.") from None


def _read(path: Path, table: _Table, first_log: ReadLog, context: ReadContext, log: ReadLog) -> Stream:
    log.reading.format, log.reading.encoding = "html", first_log.reading.encoding
    log.notes += first_log.notes
    columns = [SheetColumn.of([row.get(at, "") for row in table.rows], ".") for at in range(table.width)]

    def check_size(size: int) -> None:
        limits.check_unpacked(path.name, packed=path.stat().st_size, unpacked=size, advice="Save it as CSV.")

    cells = SheetCells(columns, np.arange(len(table.rows)), table.merged)
    stream, _ = table_in(f"The table of {path.name}", cells, context.options, log, check_size)
    return stream
