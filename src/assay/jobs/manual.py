"""The steps' manual, written from their models."""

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
class Entry:
    name: str
    group: str
    description: str
    outlets: list[str]
    takes_when: bool
    options: list[Option]


def describe(name: str) -> Entry:
    step = find_step(name)
    step.model_rebuild()
    options = [_option(key, field) for key, field in step.model_fields.items() if key not in _COMMON]
    return Entry(
        name,
        components()[name].group,
        _one_line(inspect.getdoc(step)),
        list(step.OUTLETS),
        "when" in step.model_fields,
        sorted(options, key=lambda option: not option.required),
    )


def entries() -> list[Entry]:
    return [describe(name) for name in components()]


def _one_line(text: str | None) -> str:
    return " ".join((text or "").split())


def _option(key: str, field: pydantic.fields.FieldInfo) -> Option:
    has_default = not field.is_required() and field.default_factory is None and field.default not in (None, "")
    default = (
        (str(field.default).lower() if isinstance(field.default, bool) else repr(field.default).strip("'"))
        if has_default
        else None
    )
    return Option(
        field.alias or key, _takes(field.annotation), field.is_required(), default, _one_line(field.description)
    )


def _takes(annotation: typing.Any) -> str:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Literal:
        return ", ".join(map(str, arguments))
    if origin is typing.Annotated:
        return _takes(arguments[0])
    if origin in (typing.Union, types.UnionType):
        return " or ".join(dict.fromkeys(_takes(each) for each in arguments if each is not types.NoneType))
    return _TYPE_WORDS.get(origin or annotation, "mapping" if hasattr(annotation, "model_fields") else "number")


def markdown() -> str:
    """The page docs/steps.md."""
    lines = [
        "# Steps",
        "",
        "The steps of a [job](jobs.md). `assay components NAME` prints the same. Options in bold are required.",
    ]
    group = None
    for entry in entries():
        if entry.group != group:
            lines += ["", f"## {(group := entry.group)}"]
        outlets = f" Outlets: {', '.join(f'`{outlet}`' for outlet in entry.outlets)}." if entry.outlets else ""
        lines += ["", f"### {entry.name}", "", entry.description + outlets, "", "| Option | Takes | |", "|---|---|---|"]
        for option in entry.options:
            name = f"**`{option.name}`**" if option.required else f"`{option.name}`"
            default = f" Default: `{option.default}`." if option.default else ""
            lines.append(
                "| "
                + " | ".join(cell.replace("|", r"\|") for cell in (name, option.takes, option.description + default))
                + " |"
            )
    return "\n".join(lines) + "\n"
