"""Finds the table on a page: the header under the titles, and the footnotes under the last row.

These functions see only the first and last few rows, as text, so CSV files and sheets share them.
"""

import functools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from assay.values.placeholders import could_be_placeholder

Kind = Literal["number", "year", "date", "code", "text"]

_KINDS = re.compile(
    r"(?P<year>(19|20)\d\d)"
    r"|(?P<date>\d{1,4}[-/. ](\d\d?|[^\W\d]{3,9})[-/. ]\d{1,4}([T ]\d.*)?|[^\W\d]{3,9} \d\d?, \d{4}|\d\d?:\d\d.{0,9})"
    r"|(?P<number>[-+−(]?[$€£¥]? ?[.,]?\d[\d.,' \xa0]*([eE][-+]?\d+)? ?[%€)-]?)"
    r"|(?P<code>\S+@\S+\.\w+|https?://\S+|[0-9a-fA-F-]{32,36})"
)
_NOTE = re.compile(
    r"[*†‡©]|# |```|\(?\d+ (rows?|records?)\b|[^:]{2,30}:( |$)|(sources?|notes?|copyright|generated|exported|end of)\b",
    re.IGNORECASE,
)
_TOTAL = re.compile(r"((grand|overall) )?(totals?|totale|totaal|sum|summe|gesamt|insgesamt):?", re.IGNORECASE)
_ROWS_COMPARED = 20


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]
    """Trimmed."""
    height: int = 1
    """Quoted line breaks make a row span several lines."""

    @property
    def lines(self) -> range:
        return range(self.line, self.line + self.height)

    @functools.cached_property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


@dataclass(frozen=True)
class Header:
    names: list[str]
    """One for each field of a data row; empty where the file gives none."""
    lines: range
    """Empty where there is no header."""
    first_body_line: int
    notes: list[str] = field(default_factory=list)

    @property
    def line(self) -> int | None:
        return self.lines[0] if self.lines else None


def kind_of(cell: str) -> Kind:
    match = _KINDS.fullmatch(cell)
    return match.lastgroup if match else "text"  # type: ignore[return-value]


def find_header(rows: Sequence[Row], width: int, header_row: int | None) -> Header | None:
    """`rows` are the first rows that are not empty. None means that the row the user named is not among them."""
    if header_row == 0:
        return Header([""] * width, range(0), rows[_below_titles(rows, width)].line)
    if header_row:
        index = next((index for index, row in enumerate(rows) if row.line == header_row), None)
        return None if index is None else _header_at(rows, index, width)

    index = _below_titles(rows, width)
    first, below = rows[index], [row for row in rows[index + 1 :] if len(row.cells) == width][:_ROWS_COMPARED]
    if below and below[0] is rows[index + 1]:
        kinds = _column_kinds(below[1:], width)
        if _is_label_row(below[0], kinds):
            if _is_units_row(below[0], kinds) and len(first.filled) >= len(below[0].filled):
                note = f"Line {below[0].line} looks like a row of units, and was skipped."
                return Header(_header_at(rows, index, width).names, first.lines, below[0].lines.stop, [note])
            if len(first.filled) < len(below[0].filled) or not _is_label_row(first, kinds):
                return Header(_stacked_names(first.cells, below[0].cells), below[0].lines, below[0].lines.stop)
    if len(first.cells) == width and _is_data_row(first, below):
        note = (
            f"Line {first.line} looks like data, so the columns are numbered. If it is the header, pass --header-row."
        )
        return Header([""] * width, range(0), first.line, [note])
    return _header_at(rows, index, width)


def _below_titles(rows: Sequence[Row], width: int) -> int:
    """The first row that is about as wide and as full as the table."""
    body = [row for row in rows if len(row.cells) == width] or list(rows)
    fullest = max(len(row.filled) for row in body)
    for index, row in enumerate(rows[:-1]):
        following, filled = rows[index + 1], len(row.filled)
        is_set_apart = following.line > row.lines.stop or bool(_NOTE.match(row.filled[0]))
        if width == 1:
            is_title = (
                index == 0 and " " in row.filled[0] and following.line > row.lines.stop and _is_all_text(following)
            )
        elif filled == 1 and fullest > 1:
            is_title = len(row.cells) != width or fullest > 2 or bool(row.cells[0] and _is_all_text(following))
            is_title = is_title or is_set_apart
        else:
            is_narrow = len(row.cells) < width - 1 or (len(row.cells) < width and is_set_apart)
            is_sparse = 2 * filled <= fullest and (is_set_apart or filled == 2)
            is_title = (is_narrow or is_sparse) and any(map(_could_name, rows[index + 1 : index + 30], [fullest] * 30))
            is_comment = row.cells[0].startswith("# ") and (len(row.cells) != width or ":" in row.cells[0])
            is_title = is_title or is_comment
        if not is_title:
            return index
    return len(rows) - 1 if len(rows[-1].filled) > 1 else 0


def _is_all_text(row: Row) -> bool:
    return all(kind_of(cell) == "text" for cell in row.filled)


def _could_name(row: Row, fullest: int) -> bool:
    """Whether the row could be the header of a table whose fullest row has this many cells filled."""
    return len(row.filled) >= fullest - 1 and all(kind_of(cell) in ("text", "year") for cell in row.filled)


