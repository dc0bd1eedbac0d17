"""Finds where the rows of CSV text end.

Parsers let a quote that is never closed swallow the rows after it, without a word. So a row may span lines only if
its quotes are strictly right, and if those lines are not rows themselves. Otherwise the quote is text, or its line is
malformed, and reading goes on with the next line.
"""

import re
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.sources.csv.dialect import Dialect
from assay.sources.csv.lines import LINE, count_lines
from assay.sources.csv.strays import Strays

_LONGEST_WAIT_BYTES = 8 << 20


def with_lone_escapes_doubled(text: bytes, escape: str, quote: str) -> bytes:
    """Doubles each escape that stands before neither a quote nor another escape, so that a parser keeps it as text."""
    if escape.encode() not in text:
        return text
    pattern = rf"({re.escape(escape)}[{re.escape(escape + quote)}])|({re.escape(escape)})"
    doubled: bytes = pc.replace_substring_regex(pa.scalar(text), pattern, r"\1\2\2").as_py()
    return doubled


@dataclass
class Mended:
    """Text that a parser reads rightly. It has the same lines as before, which count from 0."""

    text: bytes = b""
    unfinished: bytes = b""
    """A last row whose quote is still open. It is no part of `text`."""
    emptied: list[int] = field(default_factory=list)
    """Malformed lines, whose quote never closes."""
    requoted: list[int] = field(default_factory=list)
    """Lines whose stray quotes were made part of their cells."""
    doubtful: list[int] = field(default_factory=list)
    """The first lines of rows that were kept whole, although their other lines could be rows too."""


class Quoting:
    """Checks the quotes of text in one dialect, and mends those that would mislead a parser."""

    def __init__(self, dialect: Dialect, strays: Strays | None) -> None:
        """Without `strays`, a quote at the start of a cell is never text."""
        self._dialect, self._strays = dialect, strays
        delimiter = re.escape(dialect.delimiter)
        escape = re.escape(dialect.escape)
        quote = re.escape(dialect.quote) or r"\xff"  # which UTF-8 never holds
        or_escaped = rf"|{escape}[\s\S]" if escape else ""
        spaces = "" if dialect.delimiter == " " else " *+"

        # The parts of a cell. No repeat gives back what it has matched, so the time stays linear.
        inside = rf"[^{quote}{escape}]*+(?:(?:{quote}{quote}{or_escaped})[^{quote}{escape}]*+)*+"
        inside_on_one_line = rf"[^{quote}{escape}\r\n]*+(?:(?:{quote}{quote}{or_escaped})[^{quote}{escape}\r\n]*+)*+"
        bare = rf"(?:[^{delimiter}{escape}\r\n]++{or_escaped})*+"
        closing_quote = rf"{quote}{spaces}(?=[{delimiter}\r\n])"
        line_end = r"(?:\r\n|\r|\n)"

        enclosed_cell = rf"{quote}{inside}{closing_quote}"
        partly_quoted_cell = rf"{quote}{inside_on_one_line}{quote}{bare}"
        cell = rf"(?>{enclosed_cell}|{partly_quoted_cell}|(?!{quote}){bare})"
        row = rf"{cell}(?:{delimiter}{cell})*+{line_end}"
        usual_row = row
        if strays:
            # A row is usual unless the second line of one of its cells looks like a row. Going from quote to quote is
            # faster than going from cell to cell.
            further_lines = rf"[\r\n]++(?!{strays.row_pattern}){inside}{closing_quote}"
            quoted = rf'(?<![^{delimiter}\r\n])"{inside_on_one_line}(?:"|{further_lines})'
            quote_in_bare_cell = rf'(?<=[^{delimiter}\r\n])"'
            usual_row = rf'[^"\r\n]*+(?:(?>{quoted}|{quote_in_bare_cell})[^"\r\n]*+)*+{line_end}'

        # These are compiled when they are needed, which for most files is never.
        self._row = row.encode()
        self._usual_rows = rf"(?:{usual_row})*+".encode()
        # A cell reaches the end of whole lines only through an escaped line break.
        self._unfinished_row = rf"(?:{cell}{delimiter})*+(?:{quote}{inside}|{cell})\Z".encode()

    def without_padding(self, text: bytes) -> bytes:
        """Removes the spaces that a padded dialect puts after its delimiters, except inside quotes."""
        if not self._dialect.padded:
            return text
        delimiter = re.escape(self._dialect.delimiter)
        quoted_or_padded = rf'(?m)(?:({delimiter}) ?|^)("(?:[^"]|"")*")|({delimiter}) '
        if self._dialect.delimiter == " ":
            quoted_or_padded = r'(?m)("(?:[^"]|"")*")|^ +| +(\r?)$|( ) *'
        unpadded: bytes = pc.replace_substring_regex(pa.scalar(text), quoted_or_padded, r"\1\2\3").as_py()
        return unpadded

    def last_line_is_closed(self, text: bytes) -> bool:
        line = text[text.rfind(b"\n", 0, -1) + 1 :]
        has_marks = any(mark in line for mark in (self._dialect.quote + self._dialect.escape).encode())
        return not has_marks or bool(re.fullmatch(self._usual_rows, line))

    def mended(self, text: bytes, *, is_last: bool) -> Mended:
        """Passes over runs of usual rows, and decides on each other line by itself.

        Unless this is the file's last text, a row whose quote is still open at the end is left for the next.
        """
        result = Mended()
        parts: list[bytes] = []
        usual_rows = re.compile(self._usual_rows)
        any_row = re.compile(self._row)
        position = line = 0
        # The line whose quote seemed to close a stray one starts here. That quote is text too, and if it is a ditto
        # mark it would otherwise seem to open a cell.
        closing_line = -1
        while True:
            usual = usual_rows.match(text, position, closing_line if closing_line >= position else len(text))
            assert usual  # the pattern matches the empty text
            parts.append(usual[0])
            position = usual.end()
            if not (odd_line := LINE.match(text, position)):
                break
            line += count_lines(usual[0])
            part, position = odd_line[0], odd_line.end()
            if odd_line.start() == closing_line:
                result.requoted.append(line)
            elif row := any_row.match(text, odd_line.start()):
                verdict = self._strays.judge(row[0]) if self._strays else "cell"
                if verdict == "rows":
                    result.requoted.append(line)
                    closing_line = row.end() - len(row[0].splitlines(keepends=True)[-1])
                else:
                    part, position = row[0], row.end()
                if verdict == "doubtful":
                    result.doubtful.append(line)
            elif not is_last and self._is_unfinished(text, odd_line.start()):
                position = odd_line.start()
                break
            elif self._strays and self._strays.is_text(part):
                result.requoted.append(line)
            else:
                part = b"\r\n"
                result.emptied.append(line)
            parts.append(part)
            line += len(part.splitlines())
        result.text = b"".join(parts)
        result.unfinished = text[position:]
        if self._strays and result.requoted:
            result.text = self._strays.quoted_properly(result.text, np.array(result.requoted))
        return result

    def _is_unfinished(self, text: bytes, position: int) -> bool:
        """Whether the row's quote may close in the next text. One that has swallowed a great many rows is given up."""
        if not re.compile(self._unfinished_row).match(text, position):
            return False
        if not self._strays or len(text) - position <= _LONGEST_WAIT_BYTES:
            return True
        return self._strays.judge(text[position : position + _LONGEST_WAIT_BYTES]) != "rows"
