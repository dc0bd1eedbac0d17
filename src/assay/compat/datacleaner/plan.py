"""The Assay job that a translation builds up."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from assay.documents import Entries
from assay.runs import StepResult
from assay.sources.names import unique_names
from assay.values.types import stored_type

_KINDS = {"integer": "number", "decimal": "number", "date": "date", "timestamp": "date", "boolean": "boolean"}


@dataclass(frozen=True)
class Url:
    """A database, as it is opened and as it may be printed."""

    private: str = field(repr=False)
    public: str


@dataclass(eq=False)
class Branch:
    """The rows of one table or stream. Each step goes on from the one before, and filters only mark rows."""

    step: str
    names: list[str]
    outlet: str = ""
    read: list[str] = field(default_factory=list)
    """The source's columns that some component takes."""

    @property
    def end(self) -> str:
        return f"{self.step}.{self.outlet}" if self.outlet else self.step

    def new_name(self, wanted: str) -> str:
        self.names.append(name := unique_names([*self.names, wanted])[-1])
        return name


@dataclass(frozen=True)
class Outcome:
    """One category of one filter."""

    branch: Branch
    column: str
    outlets: tuple[str, ...]
    filter: str
    category: str


@dataclass(frozen=True)
class Column:
    branch: Branch
    name: str
    """In the Assay job, where no two are alike."""
    label: str
    kind: str = "text"
    """Or number, date or boolean."""
    table: str | None = None
    """Only for a source's own."""
    conditions: tuple[Outcome | None, ...] = ()
    """What the transformers that feed it require. None is any row."""

    def used(self) -> "Column":
        """Has the source read it."""
        if self.table and self.name not in self.branch.read:
            self.branch.read.append(self.name)
        return self


def kind_of(type: pa.DataType) -> str:
    return _KINDS.get(stored_type(type) or "", "text")


@dataclass(frozen=True)
class Section:
    """One result in the text output."""

    step: str
    heading: str
    body: Callable[[StepResult], Iterable[str]]


@dataclass(frozen=True)
class _Step:
    options: dict[str, Any]
    line: int
    needs: list[str]


@dataclass
class Plan:
    sections: list[Section] = field(default_factory=list)
    _steps: dict[str, _Step] = field(default_factory=dict)

    def add(self, name: str, line: int, source: Branch | None, options: dict[str, Any]) -> str:
        """Options that are None are left out. A `Branch` among them stands for its last step so far."""
        name = unique_names([*self._steps, name])[-1]
        options = {"name": name, "use": options["use"], "from": source, **options}
        branches = [each for value in options.values() for each in _listed(value) if isinstance(each, Branch)]
        for key, value in options.items():
            if any(isinstance(each, Branch) for each in _listed(value)):
                options[key] = value.end if isinstance(value, Branch) else [each.end for each in value]
        kept = {key: value for key, value in options.items() if value is not None}
        self._steps[name] = _Step(kept, line, [branch.step for branch in branches])
        return name

    def places(self) -> list[Path | Url]:
        return [each for step in self._steps.values() for each in step.options.values() if isinstance(each, Path | Url)]

    def steps(self, spell: Callable[[Path | Url], str]) -> list[Entries]:
        """Those that some result depends on."""
        sinks = {section.step for section in self.sections}
        needed = set(sinks)
        for name, step in reversed(self._steps.items()):
            needed.update(step.needs if name in needed else ())
        steps, passing = [], None
        for name, step in self._steps.items():
            if name in needed:
                steps.append(entries := Entries(step.line))
                entries.update(_spelt(step.options, spell))
                if entries.get("columns") == []:
                    del entries["columns"]
                if step.options.get("from", "") == passing:
                    del entries["from"]
                passing = step.options["from"] if name in sinks else name
        return steps


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _spelt(value: Any, spell: Callable[[Path | Url], str]) -> Any:
    if isinstance(value, dict):
        return {key: _spelt(item, spell) for key, item in value.items()}
    if isinstance(value, list):
        return [_spelt(item, spell) for item in value]
    return spell(value) if isinstance(value, Path | Url) else literal(value) if isinstance(value, str) else value


def literal(text: str) -> str:
    """Text in which a job sees no option."""
    return text.replace("${", "$${")
