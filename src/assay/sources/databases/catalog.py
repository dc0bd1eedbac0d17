"""What the readers of databases share."""

import fnmatch
import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import pyarrow as pa

from assay.errors import AssayError
from assay.sources.model import Found, ReadContext, ReadLog, Stream


@dataclass(frozen=True)
class Entry:
    """A table or view in a database's catalog."""

    name: str
    read: Callable[[ReadLog], Stream]
    obstacle: str | None = None
    """Why it cannot be read, as the end of a sentence."""


def found_in(location: str, format: str, entries: Iterable[Entry], context: ReadContext) -> list[Found]:
    """An entry that cannot be read does not spoil the rest: a note names it. Asking for it by name is an error."""
    listed = list(entries)
    if not listed:
        raise AssayError(f"{location} holds no tables that you can see. Check the database's name and your rights.")
    asked = {pattern.casefold() for pattern in context.options.tables}
    usable = [entry for entry in listed if not entry.obstacle or entry.name.casefold() in asked] or listed
    usable_names = {entry.name for entry in usable}
    left_out = [entry for entry in listed if entry.name not in usable_names and _is_picked(entry, asked)]
    notes = [f"{entry.name!r} is left out: {entry.obstacle}." for entry in left_out]

    def read(entry: Entry, log: ReadLog) -> Stream:
        if entry.obstacle:
            raise cannot_read(repr(entry.name), location, entry.obstacle)
        log.reading.format = format
        log.notes += notes
        notes.clear()
        return entry.read(log)

    return [Found(entry.name, location, functools.partial(read, entry)) for entry in usable]


def _is_picked(entry: Entry, patterns: set[str]) -> bool:
    return not patterns or any(fnmatch.fnmatchcase(entry.name.casefold(), pattern) for pattern in patterns)


def cannot_connect(location: str, cause: str) -> AssayError:
    return AssayError(f"Cannot connect to {location}: {cause}. Check the host, port, database, user and password.")


def cannot_read(subject: str, location: str, cause: str) -> AssayError:
    return AssayError(f"{subject} in {location} cannot be read: {cause}. Mend that, or pick other tables with --table.")


def decimal_type(precision: int, scale: int) -> pa.DataType:
    """Text where no Arrow type is wide enough."""
    if not 0 <= scale <= precision <= 76:
        return pa.string()
    return pa.decimal128(precision, scale) if precision <= 38 else pa.decimal256(precision, scale)


def first_line(error: object) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")
