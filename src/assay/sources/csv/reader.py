"""Reads CSV and its relatives. The layout is settled from the first lines, and then the body is parsed."""

import functools
import itertools
import re
from collections.abc import Iterator

from assay.engine import Table
from assay.errors import AssayError
from assay.sources import limits
from assay.sources.csv import ranges
from assay.sources.csv.dialect import NO_DELIMITER, read_head
from assay.sources.csv.lines import LINE
from assay.sources.csv.parser import Parser, noting, parsable_lines
from assay.sources.layout import grid
from assay.sources.layout.header import find_header
from assay.sources.layout.rows import ROWS_COMPARED, column_kinds, fewest_cells
from assay.sources.model import Found, ReadContext, ReadLog, Stream
from assay.sources.names import table_name
from assay.sources.paths import AnyPath
from assay.sources.text import utf8_chunks

_HEAD_LINES = 200
_HEAD_BYTES = 256 << 10
_FEWEST_HEAD_LINES = 25
"""So many lines are looked at, however long they are."""
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1a]")
_CONTROLS_IN_ANY_TEXT = 2
_CHARACTERS_PER_CONTROL = 50
"""A file with more control characters than these two allow is binary."""


def find(path: AnyPath, context: ReadContext) -> list[Found]:
    return [Found(table_name(path), str(path), functools.partial(_read, path, context), delimited_file=path)]


def _read(path: AnyPath, context: ReadContext, log: ReadLog) -> Stream | Table:
    parser, body = settle_layout(path, context, log)
    if ranges.can_split(path, context, log):
        return ranges.read(path, parser, context, log)
    blocks = parser.blocks(body, path.name, context.engine, parser.header.first_body_line)
    return grid.stream_of(path.name, parser.header, noting(blocks, log), log)


def settle_layout(path: AnyPath, context: ReadContext, log: ReadLog) -> tuple[Parser, Iterator[bytes]]:
    """Reads the file's first lines. It returns a parser for their layout, and the text under the header for it.

    The encoding in `log` is final only once all of that text has been read.
    """
    options = context.options
    chunks = parsable_lines(utf8_chunks(path, context, log), path.name, options)
    start = next(chunks, b"")
    line_ends = _first_line_ends(start, above=options.header_row or 0)
    text = start[: line_ends[-1]].decode()
    if len(_CONTROL_CHARACTER.findall(text)) > _CONTROLS_IN_ANY_TEXT + len(text) // _CHARACTERS_PER_CONTROL:
        raise AssayError(f"{path.name} is not a table: it holds binary data, not text.")
    head = read_head(text, options)
    if not text.strip(" ,;\t\r\n") or not (head.rows or options.header_row):
        raise AssayError(f"{path.name} is not a table: it is empty.")
    limits.check_columns(path.name, head.width)
    header = find_header(head.rows, options.header_row, exact=options.exact_layout)
    if header is None:
        raise AssayError(f"{path.name} has no row that starts on line {options.header_row}. Check --header-row.")
    limits.check_columns(path.name, len(header.names))

    log.reading.format = "csv"
    log.reading.delimiter = None if head.dialect.delimiter == NO_DELIMITER else head.dialect.delimiter
    body = itertools.chain([start[line_ends[header.first_body_line - 1] :]], chunks)
    width = len(header.names)
    rows = [row for row in head.rows if row.line >= header.first_body_line and row.filled]
    kinds = column_kinds([row for row in rows if len(row.cells) == width][:ROWS_COMPARED], width)
    fewest = width if options.exact_layout else fewest_cells(rows, kinds)
    return Parser(head.dialect, header, kinds, options, fewest), body


def _first_line_ends(text: bytes, *, above: int) -> list[int]:
    """Returns zero, and then the offset at which each of the first lines ends.

    The first `above` lines, empty lines and comments at the top are included, but do not count towards the number.
    """
    ends = [0]
    counted = 0
    for number, line in enumerate(LINE.finditer(text), 1):
        ends.append(line.end())
        is_comment = counted == 0 and line[0].startswith(b"#") and line.end() < _HEAD_BYTES
        if number > above and not is_comment and line[0].strip(b"\r\n ,;\t"):
            counted += 1
        if counted >= _HEAD_LINES or (counted >= _FEWEST_HEAD_LINES and line.end() > _HEAD_BYTES):
            break
    return ends
