"""Finds the header under a table's titles, for CSV files and sheets alike.

The first line is the header by convention. A line is anything else only on evidence, which `HeaderCandidate`
weighs. Where nothing but convention speaks for the header, a note says so.
"""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from assay.sources.layout.header_evidence import HeaderCandidate, has_column_word
from assay.sources.layout.header_names import Merged, joined_names, unclear_columns
from assay.sources.layout.rows import NOTE, TextRow, kind_of, usual_width

_LONGEST_PREAMBLE = 40
_MOST_HEADER_ROWS = 5
_MOST_ROWS_UNDER_HEADER = 3


@dataclass(frozen=True)
class Header:
    """A table's column names, and where they and its rows stand."""

    names: list[str]
    """There is one for each cell of a data row. It is empty where the file gives none."""
    lines: range
    """The lines that hold the names. The range is empty where there is no header."""
    first_body_line: int
    notes: list[str] = field(default_factory=list)
    is_unmistakable: bool = False
    """Its cells are so unlike those of the rows that a row which equals it is no data."""
    is_exact: bool = False
    """The user has laid the table out, so every line under it that is not empty is a row."""

    @property
    def line(self) -> int | None:
        return self.lines[0] if self.lines else None


def find_header(
    rows: Sequence[TextRow], header_row: int | None, *, exact: bool, merged: Sequence[Merged] = ()
) -> Header | None:
    """Finds the header among a table's first rows that are not empty, or returns None if `header_row` is not one.

    A `header_row` of 0 says that there is no header. In `rows`, a sheet's `merged` cell fills only its first place.
    """
    if header_row:
        return _header_on_line(rows, header_row, exact=exact)
    if exact:
        return Header([""] * usual_width(rows), range(0), 1, is_exact=True)
    if header_row == 0:
        top = _Top(rows, ())
        first = next((index for index in range(len(rows)) if not top.is_apart_from_table(index)), 0)
        return Header([""] * top.width, range(0), rows[first].line)
    start = _below_preamble(rows)
    notes = []
    if sum(len(row.filled) > 1 for row in rows[:start]) > 1:
        notes.append(
            f"What stands above line {rows[start].line} was taken for a preamble. "
            "If that is wrong, pass --header-row or --no-header."
        )
    merged = [((top, left), end) for (top, left), end in merged if top < rows[-1].line]
    header = _Top(rows[start:], merged).header()
    return replace(header, notes=[*notes, *header.notes, *_second_table_notes(rows, header)])


def _header_on_line(rows: Sequence[TextRow], line: int, *, exact: bool) -> Header | None:
    for index, row in enumerate(rows):
        if row.line == line:
            return Header(row.cells, row.lines, row.lines.stop, is_exact=True) if exact else _header_at(rows[index:])
    return None