def _column_kinds(rows: Sequence[Row], width: int) -> list[Kind | None]:
    """The kind of most of each column's cells, or None for an empty column."""
    kinds: list[Kind | None] = []
    for position in range(width):
        cells = [row.cells[position] for row in rows]
        found = Counter(kind_of(cell) for cell in cells if cell and not could_be_placeholder(cell))
        if found["number"]:  # a count may happen to look like a year
            found["number"] += found.pop("year", 0)
        kinds.append(found.most_common(1)[0][0] if found else None)
    return kinds


def _is_label_row(row: Row, kinds: Sequence[Kind | None]) -> bool:
    """Words stand above the columns of numbers and dates."""
    above_typed = [cell for cell, kind in zip(row.cells, kinds, strict=False) if cell and kind not in ("text", None)]
    return not all(map(could_be_placeholder, above_typed)) and all(kind_of(cell) == "text" for cell in above_typed)


def _is_units_row(row: Row, kinds: Sequence[Kind | None]) -> bool:
    return all(len(cell) <= 12 if kind == "number" else not cell for cell, kind in zip(row.cells, kinds, strict=True))


def _stacked_names(upper: Sequence[str], lower: Sequence[str]) -> list[str]:
    """The lower of two header rows names the columns. The upper one fills its gaps and tells its repeats apart."""
    repeats, group, names = Counter(lower), "", []
    for position, name in enumerate(lower):
        above = upper[position] if position < len(upper) else ""
        group = above or group
        names.append(above if not name else f"{group} {name}".strip() if repeats[name] > 1 else name)
    return names


def _is_data_row(row: Row, below: Sequence[Row]) -> bool:
    below = [other for other in below if other.cells != row.cells]
    if row.cells == [str(number) for number in range(len(row.cells))] and len(row.cells) > 2:
        return False  # the header that pandas writes for unnamed columns
    if not below:
        return all(kind_of(cell) in ("number", "date") for cell in row.filled)
    alike = []
    for cell, kind in zip(row.cells, _column_kinds(below, len(row.cells)), strict=True):
        if cell and kind not in ("text", None) and not could_be_placeholder(cell):
            alike.append(kind_of(cell) == kind or (kind_of(cell), kind) == ("number", "year"))
    if alike:
        years = sum(kind_of(cell) == "year" for cell in row.cells)
        return all(alike) or (sum(alike) > 2 * years and sum(alike) + years == len(alike))
    recurring = sum(any(other.cells[at] == cell for other in below) for at, cell in enumerate(row.cells) if cell)
    return len(row.cells) > 1 and 2 * recurring >= len(row.cells)


def _header_at(rows: Sequence[Row], index: int, width: int) -> Header:
    names, lines = list(rows[index].cells), rows[index].lines
    while len(names) > width and not names[-1]:
        names.pop()
    below = [row for row in rows[index + 1 :] if len(row.cells) == width]
    if len(names) < width and not any(any(row.cells[len(names) :]) for row in below):
        names += [""] * (width - len(names))  # the rows end in a separator
    elif len(names) == width - 1 and len({row.cells[0] for row in below}) == len(below) == len(rows) - index - 1 > 1:
        note = "The header has one name fewer than the rows have cells. The first column was taken for row names."
        return Header(["", *names], lines, lines.stop, [note])
    return Header(names, lines, lines.stop)


def find_footer(rows: Sequence[Row], width: int) -> int:
    """Where the totals and footnotes begin among a table's last rows; `len(rows)` if there are none."""
    start = len(rows)
    while start > 0 and _could_be_note(rows[start - 1], width):
        start -= 1
    if width == 1:
        start = max(start, 1)
    above = [row for row in rows[:start] if len(row.cells) == width][-_ROWS_COMPARED:]
    if not above:
        return len(rows)
    first_cells = [row.cells[0] for row in above]
    is_typed = _column_kinds(above, 1)[0] not in ("text", None)
    has_notes = any(map(_NOTE.match, first_cells))
    longest = max(map(len, first_cells))

    footer = len(rows)
    for index in range(start, len(rows)):
        row, text = rows[index], rows[index].filled[0]
        follows_gap, is_marked = row.line > rows[index - 1].line + 1, bool(_NOTE.match(text)) and not has_notes
        if width == 1:
            is_note = is_marked and (follows_gap or is_typed)
        else:
            is_sentence = " " in text and kind_of(text) == "text" and len(row.filled) == 1
            is_note = is_marked or (is_sentence and (is_typed or follows_gap or len(text) > max(40, 2 * longest)))
        if is_note:
            footer = index
            break
    if footer > 1 and _is_total(rows[footer - 1], [row for row in above if row is not rows[footer - 1]], is_typed):
        return footer - 1
    return footer


def _could_be_note(row: Row, width: int) -> bool:
    if len(row.filled) == 1:
        return width > 1 or bool(_NOTE.match(row.filled[0]))
    return (len(row.cells) != width or 2 * len(row.filled) <= width) and bool(_NOTE.match(row.filled[0]))


def is_labelled_total(row: Row) -> bool:
    return bool(_TOTAL.fullmatch(row.filled[0])) and any(kind_of(cell) == "number" for cell in row.filled)


def _is_total(row: Row, above: Sequence[Row], is_typed: bool) -> bool:
    """The label alone is not enough: a company may be called Total."""
    if not above or not is_labelled_total(row) or any(map(is_labelled_total, above)):
        return False
    has_gap = any(
        not cell and all(other.cells[at] for other in above) for at, cell in enumerate(row.cells[: len(above[0].cells)])
    )
    return is_typed or has_gap
