"""The options of each kind of task, and what can be checked of a task before it runs."""

import dataclasses
import fnmatch
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pydantic
import yaml

from assay.api.profile import MOST_LISTED
from assay.documents import Model, parse_document
from assay.errors import AssayError, unknown_name
from assay.sources import parse_sample
from assay.sources.names import table_name
from assay.workspace.locations import refuse_passwords
from assay.workspace.model import Task
from assay.workspace.orders import RULES_FILE


class ProfileTask(Model):
    classes: bool = True
    top: int = pydantic.Field(10, ge=1, le=MOST_LISTED)
    columns: list[str] | None = None


class CheckTask(Model):
    min_score: float | None = pydantic.Field(None, ge=0, le=100)


class KeysTask(Model):
    pass


class RulesTask(Model):
    rules: str | dict[str, Any] | None = None
    """A rules file's text or content. Without it, the project's definitions of the kind `rules`."""
    definitions: list[str] | None = None
    """Only those of these names."""


_OPTIONS: dict[str, type[Model]] = {"profile": ProfileTask, "check": CheckTask, "keys": KeysTask, "rules": RulesTask}


def options_of(task: Task) -> Model:
    if task.kind not in _OPTIONS:
        raise unknown_name("kind of task", task.kind, _OPTIONS)
    try:
        return _OPTIONS[task.kind].model_validate(task.options)
    except pydantic.ValidationError as invalid:
        problem = invalid.errors()[0]
    cause = problem.get("ctx", {}).get("error") or f"{problem['loc'][0]!r} {problem['msg'].removeprefix('Input ')}."
    raise AssayError(f"In the options of a {task.kind} task: {cause}")


def settled(task: Task, definitions: Mapping[str, str]) -> Task:
    """A valid task that needs nothing more of its project: its rules are the text that they had at submission."""
    options = options_of(task)
    if not task.tables:
        raise AssayError(f"A {task.kind} task needs at least one table.")
    if task.sample is not None:
        parse_sample(task.sample, task.seed)
    if not isinstance(options, RulesTask):
        return task
    from assay.quality.rules.rule_set import rules_in

    rules = _merged(task, options.definitions, definitions) if options.rules is None else options.rules
    text = rules if isinstance(rules, str) else yaml.safe_dump(_without_nulls(rules), sort_keys=False)
    refuse_passwords(text, RULES_FILE)
    rules_in(parse_document(text.encode(errors="replace"), Path(RULES_FILE)))
    return dataclasses.replace(task, options={"rules": text})


def _merged(task: Task, names: list[str] | None, definitions: Mapping[str, str]) -> str | dict[str, Any]:
    """One document of all, without the sections for tables that the task leaves out."""
    tables = {name.casefold() for ref in task.tables for name in (ref.table, table_name(Path(ref.table)))}
    merged: dict[str, Any] = {}

    def add(section: dict[str, Any], into: dict[str, Any]) -> None:
        for key, entries in section.items():
            if key != "tables":
                into.setdefault(key, []).extend(entries)

    for name in (names := list(definitions) if names is None else names):
        if name not in definitions:
            raise unknown_name("definition of rules", name, definitions)
        content = _without_nulls(parse_document(definitions[name].encode(), Path(name)).root)
        if content.keys() & {"apiVersion", "kind"}:
            if len(names) > 1:
                raise AssayError(f"{name!r} is a data contract, which runs by itself. Name it in `definitions`.")
            return definitions[name]
        add(content, merged)
        for pattern, section in content.get("tables", {}).items():
            if pattern.casefold() in tables or fnmatch.filter(tables, pattern.casefold()):
                add(section, merged.setdefault("tables", {}).setdefault(pattern, {}))
    if not merged:
        raise AssayError("The project has no rules for these tables. Define some, or pass them in the option `rules`.")
    return merged


def _without_nulls(node: Any) -> Any:
    """In a document, `null` would be that very text."""
    if isinstance(node, dict):
        return {key: _without_nulls(value) for key, value in node.items() if value is not None}
    return [_without_nulls(each) for each in node if each is not None] if isinstance(node, list) else node
