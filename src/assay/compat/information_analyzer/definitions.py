"""A project's rule definitions, executable rules and metrics. Each is stored as the XML that defined it."""

import contextlib
import copy
from collections.abc import Iterator
from typing import Literal
from xml.etree.ElementTree import Element, tostring

from assay.compat.information_analyzer.markup import described, element, parse
from assay.errors import AssayError, unknown_name
from assay.workspace.tables.model import Definition

Kind = Literal["rule definition", "executable rule", "metric", "folder"]
_PATHS: dict[Kind, str] = {
    "rule definition": "DataRuleDefinitions/*",
    "executable rule": "DataRuleDefinitions/*/ExecutableRules/*",
    "metric": "Metrics/*",
    "folder": "Folders/*",
}
_PREFIX = "information-analyzer "


@contextlib.contextmanager
def blaming(node: Element) -> Iterator[None]:
    """Makes the errors of a `with` block name this element, unless they do so already."""
    try:
        yield
    except AssayError as error:
        if described(node) in str(error):
            raise
        raise type(error)(f"In {described(node)}: {error}") from None


class Definitions:
    """The definitions by kind and name, in any letter case. An executable rule names its definition in `of`."""

    def __init__(self, stored: list[Definition]) -> None:
        self._nodes: dict[str, dict[str, Element]] = {kind: {} for kind in _PATHS}
        for each in stored:
            if each.kind.startswith(_PREFIX):
                self._nodes[each.kind.removeprefix(_PREFIX)][each.name.casefold()] = parse(each.content["xml"])
        self.changed: list[Definition] = []

    def all(self, kind: Kind) -> list[Element]:
        return list(self._nodes[kind].values())

    def named(self, kind: Kind, name: str) -> Element:
        if (node := self._nodes[kind].get(name.casefold())) is None:
            raise unknown_name(kind, name, (each.attrib["name"] for each in self.all(kind)), where="the project")
        return node

    def affected(self, kind: Kind) -> list[Element]:
        """Lists what `merge` changed and what builds on that. Only these are checked, so old faults block nothing."""
        changed = {(each.kind.removeprefix(_PREFIX), each.name.casefold()) for each in self.changed}
        for key, node in self._nodes["rule definition"].items():
            members = (each.get("ruleName", "").strip().casefold() for each in node.iter("RuleDefinitionReference"))
            if any(("rule definition", member) in changed for member in members):
                changed.add(("rule definition", key))
        return [
            node
            for key, node in self._nodes[kind].items()
            if (kind, key) in changed or ("rule definition", node.get("of", "").casefold()) in changed
        ]

    def merge(self, project: Element, *, may_replace: bool) -> None:
        """Adds the definitions in a project's XML, and notes them in `changed` for the caller to store."""
        owners = {rule: owner for owner in project.iterfind(_PATHS["rule definition"]) for rule in owner.iter()}
        for kind, path in _PATHS.items():
            seen = set()
            for given in project.iterfind(path):
                node = copy.deepcopy(given)
                name = given.attrib["name"]
                node[:] = [child for child in node if child.tag != "ExecutableRules"]
                node.tail = None
                if kind == "rule definition" and len(node.attrib) == 1 and not len(node):
                    self.named(kind, name)  # It is only named here, to add executable rules, so it must exist.
                    continue
                if kind == "executable rule":
                    node.set("of", owners[given].attrib["name"])
                if name.casefold() in seen:
                    raise AssayError(f"The {kind} {name!r} is defined twice. Keep one.")
                seen.add(name.casefold())
                self._put(kind, node, may_replace)

    def _put(self, kind: Kind, node: Element, may_replace: bool) -> None:
        key = node.attrib["name"].casefold()
        if (earlier := self._nodes[kind].get(key)) is not None:
            node.set("name", earlier.attrib["name"])
            if not may_replace and as_text(node) != as_text(earlier):
                raise AssayError(f"The project has another {kind} {node.get('name')!r}. To replace it, use update.")
        self._nodes[kind][key] = node
        self.changed.append(Definition(_PREFIX + kind, node.attrib["name"], {"xml": as_text(node)}))

    def as_xml(self) -> list[Element]:
        """Returns all definitions, in the form that `merge` takes."""
        rules: dict[str, Element] = {}
        for rule in map(copy.deepcopy, self.all("executable rule")):
            rules.setdefault(rule.attrib.pop("of").casefold(), element("ExecutableRules")).append(rule)
        definitions = [
            element(node.tag, *node, rules.get(key), **node.attrib)
            for key, node in self._nodes["rule definition"].items()
        ]
        groups = {"DataRuleDefinitions": definitions, "Metrics": self.all("metric"), "Folders": self.all("folder")}
        return [element(tag, *nodes) for tag, nodes in groups.items() if nodes]


def as_text(node: Element) -> str:
    """Serialises an element without its indentation, so that equal definitions have equal text."""
    for each in node.iter():
        each.text = (each.text or "").strip()
        each.tail = None
    return tostring(node, "unicode").replace("\r", "&#13;")