class _Top:
    """The first rows of a table: its titles, its header, the units under that, and some data."""

    def __init__(self, rows: Sequence[TextRow], merged: Sequence[Merged]) -> None:
        self._rows, self._merged = rows, merged
        self.width = usual_width(rows)
        usual_rows = [row for row in rows if len(row.cells) == self.width] or rows
        self._fullest = max(len(row.filled) for row in usual_rows)
        self._candidate = functools.cache(lambda index: HeaderCandidate(rows, index, self.width))

    def header(self) -> Header:
        rows = self._rows
        first = next((index for index in range(len(rows)) if not self._is_title(index)), 0)
        last = first
        while last + 1 < first + _MOST_HEADER_ROWS and self._continues_header(first, last + 1):
            last += 1
        if last == first and len(rows[first].cells) == self.width and self._candidate(first).is_data:
            line = rows[first].line
            note = f"Line {line} looks like data, so the columns are numbered. If it is the header, pass --header-row."
            return Header([""] * self.width, range(0), line, [note])

        header = _header_at(rows[last:])
        top = self._highest_row_needed(first, last)
        if top < last or (self._merged and len(header.names) == self.width):
            names = joined_names(rows[top : last + 1], self.width, self._merged)
            header = replace(header, names=names, lines=range(rows[top].line, header.lines.stop))
        if units := self._rows_of_units(header.names, last):
            return _without_units(header, units)
        return replace(header, notes=header.notes + self._doubts(last, is_alone=top == first == last))

    def _doubts(self, last: int, *, is_alone: bool) -> list[str]:
        """Returns a note if the header may be data, or else if the row under it may be none.

        `last` is the header's last row, and `is_alone` says that it is its only one.
        """
        if is_alone and not self._candidate(last).is_surely_header:
            line = self._rows[last].line
            return [
                f"Line {line} was taken for the header, but it resembles the rows. If it is data, pass --no-header."
            ]
        if self.width > 1 and last + 2 < len(self._rows) and self._candidate(last + 1).fits_no_typed_column:
            return [
                f"Line {self._rows[last + 1].line} has no number or date where the other rows do. It was read as data. "
                "If it describes the columns, remove it."
            ]
        return []

    def is_apart_from_table(self, index: int) -> bool:
        """Whether the row is a title by its own looks, whatever the next row is."""
        if index == len(self._rows) - 1:
            return False
        row = self._rows[index]
        text = row.filled[0]
        is_phrase = " " in text
        is_note = bool(NOTE.match(text))
        if row.is_ruler or (text.startswith("# ") and len(row.cells) != self.width):
            return True
        if self.width == 1:  # only a gap can set a title apart from a single column
            return index == 0 and is_phrase and self._precedes_gap(index) and self._rows[1].is_all_text
        if len(row.filled) > 1 or self._fullest == 1:
            return len(row.cells) < self.width and is_note and not text.startswith("#")
        if len(row.cells) != self.width:
            return True
        # What is left is a single text, padded with empty cells to the table's width.
        candidate = self._candidate(index)
        if candidate.values:
            return False
        return self._precedes_gap(index) or is_note or (is_phrase and bool(candidate.labels))

    def _is_title(self, index: int) -> bool:
        if index == len(self._rows) - 1:
            return False
        if self.is_apart_from_table(index):
            return True
        if self._is_partial(self._rows[index]):
            return self._yields_to_fuller_row(index)
        return self._yields_to_next_row(index)

    def _yields_to_next_row(self, index: int) -> bool:
        """A title with a comma, or a row that numbers the columns, may be as full as the header under it."""
        row = self._rows[index]
        rival = self._candidate(index + 1)
        if not rival.row.is_all_text or not rival.labels or not self._could_be_header(rival):
            return False
        if any(row.cells[self.width :]) and not row.is_all_text:  # a record about the file, wider than the table
            return True
        has_better_names = len(rival.column_words) > max(sum(map(has_column_word, row.filled)), self.width / 2)
        names_every_column = len(rival.row.cells) == len(rival.namelike) == self.width > 1
        return names_every_column and (has_better_names or row.filled[0].startswith("# "))

    def _yields_to_fuller_row(self, index: int) -> bool:
        """A row of few cells is a title if more speaks for the first full row under it than for itself."""
        row = self._rows[index]
        own = self._candidate(index)
        later = range(index + 1, min(index + _LONGEST_PREAMBLE, len(self._rows)))
        rival = next((self._candidate(at) for at in later if not self._is_partial(self._rows[at])), None)
        is_phrase = " " in row.filled[0]
        if rival is None or not self._could_be_header(rival):
            return len(row.filled) == 1 and is_phrase and bool(own.namelike - own.column_words)
        if len(row.filled) == 1:  # a header that names one column of several is rare
            return is_phrase or not own.column_words or rival.is_surely_header
        if len(row.cells) != self.width:
            return not row.is_all_text or not own.column_words or len(rival.namelike) > len(own.column_words)
        if not row.is_all_text or _has_captions(row):
            return rival.is_surely_header
        return len(rival.namelike) > len(own.namelike)

    def _is_partial(self, row: TextRow) -> bool:
        """Whether the row has too few cells to be the header that the table needs. R leaves out one name."""
        if len(row.cells) < self.width - 1 or _has_captions(row):
            return True
        if len(row.cells) == self.width - 1 and not row.is_all_text:
            return any(kind_of(cell) in ("number", "date") for cell in row.filled[:2])
        return 2 * len(row.filled) <= self._fullest

    @staticmethod
    def _could_be_header(candidate: HeaderCandidate) -> bool:
        return not candidate.is_data and not candidate.values

    def _precedes_gap(self, index: int) -> bool:
        """Whether empty lines follow the row. Those after every row, as doubled line ends make, do not count."""
        gaps = [lower.line - upper.lines.stop for upper, lower in itertools.pairwise(self._rows[index:])]
        return gaps[0] > (min(gaps) if len(gaps) > 2 else 0)

    def _continues_header(self, first: int, index: int) -> bool:
        """Whether the row names columns that the rows above it, from `first` on, leave without a name of their own."""
        if index >= len(self._rows) - 1 or len(self._rows[index].cells) != self.width or self._rows[index].is_ruler:
            return False
        above = self._rows[first:index]
        own = self._candidate(index)
        names = joined_names(above, self.width, ())
        is_merged_with_above = self._is_merged_down(above[0].line, own.row.line)
        joined = joined_names([*above, own.row], self.width, ())
        if not is_merged_with_above and unclear_columns(joined, own.below) >= unclear_columns(names, own.below):
            return False
        if own.values and self._candidate(first).is_data:
            return False
        if is_merged_with_above:
            return True
        fills_only_gaps = not any(names[at] for at in own.cells)
        if fills_only_gaps and (own.labels == own.cells.keys() or len(above) > 1):
            return True  # as pandas writes the name of its index
        return self._could_be_header(own) and _completes_names(own, names)

    def _is_merged_down(self, first_line: int, line: int) -> bool:
        """Whether a merged cell reaches down into `line` from a line above it, but not above `first_line`."""
        return any(first_line <= top + 1 < line <= bottom + 1 for (top, _), (bottom, _) in self._merged)

    def _highest_row_needed(self, first: int, last: int) -> int:
        """Returns the header's top row. It takes in rows above its last while they help to tell its columns apart."""
        while first > max(0, last + 1 - _MOST_HEADER_ROWS) and self._names_groups(first - 1):
            first -= 1
        below = self._candidate(last).below
        return min(
            range(last, first - 1, -1),
            key=lambda top: unclear_columns(joined_names(self._rows[top : last + 1], self.width, self._merged), below),
        )

    def _names_groups(self, index: int) -> bool:
        """Whether a row that was taken for a title could be an upper row of the header."""
        row = self._rows[index]
        if len(row.cells) != self.width or row.is_ruler or NOTE.match(row.filled[0]) or self._precedes_gap(index):
            return False
        if len(row.filled) > 1 or self._is_merged_down(row.line, row.line + 1):
            return True
        # A title starts where the table does, while the name of a group stands further to the right.
        position = row.cells.index(row.filled[0])
        return any(any(other.cells[:position]) for other in self._candidate(index).below)

    def _rows_of_units(self, names: Sequence[str], last: int) -> list[TextRow]:
        """Returns the rows of units or descriptions under the header, whose last row is `last`."""
        rows = self._rows
        under: list[TextRow] = []
        for index in range(last + 1, min(last + 1 + _MOST_ROWS_UNDER_HEADER, len(rows) - 1)):
            row, own = rows[index], self._candidate(index)
            if len(row.cells) != self.width or row.cells == rows[last].cells:
                break
            # The row is also judged without the next one, since that may be another row of units.
            further = HeaderCandidate([row, *rows[index + 2 :]], 0, self.width)
            names_index = bool(under) and own.labels == own.cells.keys() == {0}  # as pandas writes it
            if not (names_index or own.describes(names) or further.describes(names)):
                break
            under.append(row)
        return under


