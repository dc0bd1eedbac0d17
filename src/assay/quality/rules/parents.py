"""The tables that `references` rules point to."""

import dataclasses
import glob
import os
from collections.abc import Sequence
from pathlib import Path

from assay import reach
from assay.errors import AssayError, unknown_name
from assay.quality.rules.views import Views
from assay.sources import Found, Loaded, ReadContext, ReadOptions, find_all, load, open_rows
from assay.sources.databases.urls import parse_url
from assay.sources.model import ReadLog


def shown_source(source: str) -> str:
    return parse_url(source).shown if "://" in source else source


def locate(source: str, folder: Path | None) -> str:
    """Gives the path or URL of a rule's `source`. Rules that have no `folder` may name only registered sources."""
    if _needs_own_limits(folder):
        return _registered(source)
    folder = folder or Path()
    if registered := reach.readable(source, folder):
        return registered
    if "://" in source:
        reach.current.admit(source)
        return source
    reach.current.admit(path := folder / Path(source).expanduser())
    matches = map(Path, glob.iglob(str(path), recursive=True))  # noqa: PTH207
    if not path.exists() and not any(reach.current.allows(match.parent) for match in matches):
        raise AssayError(f"There is no file {path}. A relative path starts at the rules file.")
    return str(path)


def _needs_own_limits(folder: Path | None) -> bool:
    """A server's users write a table's own rules, so these must reach no further when a local command tests them."""
    return folder is None and not reach.current.is_confined


def _refuse_link_out(found: Found, location: str) -> None:
    """A pattern or a table's name may pick a link that leads out of the source in which `location` lies."""
    if (source := reach.current.source_at(location)) and source.folder:
        table = Path(found.location)  # a file, or a folder of files that make up one table
        for path in (table, *filter(Path.is_symlink, table.rglob("*"))):
            _registered(f"{source.name}/{os.path.relpath(path, source.folder)}")


def _registered(source: str) -> str:
    """Returns the location of a registered source or of a file inside one, and refuses any other."""
    if ".." not in Path(source).parts:
        location = reach.current.named(source) or (source if Path(source).is_absolute() else None)
        if location and reach.current.source_at(location):
            return location
        if copy := reach.current.published(source):
            return copy
    raise AssayError("A table's own rules can refer only to registered sources, as in `source: SOURCE/FILE`.")


def columns_in_file(source: str, table: str | None, folder: Path | None, context: ReadContext) -> Views | None:
    """The table without its rows. None for a database or a pipe, which are opened only once."""
    if not Path(location := locate(source, folder)).is_file():
        return None
    found, log = _in(location, source, table, context), ReadLog()
    no_rows = context.engine.store(open_rows(found, context, log).schema, [])
    return Views(Loaded(found.name, found.location, no_rows, log, None), context)


class Parents:
    """Loads each parent table once, and whole, since the rows that a sample left out would make false orphans."""

    def __init__(self, child: Views, context: ReadContext, siblings: Sequence[Found]) -> None:
        self._child, self._context, self._siblings = child, context, siblings
        self._loaded: dict[tuple[str | None, str | None], Views] = {}

    def find(self, folder: Path | None, source: str | None, table: str | None) -> Views:
        """Gives the table that a rule names. A relative `source` starts at `folder`."""
        own = self._child.loaded
        if source is None and (table or own.name).casefold() == own.name.casefold() and not own.sample:
            return self._child
        location = source and locate(source, folder)
        if (location, table) not in self._loaded:
            if source and location:
                self._loaded[location, table] = self._in_other_source(folder, location, source, table)
            else:
                self._loaded[location, table] = self._sibling(folder, table or own.name)
        return self._loaded[location, table]

    def _in_other_source(self, folder: Path | None, location: str, source: str, table: str | None) -> Views:
        """Another file has its own layout, so only the options for reading dates and numbers carry over."""
        own = self._context.options
        context = self._with(
            ReadOptions(day_first=own.day_first, decimal_comma=own.decimal_comma, latest_year=own.latest_year)
        )
        found = _in(location, source, table, context)
        if _needs_own_limits(folder):
            _refuse_link_out(found, location)
        return Views(load(found, context), context)

    def _sibling(self, folder: Path | None, table: str) -> Views:
        """Looks among the tables that are checked, and then in the same file or folder."""
        context = self._with(dataclasses.replace(self._context.options, tables=(), sample=None))
        found = _named(self._siblings, table) or self._nearby(table, context)
        if not found:
            raise AssayError(f"It refers to the table {table!r}, which is not among the sources. Check both together.")
        own = self._child.loaded.log.registered
        if _needs_own_limits(folder) and own and not _named(self._siblings, table):
            _refuse_link_out(found, _registered(own.source))
        return Views(load(found, context), context)

    def _nearby(self, table: str, context: ReadContext) -> Found | None:
        path = Path(self._child.loaded.location)
        if not path.is_file():
            return None
        files = [path]
        if reach.current.allows(path.parent):  # A table's name is no path, so it is only compared.
            files += [entry for entry in path.parent.iterdir() if entry.name == table + "".join(path.suffixes)]
        return _named(find_all(dict.fromkeys(files), context), table)

    def _with(self, options: ReadOptions) -> ReadContext:
        return dataclasses.replace(self._context, options=options)


def _in(location: str, source: str, table: str | None, context: ReadContext) -> Found:
    tables = find_all([location], context)
    names = [found.name for found in tables]
    if table is None and len(tables) > 1:
        raise AssayError(f"{shown_source(source)} holds several tables. Name one, as in table: {names[0]}.")
    if found := tables[0] if table is None else _named(tables, table):
        return found
    raise unknown_name("table", str(table), names, where=shown_source(source))


def _named(tables: Sequence[Found], name: str) -> Found | None:
    wanted = name.casefold()
    return next((found for found in tables if wanted in (found.name.casefold(), (found.alias or "").casefold())), None)
