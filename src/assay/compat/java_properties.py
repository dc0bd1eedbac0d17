"""The lines and escapes of Java's property files. No error quotes a line, which may hold a password."""

import codecs
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from assay.errors import AssayError

_ESCAPE = re.compile(r"((?:\\u[0-9a-fA-F]{4})+)|\\(.)")


def property_lines(content: bytes, path: Path, *, continued: bool = True) -> Iterator[tuple[int, str]]:
    """Those that are neither empty nor comments, with their numbers."""
    try:
        text = content.decode("utf-16" if content[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig")
    except UnicodeDecodeError:
        text = content.decode("latin-1")  # as Java does
    lines = enumerate((line.lstrip() for line in re.split(r"\r\n?|\n", text)), 1)
    for number, line in lines:
        if not line or line[0] in "#!":
            continue
        parts = []
        while continued and (len(line) - len(line.rstrip("\\"))) % 2:
            parts.append(line[:-1])
            line = next(lines, (0, ""))[1]
        line = "".join([*parts, line])
        if re.search("[\0\ud800-\udfff]", unescaped(line, str) if continued else line):
            raise AssayError(
                rf"{path}, line {number}: This holds a NUL, or a \u escape that is no character. "
                "Remove it, and save the file as UTF-8."
            )
        yield number, line


def unescaped(text: str, escaped: Callable[[str], str]) -> str:
    """`escaped` says what a backslash makes of the one character after it."""

    def meant(escape: re.Match[str]) -> str:
        if escape[1]:  # beyond U+FFFF, a character takes two escapes
            return bytes.fromhex(escape[1].replace("\\u", "")).decode("utf-16-be", "surrogatepass")
        return escaped(escape[2])

    return _ESCAPE.sub(meant, text)
