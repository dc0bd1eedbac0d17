"""The options of each kind of task, and what can be checked of a task before it runs."""

import dataclasses
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import pydantic
import yaml

from assay.api.profile import MOST_LISTED
from assay.documents import Model, parse_document
from assay.errors import AssayError, unknown_name
from assay.sources import parse_sample
from assay.workspace.places.locations import refuse_passwords
from assay.workspace.tables.model import TableRef, Task

_GIVEN_RULES = "rules"
"""What messages call the rules that come with a task."""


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


def uses_stored_rules(task: Task) -> bool:
    return task.kind == "rules" and task.options.get("rules") is None


def settled(task: Task, definitions: Mapping[str, str], registered: Collection[TableRef]) -> Task:
    """A valid task that needs nothing more of its project.

    The options of one for rules become `files`, their texts as of now, and `other_tables`, which these may also name.
    """
    options = options_of(task)
    if not task.tables:
        raise AssayError(f"A {task.kind} task needs at least one table.")
    if task.sample is not None:
        parse_sample(task.sample, task.seed)
    if not isinstance(options, RulesTask):
        return dataclasses.replace(task, options=options.model_dump(exclude_unset=True))
    if (rules := options.rules) is None:
        others = sorted([ref.source, ref.table] for ref in set(registered) - set(task.tables))
        files = _stored(options.definitions, definitions)
        return dataclasses.replace(task, options={"files": files, "other_tables": others})
    from assay.quality.rules.rule_set import RuleSet

    text = rules if isinstance(rules, str) else yaml.safe_dump(_without_nulls(rules), sort_keys=False)
    refuse_passwords(document := parse_document(text.encode(), Path(_GIVEN_RULES)))
    RuleSet(document)
    return dataclasses.replace(task, options={"files": {_GIVEN_RULES: text}, "other_tables": []})


def _stored(names: list[str] | None, definitions: Mapping[str, str]) -> dict[str, str]:
    for name in names or ():
        if name not in definitions:
            raise unknown_name("rules file", name, definitions, where="the project")
    if not (files := {name: definitions[name] for name in (definitions if names is None else names)}):
        raise AssayError(
            "The project has no rules file. Store one with `assay project rules PROJECT RULES.yaml`. "
            "Rules that were defined through IAAdmin run with `IAAdmin -runTasks`."
        )
    return files


def _without_nulls(node: Any) -> Any:
    """In a document, `null` would be that very text."""
    if isinstance(node, dict):
        return {key: _without_nulls(value) for key, value in node.items() if value is not None}
    return [_without_nulls(each) for each in node if each is not None] if isinstance(node, list) else node
