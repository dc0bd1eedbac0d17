"""Tells from a file's first lines how it separates and quotes its fields."""

import contextlib
import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from assay.errors import AssayError
from assay.sources import limits
from assay.sources.layout.rows import ROWS_COMPARED, TextRow, column_kinds, is_typed, kind_of, usual_width
from assay.sources.model import ReadOptions

if TYPE_CHECKING:
    from _csv import Reader

DELIMITERS = ("\t", ";", "|", ",")
NO_DELIMITER = "\x1f"
"""Stands in for the delimiter of a file with one column, whose commas are then part of the values."""
_DELIMITER_NAMES = {"\\t": "\t", "tab": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_DELIMITER_HINT = re.compile(r'"?sep=([^"\r\n\0])"?\1*+\s*$', re.IGNORECASE | re.MULTILINE)
_COMMENTS = re.compile(r"(?:#(?:[# \t;,][^\r\n]*)?\r?\n)+")
_TWO_NUMBERS = re.compile(r"\.\d\S* | -\d")
"""No single number has a space after its decimals, or a sign in its middle."""
_LEFTOVER = re.compile(r'[\t;|"]|,(?! )')
"""What stays in the cells when a line is split at the wrong delimiter."""
_SPACES_AT_LINE_END = re.compile(r"(?m)(?<! ) ++(?=\r?$)")
_HEADER_FROM_R = re.compile(r'"[^"\n]*"( "[^"\n]*")+\r?\n')
"""R's `write.table` quotes the names, and separates them by spaces."""
_PADDED_SHARE = 0.95
_FEW_ROWS = 3
"""Up to so many rows are too few to outvote a first row that has several cells."""
_FEWEST_SPACED_ROWS = 3
_CELLS_COMPARED = 50


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str = '"'
    escape: str = ""
    """Makes the next character plain text, as MySQL's backslash does. Like `quote`, it may be empty."""
    padded: bool = False
    """A space follows each delimiter; or, if that is a space itself, runs of them line the columns up."""


@dataclass(frozen=True)
class Head:
    """A file's first lines, as one dialect reads them."""

    dialect: Dialect
    rows: list[TextRow]
    """Empty rows are left out."""
    width: int


def read_head(text: str, options: ReadOptions) -> Head:
    """Tries each delimiter, and keeps the one that gives the most regular rows and the cleanest cells."""
    hint = _DELIMITER_HINT.match(text)
    given = options.delimiter or (hint[1] if hint else None)
    if given and not given.isascii():
        raise AssayError(f"The file's first line names the separator {given!r}. Save it with one in ASCII, such as ;.")
    first_line = options.header_row or (2 if hint else _last_comment_line(text, options))

    def dialect_of(delimiter: str) -> Dialect:
        dialect = Dialect(delimiter, options.quote)
        return replace(dialect, escape=_escape(text, dialect) if options.escape is None else options.escape)

    if given:
        tables = [_head(text, dialect_of(given), first_line)]
    else:
        heads = (_head(text, dialect_of(delimiter), first_line) for delimiter in DELIMITERS if delimiter in text)
        tables = list(filter(_is_table, heads))
    has_usual_quote = options.quote == '"'
    if tables:
        best = max(tables, key=_regularity)
        if has_usual_quote and not options.exact_layout and _is_padded(text, best):
            return _head(text, replace(best.dialect, padded=True), first_line)
        return best
    if has_usual_quote:
        spaced = _head(_SPACES_AT_LINE_END.sub("", text), replace(dialect_of(" "), padded=True), first_line)
        if _is_spaced_table(spaced) or _HEADER_FROM_R.match(text):
            return spaced
    return _head(text, dialect_of(NO_DELIMITER), first_line)


def _last_comment_line(text: str, options: ReadOptions) -> int:
    """Returns the line of the last comment at the top, since that may be the header, or else 1."""
    comments = None if options.exact_layout else _COMMENTS.match(text)
    if comments and text[comments.end() :].strip():
        return len(_lines(comments[0]))
    return 1


def _is_padded(text: str, head: Head) -> bool:
    """Whether a space follows nearly every delimiter that is outside quotes and not at the end of its line."""
    if not head.rows or head.dialect.delimiter == " ":
        return False
    table = "".join(_lines(text)[head.rows[0].line - 1 :])
    unquoted = re.sub(r'"[^"]*"', "", table)
    following = re.findall(re.escape(head.dialect.delimiter) + r"([^\r\n])", unquoted)
    return following.count(" ") > _PADDED_SHARE * len(following)


def split_fields(record: str, dialect: Dialect) -> list[str]:
    """Returns the trimmed cells of one record."""
    _, cells, _ = next(_records(record, dialect))
    return [cell.strip() for cell in cells]


def _records(text: str, dialect: Dialect) -> Iterator[tuple[int, list[str], int]]:
    """Yields each record's line, cells and height. A quote that is not closed properly ends with its line."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.MAX_LINE_BYTES))
    lines = _lines(text)
    done = 0
    while done < len(lines):
        start = done
        reader = _reader(itertools.islice(lines, done, None), dialect, strict=True)
        try:
            for cells in reader:
                yield done + 1, cells, start + reader.line_num - done
                done = start + reader.line_num
        except csv.Error:
            cells = next(_reader([lines[done].rstrip("\r\n")], dialect, strict=False))
            # The first lines may end in the middle of a long cell, whose own lines are no rows.
            is_cut = start + reader.line_num == len(lines) and len(cells) > 1 and done > 0
            height = len(lines) - done if is_cut else 1
            yield done + 1, cells, height
            done += height


def _reader(lines: Iterable[str], dialect: Dialect, *, strict: bool) -> "Reader":
    return csv.reader(
        lines,
        delimiter=dialect.delimiter,
        quotechar=dialect.quote or None,
        escapechar=dialect.escape or None,
        skipinitialspace=True,
        strict=strict,
    )


def _escape(text: str, dialect: Dialect) -> str:
    """Returns a backslash if the quotes make sense only with it. In standard CSV, `"C:\\"` is a whole cell."""
    if not dialect.quote or "\\" + dialect.quote not in text:
        return ""
    return max(["", "\\"], key=lambda escape: _sound_lines(text, replace(dialect, escape=escape)))


def _sound_lines(text: str, dialect: Dialect) -> int:
    """Counts the lines before the first quote that is out of place."""
    reader = _reader(_lines(text), dialect, strict=True)
    lines = 0
    with contextlib.suppress(csv.Error):
        for _ in reader:
            lines = reader.line_num
    return lines


def _lines(text: str) -> list[str]:
    return io.StringIO(text, newline="").readlines()


def _head(text: str, dialect: Dialect, first_line: int) -> Head:
    rows = [
        TextRow(line, [cell.strip() for cell in cells], height)
        for line, cells, height in _records(text, dialect)
        if line >= first_line and any(map(str.strip, cells))  # a million empty lines make no rows
    ]
    return Head(dialect, rows, usual_width(rows))


def _is_table(head: Head) -> bool:
    """Whether the delimiter separates columns, and does not merely occur in the values of a single one."""
    if head.width == 1:
        return False
    rows = [row for row in head.rows if not row.is_ruler]
    titles = next((index for index, row in enumerate(rows) if len(row.cells) > 1), 0)
    if titles == 0:
        first = rows[:ROWS_COMPARED]  # notes under the table may outnumber its rows
        return len(first) <= _FEW_ROWS or _are_mostly_split(first) or _are_mostly_split(rows)
    fitting = [row for row in rows if len(row.cells) == head.width]
    if 2 * len(fitting) <= len(rows) - titles or len(fitting) < 2:
        return False
    is_all_text = all(row.is_all_text for row in fitting)
    follows_directly = rows[titles].line == rows[titles - 1].lines.stop
    if follows_directly and is_all_text and len(fitting) < titles:
        return False
    is_one_name = titles == 1 and follows_directly and " " not in rows[0].cells[0]
    if is_one_name and head.dialect.delimiter == "," and head.width == 2:  # `12,5` or `Smith, Ann` under one name
        return not is_all_text and kind_of(fitting[0].cells[0]) == "text"
    return True


def _are_mostly_split(rows: list[TextRow]) -> bool:
    return 2 * sum(len(row.cells) > 1 for row in rows) >= len(rows)


def _is_spaced_table(head: Head) -> bool:
    """Words alone would be one column of names or addresses, so it takes two columns of numbers or dates."""
    rows = [row for row in head.rows if not row.is_ruler]
    if len(rows) < _FEWEST_SPACED_ROWS or any(len(row.cells) != head.width for row in rows):
        return False
    if not rows[0].is_all_text:  # without a header, `1 234.5` and `030 123456` are one value
        is_numeric = all(kind in ("number", "year") for kind in column_kinds(rows[:ROWS_COMPARED], head.width))
        return is_numeric and any(_TWO_NUMBERS.search(" ".join(row.cells)) for row in rows)
    return sum(map(is_typed, column_kinds(rows[1:ROWS_COMPARED], head.width))) >= 2


def _regularity(head: Head) -> float:
    """Scores a dialect by the lines that have the usual width. Cells without leftovers count up to double."""
    fitting = [row for row in head.rows if len(row.cells) == head.width]
    cells = [cell for row in fitting[:ROWS_COMPARED] for cell in row.cells[:_CELLS_COMPARED] if cell]
    clean = sum(not _LEFTOVER.search(cell) or kind_of(cell) == "number" for cell in cells)
    return sum(row.height for row in fitting) * (1 + clean / max(len(cells), 1))


def parse_delimiter(text: str | None) -> str | None:
    if text is None:
        return None
    delimiter = _DELIMITER_NAMES.get(text.lower(), text)
    if len(delimiter.encode()) != 1 or delimiter in '"\r\n\0':
        raise AssayError(f"--delimiter takes one ASCII character other than a quote, or the word tab; not {text!r}.")
    return delimiter
