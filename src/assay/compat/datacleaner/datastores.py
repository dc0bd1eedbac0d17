"""Translates datastores into read steps. A datastore is opened only if it is used, to list its tables and columns."""

import functools
import itertools
import re
import string
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pyarrow as pa

from assay.compat.datacleaner.jdbc import database_url
from assay.compat.datacleaner.markup import XmlNode
from assay.compat.datacleaner.plan import DatastoreUrl
from assay.compat.datacleaner.properties import character
from assay.documents import Document, MistakeError
from assay.errors import AssayError, unknown_name
from assay.jobs.flow import Flow
from assay.jobs.host import LocalHost
from assay.jobs.registry import find_step
from assay.jobs.step import MAIN
from assay.jobs.wiring import JobContext, Wiring
from assay.sources import ReadContext, find_all
from assay.sources.databases.kinds import kind_of_url

_TEXT_FILE = ("filename", "encoding", "header-line-number", "fail-on-inconsistencies", "custom-column-names")
_ELEMENTS = {
    "csv-datastore": (*_TEXT_FILE, "separator-char", "quote-char", "escape-char", "multiline-values"),
    "fixed-width-datastore": (*_TEXT_FILE, "width-specification", "skip-ebcdic-header", "eol-present"),
    "excel-datastore": ("filename", "custom-column-names"),
    "json-datastore": ("filename",),
    "jdbc-datastore": ("url", "driver", "username", "password", "multiple-connections", "table-types", "catalog-name"),
    "composite-datastore": ("datastore-name",),
}


@dataclass(eq=False)
class SourceTable:
    schema: str
    name: str
    options: dict[str, Any]
    """The options of the step that reads it."""
    context: ReadContext
    alias: str = ""

    @functools.cached_property
    def fields(self) -> pa.Schema:
        """The table's columns. Reading them settles the options `exact_layout` and `names`."""
        source = self.options["source"]
        options = {key: value for key, value in self.options.items() if value is not None}
        options["source"] = source.private if isinstance(source, DatastoreUrl) else str(source)
        try:
            fields = _columns_read(options, self.context)
        except AssayError:
            if "table" not in options or not self.options.pop("exact_layout", False):
                raise
            return self.fields  # The sheet may start below its first row, so try again and let its header be detected.
        if options.get("header", True) or "names" in options:
            return fields
        self.options["names"] = list(itertools.islice(_letters(), len(fields)))
        return fields.empty_table().rename_columns(self.options["names"]).schema

    def is_named(self, path: str) -> bool:
        """Tells whether the path ends in this table's name. Any schema fits, since a file's folder may have moved."""
        return any(f".{path}".casefold().endswith(f".{name}".casefold()) for name in (self.name, self.alias) if name)

    def find(self, name: str) -> str | None:
        wanted = re.escape(name.strip()) or r"column_\d+"  # Assay calls a nameless column `column_3`, say.
        return next((own for own in self.fields.names if re.fullmatch(wanted, own, re.IGNORECASE)), None)

    def column(self, name: str) -> str:
        if (found := self.find(name)) is None:
            raise unknown_name("column", name, self.fields.names, where=self.name)
        return found


