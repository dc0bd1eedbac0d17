"""The steps that jobs can use. Other packages add theirs in the entry point group `assay.steps`."""

import functools
import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass

from assay.errors import AssayError, unknown_name
from assay.jobs.step import Step

GROUPS = {"io": "Read and write", "transform": "Transform", "filter": "Filter", "analyse": "Analyse"}


@dataclass(frozen=True)
class Component:
    name: str
    group: str
    load: Callable[[], type[Step]]
    """A job imports only the steps that it uses."""


@functools.cache
def _built_in() -> dict[str, Component]:
    components = {}
    for package, group in GROUPS.items():
        folder = importlib.import_module(f"assay.jobs.steps.{package}")
        for module in pkgutil.iter_modules(folder.__path__):
            name, path = module.name.replace("_", "-"), f"{folder.__name__}.{module.name}"
            class_name = module.name.title().replace("_", "")
            components[name] = Component(name, group, functools.partial(pkgutil.resolve_name, f"{path}:{class_name}"))
    return components


def components() -> dict[str, Component]:
    from importlib.metadata import entry_points

    added = {
        entry.name: Component(entry.name, "From other packages", entry.load)
        for entry in entry_points(group="assay.steps")
    }
    return _built_in() | {name: component for name, component in added.items() if name not in _built_in()}


def find_step(use: str) -> type[Step]:
    component = _built_in().get(use) or components().get(use)
    if component is None:
        raise unknown_name("step", use, components())
    try:
        return component.load()
    except (ImportError, AttributeError) as error:
        raise AssayError(f"The package that adds the step {use!r} cannot be loaded: {error}") from None
