"""Finds the header under a table's titles, for CSV files and sheets alike."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from assay.sources.rows import NOTE, ROWS_COMPARED, Kind, Row, column_kinds, kind_of, usual_width
from assay.values.placeholders import could_be_placeholder

_LONGEST_PREAMBLE = 40
_MOST_ROWS_UNDER_HEADER = 3
_ALIKE = {("number", "year"), ("number", "code")}
"""A cell's kind and its column's. A phone without its dashes is a number."""
_OVERRULE = "If that is wrong, pass --header-row or --no-header."


@dataclass(frozen=True)
class Header:
    names: list[str]
    """One for each field of a data row; empty where the file gives none."""
    lines: range
    """Empty where there is no header."""
    first_body_line: int
    notes: list[str] = field(default_factory=list)
    is_unmistakable: bool = False
    """It has words where the rows have numbers or dates, so a row that equals it is no data."""
    is_exact: bool = False
    """The user has laid the table out, so every line under it that is not empty is a row."""

    @property
    def line(self) -> int | None:
        return self.lines[0] if self.lines else None


def find_header(rows: Sequence[Row], header_row: int | None, *, exact: bool) -> Header | None:
    """`rows` are the first rows that are not empty. None means that the row the user named is not among them."""
    if exact and not header_row:
        return Header([""] * usual_width(rows), range(0), 1, is_exact=True)
    if exact:
        named = (row for row in rows if row.line == header_row)
        return next((Header(row.cells, row.lines, row.lines.stop, is_exact=True) for row in named), None)
    if header_row:
        index = next((index for index, row in enumerate(rows) if row.line == header_row), None)
        return None if index is None else _header_at(rows[index:])
    start = 0 if header_row == 0 else _below_preamble(rows)
    notes = []
    if sum(len(row.filled) > 1 for row in rows[:start]) > 1:
        notes.append(f"What stands above line {rows[start].line} was taken for a preamble. {_OVERRULE}")
    rows = rows[start:]
    width = usual_width(rows)
    rows = rows[_below_titles(rows, width) :]
    if header_row == 0:
        return Header([""] * width, range(0), rows[0].line)
    header = _detected_header(rows, width)
    return replace(header, notes=[*notes, *header.notes, *_second_table(rows, header)])


def _below(rows: Sequence[Row], index: int, width: int) -> list[Row]:
    return [row for row in rows[index + 1 :] if len(row.cells) == width and not row.is_ruler][:ROWS_COMPARED]


def _labels(row: Row, kinds: Sequence[Kind | None]) -> int:
    """How many words stand above columns of numbers, dates or codes; none unless all cells above those are words."""
    above = [cell for cell, kind in zip(row.cells, kinds, strict=False) if cell and kind not in ("text", None)]
    if any(kind_of(cell) != "text" for cell in above):
        return 0
    return sum(not could_be_placeholder(cell) for cell in above)


def _heads_a_table(rows: Sequence[Row], index: int) -> bool:
    row, width = rows[index], len(rows[index].cells)
    if len(row.filled) < 2 or not row.is_all_text or len(set(row.filled)) < len(row.filled):
        return False
    return _labels(row, column_kinds(_below(rows, index, width), width)) > 0


def _after_gaps(rows: Sequence[Row]) -> list[int]:
    return [index for index in range(1, len(rows) - 1) if rows[index].line > rows[index - 1].lines.stop]


def _below_preamble(rows: Sequence[Row]) -> int:
    """Statements and reports open with lines such as `Account,123`, set apart from the table by an empty one."""
    start = 0
    for index in _after_gaps(rows[:_LONGEST_PREAMBLE]):
        if _heads_a_table(rows, index):
            above = rows[start:index]
            is_table = len(above) > 1 and any(_heads_a_table(above, at) for at in range(min(5, len(above) - 1)))
            is_wider = len(rows[index].filled) > max(len(row.filled) for row in above)
            if is_table and not is_wider and not NOTE.match(above[0].filled[0]):
                break
            start = index
    return start


def _second_table(rows: Sequence[Row], header: Header) -> list[str]:
    body = [row for row in rows if row.line >= header.first_body_line]
    for index in _after_gaps(body):
        row = body[index]
        if len(row.filled) > 1 and row.is_all_text and row.cells != header.names:
            above = [other for other in body[:index] if len(other.cells) == len(header.names)][-ROWS_COMPARED:]
            if _labels(row, column_kinds(above, len(header.names))) > 1 or _heads_a_table(body, index):
                return [f"A second table may start on line {row.line}. Save each table in a file of its own."]
    return []


def _below_titles(rows: Sequence[Row], width: int) -> int:
    """The first row that is about as wide and as full as the table."""
    fullest = max(len(row.filled) for row in [row for row in rows if len(row.cells) == width] or rows)
    for index in range(len(rows) - 1):
        if not _is_title(rows, index, width, fullest):
            return index
    return len(rows) - 1 if len(rows[-1].filled) > 1 else 0


def _is_title(rows: Sequence[Row], index: int, width: int, fullest: int) -> bool:
    row, following = rows[index], rows[index + 1]
    text, filled = row.filled[0], len(row.filled)
    precedes_gap = following.line > row.lines.stop
    is_set_apart = precedes_gap or bool(NOTE.match(text))
    if row.is_ruler or (text.startswith("# ") and (len(row.cells) != width or following.is_all_text)):
        return True
    if width == 1:
        return index == 0 and " " in text and precedes_gap and following.is_all_text
    if filled == 1 and fullest > 1:
        if len(row.cells) != width or is_set_apart or len(following.filled) == 1:
            return True
        is_phrase = " " in text and (fullest > 2 or bool(row.cells[0] and following.is_all_text))
        return is_phrase or (_could_name(following, fullest) and not _is_all_text_table(rows, index + 1, width))
    is_narrow = len(row.cells) < width - 1 or (len(row.cells) < width and is_set_apart)
    is_sparse = 2 * filled <= fullest and (is_set_apart or filled == 2)
    return (is_narrow or is_sparse) and any(_could_name(later, fullest) for later in rows[index + 1 : index + 30])


def _could_name(row: Row, fullest: int) -> bool:
    """Whether the row could be the header of a table whose fullest row has this many cells filled."""
    return len(row.filled) >= fullest - 1 and all(kind_of(cell) in ("text", "year") for cell in row.filled)


def _is_all_text_table(rows: Sequence[Row], index: int, width: int) -> bool:
    return all(kind in ("text", None) for kind in column_kinds(_below(rows, index, width), width))


def _detected_header(rows: Sequence[Row], width: int) -> Header:
    first = rows[0]
    if len(rows) > 2 and len(rows[1].cells) == width and rows[1].is_all_text and not rows[1].is_ruler:
        kinds = column_kinds(_below(rows, 1, width), width)
        if _labels(rows[1], kinds) and (len(first.filled) < len(rows[1].filled) or not first.is_all_text):
            return replace(_header_at(rows[1:]), names=_stacked_names(first.cells, rows[1].cells))
    if len(first.cells) == width and _is_data(first, _below(rows, 0, width)):
        note = (
            f"Line {first.line} looks like data, so the columns are numbered. If it is the header, pass --header-row."
        )
        return Header([""] * width, range(0), first.line, [note])

    header, under = _header_at(rows), 0
    kinds = column_kinds(_below(rows, _MOST_ROWS_UNDER_HEADER, width) or _below(rows, 1, width), width)
    for row in rows[1:-1][:_MOST_ROWS_UNDER_HEADER]:
        if len(row.cells) != width or row.cells == first.cells or not _describes_columns(row, kinds):
            break
        under += 1
    if not under:
        return header
    lines = f"Line {rows[1].line} looks" if under == 1 else f"Lines {rows[1].line} to {rows[under].line} look"
    note = f"{lines} like units or labels under the header, not like data. If that is wrong, pass --header-row."
    return replace(header, first_body_line=rows[under].lines.stop, notes=[*header.notes, note])


def _describes_columns(row: Row, kinds: Sequence[Kind | None]) -> bool:
    """One word in a column of numbers may be a slip, unless the row holds nothing else."""
    labels = _labels(row, kinds)
    has_data = any(cell and kind in ("text", None) for cell, kind in zip(row.cells, kinds, strict=True))
    return labels > 1 or (labels == 1 and not has_data and len(kinds) > 1)


def _stacked_names(upper: Sequence[str], lower: Sequence[str]) -> list[str]:
    """The lower of two header rows names the columns. The upper one fills its gaps and tells its repeats apart."""
    repeats, group, names = Counter(lower), "", []
    for position, name in enumerate(lower):
        above = upper[position] if position < len(upper) else ""
        group = above or group
        names.append(above if not name else f"{group} {name}".strip() if repeats[name] > 1 else name)
    return names


def _is_data(row: Row, below: Sequence[Row]) -> bool:
    if len(row.cells) > 2 and row.filled == [str(number) for number in range(len(row.filled))]:
        return False  # the header that pandas writes for unnamed columns
    if not below:
        return all(kind_of(cell) in ("number", "date", "code") for cell in row.filled)
    pairs = [
        (kind_of(cell), kind)
        for cell, kind in zip(row.cells, column_kinds(below, len(row.cells)), strict=True)
        if cell and kind not in ("text", None) and not could_be_placeholder(cell)
    ]
    if alike := [own == kind or (own, kind) in _ALIKE for own, kind in pairs]:
        # Nobody names a column by one of its emails, phones or dates, so odd cells beside those are slips.
        if {("code", "code"), ("date", "date")} & set(pairs) and 2 * sum(alike) >= len(alike):
            return True
        years = sum(kind_of(cell) == "year" for cell in row.cells)
        return all(alike) or (sum(alike) > 2 * years and sum(alike) + years == len(alike))
    recurring = sum(any(other.cells[at] == cell for other in below) for at, cell in enumerate(row.cells) if cell)
    return 2 * recurring >= len(row.cells)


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
    is_unmistakable = len(names) == width and _labels(rows[0], column_kinds(below[:ROWS_COMPARED], width)) > 0
    return Header(names, lines, body, notes, is_unmistakable)
