"""The options of each kind of task, and what can be checked of a task before it runs."""

import dataclasses
from typing import Any

import pydantic
import yaml

from assay.api.profile import MOST_LISTED
from assay.documents import DocumentModel
from assay.errors import AssayError, unknown_name
from assay.sources import parse_sample
from assay.workspace.documents import check_rules
from assay.workspace.tables.model import Task

GIVEN_RULES = "rules"
"""What messages call the rules that come with a task."""


class ProfileTask(DocumentModel):
    classes: bool = True
    top: int = pydantic.Field(10, ge=1, le=MOST_LISTED)
    columns: list[str] | None = None


class CheckTask(DocumentModel):
    min_score: float | None = pydantic.Field(None, ge=0, le=100)
    profile: bool = True
    """Also adds each table's profile to its history, and reports the drift from the profile before."""


class KeysTask(DocumentModel):
    pass


class RulesTask(DocumentModel):
    rules: str | dict[str, Any] | None = None
    """A rules file's text or content, which is tested in place of the tables' own rules and the project's."""
    definitions: list[str] | None = None
    """Tests only those of the project's rules files that have these names."""


_OPTIONS: dict[str, type[DocumentModel]] = {
    "profile": ProfileTask,
    "check": CheckTask,
    "keys": KeysTask,
    "rules": RulesTask,
}


def validated(task: Task) -> Task:
    """Returns the task with its options in the form that a run stores, or raises `AssayError`."""
    options = _options_of(task)
    if not task.tables:
        raise AssayError(f"A {task.kind} task needs at least one table.")
    if task.sample is not None:
        parse_sample(task.sample, task.seed)
    if not isinstance(options, RulesTask) or options.rules is None:
        return dataclasses.replace(task, options=options.model_dump(exclude_unset=True, exclude_none=True))
    rules = options.rules
    text = rules if isinstance(rules, str) else yaml.safe_dump(_without_nulls(rules), sort_keys=False)
    check_rules(text, GIVEN_RULES)
    return dataclasses.replace(task, options={"rules": text})


def _options_of(task: Task) -> DocumentModel:
    if task.kind not in _OPTIONS:
        raise unknown_name("kind of task", task.kind, _OPTIONS)
    try:
        return _OPTIONS[task.kind].model_validate(task.options)
    except pydantic.ValidationError as invalid:
        problem = invalid.errors()[0]
    cause = problem.get("ctx", {}).get("error") or f"{problem['loc'][0]!r} {problem['msg'].removeprefix('Input ')}."
    raise AssayError(f"In the options of a {task.kind} task: {cause}")


def _without_nulls(node: Any) -> Any:
    """In a document, `null` would be that very text."""
    if isinstance(node, dict):
        return {key: _without_nulls(value) for key, value in node.items() if value is not None}
    if isinstance(node, list):
        return [_without_nulls(each) for each in node if each is not None]
    return node
