"""Translates between the vendor's names and a project's tables.

A table is `[host.]database.schema.table`, and a file is `host:connection:folder:file`. A column's name may follow, and
`*` stands for any part.
"""

import glob
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path, PurePath
from typing import NamedTuple
from urllib.parse import unquote, urlsplit
from xml.etree.ElementTree import Element

from assay.compat.information_analyzer.markup import element
from assay.compat.information_analyzer.table_list import UNREGISTERED, is_file_name
from assay.errors import AssayError
from assay.sources.databases.kinds import kind_of_url
from assay.workspace.connect import every
from assay.workspace.interface import Workspace
from assay.workspace.tables.model import Source, TableRef

ALL = "*"
_MOST_SEPARATORS = 20
"""A name is split at no more dots or colons than this, since every way to split it is tried."""
_MOST_SOURCES_NAMED = 20


class FoundColumn(NamedTuple):
    table: TableRef
    column: str
    """A column's name, or `ALL`."""


@dataclass(frozen=True)
class _Reading:
    """One way to split a name, whose parts may hold dots themselves."""

    source: Source
    container: str
    """A schema, or a folder inside the source."""
    table: str
    column: str


class _Tables:
    """Some tables of a source, which can be found by their schema or folder and their name, in any letter case."""

    def __init__(self, source: Source, names: Iterable[str]) -> None:
        self.places = {name: _place(source, name) for name in names}
        self._by_table = defaultdict(list)
        for name, (_, table) in self.places.items():
            self._by_table[table.casefold()].append(name)

    def matching(self, reading: _Reading) -> list[str]:
        """Returns the tables that fit a reading. One that is spelt exactly so wins over the others."""
        named = self.places if reading.table == ALL else self._by_table.get(reading.table.casefold(), [])
        found = [name for name in named if _fits(reading.container, self.places[name][0])]
        return [name for name in found if self.places[name] == (reading.container, reading.table)] or found


class Catalog:
    """The tables of a project, together with those that the current request will add to it."""

    def __init__(self, workspace: Workspace, project: str, *, is_new: bool = False, may_define: bool = False) -> None:
        """With `may_define`, errors suggest listing an unknown table in the XML's `DataSources`."""
        self._may_define = may_define
        self._workspace = workspace
        self.project = project
        self._is_new = is_new
        self._sources = {source.name: source for source in every(workspace.list_sources, "name")}
        self._offered: dict[str, _Tables] = {}
        self._registered: dict[str, _Tables] = {}
        self._added: dict[str, dict[str, None]] = defaultdict(dict)

    def all(self) -> list[TableRef]:
        return self._workspace.project_tables(self.project)

    def tables(self, name: str) -> list[TableRef]:
        return [table for table, _ in self.find(name, has_column=False)]

    def find(self, name: str, *, has_column: bool) -> list[FoundColumn]:
        """Returns the registered tables that a name stands for, and fails if there is none."""
        readings = self._readings(name, has_column)
        if len(readings) == 1 and (table := self._as_spelt(readings[0])):
            return [FoundColumn(table, readings[0].column)]
        found = self._matches(name, [(each, self._registered_in(each.source)) for each in readings])
        if not found:
            remedy = "list it in the XML's DataSources" if self._may_define else "use `assay project register`"
            raise AssayError(f"{name} {UNREGISTERED} {self.project!r}. Check the name, or {remedy}.")
        return found

    def add(self, name: str, *, has_column: bool = False) -> None:
        """Treats the tables that a name stands for as registered. The workspace learns of them only in `save`."""
        offered = [(each, self._offered_by(each.source)) for each in self._readings(name, has_column)]
        found = self._matches(name, offered)
        if not found:
            reading, tables = offered[0]
            asked = self._full_name(reading.source, reading.container, reading.table)
            names = [self._full_name(reading.source, *place) for place in tables.places.values()]
            known = {each.casefold(): each for each in names}
            nearest = get_close_matches(asked.casefold(), known, 1)
            advice = f"Did you mean {known[nearest[0]]}?" if nearest else "`assay source test` lists its tables."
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
        """Returns the options by which a `references` rule names the table."""
        if self.is_file(table):
            return {"source": f"{table.source}/{table.table}"}
        return {"source": table.source, "table": table.table}

    def data_sources(self, filled: Iterable[tuple[TableRef, Element]]) -> Element:
        """Returns a reply's `DataSources`: each table's content, inside its source and its schema or folder."""
        nested: dict[Source, dict[str, list[Element]]] = defaultdict(lambda: defaultdict(list))
        for table, content in filled:
            source = self._sources[table.source]
            container, name = _place(source, table.table)
            named = element("FileName" if source.kind == "folder" else "Table", *content, name=name, **content.attrib)
            nested[source][container].append(named)
        root = element("DataSources")
        for source, containers in nested.items():
            outer = element("DataSource", host=source.host or None, name=source.name)
            root.append(outer)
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
        if has_column:
            form += ":column" if kind == "folder" else ".column"
        known = "; ".join(_described(source) for source in sources[:_MOST_SOURCES_NAMED]) or "none"
        raise AssayError(
            f"{name} names nothing in a registered {kind}. Write {form}, with a source's host and name, which "
            f"`assay source add` and `assay source set` give it. Registered: {known}."
        )

    def _matches(self, name: str, readings: list[tuple[_Reading, _Tables]]) -> list[FoundColumn]:
        found: dict[object, FoundColumn] = {}
        for reading, tables in readings:
            source = reading.source
            for table in tables.matching(reading):
                # Registered folders may overlap, and a file is still one file.
                identity = PurePath(source.location, table) if source.kind == "folder" else (source.name, table)
                found.setdefault(identity, FoundColumn(TableRef(source.name, table), reading.column))
        if len(found) > 1 and ALL not in name[:-1] and all(reading.table != ALL for reading, _ in readings):
            first, second, *_ = (self.name_of(table) for table, _ in found.values())
            raise AssayError(f"{name} could be {first} or {second}. Write it as one of them is spelt.")
        return list(found.values())

    def _as_spelt(self, reading: _Reading) -> TableRef | None:
        """Looks a table up by its exact name, so that each request of a batch need not list thousands of tables."""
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
    """Returns the schema whose tables Assay names without it. In MySQL that is the database in the URL."""
    kind = kind_of_url(source.location)
    if kind is None:  # The location is the path of a SQLite or DuckDB file.
        return "main"
    return kind.default_schema or unquote(urlsplit(source.location).path.lstrip("/"))


