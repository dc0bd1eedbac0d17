"""Where the rows of CSV text end.

Parsers let a quote that is never closed swallow the rows after it, without a word. So a row may span lines only if
its quotes are strictly right; otherwise its first line is malformed, and reading goes on with the next.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.sources.dialect import Dialect

LINE = re.compile(rb"[^\r\n]*+(?:\r\n|\r|\n)")


def count_lines(text: bytes) -> int:
    """Counts line ends of all three kinds."""
    data = np.frombuffer(text, np.uint8)
    is_feed = data == 10
    lines = np.count_nonzero(is_feed)
    if b"\r" in text:
        is_return = data == 13
        lines += np.count_nonzero(is_return) - np.count_nonzero(is_return[:-1] & is_feed[1:])
    return int(lines)


def with_lone_escapes_doubled(text: bytes, escape: str, quote: str) -> bytes:
    """So that a parser keeps those that stand before neither a quote nor another escape."""
    if escape.encode() not in text:
        return text
    pattern = rf"({re.escape(escape)}[{re.escape(escape + quote)}])|({re.escape(escape)})"
    doubled: bytes = pc.replace_substring_regex(pa.scalar(text), pattern, r"\1\2\2").as_py()
    return doubled


class Quoting:
    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        delimiter, slash = re.escape(dialect.delimiter), re.escape(dialect.escape)
        quote = re.escape(dialect.quote) or r"\xff"  # which UTF-8 never holds
        escaped = slash and rf"|{slash}[\s\S]"
        opened = rf"{quote}(?:[^{quote}{slash}]++|{quote}{quote}{escaped})*+"
        opened_on_one_line = rf"{quote}(?:[^{quote}{slash}\r\n]++|{quote}{quote}{escaped})*+"
        bare = rf"(?:[^{delimiter}{slash}\r\n]++{escaped})*+"
        field = rf"(?>{opened}{quote} *+(?=[{delimiter}\r\n])|{opened_on_one_line}{quote}{bare}|(?!{quote}){bare})"
        if dialect.delimiter == " ":
            field = field.replace(" *+", "")
        self._rows = re.compile(rf"(?:{field}(?:{delimiter}{field})*+(?:\r\n|\r|\n))*+".encode())
        # A field reaches the end of whole lines only through an escaped line break.
        self._unfinished_row = re.compile(rf"(?:{field}{delimiter})*+(?:{opened}|{field})\Z".encode())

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
        start = text.rfind(b"\n", 0, -1) + 1
        return bool(self._rows.fullmatch(text, start))

    def without_strays(self, text: bytes, *, is_last: bool) -> tuple[bytes, list[int], bytes]:
        """The text with each line that has a stray quote emptied; those lines, from 0; and an unfinished last row."""
        parts: list[bytes] = []
        strays: list[int] = []
        position = line = 0
        while True:
            rows = self._rows.match(text, position)
            assert rows  # the pattern matches the empty text
            parts.append(rows[0])
            position = rows.end()
            stray = LINE.match(text, position)
            if not stray or (not is_last and self._unfinished_row.match(text, position)):
                return b"".join(parts), strays, text[position:]
            line += count_lines(rows[0])
            strays.append(line)
            parts.append(b"\r\n")
            position, line = stray.end(), line + 1
