"""Finds the totals and footnotes under a table's last row. A line that fits its columns is a row."""

import functools
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from assay.sources.layout.rows import NOTE, TextRow, column_kinds, is_typed, kind_of
from assay.sources.stored import NOT_CALCULATED

_TOTAL = re.compile(r"((grand|overall) )?(totals?|totale|totaal|sum|summe|gesamt|insgesamt)(:.*)?", re.IGNORECASE)
_SIGNS_OF_A_FOOTNOTE = 2
"""Each sign alone has an innocent cause: a slip in a cell, a long name, an empty line, a row that was cut short."""
_SENTENCE_CHARACTERS = 40
_CODES_OF_ONE_LENGTH = 5
"""So many cells of one length make a column of codes."""
_ROUNDING = 0.01
"""A total may fall short of its rounded parts by this share."""


@dataclass(frozen=True)
class Footer:
    start: int
    """The position of the footer's first row, or the number of rows if there is no footer."""
    notes: list[str]


def find_footer(rows: Sequence[TextRow], width: int) -> Footer:
    """`rows` are the table's last, with those that have the wrong number of cells."""
    start = _first_footnote(rows, width)
    data = rows[: max(start - 1, 0)]
    if data and _is_labelled_total(rows[start - 1]):  # footnotes may stand above a total as well as under it
        data = data[: _first_footnote(data, width)]
    earlier = [row for row in data if len(row.cells) == width]
    if not earlier:
        return Footer(start, [])
    last = rows[start - 1]
    columns = _Columns(earlier, width)
    if _is_labelled_total(last):
        if not any(map(_is_labelled_total, earlier)) and columns.is_total(last):
            return Footer(len(data), [f"Line {last.line} looks like a row of totals, and was skipped."])
        return Footer(start, [f"Line {last.line} may be a row of totals. It was read as data."])
    if width > 1 and len(last.cells) == width and len(last.filled) == 1 and columns.is_marked(last):
        return Footer(start, [f"Line {last.line} may be a footnote, but it fits its column. It was read as data."])
    return Footer(start, [])


def _first_footnote(rows: Sequence[TextRow], width: int) -> int:
    """Returns the first footnote's position, or the number of rows if there is none. All under it are footnotes too."""
    start = len(rows)
    while start > 0 and _could_be_note(rows[start - 1], width):
        start -= 1
    if width == 1:  # the first row is data, even if all rows look like notes
        start = max(start, 1)
    above = [row for row in rows[:start] if len(row.cells) == width]
    if not above:
        return len(rows)
    columns = _Columns(above, width)
    # A row that starts as the others do is no note, and nor is any above it.
    start = max([start, 1, *(at + 1 for at in range(start, len(rows)) if columns.has_key_of(rows[at]))])
    return next((at for at in range(start, len(rows)) if columns.is_footnote(rows[at], rows[at - 1])), len(rows))


def _could_be_note(row: TextRow, width: int) -> bool:
    if not row.filled:
        return False
    if len(row.filled) == 1:
        return width > 1 or bool(NOTE.match(row.filled[0]))
    return len(row.cells) != width or (2 * len(row.filled) <= width and bool(NOTE.match(row.filled[0])))


def _is_labelled_total(row: TextRow) -> bool:
    has_sum = any(kind_of(cell) == "number" or cell == NOT_CALCULATED for cell in row.filled)
    return has_sum and bool(_TOTAL.fullmatch(row.filled[0]))


class _Columns:
    """What the last rows of data are like."""

    def __init__(self, rows: Sequence[TextRow], width: int) -> None:
        self._rows, self._width = rows, width
        # In a sheet the table may not begin in the first column.
        self._lead = next((at for at in range(width) if any(row.cells[at] for row in rows)), 0)
        self._kind = column_kinds(rows, self._lead + 1)[self._lead]

    def has_key_of(self, row: TextRow) -> bool:
        """Whether the row starts with a number, a date or a code, as the rows of data do."""
        return is_typed(self._kind) and len(row.cells) == self._width and kind_of(row.filled[0]) == self._kind

    def is_marked(self, row: TextRow) -> bool:
        """Whether it starts as notes do, with `*` or `Source:`, and the rows above do not start in the same way."""
        text = row.filled[0]
        alike = (cell for cell in self._cells_above(row) if cell[0].isalnum() == text[0].isalnum())
        return bool(NOTE.match(text)) and not any(map(NOTE.match, alike))

    def is_footnote(self, row: TextRow, previous: TextRow) -> bool:
        text = row.filled[0]
        is_marked = self.is_marked(row)
        is_sentence = len(row.filled) == 1 and " " in text and kind_of(text) == "text"
        is_leading = any(row.cells[: self._lead + 1])
        if not is_marked and not (is_sentence and is_leading):
            return False
        above = self._cells_above(row)
        lengths = set(map(len, above))
        is_among_codes = len(lengths) == 1 and len(set(above)) >= _CODES_OF_ONE_LENGTH
        longest = max(lengths, default=0)
        follows_gap = row.line - previous.lines.stop > self._usual_gap
        has_other_width = len(row.cells) != self._width
        is_no_key = is_leading and (is_typed(self._kind) or (is_among_codes and len(text) > 2 * longest))
        is_too_long = bool(above) and self._width > 1 and len(text) > max(_SENTENCE_CHARACTERS, 2 * longest)
        signs = [is_marked, follows_gap, has_other_width, is_no_key, is_too_long]
        return sum(signs) >= _SIGNS_OF_A_FOOTNOTE

    def is_total(self, row: TextRow) -> bool:
        """Whether a row that is labelled as a total is one. The label is not enough: a company may be called Total."""
        if len(row.cells) != self._width:
            return is_typed(self._kind)
        if is_typed(self._kind) and row.cells[self._lead]:
            return True
        has_gap = any(not cell and all(other.cells[at] for other in self._rows) for at, cell in enumerate(row.cells))
        return has_gap and any(self._could_be_sum(cell, at) for at, cell in enumerate(row.cells))

    def _cells_above(self, row: TextRow) -> list[str]:
        """Returns the filled cells of the column in which the row's text starts."""
        at = min(max(row.cells.index(row.filled[0]), self._lead), self._width - 1)
        return [other.cells[at] for other in self._rows if other.cells[at]]

    @functools.cached_property
    def _usual_gap(self) -> int:
        """The empty lines that follow every row, as doubled line ends make them."""
        return max(0, min((b.line - a.lines.stop for a, b in itertools.pairwise(self._rows)), default=0))

    def _could_be_sum(self, cell: str, at: int) -> bool:
        """Only the last rows are at hand, so the sum may be greater than theirs. Either decimal mark will do."""
        cells = [row.cells[at] for row in self._rows if kind_of(row.cells[at]) in ("number", "year")]
        if not cells or kind_of(cell) not in ("number", "year"):
            return False
        if any("-" in other for other in cells):  # negative numbers could make any sum
            return True
        return any(_size(cell, mark) >= (1 - _ROUNDING) * sum(_size(other, mark) for other in cells) for mark in ".,")


def _size(number: str, decimal_mark: str) -> float:
    whole, _, fraction = (re.sub(r"\D", "", part) for part in number.partition(decimal_mark))
    return float(f"0{whole}.{fraction}")
