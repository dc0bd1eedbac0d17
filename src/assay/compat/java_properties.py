"""Reads the lines and escapes of Java's property files. No error quotes a line, since it may hold a password."""

import codecs
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from assay.errors import AssayError

_ESCAPE = re.compile(r"((?:\\u[0-9a-fA-F]{4})+)|\\(.)")


def property_lines(content: bytes, path: Path, *, continued: bool = True) -> Iterator[tuple[int, str]]:
    """Yields the numbered lines that are neither empty nor comments. With `continued`, a final backslash joins two."""
    try:
        text = content.decode("utf-16" if content[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig")
    except UnicodeDecodeError:
        text = content.decode("latin-1")  # This is Java's default for such files.
    lines = enumerate((line.lstrip() for line in re.split(r"\r\n?|\n", text)), 1)
    for number, line in lines:
        if not line or line[0] in "#!":
            continue
        parts = []
        while continued and (len(line) - len(line.rstrip("\\"))) % 2:
            parts.append(line[:-1])
            _, line = next(lines, (0, ""))
        line = "".join([*parts, line])
        if re.search("[\0\ud800-\udfff]", unescaped(line, str) if continued else line):
            raise AssayError(
                rf"{path}, line {number}: This holds a NUL, or a \u escape that is no character. "
                "Remove it, and save the file as UTF-8."
            )
        yield number, line


def unescaped(text: str, escaped: Callable[[str], str]) -> str:
    """Decodes backslash escapes. `escaped` gives the meaning of each that is not a Unicode escape."""

    def meant(escape: re.Match[str]) -> str:
        if escape[1]:  # They are decoded together, since a character beyond U+FFFF takes two.
            return bytes.fromhex(escape[1].replace("\\u", "")).decode("utf-16-be", "surrogatepass")
        return escaped(escape[2])

    return _ESCAPE.sub(meant, text)
