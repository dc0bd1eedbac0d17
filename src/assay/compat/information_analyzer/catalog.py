"""The vendor's names for tables, files and columns, and the tables of a project that they stand for."""

import glob
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path, PurePath
from urllib.parse import unquote, urlsplit
from xml.etree.ElementTree import Element

from assay.compat.information_analyzer.markup import element
from assay.compat.information_analyzer.table_list import UNREGISTERED, is_file_name
from assay.errors import AssayError
from assay.workspace.connect import every
from assay.workspace.interface import Workspace
from assay.workspace.tables.model import Source, TableRef

ALL = "*"
Match = tuple[TableRef, str]
"""A table, and one of its columns or `ALL`."""


@dataclass(frozen=True)
class _Reading:
    """One way to split a name, whose parts may hold dots themselves."""

    source: Source
    container: str
    """A schema, or a folder inside the source."""
    table: str
    column: str


class _Tables:
    """Some of a source's tables, found by their two names in any case."""

    def __init__(self, source: Source, names: Iterable[str]) -> None:
        self.places = {name: _place(source, name) for name in names}
        self._by_table = defaultdict(list)
        for name, (_, table) in self.places.items():
            self._by_table[table.casefold()].append(name)

    def matching(self, reading: _Reading) -> list[str]:
        named = self.places if reading.table == ALL else self._by_table.get(reading.table.casefold(), [])
        found = [name for name in named if _fits(reading.container, self.places[name][0])]
        return [name for name in found if self.places[name] == (reading.container, reading.table)] or found


class Catalog:
    """A project's tables, with those that the request at hand will add to it."""

    def __init__(self, workspace: Workspace, project: str, *, is_new: bool = False, may_define: bool = False) -> None:
        """`may_define` says that the request's XML could have `DataSources`."""
        self._may_define = may_define
        self._workspace, self.project, self._is_new = workspace, project, is_new
        self._sources = {source.name: source for source in every(workspace.list_sources, "name")}
        self._offered: dict[str, _Tables] = {}
        self._registered: dict[str, _Tables] = {}
        self._added: dict[str, dict[str, None]] = defaultdict(dict)

    def all(self) -> list[TableRef]:
        return self._workspace.project_tables(self.project)

    def tables(self, name: str) -> list[TableRef]:
        return [table for table, _ in self.find(name, has_column=False)]

    def find(self, name: str, *, has_column: bool) -> list[Match]:
        readings = self._readings(name, has_column)
        if len(readings) == 1 and (table := self._as_spelt(readings[0])):
            return [(table, readings[0].column)]
        found = self._matches(name, [(each, self._registered_in(each.source)) for each in readings])
        if not found:
            remedy = "list it in the XML's DataSources" if self._may_define else "use `assay project register`"
            raise AssayError(f"{name} {UNREGISTERED} {self.project!r}. Check the name, or {remedy}.")
        return found

    def add(self, name: str, *, has_column: bool = False) -> None:
        """Counts the tables as registered from now on. `save` makes them so."""
        offered = [(each, self._offered_by(each.source)) for each in self._readings(name, has_column)]
        if not (found := self._matches(name, offered)):
            reading, tables = offered[0]
            asked = self._full_name(reading.source, reading.container, reading.table)
            known = {self._full_name(reading.source, *at).casefold(): at for at in tables.places.values()}
            nearest = [
                self._full_name(reading.source, *known[each]) for each in get_close_matches(asked.casefold(), known, 1)
            ]
            advice = f"Did you mean {nearest[0]}?" if nearest else "`assay source test` lists its tables."
            raise AssayError(f"{name} names no table of the source {reading.source.name!r}. {advice}")
        for table, _ in found:
            self._added[table.source][table.table] = None
            self._registered.pop(table.source, None)

    def save(self) -> None:
        for source, names in self._added.items():
            self._workspace.register_tables(self.project, source, [glob.escape(name) for name in names])

    def is_file(self, table: TableRef) -> bool:
        return self._source(table).kind == "folder"

    def name_of(self, table: TableRef, column: str | None = None) -> str:
        name = self._full_name(self._source(table), *_place(self._source(table), table.table))
        return name if column is None else f"{name}{':' if self.is_file(table) else '.'}{column}"

    def _source(self, table: TableRef) -> Source:
        if table.source not in self._sources:
            raise AssayError(f"The source {table.source!r} has been removed. Run the analysis again without it.")
        return self._sources[table.source]

    def locate(self, table: TableRef) -> dict[str, str]:
        """As a `references` rule names it."""
        if self.is_file(table):
            return {"source": f"{table.source}/{table.table}"}
        return {"source": table.source, "table": table.table}

    def data_sources(self, filled: Iterable[tuple[TableRef, Element]]) -> Element:
        """Names each element after its table, and nests it in its source and its schema or folder."""
        nested: dict[Source, dict[str, list[Element]]] = defaultdict(lambda: defaultdict(list))
        for table, content in filled:
            source = self._sources[table.source]
            container, name = _place(source, table.table)
            named = element("FileName" if source.kind == "folder" else "Table", *content, name=name, **content.attrib)
            nested[source][container].append(named)
        root = element("DataSources")
        for source, containers in nested.items():
            root.append(outer := element("DataSource", host=source.host or None, name=source.name))
            for container, tables in containers.items():
                if source.kind == "folder":
                    outer.append(element("FileFolder", *tables, name=PurePath(source.location, container)))
                else:
                    outer.append(element("Schema", *tables, name=container))
        return root

    @staticmethod
    def _full_name(source: Source, container: str, table: str) -> str:
        if source.kind == "folder":
            return f"{source.host or ALL}:{source.name}:{PurePath(source.location, container)}:{table}"
        return ".".join(filter(None, [source.host, source.name, container, table]))

    def _readings(self, name: str, has_column: bool) -> list[_Reading]:
        kind, read = ("folder", _as_file) if is_file_name(name) else ("database", _as_table)
        sources = [source for source in self._sources.values() if source.kind == kind]
        if readings := [reading for source in sources for reading in read(source, name, has_column)]:
            return readings
        form = "host:connection:folder:file" if kind == "folder" else "[host.]database.schema.table"
        form += (":column" if kind == "folder" else ".column") * has_column
        known = "; ".join(_described(source) for source in sources[:20]) or "none"
        raise AssayError(
            f"{name} names nothing in a registered {kind}. Write {form}, with a source's host and name, which "
            f"`assay source add` and `assay source set` give it. Registered: {known}."
        )

    def _matches(self, name: str, readings: list[tuple[_Reading, _Tables]]) -> list[Match]:
        found: dict[object, Match] = {}
        for reading, tables in readings:
            source = reading.source
            for table in tables.matching(reading):
                # Registered folders may overlap, and a file is still one file.
                identity = PurePath(source.location, table) if source.kind == "folder" else (source.name, table)
                found.setdefault(identity, (TableRef(source.name, table), reading.column))
        if len(found) > 1 and ALL not in name[:-1] and all(reading.table != ALL for reading, _ in readings):
            first, second, *_ = (self.name_of(table) for table, _ in found.values())
            raise AssayError(f"{name} could be {first} or {second}. Write it as one of them is spelt.")
        return list(found.values())

    def _as_spelt(self, reading: _Reading) -> TableRef | None:
        """A batch's requests spell their names exactly, and must not each list a project of thousands."""
        if self._is_new or reading.source.name in self._registered or ALL in (reading.container, reading.table):
            return None
        if reading.source.kind == "folder":
            name = PurePath(reading.container, reading.table).as_posix()
        else:
            name = f"{reading.container}.{reading.table}".removeprefix(f"{_default_schema(reading.source)}.")
        table = TableRef(reading.source.name, name)
        is_same = _place(reading.source, name) == (reading.container, reading.table)
        return table if is_same and self._workspace.project_tables(self.project, table.source, name) else None

    def _registered_in(self, source: Source) -> _Tables:
        if source.name not in self._registered:
            stored = [] if self._is_new else self._workspace.project_tables(self.project, source.name)
            names = [*(table.table for table in stored), *self._added.get(source.name, ())]
            self._registered[source.name] = _Tables(source, names)
        return self._registered[source.name]

    def _offered_by(self, source: Source) -> _Tables:
        if source.name not in self._offered:
            self._offered[source.name] = _Tables(source, self._workspace.source_tables(source.name))
        return self._offered[source.name]


