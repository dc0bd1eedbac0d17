"""Finds the components that can be translated. `-list` and the manual are written from the same list."""

# Importing these modules defines their components.
from assay.compat.datacleaner import analyzers, combiners, conversions, filters, transformers, writers  # noqa: F401
from assay.compat.datacleaner.component import DEFINED, Component
from assay.errors import AssayError, unknown_name


def components() -> list[Component]:
    return [DEFINED[name] for name in sorted(DEFINED, key=str.casefold)]


def find_component(name: str) -> Component:
    """Finds a component by its name or an alias, in any letter case."""
    known = {own.casefold(): each for each in components() for own in (each.name, *each.aliases)}
    if found := known.get(name.strip().casefold()):
        return found
    _, _, hint = str(unknown_name("component", name, DEFINED)).rpartition(". ")
    suggestion = f"{hint} " if hint.endswith("?") else ""
    raise AssayError(
        f"The component {name!r} is not supported. {suggestion}"
        "-list ANALYZERS, TRANSFORMERS and FILTERS show those that are."
    )