@dataclass
class Datastore:
    node: XmlNode
    context: ReadContext
    path: Callable[[str], Path]
    """Resolves a path that the configuration gives."""
    other: Callable[[str], "Datastore"]
    """Finds another datastore by name, for a composite one."""
    _is_opening: bool = False

    @functools.cached_property
    def tables(self) -> list[SourceTable]:
        node = self.node
        with node.blaming():
            if node.tag not in _ELEMENTS:
                raise AssayError(f"A <{node.tag}> is not supported. These are: {', '.join(_ELEMENTS)}.")
            node.allow(*_ELEMENTS[node.tag], "metadata-properties")
            if node.tag == "composite-datastore":
                return self._members()
            return self._database() if node.tag == "jdbc-datastore" else self._file()

    def table(self, name: str, schema: str | None = None) -> SourceTable:
        """Finds a table. If several fit, one that is named with its schema wins, and then the longest name."""
        tables = self.tables_in(schema)
        named = [table for table in tables if table.is_named(name)]
        if not named:
            raise unknown_name("table", name, [table.name for table in tables], where=self.node.attribute("name"))
        exact = [table for table in named if f"{table.schema}.{table.name}".casefold() == name.casefold()]
        return max(exact or named, key=lambda table: len(table.name))

    def tables_in(self, schema: str | None) -> list[SourceTable]:
        """Lists a schema's tables. A file, or a database with only one schema, answers to any schema's name."""
        schemas = list(dict.fromkeys(table.schema for table in self.tables))
        if schema is None or len(schemas) == 1:
            return self.tables
        if not (tables := [table for table in self.tables if table.schema.casefold() == schema.casefold()]):
            raise unknown_name("schema", schema, schemas)
        return tables

    def locate(self, path: str) -> tuple[SourceTable, str]:
        """Splits `column`, `table.column` or `schema.table.column` into the table and the column's name.

        Any part may hold dots, so every split is tried. If no table has the column, the likeliest split is returned.
        """
        splits = [(path[: dot.start()], path[dot.end() :]) for dot in re.finditer(r"\.", path)]
        qualified = [(self.table(start), rest) for start, rest in splits if any(t.is_named(start) for t in self.tables)]
        if len(self.tables) == 1:
            candidates = [(self.tables[0], rest) for rest in (path, *(rest for _, rest in splits))]
        else:
            candidates = qualified or [(table, path) for table in self.tables]
        for table, rest in candidates:
            if table.find(rest):
                return table, rest
        if qualified:
            return qualified[-1]
        if len(self.tables) > 1:
            self.table(path.rsplit(".", 1)[0])  # This fails, and suggests the nearest table.
        return candidates[0]

    def _members(self) -> list[SourceTable]:
        if self._is_opening:
            raise AssayError("The composite datastore holds itself.")
        self._is_opening = True
        return [table for name in self.node.all("datastore-name") for table in self.other(name.text.strip()).tables]

    def _file(self) -> list[SourceTable]:
        node = self.node
        file = self.path(node.value("filename"))
        if not file.is_file():
            raise AssayError(f"There is no file {file}. Relative paths start at DATACLEANER_HOME, if it is set.")
        names = [name.text for name in node.all("custom-column-names", "column-name")] or None
        options = {"use": "read", "source": file, "names": names}
        if node.tag == "excel-datastore":
            sheets = [found.alias or found.name for found in find_all([file], self.context)]
            return [
                SourceTable(file.name, name, options | {"table": name, "exact_layout": True}, self.context)
                for name in sheets
            ]
        if node.tag != "json-datastore":
            options |= self._layout()
        options["max_malformed"] = 0 if node.flag("fail-on-inconsistencies", True) else None
        return [SourceTable(file.parent.name, file.name, options, self.context, file.stem)]

    def _database(self) -> list[SourceTable]:
        """Lists a database's tables, with those of its default schema first."""
        node = self.node
        url = database_url(node.value("url"), node.value("username", ""), node.value("password", ""), self.path)
        if node.value("password", "").startswith("enc:"):
            raise AssayError("The password is encoded. Give it in plain text, with -properties or in the environment.")
        kind = kind_of_url(url.public)
        assert kind
        default_schema = kind.default_schema or urlsplit(url.public).path.lstrip("/")
        tables = []
        for found in find_all([url.private], self.context):
            schema, _, name = found.name.rpartition(".") if kind.has_schemas else ("", "", found.name)
            options = {"use": "read", "source": url, "table": found.name}
            tables.append(SourceTable(schema or default_schema, name, options, self.context))
        return sorted(tables, key=lambda table: table.schema != default_schema)

    def _layout(self) -> dict[str, Any]:
        """Returns the read step's options for a CSV or fixed-width file."""
        node = self.node
        header = _whole_number(node.value("header-line-number", "1"), "header-line-number")
        options: dict[str, Any] = {"encoding": encoding_of(node)}
        options |= {"header_row": header} if header > 0 else {"header": False}
        if node.tag == "csv-datastore":
            escape = _character(node, "escape-char", "\\")
            return options | {
                "delimiter": _character(node, "separator-char", ","),
                "quote": _character(node, "quote-char", '"'),
                "escape": escape,
                "keep_lone_escapes": escape != "none" or None,
                "fit_rows": not node.flag("fail-on-inconsistencies", True) or None,
                "exact_layout": True,
            }
        if node.flag("skip-ebcdic-header", False) or not node.flag("eol-present", True):
            raise AssayError("<skip-ebcdic-header> and files without line ends are not supported.")
        widths = [_whole_number(width.text, width.tag) for width in node.all("width-specification", "*")]
        return options | {
            "use": "read-fixed-width",
            "widths": widths[0] if node.all("width-specification", "fixed-value-width") else widths,
            "short_lines": not node.flag("fail-on-inconsistencies", True),
        }


def _columns_read(options: dict[str, Any], context: ReadContext) -> pa.Schema:
    """Returns the columns of a read step, by building it alone. That reads no rows."""
    document = Document(Path("conf.xml"), b"", {"name": "read", **options})
    run = JobContext(document, LocalHost(Path()), context, values=False, show_sensitive=False)
    other_steps: dict[str, Flow] = {}
    wiring = Wiring(run, "read", 1, None, other_steps.__getitem__)
    try:
        with run.sources:
            return document.as_model(find_step(options["use"])).build(wiring)[MAIN].schema
    except MistakeError as mistake:
        raise AssayError(mistake) from None


def encoding_of(node: XmlNode) -> str:
    return node.value("encoding", "") or "UTF-8"


def _character(node: XmlNode, tag: str, default: str) -> str:
    try:
        return character(node.value(tag, default)) or "none"
    except ValueError:
        raise AssayError(f"<{tag}> takes one character, \\t or NOT_A_CHAR.") from None


def _whole_number(text: str, tag: str) -> int:
    if not re.fullmatch(r"\s*-?[0-9]{1,9}\s*", text):
        raise AssayError(f"<{tag}> takes a whole number.")
    return int(text)


def _letters() -> Iterator[str]:
    """Yields A to Z, then AA and so on, as a spreadsheet names its columns."""
    for length in itertools.count(1):
        yield from map("".join, itertools.product(string.ascii_uppercase, repeat=length))
