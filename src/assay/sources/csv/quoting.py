"""Where the rows of CSV text end.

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
    """So that a parser keeps those that stand before neither a quote nor another escape."""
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
    def __init__(self, dialect: Dialect, strays: Strays | None) -> None:
        """Without `strays`, a quote at the start of a cell is never text."""
        self._dialect, self._strays = dialect, strays
        delimiter, slash = re.escape(dialect.delimiter), re.escape(dialect.escape)
        quote = re.escape(dialect.quote) or r"\xff"  # which UTF-8 never holds
        escaped = slash and rf"|{slash}[\s\S]"
        inside = rf"[^{quote}{slash}]*+(?:(?:{quote}{quote}{escaped})[^{quote}{slash}]*+)*+"
        inside_on_one_line = rf"[^{quote}{slash}\r\n]*+(?:(?:{quote}{quote}{escaped})[^{quote}{slash}\r\n]*+)*+"
        bare = rf"(?:[^{delimiter}{slash}\r\n]++{escaped})*+"
        closed = rf"{quote}{'' if dialect.delimiter == ' ' else ' *+'}(?=[{delimiter}\r\n])"
        cell = rf"(?>{quote}{inside}{closed}|{quote}{inside_on_one_line}{quote}{bare}|(?!{quote}){bare})"
        row = usual_row = rf"{cell}(?:{delimiter}{cell})*+(?:\r\n|\r|\n)"
        if strays:
            # A row is usual unless the second line of one of its cells looks like a row. Going from quote to quote is
            # faster than going from cell to cell.
            rest = rf'(?:"|[\r\n]++(?!{strays.row_pattern}){inside}{closed})'
            quoted = rf'(?<![^{delimiter}\r\n])"{inside_on_one_line}{rest}'
            usual_row = rf'[^"\r\n]*+(?:(?>{quoted}|(?<=[^{delimiter}\r\n])")[^"\r\n]*+)*+(?:\r\n|\r|\n)'
        # They are compiled when they are needed, which for most files is never.
        self._row, self._usual_rows = row.encode(), rf"(?:{usual_row})*+".encode()
        # A cell reaches the end of whole lines only through an escaped line break.
        self._unfinished_row = rf"(?:{cell}{delimiter})*+(?:{quote}{inside}|{cell})\Z".encode()

    def without_padding(self, text: bytes) -> bytes:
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
        result, parts, strays = Mended(), list[bytes](), self._strays
        usual_rows, any_row = re.compile(self._usual_rows), re.compile(self._row)
        position = line = 0
        closing_line = -1
        while True:
            # The line whose quote closed a stray one may seem to open a cell, if that quote is a ditto mark.
            usual = usual_rows.match(text, position, closing_line if closing_line >= position else len(text))
            assert usual  # the pattern matches the empty text
            parts.append(usual[0])
            position = usual.end()
            if not (odd := LINE.match(text, position)):
                break
            closes_stray = position == closing_line
            row = None if closes_stray else any_row.match(text, position)
            if not row and not closes_stray and not is_last and self._is_unfinished(text, position):
                break
            line += count_lines(usual[0])
            verdict = strays.judge(row[0]) if strays and row else None
            if row and verdict == "rows":
                closing_line = row.end() - len(row[0].splitlines(keepends=True)[-1])
            if verdict == "rows" or closes_stray or (strays and not row and strays.is_text(odd[0])):
                part, position = odd[0], odd.end()
                result.requoted.append(line)
            elif row:
                part, position = row[0], row.end()
                result.doubtful += [line] if verdict == "doubtful" else []
            else:
                part, position = b"\r\n", odd.end()
                result.emptied.append(line)
            parts.append(part)
            line += len(part.splitlines())
        result.text, result.unfinished = b"".join(parts), text[position:]
        if strays and result.requoted:
            result.text = strays.quoted_properly(result.text, np.array(result.requoted))
        return result

    def _is_unfinished(self, text: bytes, position: int) -> bool:
        """A quote that has swallowed a great many rows is not waited for."""
        if not re.compile(self._unfinished_row).match(text, position):
            return False
        is_long = len(text) - position > _LONGEST_WAIT_BYTES
        return not (is_long and self._strays and self._strays.judge(text[position:][:_LONGEST_WAIT_BYTES]) == "rows")
