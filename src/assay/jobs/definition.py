"""Reads a job file into validated steps, with each `${option}` replaced by its value."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pydantic

from assay.documents import Document, DocumentModel, Growth, Text, filled, with_values
from assay.errors import AssayError, unknown_name
from assay.jobs.registry import find_step
from assay.jobs.step import Step
from assay.sources.names import unique_names

MOST_STEPS = 500


class _JobFile(DocumentModel):
    name: str | None = None
    description: str | None = None
    options: dict[str, Text | None] = pydantic.Field(default_factory=dict)
    steps: list[Any] = pydantic.Field(min_length=1, max_length=MOST_STEPS)


@dataclass(frozen=True)
class Job:
    """A job whose steps have valid options. The planner checks them against their sources' columns."""

    name: str
    document: Document
    steps: list[Step]
    lines: list[Mapping[str, int]]
    """For each step, the line number of each of its options, for error messages."""
    options: Mapping[str, str]
    """The options that have a value."""


def define(document: Document, settings: Mapping[str, str]) -> Job:
    """Validates a job file. `settings` overrule the defaults of its `options`, as `--set` does."""
    file = document.as_model(_JobFile)
    for name in settings:
        if name not in file.options:
            raise unknown_name("option", name, file.options, where=document.path.name)
    options = {**file.options, **settings}
    steps: dict[str, Step] = {}
    growth = Growth(options, "option")

    def fill(text: str, *_: object) -> str:
        growth.add(text)
        return with_values(text, options, "option")

    for entry in document.root["steps"]:
        step = _step(document, entry, fill, steps)
        if step.name in steps:
            raise document.error(step.line, f"A step on line {steps[step.name].line} has the same name.", step.name)
        steps[step.name] = step
    lines = [getattr(entry, "lines", {}) for entry in document.root["steps"]]
    given = {name: value for name, value in options.items() if value is not None}
    return Job(file.name or document.path.stem, document, list(steps.values()), lines, given)


def _step(document: Document, entry: Any, fill: Callable[..., str], earlier: Mapping[str, Step]) -> Step:
    line = getattr(entry, "line", 1)
    if not isinstance(entry, dict) or not isinstance(entry.get("use"), str):
        raise document.error(line, "Each step needs `use`, as in {use: read, source: in.csv}. See `assay components`.")
    name = entry.get("name") or unique_names([*earlier, entry["use"]])[-1]
    try:
        entry = filled(entry, fill)
        kind = find_step(entry["use"])
    except AssayError as error:
        raise document.error(line, error, str(name)) from None
    entry["name"] = name
    return replace(document, root=entry).as_model(kind, str(name))
