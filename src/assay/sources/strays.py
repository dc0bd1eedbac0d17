"""Tells a quote that belongs to a cell's text, such as an inch mark, from one that encloses the cell.

Programs that never quote write `"Blue" at night`, and may write `"Big Al` on one line and `pipe 6"` on a later one.
To a parser the second is one cell that holds all the rows between. Such lines are quoted properly before it sees them.
"""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np

from assay.sources.dialect import Dialect
from assay.sources.rows import Kind, is_typed, kind_of
from assay.values.placeholders import could_be_placeholder

_QUOTE = ord('"')
_FITTING_SHARE = 0.8
"""Of the lines between two stray quotes, a few may be malformed or hold a slip, as anywhere else."""
_LINES_JUDGED = 100
_SEPARATORS_BEYOND_CHANCE = 3
"""Fewer could stand in an address or a note by chance, just where a row's would."""


def are_quotes_in_place(text: bytes, delimiter: str) -> bool:
    """Whether every quote opens a cell, closes one or is doubled. `text` ends with a line end."""
    if b'"' not in text:
        return True
    data = np.frombuffer(text, np.uint8)
    quotes = np.flatnonzero(data == _QUOTE)
    is_edge = np.zeros(256, bool)
    is_edge[list(f'"\r\n{delimiter}'.encode())] = True
    return bool(is_edge[data[quotes[::2] - 1]].all() and is_edge[data[quotes[1::2] + 1]].all())


class Strays:
    def __init__(self, dialect: Dialect, kinds: Sequence[Kind | None]) -> None:
        """`kinds` has the kind of each column, as far as the file's first rows tell."""
        self._delimiter, self._width = dialect.delimiter.encode(), len(kinds)
        self._typed = [at for at, kind in enumerate(kinds) if is_typed(kind)]
        delimiter = re.escape(dialect.delimiter)
        enclosed = r'"(?:[^"\r\n]++|"")*+"'
        field = rf"(?>{enclosed}[^{delimiter}\r\n]*+|[^{delimiter}\r\n]*+)"
        self._field = re.compile(rf"{delimiter}({field})".encode())
        self._enclosed = re.compile(rf"{enclosed} *".encode())
        self._before_content = re.compile(rf"{delimiter}(?![\r\n{'' if dialect.padded else ' '}])".encode())
        # In an address or a sentence, a space follows each comma.
        separator = delimiter if dialect.padded or dialect.delimiter == "\t" else f"{delimiter}(?! )"
        line = rf"{field}(?:{separator}{field}){{{self._width - 1}}}(?:\r\n|\r|\n)"
        self.row_pattern = line if self._width > 1 else "(?!)"
        """Matches a line that has the table's number of cells, if no quote spans lines."""

    def judge(self, record: bytes) -> Literal["rows", "doubtful", "cell"]:
        """What a record of several lines is, by whether its lines would be rows if its quotes were text."""
        lines = [line for line in record.splitlines() if line]
        if len(lines) < 2 or not self.is_row(lines[0]) or not self.is_row(lines[-1]):  # the two with the quotes
            return "cell"
        lines = lines[:_LINES_JUDGED]
        if sum(map(self.is_row, lines)) < _FITTING_SHARE * len(lines):
            return "cell"
        if self._delimiter == b"\t":
            return "rows"
        swallowed = next((cell for cell in record.split(b'"')[1::2] if b"\n" in cell or b"\r" in cell), record)
        separators = len(self._before_content.findall(swallowed))
        if not separators or b'""' in record:  # only a program that encloses cells doubles quotes
            return "cell"
        # Lines that have as many separators inside the quotes may be a small table in a cell.
        is_table = len({line.count(self._delimiter) for line in swallowed.splitlines()}) == 1
        typed = sum(all(self._cells(line)[at:][:1] != [b""] for line in lines) for at in self._typed)
        return "rows" if separators >= _SEPARATORS_BEYOND_CHANCE or typed > is_table else "doubtful"

    def is_row(self, line: bytes) -> bool:
        cells = self._cells(line)
        typed = (cells[at].decode().strip(' "') for at in self._typed)
        return len(cells) == self._width and all(
            not cell or kind_of(cell) != "text" or could_be_placeholder(cell) for cell in typed
        )

    def is_text(self, line: bytes) -> bool:
        """Whether a quote that never closes is text: it is a ditto mark, or tabs separate cells that need no quotes."""
        return self.is_row(line) and (self._delimiter == b"\t" or b'"' in self._cells(line)[:-1])

    def quoted_properly(self, line: bytes) -> bytes:
        cells = (
            cell if not cell.startswith(b'"') or self._enclosed.fullmatch(cell) else _enclosed(_meant(cell))
            for cell in self._cells(line)
        )
        return self._delimiter.join(cells) + line[len(line.rstrip(b"\r\n")) :]

    def _cells(self, line: bytes) -> list[bytes]:
        return self._field.findall(self._delimiter + line.rstrip(b"\r\n"))


def _meant(cell: bytes) -> bytes:
    """`"The "Grand" hotel"` was enclosed by a program that doubles no quotes. `"Blue" or "Red"` was not enclosed."""
    inside = cell[1:-1]
    if len(cell) < 3 or not cell.endswith(b'"'):
        return cell
    if inside.count(b'\\"') == inside.count(b'"'):
        return inside.replace(b'\\"', b'"')
    return inside if inside.count(b'"') % 2 or re.match(rb'([^"]*[ (])?"', inside) else cell


def _enclosed(text: bytes) -> bytes:
    return b'"' + text.replace(b'"', b'""') + b'"'