def _place(source: Source, name: str) -> tuple[str, str]:
    """Splits Assay's name of a table into its schema or folder, and its own name."""
    if source.kind == "folder":
        folder, _, file = name.rpartition("/")
        return folder or ".", file
    kind = kind_of_url(source.location)
    schema, dot, table = name.partition(".")
    if dot and (kind is None or kind.has_schemas):
        return schema, table
    return _default_schema(source), name


def _after(name: str, part: str) -> Iterator[str]:
    """Yields the rest of the name, if it starts with this part or with `*`."""
    for start in (f"{part}.", f"{ALL}."):
        if name[: len(start)].casefold() == start.casefold():
            yield name[len(start) :]


def _as_table(source: Source, name: str, has_column: bool) -> Iterator[_Reading]:
    for hostless in (name, *_after(name, source.host)):
        for inside in _after(hostless, source.name):
            schema, *parts = inside.split(".", _MOST_SEPARATORS)
            if has_column:
                for cut in range(1, len(parts)):
                    yield _Reading(source, schema, ".".join(parts[:cut]), ".".join(parts[cut:]) or ALL)
            elif parts:
                yield _Reading(source, schema, ".".join(parts), ALL)


def _as_file(source: Source, name: str, has_column: bool) -> Iterator[_Reading]:
    host, connection, rest = name.split(":", 2)
    if not (_fits(host, source.host) and _fits(connection, source.name)) or "\0" in rest:
        return
    parts = rest.split(":", _MOST_SEPARATORS)
    root = os.path.realpath(source.location)
    for start in range(1, len(parts)):
        folder = Path(os.path.realpath(Path(root, ":".join(parts[:start]))))
        if folder.is_relative_to(root):
            for end in range(start + 1, len(parts)) if has_column else [len(parts)]:
                inside = folder.relative_to(root).as_posix()
                yield _Reading(source, inside, ":".join(parts[start:end]), ":".join(parts[end:]) or ALL)
