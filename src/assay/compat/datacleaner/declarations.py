"""Reads what a job file says about one component, and checks it against what that component takes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from assay.compat.datacleaner.component import Component
from assay.compat.datacleaner.markup import XmlNode
from assay.compat.datacleaner.registry import find_component
from assay.errors import AssayError, unknown_name

ANY_ROW = "_any_"
_PLAIN_INPUT = re.compile(r"(input|value|date|country|string)?s? ?(columns?)?", re.IGNORECASE)
"""Matches the names that various versions of DataCleaner have given to a component's main input."""


@dataclass(frozen=True, eq=False)
class Declaration:
    node: XmlNode
    component: Component
    properties: dict[str, Any]
    inputs: dict[str, list[XmlNode]]
    requires: list[str]
    """The ids of the filter outcomes that it requires. A row needs any one of them."""

    @property
    def references(self) -> list[str]:
        return [node.attributes["ref"] for node in self.node.all("input") if "ref" in node.attributes]


def declare(node: XmlNode, variables: Mapping[str, str]) -> Declaration:
    node.allow("descriptor", "metadata-properties", "properties", "input", "output", "outcome", "output-data-stream")
    node.value("descriptor")  # This fails if there is none.
    with node.blaming():
        component = find_component(node.all("descriptor")[0].attribute("ref"))
        requires = [name.strip() for name in node.attributes.get("requires", "").split(" OR ") if name.strip()]
        return Declaration(node, component, _properties(node, component, variables), _inputs(node, component), requires)


def _properties(node: XmlNode, component: Component, variables: Mapping[str, str]) -> dict[str, Any]:
    known = {name.casefold(): each for each in component.properties for name in (each.name, *each.aliases)}
    values = {each.name: each.default for each in component.properties}
    for given in node.all("properties", "property"):
        with given.blaming():
            own = known.get(given.attribute("name").casefold())
            if own is None:
                raise unknown_name("supported property", given.attribute("name"), values, where=repr(component.name))
            value = own.parse(_text(given, variables))
            if value is not None or own.type == "Character":  # A null keeps the default, but switches a character off.
                values[own.name] = value
    for each in component.properties:
        if each.required and values[each.name] in (None, []):
            raise AssayError(f"{component.name!r} needs the property {each.name!r}.")
    return values


def _text(node: XmlNode, variables: Mapping[str, str]) -> str:
    def variable(name: str) -> str:
        if name not in variables:
            raise unknown_name("variable", name, variables)
        return variables[name]

    if "value" in node.attributes:
        return node.attributes["value"]
    if "ref" in node.attributes:
        return variable(node.attributes["ref"])
    if "template" in node.attributes:
        return re.sub(r"\$\{([^}]*)\}", lambda found: variable(found[1]), node.attributes["template"])
    return node.value("value", node.text.strip() or "<null>")


def _inputs(node: XmlNode, component: Component) -> dict[str, list[XmlNode]]:
    inputs: dict[str, list[XmlNode]] = {each.name: [] for each in component.inputs}
    for given in node.all("input"):
        name = given.attributes.get("name", "")
        own = next((own for own in inputs if own.casefold() == name.casefold()), None)
        if own is None and not _PLAIN_INPUT.fullmatch(name):
            raise given.error(unknown_name("supported input", name, inputs, where=repr(component.name)))
        inputs[own or component.inputs[0].name].append(given)
    for each in component.inputs:
        if each.required and not inputs[each.name]:
            raise AssayError(f"{component.name!r} needs an <input> for {each.name!r}.")
        if len(inputs[each.name]) > 1 and not each.many:
            raise AssayError(f"{component.name!r} takes only one <input> for {each.name!r}.")
    return inputs
