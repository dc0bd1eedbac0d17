"""Finds the totals and footnotes under a table's last row."""

import re
from collections.abc import Sequence

from assay.sources.rows import NOTE, ROWS_COMPARED, Row, column_kinds, kind_of

_TOTAL = re.compile(r"((grand|overall) )?(totals?|totale|totaal|sum|summe|gesamt|insgesamt):?", re.IGNORECASE)


def find_footer(rows: Sequence[Row], width: int) -> int:
    """Where the totals and footnotes begin among a table's last rows; `len(rows)` if there are none."""
    start = len(rows)
    while start > 0 and _could_be_note(rows[start - 1], width):
        start -= 1
    if width == 1:
        start = max(start, 1)
    above = [row for row in rows[:start] if len(row.cells) == width][-ROWS_COMPARED:]
    if not above:
        return len(rows)
    # In a sheet the table may not begin in the first column.
    lead = next((at for at in range(width) if any(row.cells[at] for row in above)), 0)
    first_cells = [row.cells[lead] for row in above]
    kind = column_kinds(above, lead + 1)[lead]
    is_typed, has_notes = kind not in ("text", None), any(map(NOTE.match, first_cells))
    longest = max(map(len, first_cells))
    for at in range(start, len(rows)):  # a row that starts as the others do is no note, and nor is any above it
        if is_typed and len(rows[at].cells) == width and kind_of(rows[at].filled[0]) == kind:
            start = at + 1

    footer = len(rows)
    for index in range(start, len(rows)):
        row, text = rows[index], rows[index].filled[0]
        follows_gap, is_marked = row.line > rows[index - 1].line + 1, bool(NOTE.match(text)) and not has_notes
        is_leading = any(row.cells[: lead + 1])
        if width == 1:
            is_note = is_marked and (follows_gap or is_typed)
        else:
            is_sentence = is_leading and " " in text and kind_of(text) == "text" and len(row.filled) == 1
            is_long = len(text) > (longest + 10 if follows_gap else max(40, 2 * longest))
            is_unlike_rows = is_typed or is_long or (follows_gap and len(row.cells) != width)
            is_note = (is_marked and (is_leading or follows_gap)) or (is_sentence and is_unlike_rows)
        if is_note:
            footer = index
            break
    if footer > 1 and _is_total(rows[footer - 1], [row for row in above if row is not rows[footer - 1]], is_typed):
        return footer - 1
    return footer


def _could_be_note(row: Row, width: int) -> bool:
    if not row.filled:
        return False
    if len(row.filled) == 1:
        return width > 1 or bool(NOTE.match(row.filled[0]))
    return len(row.cells) != width or (2 * len(row.filled) <= width and bool(NOTE.match(row.filled[0])))


def is_labelled_total(row: Row) -> bool:
    return any(kind_of(cell) == "number" for cell in row.filled) and bool(_TOTAL.fullmatch(row.filled[0]))


def _is_total(row: Row, above: Sequence[Row], is_typed: bool) -> bool:
    """The label alone is not enough: a company may be called Total."""
    if not above or not is_labelled_total(row) or any(map(is_labelled_total, above)):
        return False
    has_gap = any(
        not cell and all(other.cells[at] for other in above) for at, cell in enumerate(row.cells[: len(above[0].cells)])
    )
    return is_typed or has_gap
