"""The keys of another tool's test, read one at a time, so that none is passed over unnoticed."""

import difflib
import functools
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from assay.documents import Document, Entries, Items
from assay.engine.needs import literal_kind
from assay.errors import AssayError
from assay.quality.rules.imported.translation import NotCheckedError

_TEMPLATE = re.compile(r"\{\{|\{%|\$\{")
_MISSPELT_SIMILARITY = 0.8
_FLAGS = {**dict.fromkeys(["true", "yes", "on"], True), **dict.fromkeys(["false", "no", "off"], False)}


def is_template(text: str) -> bool:
    return bool(_TEMPLATE.search(text))


def untemplated(text: str) -> str:
    if is_template(text):
        raise NotCheckedError("it uses Jinja or a variable")
    return text


def number_in(text: str) -> Decimal:
    if literal_kind(text.strip()) != "number":
        raise NotCheckedError(f"{text} is no number")
    return Decimal(text)


@functools.lru_cache(1024)
def misspelt(key: str, meant: tuple[str, ...]) -> str | None:
    """Says why the tests under a key are not checked, if the key is nearly one of those that hold tests."""
    nearest = difflib.get_close_matches(key.lower(), meant, 1, _MISSPELT_SIMILARITY) if key not in meant else []
    return f"it has the key {key!r}, which may be meant as {nearest[0]!r}" if nearest else None


class Arguments:
    """A mapping in the user's file. A key whose value is null counts as absent.

    What the other tool would refuse too, such as a missing argument, raises an `AssayError` with the line.
    """

    def __init__(self, document: Document, given: Any, line: int) -> None:
        self.document, self.line = document, line
        given = Entries(line) if given is None else given
        if not isinstance(given, Entries):
            raise document.error(line, "This takes keys with values, such as {key: value}.")
        self.values: dict[str, Any] = {}
        self.lines: dict[str, int] = {}
        for key, value in given.items():
            self.values[key], self.lines[key] = None if key in given.nulls else value, given.lines[key]
        self._read: set[str] = set()

    def __contains__(self, key: str) -> bool:
        return self.values.get(key) is not None

    def mistake(self, key: str, message: str) -> AssayError:
        return self.document.error(self.lines.get(key, self.line), message)

    def get(self, key: str) -> Any:
        self._read.add(key)
        return self.values.get(key)

    def ignore(self, *keys: str) -> None:
        """Marks keys that have no bearing on a verdict."""
        self._read.update(keys)

    def refuse_unread(self) -> None:
        if unread := [key for key in self.values if key in self and key not in self._read]:
            raise NotCheckedError(f"Assay does not know its {unread[0]!r}")

    def slips(self, *meant: str) -> Iterator[tuple[int, str]]:
        """Yields the line of each key that is `misspelt`, with the reason."""
        return ((self.lines[key], reason) for key in self.values if (reason := misspelt(key, meant)))

    def absorb(self, key: str) -> None:
        """Takes the keys of a nested mapping as its own."""
        inner = self.part(key)
        self.values |= inner.values
        self.lines |= inner.lines

    def part(self, key: str) -> "Arguments":
        return Arguments(self.document, self.get(key), self.lines.get(key, self.line))

    def entries(self, key: str) -> Iterator[tuple[Any, int]]:
        """Yields the entries of a list that are not null, each with its line."""
        given = self.get(key)
        if given is None:
            return
        if not isinstance(given, Items):
            raise self.mistake(key, f"{key!r} takes a list.")
        for index, entry in enumerate(given):
            if entry is not None and index not in given.nulls:
                yield entry, given.lines[index]

    def parts(self, key: str) -> Iterator["Arguments"]:
        return (Arguments(self.document, entry, line) for entry, line in self.entries(key))

    def named_parts(self, key: str) -> Iterator[tuple[str, "Arguments"]]:
        """Yields the entries of a list of tests, each of which is a name, or a name with its arguments.

        An entry of any other form comes whole, under an empty name.
        """
        for entry, line in self.entries(key):
            if isinstance(entry, str):
                yield entry, Arguments(self.document, None, line)
                continue
            outer = Arguments(self.document, entry, line)
            if len(entry) == 1 and not isinstance(outer.values[name := next(iter(entry))], str):
                yield name, outer.part(name)
            else:
                yield "", outer

    def label(self, key: str) -> str | None:
        """Gives text that is only shown, and so may be a template."""
        given = self.get(key)
        return " ".join(given.replace("${", "{").split()) if isinstance(given, str) else None

    def optional(self, key: str) -> str | None:
        given = self.get(key)
        if given is not None and not isinstance(given, str):
            raise NotCheckedError(f"its {key!r} is no single value")
        return given and untemplated(given)

    def text(self, key: str) -> str:
        if (given := self.optional(key)) is None:
            raise self.mistake(key, f"The key {key!r} is missing.")
        return given

    def number(self, key: str, default: str | None = None) -> Decimal:
        return number_in(self.text(key) if default is None else self.optional(key) or default)

    def flag(self, key: str, *, default: bool = False) -> bool:
        given = self.optional(key)
        if given and given.lower() not in _FLAGS:
            raise self.mistake(key, f"{key!r} takes true or false.")
        return _FLAGS[given.lower()] if given else default

    def choice(self, key: str, choices: dict[str, Any], default: str) -> Any:
        given = (self.optional(key) or default).lower()
        if given not in choices:
            raise NotCheckedError(f"Assay does not know the {key} {given!r}")
        return choices[given]

    def optional_texts(self, key: str) -> list[str]:
        if not isinstance(self.get(key), Items):
            return [single] if (single := self.optional(key)) else []
        entries = [entry for entry, _ in self.entries(key)]
        if not all(isinstance(entry, str) for entry in entries):
            raise NotCheckedError(f"its {key!r} is no list of single values")
        return [untemplated(entry) for entry in entries]

    def texts(self, key: str) -> list[str]:
        if key not in self:
            raise self.mistake(key, f"The key {key!r} is missing.")
        if not (texts := self.optional_texts(key)):
            raise NotCheckedError(f"its {key!r} is empty")
        return texts
