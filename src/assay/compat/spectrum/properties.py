"""Reads the job property file (`--f`) and the flow options file (`--o`)."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from assay.compat.java_properties import property_lines, unescaped
from assay.compat.spectrum import MOST_BYTES
from assay.compat.spectrum.overrides import Override
from assay.documents import read_small_file
from assay.errors import AssayError

FLAGS = frozenset("dijlnortvw")
_CONNECTION = frozenset("ehpsu?")
_ENTRY = re.compile(r"((?:\\.|[^\s=:\\])*)\s*([=:]?)\s*(.*)")


@dataclass
class JobProperties:
    flags: dict[str, str] = field(default_factory=dict)
    overrides: list[Override] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)
    """The keys by which the stand-alone job executor connects. Their values are dropped."""


def read_job_properties(path: Path) -> JobProperties:
    """Reads flags and overrides. No error quotes a line, since it may hold a password."""
    properties = JobProperties()
    for number, line in property_lines(read_small_file(path, MOST_BYTES), path):
        entry = _ENTRY.fullmatch(line)
        assert entry
        key = _unescaped(entry[1])
        separator = entry[2]
        value = entry[3]
        if key in _CONNECTION:
            properties.unused.append(key)
        elif key == "d":  # The delimiter may itself be a space, or the separator of this line, as in `d:`.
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
    for number, line in property_lines(read_small_file(path, MOST_BYTES), path, continued=False):
        name, equals, value = line.partition("=")
        if not (equals and name):
            raise AssayError(f"{path}, line {number}: Write each option as NAME=VALUE.")
        options[name.strip()] = value.strip()
    return options


def _unescaped(text: str) -> str:
    """Decodes Java's escapes, but keeps a backslash before a letter or digit, as in a Windows path."""
    return unescaped(text, lambda char: "\\" + char if char.isalnum() or char == "_" else char)
