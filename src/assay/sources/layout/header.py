"""Finds the header under a table's titles, for CSV files and sheets alike.

The first line is the header by convention. A line is anything else only on evidence, which `Candidate` weighs. Where
nothing but convention speaks for the header, a note says so.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from assay.sources.layout.header_evidence import Candidate, has_column_word
from assay.sources.layout.header_names import Merged, joined_names, unclear_columns
from assay.sources.layout.rows import NOTE, Row, kind_of, usual_width

_LONGEST_PREAMBLE = 40
_MOST_HEADER_ROWS = 5
_MOST_ROWS_UNDER_HEADER = 3


@dataclass(frozen=True)
class Header:
    names: list[str]
    """One for each field of a data row; empty where the file gives none."""
    lines: range
    """Empty where there is no header."""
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
    rows: Sequence[Row], header_row: int | None, *, exact: bool, merged: Sequence[Merged] = ()
) -> Header | None:
    """`rows` are the first rows that are not empty. None means that the row the user named is not among them.

    In `rows`, a sheet's `merged` cell fills only its first place.
    """
    if exact and not header_row:
        return Header([""] * usual_width(rows), range(0), 1, is_exact=True)
    if exact:
        named = (row for row in rows if row.line == header_row)
        return next((Header(row.cells, row.lines, row.lines.stop, is_exact=True) for row in named), None)
    if header_row:
        index = next((index for index, row in enumerate(rows) if row.line == header_row), None)
        return None if index is None else _header_at(rows[index:])
    if header_row == 0:
        top = _Top(rows, ())
        first = next((index for index in range(len(rows)) if not top.is_apart_from_table(index)), 0)
        return Header([""] * top.width, range(0), rows[first].line)
    start, notes = _below_preamble(rows), []
    if sum(len(row.filled) > 1 for row in rows[:start]) > 1:
        notes.append(
            f"What stands above line {rows[start].line} was taken for a preamble. "
            "If that is wrong, pass --header-row or --no-header."
        )
    header = _Top(rows[start:], [cell for cell in merged if cell[0][0] < rows[-1].line]).header()
    return replace(header, notes=[*notes, *header.notes, *_second_table(rows, header)])


class _Top:
    """The first rows of a table: its titles, its header, the units under that, and some data."""

    def __init__(self, rows: Sequence[Row], merged: Sequence[Merged]) -> None:
        self._rows, self._merged, self.width = rows, merged, usual_width(rows)
        self._fullest = max(len(row.filled) for row in [row for row in rows if len(row.cells) == self.width] or rows)
        self._candidate = functools.cache(lambda index: Candidate(rows, index, self.width))

    def header(self) -> Header:
        rows = self._rows
        first = next((index for index in range(len(rows)) if not self._is_title(index)), 0)
        last = first
        while last + 1 < first + _MOST_HEADER_ROWS and self._continues_header(first, last + 1):
            last += 1
        candidate, line = self._candidate(last), rows[first].line
        if last == first and len(rows[first].cells) == self.width and candidate.is_data:
            note = f"Line {line} looks like data, so the columns are numbered. If it is the header, pass --header-row."
            return Header([""] * self.width, range(0), line, [note])

        header = _header_at(rows[last:])
        if (top := self._highest_row_needed(first, last)) < last or (self._merged and len(header.names) == self.width):
            names = joined_names(rows[top : last + 1], self.width, self._merged)
            header = replace(header, names=names, lines=range(rows[top].line, header.lines.stop))
        if under := self._rows_of_units(header.names, last):
            return _without_units(header, under)
        if top == first == last and not candidate.is_surely_header:
            note = f"Line {line} was taken for the header, but it resembles the rows. If it is data, pass --no-header."
        elif self.width > 1 and last + 2 < len(rows) and self._candidate(last + 1).fits_no_typed_column:
            note = (
                f"Line {rows[last + 1].line} has no number or date where the other rows do. It was read as data. "
                "If it describes the columns, remove it."
            )
        else:
            return header
        return replace(header, notes=[*header.notes, note])

    def is_apart_from_table(self, index: int) -> bool:
        """Whether the row is a title by its own looks, whatever the next row is."""
        if index == len(self._rows) - 1:
            return False
        row, candidate = self._rows[index], self._candidate(index)
        text, precedes_gap = row.filled[0], self._precedes_gap(index)
        if row.is_ruler or (text.startswith("# ") and len(row.cells) != self.width):
            return True
        if self.width == 1:
            return index == 0 and " " in text and precedes_gap and self._rows[1].is_all_text
        if len(row.filled) > 1 or self._fullest == 1:
            return len(row.cells) < self.width and bool(NOTE.match(text)) and not text.startswith("#")
        if len(row.cells) != self.width:
            return True
        return not candidate.values and (
            precedes_gap or bool(NOTE.match(text)) or (" " in text and bool(candidate.labels))
        )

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
        row, rival = self._rows[index], self._candidate(index + 1)
        if not rival.row.is_all_text or not rival.labels or not self._could_be_header(rival):
            return False
        if any(row.cells[self.width :]) and not row.is_all_text:  # a record about the file, wider than the table
            return True
        has_better_names = len(rival.column_words) > max(sum(map(has_column_word, row.filled)), self.width / 2)
        names_every_column = len(rival.row.cells) == len(rival.namelike) == self.width > 1
        return names_every_column and (has_better_names or row.filled[0].startswith("# "))

    def _yields_to_fuller_row(self, index: int) -> bool:
        """A row of few cells is a title if more speaks for the first full row under it than for itself."""
        own, row = self._candidate(index), self._rows[index]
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

    def _is_partial(self, row: Row) -> bool:
        """Whether the row has too few cells to be the header that the table needs. R leaves out one name."""
        if len(row.cells) < self.width - 1 or _has_captions(row):
            return True
        if len(row.cells) == self.width - 1 and not row.is_all_text:
            return any(kind_of(cell) in ("number", "date") for cell in row.filled[:2])
        return 2 * len(row.filled) <= self._fullest

    @staticmethod
    def _could_be_header(candidate: Candidate) -> bool:
        return not candidate.is_data and not candidate.values

    def _precedes_gap(self, index: int) -> bool:
        """An empty line after every row, as a doubled line end makes, sets nothing apart."""
        gaps = [b.line - a.lines.stop for a, b in zip(self._rows[index:], self._rows[index + 1 :], strict=False)]
        return gaps[0] > (min(gaps) if len(gaps) > 2 else 0)

    def _continues_header(self, first: int, index: int) -> bool:
        """Whether the row names columns that the rows above it, from `first` on, leave without a name of their own."""
        if index >= len(self._rows) - 1 or len(self._rows[index].cells) != self.width or self._rows[index].is_ruler:
            return False
        above, own = self._rows[first:index], self._candidate(index)
        is_tied = any(above[0].line - 1 <= top < own.row.line - 1 <= bottom for (top, _), (bottom, _) in self._merged)
        names = joined_names(above, self.width, ())
        joined = joined_names([*above, own.row], self.width, ())
        if not is_tied and unclear_columns(joined, own.below) >= unclear_columns(names, own.below):
            return False
        if own.values and self._candidate(first).is_data:
            return False
        if is_tied:
            return True
        if (own.labels == own.cells.keys() or len(above) > 1) and not any(names[at] for at in own.cells):
            return True  # as pandas writes the name of its index
        if not self._could_be_header(own) or len({own.cells[at] for at in own.namelike}) < 2:
            return False
        doubtful = own.cells.keys() - own.namelike
        names_numbers = any(not names[at] or names.count(names[at]) > 1 for at in own.labels | own.periods)
        # A cell under a name that spans no other column is that column's value, unless it looks like a name.
        has_value = any(all(names[at : at + 2]) and names.count(names[at]) == 1 for at in doubtful)
        return not doubtful or (names_numbers and not has_value)

    def _highest_row_needed(self, first: int, last: int) -> int:
        """The header takes in the rows above its last for as long as they help to tell its columns apart."""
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
        if len(row.filled) > 1 or any(top == row.line - 1 < bottom for (top, _), (bottom, _) in self._merged):
            return True
        position = row.cells.index(row.filled[0])
        return any(any(other.cells[:position]) for other in self._candidate(index).below)

    def _rows_of_units(self, names: Sequence[str], last: int) -> list[Row]:
        """A row is judged beside the rows under the next one too, since that may be another row of units."""
        under, rows = list[Row](), self._rows
        for index in range(last + 1, min(last + 1 + _MOST_ROWS_UNDER_HEADER, len(rows) - 1)):
            row, own = rows[index], self._candidate(index)
            if len(row.cells) != self.width or row.cells == rows[last].cells:
                break
            further = Candidate([row, *rows[index + 2 :]], 0, self.width)
            names_index = bool(under) and own.labels == own.cells.keys() == {0}  # as pandas writes it
            if not (names_index or own.describes(names) or further.describes(names)):
                break
            under.append(row)
        return under


def _without_units(header: Header, units: Sequence[Row]) -> Header:
    first, last = units[0], units[-1]
    lines = f"Line {first.line} holds" if first is last else f"Lines {first.line} to {last.line} hold"
    note = f"{lines} the columns' units or descriptions, and no data. If that is wrong, pass --header-row."
    return replace(header, first_body_line=last.lines.stop, notes=[*header.notes, note])


def _has_captions(row: Row) -> bool:
    """As in `Report:,Staff,Owner:,HR`, where each caption has its value beside it."""
    captions = sum(cell.endswith(":") for cell in row.filled)
    return row.filled[0].endswith(":") and len(row.filled) <= 2 * captions < 2 * len(row.filled)


def _heading(rows: Sequence[Row], index: int) -> Candidate | None:
    """The row, if it has the looks of a header over rows as wide as itself."""
    row = rows[index]
    if len(row.filled) < 2 or not row.is_all_text or len(set(row.filled)) < len(row.filled):
        return None
    candidate = Candidate(rows, index, len(row.cells))
    return candidate if candidate.labels or (candidate.below and len(candidate.column_words) > 1) else None


def _after_gaps(rows: Sequence[Row]) -> list[int]:
    return [index for index in range(1, len(rows) - 1) if rows[index].line > rows[index - 1].lines.stop]


def _below_preamble(rows: Sequence[Row]) -> int:
    """Statements and reports open with lines such as `Account,123`, set apart from the table by an empty one."""
    start = 0
    for index in _after_gaps(rows[:_LONGEST_PREAMBLE]):
        if heading := _heading(rows, index):
            full = (row for row in rows[start:index] if len(row.filled) >= len(heading.row.filled))
            if (first := next((row for row in full if not NOTE.match(row.filled[0])), None)) and _rivals(
                first, heading
            ):
                break
            start = index
    return start


def _rivals(row: Row, heading: Candidate) -> bool:
    """Whether a row above the heading could as well be a table's header, or its first row."""
    own = Candidate([row, *heading.below], 0, len(heading.row.cells))
    if not row.is_all_text and not own.periods and own.labels:
        return False
    is_caption = len(row.filled) == 2 or not row.is_all_text
    return not is_caption or len(own.column_words) >= len(heading.column_words)