def _completes_names(row: HeaderCandidate, names: list[str]) -> bool:
    """Whether the row's cells are further names for columns that have these so far, and not their first values."""
    if len({row.cells[at] for at in row.namelike}) < 2:
        return False
    doubtful = row.cells.keys() - row.namelike
    if not doubtful:
        return True
    names_numbers = any(not names[at] or names.count(names[at]) > 1 for at in row.labels | row.periods)
    # A cell under a name that spans no other column is that column's value, unless it looks like a name.
    has_value = any(all(names[at : at + 2]) and names.count(names[at]) == 1 for at in doubtful)
    return names_numbers and not has_value


def _without_units(header: Header, units: Sequence[TextRow]) -> Header:
    first, last = units[0], units[-1]
    lines = f"Line {first.line} holds" if first is last else f"Lines {first.line} to {last.line} hold"
    note = f"{lines} the columns' units or descriptions, and no data. If that is wrong, pass --header-row."
    return replace(header, first_body_line=last.lines.stop, notes=[*header.notes, note])


def _has_captions(row: TextRow) -> bool:
    """Whether the row is made of captions with their values beside them, as in `Report:,Staff,Owner:,HR`."""
    captions = sum(cell.endswith(":") for cell in row.filled)
    return row.filled[0].endswith(":") and len(row.filled) <= 2 * captions < 2 * len(row.filled)


