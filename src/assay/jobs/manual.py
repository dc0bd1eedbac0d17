"""Writes the manual of steps from their classes' docstrings and fields."""

import datetime
import inspect
import types
import typing
from dataclasses import dataclass

import pydantic.fields

from assay.jobs.registry import components, find_step

_COMMON = ("name", "use", "from_", "when", "lossy")
_TYPE_WORDS = {
    str: "text",
    int: "integer",
    float: "number",
    bool: "true, false",
    list: "list",
    dict: "mapping",
    datetime.date: "date",
    datetime.datetime: "date",
}


@dataclass(frozen=True)
class Option:
    name: str
    takes: str
    required: bool
    default: str | None
    description: str


@dataclass(frozen=True)
class StepManual:
    name: str
    group: str
    description: str
    outlets: list[str]
    takes_when: bool
    options: list[Option]


def describe(name: str) -> StepManual:
    step = find_step(name)
    step.model_rebuild()
    options = [
        _option(key, field, step.description_of(key)) for key, field in step.model_fields.items() if key not in _COMMON
    ]
    return StepManual(
        name,
        components()[name].group,
        _one_line(inspect.getdoc(step)),
        list(step.OUTLETS),
        "when" in step.model_fields,
        sorted(options, key=lambda option: not option.required),
    )


def entries() -> list[StepManual]:
    return [describe(name) for name in components()]


def _one_line(text: str | None) -> str:
    return " ".join((text or "").split())


def _option(key: str, field: pydantic.fields.FieldInfo, description: str | None) -> Option:
    name = field.alias or key
    return Option(name, _takes(field.annotation), field.is_required(), _default(field), _one_line(description))


def _default(field: pydantic.fields.FieldInfo) -> str | None:
    if field.is_required() or field.default_factory or field.default in (None, ""):
        return None
    return str(field.default).lower() if isinstance(field.default, bool) else repr(field.default).strip("'")


def _takes(annotation: typing.Any) -> str:
    """Puts an option's type into words, such as `text or list`."""
    origin = typing.get_origin(annotation)
    arguments = typing.get_args(annotation)
    if origin is typing.Literal:
        return ", ".join(map(str, arguments))
    if origin is typing.Annotated:
        return _takes(arguments[0])
    if origin in (typing.Union, types.UnionType):
        return " or ".join(dict.fromkeys(_takes(each) for each in arguments if each is not types.NoneType))
    return _TYPE_WORDS.get(origin or annotation, "mapping" if hasattr(annotation, "model_fields") else "number")


def markdown() -> str:
    """Returns the text of docs/steps.md."""
    lines = [
        "# Steps",
        "",
        "The steps of a [job](jobs.md). `assay components NAME` prints the same. Options in bold are required.",
    ]
    group = None
    for entry in entries():
        if entry.group != group:
            group = entry.group
            lines += ["", f"## {group}"]
        outlets = f" Outlets: {', '.join(f'`{outlet}`' for outlet in entry.outlets)}." if entry.outlets else ""
        lines += ["", f"### {entry.name}", "", entry.description + outlets, "", "| Option | Takes | |", "|---|---|---|"]
        for option in entry.options:
            name = f"**`{option.name}`**" if option.required else f"`{option.name}`"
            default = f" Default: `{option.default}`." if option.default else ""
            cells = [cell.replace("|", r"\|") for cell in (name, option.takes, option.description + default)]
            lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"
