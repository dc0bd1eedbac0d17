"""The Assay job that a translation builds up, a step at a time."""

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
class DatastoreUrl:
    """A database's URL, with its password for opening it and without for printing it."""

    private: str = field(repr=False)
    public: str


Place = Path | DatastoreUrl


@dataclass(eq=False)
class Branch:
    """The rows of one table or stream. Each new step follows the last one, and a filter only marks rows."""

    step: str
    """The name of the last step so far."""
    names: list[str]
    outlet: str = ""
    read: list[str] = field(default_factory=list)
    """The source's columns that some component uses. Only these are read."""

    @property
    def end(self) -> str:
        return f"{self.step}.{self.outlet}" if self.outlet else self.step

    def new_name(self, wanted: str) -> str:
        """Reserves a column name that is not yet taken."""
        self.names.append(unique_names([*self.names, wanted])[-1])
        return self.names[-1]


@dataclass(frozen=True)
class FilterOutcome:
    """One category of one filter: the rows whose `column` holds one of `outlets`."""

    branch: Branch
    column: str
    outlets: tuple[str, ...]
    filter: str
    category: str


@dataclass(frozen=True)
class BranchColumn:
    branch: Branch
    name: str
    """Its name in the Assay job, which is unique in its branch."""
    label: str
    """Its name in DataCleaner, which results show."""
    kind: str = "text"
    """One of text, number, date and boolean."""
    table: str | None = None
    """The name of the table that it is read from, or None if a transformer makes it."""
    conditions: tuple[FilterOutcome | None, ...] = ()
    """The filter outcomes that the transformers which feed it require. None stands for any row."""

    def used(self) -> "BranchColumn":
        """Notes that the read step must include this column, and returns it."""
        if self.table and self.name not in self.branch.read:
            self.branch.read.append(self.name)
        return self


def kind_of(type: pa.DataType) -> str:
    return _KINDS.get(stored_type(type) or "", "text")


@dataclass(frozen=True)
class ResultSection:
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
class JobPlan:
    sections: list[ResultSection] = field(default_factory=list)
    _steps: dict[str, _Step] = field(default_factory=dict)

    def add(self, name: str, line: int, source: Branch | None, options: dict[str, Any]) -> str:
        """Adds a step and returns its unique name. None leaves an option out, and a `Branch` means its last step."""
        name = unique_names([*self._steps, name])[-1]
        options = {"name": name, "use": options["use"], "from": source, **options}
        branches = [each for value in options.values() for each in _listed(value) if isinstance(each, Branch)]
        for key, value in options.items():
            if any(isinstance(each, Branch) for each in _listed(value)):
                options[key] = value.end if isinstance(value, Branch) else [each.end for each in value]
        kept = {key: value for key, value in options.items() if value is not None}
        self._steps[name] = _Step(kept, line, [branch.step for branch in branches])
        return name

    def places(self) -> list[Place]:
        return [each for step in self._steps.values() for each in step.options.values() if isinstance(each, Place)]

    def steps(self, spell: Callable[[Place], str]) -> list[Entries]:
        """Returns the steps that some result depends on, with each path or URL written by `spell`."""
        sinks = {section.step for section in self.sections}
        needed = set(sinks)
        for name, step in reversed(self._steps.items()):
            if name in needed:
                needed.update(step.needs)
        steps = []
        previous_rows = None
        for name, step in self._steps.items():
            if name not in needed:
                continue
            entries = Entries(step.line)
            entries.update(_spelt(step.options, spell))
            if entries.get("columns") == []:
                del entries["columns"]
            # A step needs no `from` to read the rows that the step before it makes or passes on.
            if step.options.get("from", "") == previous_rows:
                del entries["from"]
            previous_rows = step.options["from"] if name in sinks else name
            steps.append(entries)
        return steps


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _spelt(value: Any, spell: Callable[[Place], str]) -> Any:
    if isinstance(value, dict):
        return {key: _spelt(item, spell) for key, item in value.items()}
    if isinstance(value, list):
        return [_spelt(item, spell) for item in value]
    if isinstance(value, Place):
        return spell(value)
    return literal(value) if isinstance(value, str) else value


def literal(text: str) -> str:
    """Escapes `${`, so that a job does not take it for one of its options."""
    return text.replace("${", "$${")
