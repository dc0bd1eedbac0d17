"""The rules that another tool's file comes to, and the names of its tests that are not checked."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from assay.documents import Document, Entries, Items
from assay.errors import AssayError

Keys = dict[str, Any]
"""A rule or a metric, as a rules file has it."""


class FoundDocument(Document):
    """A file that was found in a folder or by a pattern, and that nobody asked for by name."""


@dataclass(frozen=True)
class TranslatedDocument(Document):
    """Assay's rules, with the path, the content and the lines of the file that they come from."""

    original: Document
    not_checked: Mapping[str | None, list[str]]
    """By the key under `tables`. What belongs to no table is under None."""

    def error(self, line: int, message: object, name: str | None = None) -> AssayError:
        return self.original.error(line, message, name)


class NotCheckedError(AssayError):
    """A test has no rule of the same meaning. The message says why, and follows the test's name."""


class TableTranslation:
    def __init__(self, name: str, line: int, document: Document) -> None:
        self.name, self.line, self._document = name, line, document
        self.rules, self.metrics = Items(), Items()
        self.not_checked: list[str] = []
        self._names: Counter[str] = Counter()

    def add(self, line: int, keys: Keys) -> None:
        """Adds a rule or a metric. `line` is that of the user's test, so that errors point there."""
        if name := keys.get("name"):
            self._names[name] += 1
            if self._names[name] > 1:
                keys = {**keys, "name": f"{name} ({self._names[name]})"}
        entries = self.metrics if "value" in keys else self.rules
        entries.lines[len(entries)] = line
        entries.append(_placed(line, keys))

    def skip(self, column: str | None, what: str) -> None:
        self.not_checked.append(f"{self.name}{f'.{column}' if column else ''}: {what}")

    def skip_test(self, column: str | None, test: str, line: int, reason: object) -> None:
        self.skip(column, left_out(self._document, test, line, reason))

    @contextlib.contextmanager
    def attempt(self, column: str | None, test: str, line: int) -> Iterator[None]:
        """Names the test as not checked if the block finds it untranslatable."""
        try:
            yield
        except NotCheckedError as reason:
            self.skip_test(column, test, line, reason)


class Translation:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.settings: Keys = {}
        """The keys at the top of the rules file, other than `variables` and `tables`."""
        self.variables = Entries(1)
        self.tables: dict[str, TableTranslation] = {}
        self.not_checked: list[str] = []
        """What is left out and belongs to no table."""

    def table(self, name: str, line: int) -> TableTranslation:
        return self.tables.setdefault(name, TableTranslation(name, line, self.document))

    def skip(self, what: str, line: int, reason: str) -> None:
        self.not_checked.append(left_out(self.document, what, line, reason))

    def result(self) -> TranslatedDocument:
        """Refuses a file of whose tests none could be translated, unless it is one of many that were found."""
        document, tables = self.document, Entries(1)
        not_checked: dict[str | None, list[str]] = {name: table.not_checked for name, table in self.tables.items()}
        not_checked[None] = self.not_checked
        skipped = [each for listed in not_checked.values() for each in listed]
        has_rules = any(table.rules or table.metrics for table in self.tables.values())
        if skipped and not has_rules and not isinstance(document, FoundDocument):
            raise AssayError("\n".join([f"Assay can check nothing in {document.path}. Not checked:", *skipped]))
        for name, table in self.tables.items():
            tables[name] = _placed(table.line, {"rules": table.rules, "metrics": table.metrics})
            tables.lines[name] = table.line
        root = _placed(1, {**self.settings, "variables": self.variables or None, "tables": tables})
        return TranslatedDocument(document.path, document.content, root, document, not_checked)


def merged(documents: Sequence[TranslatedDocument]) -> TranslatedDocument:
    out = Translation(FoundDocument(documents[0].path, b"", None))
    for document in documents:
        root = document.root
        out.settings |= {key: True for key in ("partial", "any_name") if key in root}
        out.variables.update(root.get("variables", {}))
        out.not_checked += document.not_checked[None]
        for name, section in root["tables"].items():
            table = out.table(name, section.line)
            table.not_checked += document.not_checked[name]
            for entry in (*section["rules"], *section["metrics"]):
                table.add(entry.line, entry)
    return out.result()


def left_out(document: Document, test: str, line: int, reason: object) -> str:
    return f"{' '.join(test.split())} ({document.path.name}, line {line}): {reason}"


def _placed(line: int, keys: Mapping[str, Any]) -> Entries:
    entries = Entries(line)
    for key, value in keys.items():
        if value is not None:
            entries[key], entries.lines[key] = _placed(line, value) if type(value) is dict else value, line
    return entries
