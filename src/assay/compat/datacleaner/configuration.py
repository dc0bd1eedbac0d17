"""Reads conf.xml, which names the datastores and the reference data."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from assay.compat.datacleaner.datastores import Datastore
from assay.compat.datacleaner.markup import XmlNode, read_xml
from assay.compat.java_properties import property_lines, unescaped
from assay.documents import read_small_file
from assay.errors import AssayError, unknown_name
from assay.sources import ReadContext

_CATALOGS = {
    "datastore": ("datastore-catalog",),
    "dictionary": ("reference-data-catalog", "dictionaries"),
    "synonym catalog": ("reference-data-catalog", "synonym-catalogs"),
    "string pattern": ("reference-data-catalog", "string-patterns"),
}
_PROPERTY_LINE = re.compile(r"\s*((?:\\.|[^\s=:\\#!])(?:\\.|[^\s=:\\])*)\s*[=:]?\s*(.*)")


def home() -> Path:
    return Path(os.environ.get("DATACLEANER_HOME", "")).expanduser().absolute()


def argument_path(path: Path) -> Path:
    """Finds a file that the command line names: in the working directory, or else in DATACLEANER_HOME."""
    return home() / path if not path.exists() and (home() / path).exists() else path


def resource_path(text: str) -> Path:
    """Resolves a path in a job or configuration. `file://a/b.csv` is relative, and `file:///a/b.csv` is absolute."""
    if scheme := re.match(r"(?!file:)(\w{2,})://", text):
        raise AssayError(f"{scheme[0]} addresses are not supported. Copy the file to this machine.")
    name = text.removeprefix("file://")
    path = home() / name
    may_be_encoded = text.startswith("file://") and not path.parent.exists()
    return home() / unquote(name) if may_be_encoded else path


class Configuration:
    """The entries of conf.xml, with the settings of a `-properties` file applied to them."""

    def __init__(self, file: Path, properties: Path | None, context: ReadContext) -> None:
        self._root = read_xml(argument_path(file), "configuration")
        self._context = context
        self._datastores: dict[str, Datastore] = {}
        if properties:
            for key, value in _read_properties(argument_path(properties)).items():
                self._override(key, value)

    def names(self, kind: str) -> list[str]:
        return sorted(self._entries(kind))

    def entry(self, kind: str, name: str) -> XmlNode:
        entries = self._entries(kind)
        if name not in entries:
            raise unknown_name(kind, name, entries, where=self._root.file.name)
        return entries[name]

    def datastore(self, name: str) -> Datastore:
        if name not in self._datastores:
            node = self.entry("datastore", name)
            self._datastores[name] = Datastore(node, self._context, resource_path, self.datastore)
        return self._datastores[name]

    def _entries(self, kind: str) -> dict[str, XmlNode]:
        return {
            node.attributes["name"]: node for node in self._root.all(*_CATALOGS[kind], "*") if "name" in node.attributes
        }

    def _override(self, key: str, value: str) -> None:
        """Applies a setting such as `datastoreCatalog.myFile.separatorChar`. Other keys are only for Java."""
        owner, _, setting = key.rpartition(".")
        for kind, catalog in _CATALOGS.items():
            prefix = ".".join(catalog).replace("-", "") + "."
            if owner.lower().startswith(prefix):
                name = owner[len(prefix) :]
                node = self.entry(kind, next((own for own in self.names(kind) if _plain(own) == _plain(name)), name))
                tag = re.sub("(?<=[a-z])(?=[A-Z])", "-", setting).lower()
                node.children.insert(0, XmlNode(tag, {}, node.file, node.line, value))


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _read_properties(path: Path) -> dict[str, str]:
    entries = (_PROPERTY_LINE.fullmatch(line) for _, line in property_lines(read_small_file(path), path))
    return {_unescaped(found[1]): _unescaped(found[2]) for found in entries if found}


def _unescaped(text: str) -> str:
    return unescaped(text, lambda char: {"t": "\t", "n": "\n", "r": "\r"}.get(char, char))
