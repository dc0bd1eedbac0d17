"""A file's first or last few rows, as text: all that finding its header and its footer looks at."""

import functools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from assay.values.placeholders import could_be_placeholder

Kind = Literal["number", "year", "date", "code", "text"]

ROWS_COMPARED = 20
NOTE = re.compile(
    r"[*†‡©]|#( |$)|```|\(?\d+ (rows?|records?)\b|[^:]{2,30}:( |$)"
    r"|(sources?|notes?|copyright|generated|exported|end of)\b",
    re.IGNORECASE,
)
"""How titles and footnotes start: `* estimated`, `Source: census`, `(12 rows)`."""
_KINDS = re.compile(
    r"(?P<year>(19|20)\d\d)"
    r"|(?P<date>\d{1,4}[-/. ](\d\d?|[^\W\d]{3,9})[-/. ]\d{1,4}([T ]\d.*)?|[^\W\d]{3,9} \d\d?, \d{4}|\d\d?:\d\d.{0,9}"
    r"|(19|20)\d\d[-/ ]?(Q[1-4]|[MW]\d\d)|(19|20)\d\d[-/](0[1-9]|1[0-2])"
    r"|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[- ](19|20)?\d\d)"
    r"|(?P<number>[-+−(]?[$€£¥]? ?[.,]?\d[\d.,' \xa0]*([eE][-+]?\d+)? ?[%€)-]?)"
    r"|(?P<code>\S+@\S+\.\w+|https?://\S+|[0-9a-fA-F-]{32,36}|[A-Z]{2}\d\d( ?[A-Z\d]){11,30}"
    r"|\(?\+?\d[\d ()-]{7,}\d( ?(x|ext\.?) ?\d+)?)"
)
_TELLING_CHARACTERS = 100
"""A cell's start tells its kind. On all of a long one, the pattern could take minutes."""
_RULER = re.compile(r"[-=_+: ]*")
_FEWEST_SHORT_ROWS, _LEAST_SHORT_SHARE = 5, 0.2
"""So many short rows are a habit of the program that wrote the file. Fewer are damage."""


@dataclass(frozen=True)
class TextRow:
    line: int
    cells: list[str]
    """They have no spaces around them."""
    height: int = 1
    """Quoted line breaks make a row span several lines."""

    @property
    def lines(self) -> range:
        return range(self.line, self.line + self.height)

    @functools.cached_property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @functools.cached_property
    def kinds(self) -> list[Kind | None]:
        """The kind of each cell, or None if it is empty or a placeholder."""
        return list(map(_kind_of_value, self.cells))

    @functools.cached_property
    def is_all_text(self) -> bool:
        return all(kind_of(cell) == "text" for cell in self.filled)

    @functools.cached_property
    def is_ruler(self) -> bool:
        """Whether it is a line of dashes, as SQL clients draw, or the mark with which DOS ends a file."""
        return self.filled == ["\x1a"] or (
            all(map(_RULER.fullmatch, self.filled)) and any(len(cell) > 2 for cell in self.filled)
        )


@functools.lru_cache(1 << 15)
def kind_of(cell: str) -> Kind:
    match = _KINDS.fullmatch(cell, 0, _TELLING_CHARACTERS)
    return match.lastgroup if match else "text"  # type: ignore[return-value]


@functools.lru_cache(1 << 15)
def _kind_of_value(cell: str) -> Kind | None:
    return kind_of(cell) if cell and not could_be_placeholder(cell) else None


def is_typed(kind: Kind | None) -> bool:
    """Whether a column of this kind holds numbers, dates or codes, so that a word in it stands out."""
    return kind not in ("text", None)


def usual_width(rows: Sequence[TextRow]) -> int:
    """Returns the commonest number of cells among the rows that have several. In a tie, the earlier one wins."""
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    return max(widths, key=widths.__getitem__, default=1)


def column_kinds(rows: Sequence[TextRow], width: int) -> list[Kind | None]:
    """Returns the kind of most of each column's cells, or None for an empty column."""
    columns = zip(*(row.kinds[:width] for row in rows), strict=True) if rows else [()] * width
    return list(map(_commonest_kind, columns))


def fewest_cells(rows: Sequence[TextRow], kinds: Sequence[Kind | None]) -> int:
    """Returns how many cells a row must have: one for each column, unless the file leaves out the last empty ones.

    That takes many short rows, each of which has its numbers, dates and codes in the right columns.
    """
    short = [row for row in rows if 1 < len(row.cells) < len(kinds)]
    is_habit = len(short) >= max(_FEWEST_SHORT_ROWS, _LEAST_SHORT_SHARE * len(rows))
    if not is_habit or any(len(row.cells) > len(kinds) for row in rows):
        return len(kinds)
    return min(len(row.cells) for row in short) if all(_lines_up(row, kinds) for row in short) else len(kinds)


def _lines_up(row: TextRow, kinds: Sequence[Kind | None]) -> bool:
    """A number or a code may stand among text, but a date there has slipped."""
    cells = zip(row.kinds, kinds, strict=False)
    pairs = [(own, usual) for own, usual in cells if own and usual and (is_typed(usual) or own == "date")]
    return bool(pairs) and all(own == usual or {own, usual} == {"year", "number"} for own, usual in pairs)


@functools.lru_cache(1 << 10)
def _commonest_kind(kinds: tuple[Kind | None, ...]) -> Kind | None:
    found = Counter(kind for kind in kinds if kind)
    if found["number"]:  # a count may happen to look like a year
        found["number"] += found.pop("year", 0)
    return found.most_common(1)[0][0] if found else None
