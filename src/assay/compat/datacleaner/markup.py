"""Reads XML into elements that know their line numbers. Namespaces are dropped, since they differ between versions."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.parsers import expat

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser, ParseError

from assay.documents import MOST_LEVELS, read_small_file
from assay.errors import AssayError, unknown_name


class PlacedError(AssayError):
    """An error that already names its file and line."""


@dataclass(eq=False)
class XmlNode:
    tag: str
    attributes: dict[str, str]
    file: Path
    line: int
    text: str = ""
    children: list["XmlNode"] = field(default_factory=list)

    def all(self, *tags: str) -> list["XmlNode"]:
        """Returns the elements at the end of a path of tags, in which `*` stands for any tag."""
        found = [child for child in self.children if tags[0] in (child.tag, "*")]
        return [node for child in found for node in child.all(*tags[1:])] if tags[1:] else found

    def value(self, tag: str, default: str | None = None) -> str:
        """Returns a child's text. Without a default, a missing child is an error."""
        if found := self.all(tag):
            return found[0].text.strip() or found[0].text.strip("\r\n")  # A separator may be a tab or a space.
        if default is None:
            raise self.error(f"<{self.tag}> needs a <{tag}>.")
        return default

    def flag(self, tag: str, default: bool) -> bool:
        text = self.value(tag, str(default)).lower()
        if text not in ("true", "false", "1", "0"):
            raise self.error(f"<{tag}> takes true or false.")
        return text in ("true", "1")

    def attribute(self, name: str) -> str:
        if name not in self.attributes:
            raise self.error(f"<{self.tag}> needs the attribute {name!r}.")
        return self.attributes[name]

    def allow(self, *tags: str) -> None:
        """Refuses any child with another tag, so that no setting is silently ignored."""
        for child in self.children:
            if child.tag not in tags:
                raise child.error(unknown_name("supported element", child.tag, tags, where=f"<{self.tag}>"))

    def error(self, message: object) -> PlacedError:
        return PlacedError(f"{self.file}, line {self.line}: {message}")

    @contextlib.contextmanager
    def blaming(self) -> Iterator[None]:
        """Makes the errors of a `with` block name this element's file and line."""
        try:
            yield
        except PlacedError:
            raise
        except AssayError as error:
            raise self.error(error) from None


class _Builder:
    def __init__(self, file: Path) -> None:
        self.open = [XmlNode("", {}, file, 1)]
        self._texts: list[list[str]] = []
        self.parser = DefusedXMLParser(target=self)

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        node = XmlNode(tag.rpartition("}")[2], attributes, self.open[0].file, self.parser.parser.CurrentLineNumber)
        if len(self.open) > MOST_LEVELS:
            raise node.error(f"This is nested more than {MOST_LEVELS} levels deep.")
        self.open[-1].children.append(node)
        self.open.append(node)
        self._texts.append([])

    def data(self, text: str) -> None:
        self._texts[-1].append(text)

    def end(self, tag: str) -> None:
        self.open.pop().text = "".join(self._texts.pop())


def read_xml(path: Path, root: str) -> XmlNode:
    builder = _Builder(path)
    try:
        builder.parser.feed(read_small_file(path).lstrip())
        builder.parser.close()
    except DefusedXmlException:
        raise AssayError(f"{path} declares an XML entity, which is not allowed. Write its text in its place.") from None
    except ParseError as error:
        problem = expat.ErrorString(error.code)
        raise AssayError(f"{path}, line {error.position[0]}: This is not valid XML: {problem}.") from None
    except (LookupError, ValueError):
        raise AssayError(f"{path} is in an encoding that cannot be read. Save it as UTF-8.") from None
    (node,) = builder.open[0].children
    if node.tag != root:
        raise node.error(f"The file starts with <{node.tag}>, and not with <{root}>. Is it the right one?")
    return node
