"""Describes a DataCleaner component: its inputs, its properties, and the function that translates it into steps."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from assay.compat.datacleaner.properties import Property
from assay.compat.datacleaner.use import Use

Kind = Literal["analyzer", "transformer", "filter"]
Translate = Callable[[Use], None]
DEFINED: dict[str, "Component"] = {}
"""The decorators below fill this as their modules are imported. `registry` imports them all."""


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
    """An `<input>` that has no name in the job belongs to the first of these."""
    properties: list[Property]
    aliases: tuple[str, ...] = ()
    outcomes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each category of a filter, the outlets of the Assay step that stand for it."""
    old_outcomes: Mapping[str, str] = field(default_factory=dict)
    """Today's name for each category name of earlier versions."""
    changes_rows: Callable[[Mapping[str, Any]], bool] = lambda properties: False
    """Tells from its properties whether it may give more or fewer rows than it gets."""


def component(kind: Kind, name: str, *parts: Input | Property, **more: Any) -> Callable[[Translate], Translate]:
    """Returns a decorator that defines a component, with the decorated function as its translation."""

    def register(translate: Translate) -> Translate:
        inputs = [part for part in parts if isinstance(part, Input)]
        properties = [part for part in parts if isinstance(part, Property)]
        DEFINED[name] = Component(kind, name, translate, inputs, properties, **more)
        return translate

    return register


analyzer = functools.partial(component, "analyzer")
transformer = functools.partial(component, "transformer")
