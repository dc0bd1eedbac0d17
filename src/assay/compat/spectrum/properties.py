"""The job property file (`--f`) and the flow options file (`--o`)."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from assay.compat.spectrum.files import read_small_file
from assay.compat.spectrum.overrides import Override
from assay.errors import AssayError

FLAGS = frozenset("dijlnortvw")
_CONNECTION = frozenset("ehpsu?")
_ENTRY = re.compile(r"((?:\\.|[^\s=:\\])*)\s*([=:]?)\s*(.*)")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|(\W))")


@dataclass
class JobProperties:
    flags: dict[str, str] = field(default_factory=dict)
    overrides: list[Override] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)
    """The keys by which the stand-alone job executor connects. Their values are dropped."""


def read_job_properties(path: Path) -> JobProperties:
    """No error quotes a line, which may hold a password."""
    properties = JobProperties()
    for number, line in _lines(path, continued=True):
        entry = _ENTRY.fullmatch(line)
        assert entry
        key, separator, value = _unescaped(entry[1]), entry[2], entry[3]
        if key in _CONNECTION:
            properties.unused.append(key)
        elif key == "d":
            properties.flags[key] = _unescaped(value).strip() or _unescaped(value)[:1] or separator
        elif key in FLAGS:
            properties.flags[key] = _unescaped(value).strip().removeprefix('"').removesuffix('"')
        elif named := re.fullmatch(r"(.+):(file|schema)", key):
            properties.overrides.append(Override(named[1], named[2] == "schema", _unescaped(value).strip()))
        else:
            raise AssayError(
                f"{path}, line {number}: Start with a flag's letter ({', '.join(sorted(FLAGS))}), or with a stage as"
                r" in Read\ from\ File\:file=file:/data/a.csv"
            )
    return properties


def read_options(path: Path) -> dict[str, str]:
    options = {}
    for number, line in _lines(path, continued=False):
        name, equals, value = line.partition("=")
        if not (equals and name):
            raise AssayError(f"{path}, line {number}: Write each option as NAME=VALUE.")
        options[name.strip()] = value.strip()
    return options


def _lines(path: Path, *, continued: bool) -> Iterator[tuple[int, str]]:
    content = read_small_file(path)
    try:
        text = content.decode("utf-16" if content[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig")
    except UnicodeDecodeError:
        text = content.decode("latin-1")  # as Java reads property files
    lines = enumerate((line.lstrip() for line in re.split(r"\r\n?|\n", text)), 1)
    for number, line in lines:
        if line and line[0] not in "#!":
            while continued and (len(line) - len(line.rstrip("\\"))) % 2:
                line = line[:-1] + next(lines, (0, ""))[1]
            yield number, line


def _unescaped(text: str) -> str:
    """A backslash before a letter stays, as in a Windows path."""
    return _ESCAPE.sub(lambda escape: escape[2] or chr(int(escape[1], 16)), text)
