"""XML that is changed and written again with its own prefixes.

ElementTree renames prefixes and drops the declarations that no tag uses. Excel refuses the result, since its files name
prefixes in attribute values too.
"""

import re
from dataclasses import dataclass, field
from xml.parsers import expat

DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
_IN_TEXT = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"})
_IN_ATTRIBUTES = _IN_TEXT | str.maketrans({'"': "&quot;", "\n": "&#10;", "\t": "&#9;"})
_NEEDS_CODE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_CODE = re.compile(r"_x([0-9A-Fa-f]{4})_")


@dataclass(slots=True, eq=False)
class Node:
    """An element. Methods take names without a prefix, and a new child gets the prefix of its parent."""

    tag: str
    attributes: dict[str, str] = field(default_factory=dict)
    content: list["Node | str"] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.tag.rpartition(":")[2]

    @property
    def text(self) -> str:
        return "".join(each for each in self.content if isinstance(each, str))

    def get(self, attribute: str, default: str = "") -> str:
        return self.attributes.get(attribute, default)

    def all(self, *path: str) -> list["Node"]:
        """Lists the children with a name, or with several names their children in turn."""
        found = [self]
        for name in path:
            found = [each for node in found for each in node.content if isinstance(each, Node) and each.name == name]
        return found

    def first(self, *path: str) -> "Node | None":
        return next(iter(self.all(*path)), None)

    def new(self, name: str, /, **attributes: object) -> "Node":
        return Node(self.tag.removesuffix(self.name) + name, {key: str(each) for key, each in attributes.items()})

    def add(self, name: str, /, **attributes: object) -> "Node":
        child = self.new(name, **attributes)
        self.content.append(child)
        return child

    def child(self, name: str, after: tuple[str, ...] = ()) -> "Node":
        """Finds a child, or else adds it behind those that the schema puts before it."""
        if found := self.first(name):
            return found
        earlier = [at for at, each in enumerate(self.content) if isinstance(each, Node) and each.name in after]
        child = self.new(name)
        self.content.insert(max(earlier, default=-1) + 1, child)
        return child

    def add_text(self, text: str) -> None:
        """Adds a `t`, the element that holds the text of a cell or a note."""
        self.add("t", **{"xml:space": "preserve"}).content.append(coded(text))

    def copy(self) -> "Node":
        """The copy has attributes of its own, and shares its children."""
        return Node(self.tag, dict(self.attributes), list(self.content))

    def inner_xml(self) -> str:
        return "".join(escaped(each) if isinstance(each, str) else each.xml() for each in self.content)

    def xml(self) -> str:
        attributes = "".join(f' {key}="{attribute_value(value)}"' for key, value in self.attributes.items())
        if not self.content:
            return f"<{self.tag}{attributes}/>"
        return f"<{self.tag}{attributes}>{self.inner_xml()}</{self.tag}>"


def parse(xml: bytes) -> Node:
    """Returns the root. Prefixes need no declaration, so a piece of a document can be parsed too."""
    document = Node("")
    open_nodes = [document]

    def start(tag: str, attributes: dict[str, str]) -> None:
        node = Node(tag, attributes)
        open_nodes[-1].content.append(node)
        open_nodes.append(node)

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: open_nodes.pop()
    parser.CharacterDataHandler = lambda text: open_nodes[-1].content.append(text)
    parser.Parse(xml, True)
    return next(each for each in document.content if isinstance(each, Node))


def escaped(text: str) -> str:
    return text.translate(_IN_TEXT)


def attribute_value(text: str) -> str:
    return text.translate(_IN_ATTRIBUTES)


def coded(text: str) -> str:
    """Writes the characters that XML cannot hold as a workbook does, such as `_x0007_`."""
    return _NEEDS_CODE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def uncoded(text: str) -> str:
    return _CODE.sub(lambda found: chr(int(found[1], 16)), text)
