"""Finds the class of a step by the name that a job gives in `use`.

A built-in step is found by its file: `look-up` is the class `LookUpStep` in `steps/transform/look_up.py`. Other
packages add their steps in the entry point group `assay.steps`, under any class name.
"""

import functools
import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass

from assay.errors import AssayError, unknown_name
from assay.jobs.step import Step

_GROUPS = {"io": "Read and write", "transform": "Transform", "filter": "Filter", "analyse": "Analyse"}


@dataclass(frozen=True)
class RegisteredStep:
    group: str
    """The heading under which the manual lists the step."""
    load: Callable[[], type[Step]]
    """Imports the step's class. This waits until it is needed, so that a job imports only the steps that it uses."""


@functools.cache
def _built_in() -> dict[str, RegisteredStep]:
    steps = {}
    for package, group in _GROUPS.items():
        folder = importlib.import_module(f"assay.jobs.steps.{package}")
        for module in pkgutil.iter_modules(folder.__path__):
            class_name = module.name.title().replace("_", "") + "Step"
            load = functools.partial(pkgutil.resolve_name, f"{folder.__name__}.{module.name}:{class_name}")
            steps[module.name.replace("_", "-")] = RegisteredStep(group, load)
    return steps


def components() -> dict[str, RegisteredStep]:
    """Returns all steps by name. Another package cannot replace a built-in step."""
    from importlib.metadata import entry_points

    steps = dict(_built_in())
    for entry in entry_points(group="assay.steps"):
        steps.setdefault(entry.name, RegisteredStep("From other packages", entry.load))
    return steps


def find_step(use: str) -> type[Step]:
    registered = _built_in().get(use) or components().get(use)
    if registered is None:
        raise unknown_name("step", use, components())
    try:
        return registered.load()
    except (ImportError, AttributeError) as error:
        raise AssayError(f"The package that adds the step {use!r} cannot be loaded: {error}") from None