def _second_table(rows: Sequence[Row], header: Header) -> list[str]:
    body = [row for row in rows if row.line >= header.first_body_line]
    gaps = _after_gaps(body)
    for index in gaps if 2 * len(gaps) <= len(body) else ():
        row = body[index]
        if len(row.filled) > 1 and row.is_all_text and row.cells != header.names:
            beside_rows_above = Candidate([row, *reversed(body[:index])], 0, len(header.names))
            if len(beside_rows_above.labels | beside_rows_above.column_words) > 1 or _heading(body, index):
                return [f"A second table may start on line {row.line}. Save each table in a file of its own."]
    return []


def _header_at(rows: Sequence[Row]) -> Header:
    """The first row as the header."""
    names, lines, width, notes = list(rows[0].cells), rows[0].lines, usual_width(rows[1:] or rows), []
    while len(names) > width and not names[-1]:
        names.pop()
    below = [row for row in rows[1:] if len(row.cells) == width]
    if len(names) < width and not any(any(row.cells[len(names) :]) for row in below):
        names += [""] * (width - len(names))  # the rows end in a separator
    elif len(names) == width - 1 and len({row.cells[0] for row in below}) == len(below) == len(rows) - 1 > 1:
        names.insert(0, "")
        notes.append(
            "The header has one name fewer than the rows have cells. The first column was taken for row names."
        )
    body = rows[1].lines.stop if len(rows) > 1 and rows[1].is_ruler else lines.stop
    own = Candidate(rows, 0, width)
    is_unmistakable = len(names) == width and not own.values and bool(own.labels or len(own.column_words) > 1)
    return Header(names, lines, body, notes, is_unmistakable and own.is_surely_header)