def _heading(rows: Sequence[TextRow], index: int) -> HeaderCandidate | None:
    """Returns the row as a candidate, if it has the looks of a header over rows as wide as itself."""
    row = rows[index]
    if len(row.filled) < 2 or not row.is_all_text or len(set(row.filled)) < len(row.filled):
        return None
    candidate = HeaderCandidate(rows, index, len(row.cells))
    return candidate if candidate.labels or (candidate.below and len(candidate.column_words) > 1) else None


def _after_gaps(rows: Sequence[TextRow]) -> list[int]:
    return [index for index in range(1, len(rows) - 1) if rows[index].line > rows[index - 1].lines.stop]


def _below_preamble(rows: Sequence[TextRow]) -> int:
    """Returns the index of the first row under any preamble.

    Statements and reports open with lines such as `Account,123`, which an empty line sets apart from the table.
    """
    start = 0
    for index in _after_gaps(rows[:_LONGEST_PREAMBLE]):
        heading = _heading(rows, index)
        if not heading:
            continue
        as_full = (row for row in rows[start:index] if len(row.filled) >= len(heading.row.filled))
        rival = next((row for row in as_full if not NOTE.match(row.filled[0])), None)
        if rival and _rivals(rival, heading):
            break
        start = index
    return start


def _rivals(row: TextRow, heading: HeaderCandidate) -> bool:
    """Whether a row above the heading could as well be a table's header, or its first row."""
    own = HeaderCandidate([row, *heading.below], 0, len(heading.row.cells))
    if not row.is_all_text and not own.periods and own.labels:
        return False
    is_caption = len(row.filled) == 2 or not row.is_all_text
    return not is_caption or len(own.column_words) >= len(heading.column_words)


def _second_table_notes(rows: Sequence[TextRow], header: Header) -> list[str]:
    body = [row for row in rows if row.line >= header.first_body_line]
    gaps = _after_gaps(body)
    if 2 * len(gaps) > len(body):  # most rows follow an empty line, so one tells nothing
        return []
    for index in gaps:
        row = body[index]
        if len(row.filled) > 1 and row.is_all_text and row.cells != header.names:
            beside_rows_above = HeaderCandidate([row, *reversed(body[:index])], 0, len(header.names))
            if len(beside_rows_above.labels | beside_rows_above.column_words) > 1 or _heading(body, index):
                return [f"A second table may start on line {row.line}. Save each table in a file of its own."]
    return []


def _have_row_names(rows: Sequence[TextRow]) -> bool:
    return len(rows) > 1 and len({row.cells[0] for row in rows}) == len(rows)


def _header_at(rows: Sequence[TextRow]) -> Header:
    """Takes the first row for the header, and fits its names to the width of the rows under it."""
    names = list(rows[0].cells)
    lines = rows[0].lines
    width = usual_width(rows[1:] or rows)
    notes = []
    while len(names) > width and not names[-1]:
        names.pop()
    below = [row for row in rows[1:] if len(row.cells) == width]
    if len(names) < width and not any(any(row.cells[len(names) :]) for row in below):
        names += [""] * (width - len(names))  # the rows end in a separator
    elif len(names) == width - 1 and len(below) == len(rows) - 1 and _have_row_names(below):
        names.insert(0, "")
        notes.append(
            "The header has one name fewer than the rows have cells. The first column was taken for row names."
        )
    body = rows[1].lines.stop if len(rows) > 1 and rows[1].is_ruler else lines.stop
    own = HeaderCandidate(rows, 0, width)
    is_unmistakable = len(names) == width and not own.values and bool(own.labels or len(own.column_words) > 1)
    return Header(names, lines, body, notes, is_unmistakable and own.is_surely_header)
