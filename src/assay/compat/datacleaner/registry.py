"""The components that can be translated. The lists and the manual are written from it."""

import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from assay.compat.datacleaner.properties import Property
from assay.errors import AssayError, unknown_name

if TYPE_CHECKING:
    from assay.compat.datacleaner.use import Use

Kind = Literal["analyzer", "transformer", "filter"]
Translate = Callable[["Use"], None]
_MODULES = ("analyzers", "writers", "transformers", "conversions", "combining", "filters")
_COMPONENTS: dict[str, "Component"] = {}


@dataclass(frozen=True)
class Input:
    name: str
    type: str = "Object"
    many: bool = False
    required: bool = True


@dataclass(frozen=True)
class Component:
    kind: Kind
    name: str
    translate: Translate
    inputs: list[Input]
    """One with no name in the job is for the first."""
    properties: list[Property]
    aliases: tuple[str, ...] = ()
    outcomes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The outlets of the Assay filter for each category."""
    old_outcomes: Mapping[str, str] = field(default_factory=dict)
    changes_rows: Callable[[Mapping[str, Any]], bool] = lambda properties: False
    """Whether it may give more or fewer rows than it gets."""


def component(kind: Kind, name: str, *parts: Input | Property, **more: Any) -> Callable[[Translate], Translate]:
    def register(translate: Translate) -> Translate:
        inputs = [part for part in parts if isinstance(part, Input)]
        properties = [part for part in parts if isinstance(part, Property)]
        _COMPONENTS[name] = Component(kind, name, translate, inputs, properties, **more)
        return translate

    return register


def components() -> list[Component]:
    for module in _MODULES:
        importlib.import_module(f"{__package__}.{module}")
    return [_COMPONENTS[name] for name in sorted(_COMPONENTS, key=str.casefold)]


def find_component(name: str) -> Component:
    known = {own.casefold(): each for each in components() for own in (each.name, *each.aliases)}
    if name.strip().casefold() not in known:
        hint = str(unknown_name("component", name, _COMPONENTS)).rpartition(". ")[2]
        raise AssayError(
            f"The component {name!r} is not supported. {hint + ' ' if hint.endswith('?') else ''}"
            "-list ANALYZERS, TRANSFORMERS and FILTERS show those that are."
        )
    return known[name.strip().casefold()]