def _described(source: Source) -> str:
    folder = f", which is the folder {source.location}" if source.kind == "folder" else ""
    return f"{source.name} on {source.host or 'no host'}{folder}"


def _fits(part: str, name: str) -> bool:
    return part == ALL or part.casefold() == name.casefold()


def _default_schema(source: Source) -> str:
    """Assay names its tables without it."""
    if source.location.lower().startswith(("mysql", "mariadb")):
        return unquote(urlsplit(source.location).path.lstrip("/"))
    return "public" if source.location.lower().startswith("postgres") else "main"


def _place(source: Source, name: str) -> tuple[str, str]:
    if source.kind == "folder":
        folder, _, file = name.rpartition("/")
        return folder or ".", file
    schema, dot, table = name.partition(".")
    return (
        (schema, table) if dot and not source.location.lower().startswith("sqlite") else (_default_schema(source), name)
    )


def _after(name: str, part: str) -> Iterator[str]:
    for start in (f"{part}.", f"{ALL}."):
        if name[: len(start)].casefold() == start.casefold():
            yield name[len(start) :]


def _as_table(source: Source, name: str, has_column: bool) -> Iterator[_Reading]:
    for hostless in (name, *_after(name, source.host)):
        for inside in _after(hostless, source.name):
            schema, *parts = inside.split(".", 20)
            for cut in range(1, len(parts) + (not has_column)):
                if has_column or cut == len(parts):
                    yield _Reading(source, schema, ".".join(parts[:cut]), ".".join(parts[cut:]) or ALL)


def _as_file(source: Source, name: str, has_column: bool) -> Iterator[_Reading]:
    host, connection, rest = name.split(":", 2)
    if not (_fits(host, source.host) and _fits(connection, source.name)) or "\0" in rest:
        return
    parts, root = rest.split(":", 20), os.path.realpath(source.location)
    for start in range(1, len(parts)):
        folder = Path(os.path.realpath(Path(root, ":".join(parts[:start]))))
        if folder.is_relative_to(root):
            for end in range(start + 1, len(parts)) if has_column else [len(parts)]:
                inside = folder.relative_to(root).as_posix()
                yield _Reading(source, inside, ":".join(parts[start:end]), ":".join(parts[end:]) or ALL)
