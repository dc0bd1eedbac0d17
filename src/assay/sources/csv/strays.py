"""Tells a quote that belongs to a cell's text, such as an inch mark, from one that encloses the cell.

Programs that never quote write `"Blue" at night`, and may write `"Big Al` on one line and `pipe 6"` on a later one.
To a parser the second is one cell that holds all the rows between. Such lines are quoted properly before it sees them.
"""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.sources.csv.dialect import Dialect
from assay.sources.csv.lines import CUT, cut_at, line_starts, small_pieces
from assay.sources.layout.rows import Kind, is_typed, kind_of
from assay.values.buffers import Ints, as_numpy, from_numpy, text_buffers
from assay.values.placeholders import could_be_placeholder

_QUOTE = ord('"')
_ENCLOSED = r'"(?:[^"\r\n]|"")*"'
_FITTING_SHARE = 0.8
"""Of the lines between two stray quotes, a few may be malformed or hold a slip, as anywhere else."""
_LINES_JUDGED = 100
_SEPARATORS_BEYOND_CHANCE = 3
"""Fewer could stand in an address or a note by chance, just where a row's would."""


class Strays:
    def __init__(self, dialect: Dialect, kinds: Sequence[Kind | None]) -> None:
        """`kinds` has the kind of each column, as far as the file's first rows tell."""
        self._delimiter = dialect.delimiter.encode()
        self._width = len(kinds)
        self._typed = [at for at, kind in enumerate(kinds) if is_typed(kind)]
        delimiter = re.escape(dialect.delimiter)
        field = rf'(?:"(?:[^"\r\n]++|"")*+")?+[^{delimiter}\r\n]*+'
        self._field = rf"{delimiter}({field})".encode()
        more_text = rf'[^" {delimiter}\r\n]'
        if dialect.delimiter != " ":
            more_text += rf"| +[^ {delimiter}\r\n]"
        other_cell = rf'(?:{_ENCLOSED} *|[^"{delimiter}][^{delimiter}]*)?'
        self._line_with_quoted_word = rf"^(?:{other_cell}{delimiter})*{_ENCLOSED}(?:{more_text})"
        self._starts_with_quote = rf'{delimiter}(?:{_ENCLOSED}|")[^{delimiter}\r\n]*'
        blank = r"[\r\n]" if dialect.padded else r"[\r\n ]"
        self._before_content = rf"{delimiter}(?!{blank})".encode()
        # In an address or a sentence, a space follows each comma.
        separator = delimiter if dialect.padded or dialect.delimiter == "\t" else f"{delimiter}(?! )"
        line = rf"{field}(?:{separator}{field}){{{self._width - 1}}}(?:\r\n|\r|\n)"
        self.row_pattern = line if self._width > 1 else "(?!)"
        """Matches a line that has the table's number of cells, if no quote spans lines."""

    def judge(self, record: bytes) -> Literal["rows", "doubtful", "cell"]:
        """Tells whether a record of several lines is really several rows, or one row with a cell that spans lines.

        It is several if its lines would be rows with its quotes as text, and chance is unlikely to have made them so.
        """
        lines = [line for line in record.splitlines() if line]
        if len(lines) < 2 or not self.is_row(lines[0]) or not self.is_row(lines[-1]):  # the two with the quotes
            return "cell"
        lines = lines[:_LINES_JUDGED]
        if sum(map(self.is_row, lines)) < _FITTING_SHARE * len(lines):
            return "cell"
        if self._delimiter == b"\t":
            return "rows"
        swallowed = next((cell for cell in record.split(b'"')[1::2] if b"\n" in cell or b"\r" in cell), record)
        separators = len(re.findall(self._before_content, swallowed))
        if not separators or b'""' in record:  # only a program that encloses cells doubles quotes
            return "cell"
        # Lines that have as many separators inside the quotes may be a small table in a cell.
        is_table = len({line.count(self._delimiter) for line in swallowed.splitlines()}) == 1
        rows = [cells for cells in map(self._cells, lines) if len(cells) == self._width]
        full_typed_columns = sum(all(cells[at] for cells in rows) for at in self._typed)
        typed_columns_needed = 2 if is_table else 1
        is_sure = separators >= _SEPARATORS_BEYOND_CHANCE or full_typed_columns >= typed_columns_needed
        return "rows" if is_sure else "doubtful"

    def is_row(self, line: bytes) -> bool:
        """Whether the line has the table's number of cells, and no word where the table has numbers or dates."""
        cells = self._cells(line)
        typed = (cells[at].decode().strip(' "') for at in self._typed)
        return len(cells) == self._width and all(
            not cell or kind_of(cell) != "text" or could_be_placeholder(cell) for cell in typed
        )

    def is_text(self, line: bytes) -> bool:
        """Whether a quote that never closes is text: it is a ditto mark, or tabs separate cells that need no quotes."""
        return self.is_row(line) and (self._delimiter == b"\t" or b'"' in self._cells(line)[:-1])

    def lines_with_quoted_word(self, text: bytes, lines: Ints) -> Ints:
        """Picks the `lines` on which a cell goes on after its closing quote. A parser would drop those quotes."""
        if not self._could_have_quoted_word(text):
            return lines[:0]
        own = cut_at(text, line_starts(text)).take(from_numpy(lines))
        return lines.compress(as_numpy(pc.match_substring_regex(own, self._line_with_quoted_word)))

    def quoted_properly(self, text: bytes, lines: Ints) -> bytes:
        """Returns the text with the stray quotes on these lines, which count from 0, made part of their cells."""
        every_line = cut_at(text, line_starts(text))
        is_chosen = np.zeros(len(every_line), bool)
        is_chosen[lines] = True
        # A delimiter before each line makes its first cell like the others. It is cut off again at the end.
        chosen = pc.binary_join_element_wise(self._delimiter, every_line.filter(from_numpy(is_chosen)), b"")
        marked = pc.replace_substring_regex(chosen, self._starts_with_quote, CUT + rb"\0" + CUT)
        lists = pc.split_pattern(marked, CUT)
        parts = lists.flatten()  # the cells that start with a quote, each after its delimiter, and what lies between
        is_quoted = pc.starts_with(parts, self._delimiter + b'"')
        cells = pc.dictionary_encode(pc.binary_slice(parts.filter(is_quoted), 1, len(text) + 1))
        proper = pc.binary_join_element_wise(self._delimiter, _quoted_properly(cells.dictionary), b"")
        parts = pc.replace_with_mask(parts, is_quoted, proper.take(cells.indices))
        mended = pc.binary_slice(pc.binary_join(pa.ListArray.from_arrays(lists.offsets, parts), b""), 1, 3 * len(text))
        return text_buffers(pc.replace_with_mask(every_line, from_numpy(is_chosen), mended))[1].tobytes()

    def _could_have_quoted_word(self, text: bytes) -> bool:
        """Rules most texts out quickly. In those, every second quote ends a cell or is doubled."""
        if b'"' not in text:
            return False
        edges = b"\r\n" + self._delimiter
        following = b"".join(after.take(np.flatnonzero(own == _QUOTE)).data for own, after in small_pieces(text))
        after_closing = following[1::2]
        if len(following) % 2 == 0 and _holds_only(after_closing, edges):
            return False
        # An inch mark shifts the count, so a quote that seems doubled may open a cell.
        preceding = b"\n" if text.startswith(b'"') else b""
        preceding += b"".join(own.take(np.flatnonzero(after == _QUOTE)).data for own, after in small_pieces(text))
        before_opening = preceding[::2]
        if _holds_only(after_closing + before_opening, edges + b'"'):
            return False
        return any(edge in preceding for edge in edges)

    def _cells(self, line: bytes) -> list[bytes]:
        return re.findall(self._field, self._delimiter + line.rstrip(b"\r\n"))


def _holds_only(text: bytes, allowed: bytes) -> bool:
    return not text.translate(None, allowed)


def _quoted_properly(cells: pa.Array) -> pa.Array:
    """`"The "Grand" hotel"` was enclosed by a program that doubles no quotes. `"Blue" or "Red"` was not enclosed."""

    def is_spelt(pattern: str) -> pa.Array:
        return pc.match_substring_regex(cells, f"^(?:{pattern})$")

    inside = pc.binary_slice(cells, 1, -1)
    has_odd_quotes = r'"[^"]*"(?:[^"]*"[^"]*")*[^"]*"'
    has_quoted_word = r'"(?:[^"]*[ (])?".*"'
    meant = pc.if_else(is_spelt(f"{has_odd_quotes}|{has_quoted_word}"), inside, cells)
    meant = pc.if_else(is_spelt(r'"(?:[^"]|\\")+"'), pc.replace_substring(inside, r"\"", '"'), meant)
    enclosed = pc.binary_join_element_wise(b'"', pc.replace_substring(meant, '"', '""'), b'"', b"")
    return pc.if_else(is_spelt(f"{_ENCLOSED} *"), cells, enclosed)
