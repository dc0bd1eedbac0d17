"""The tables that `references` rules point to."""

import dataclasses
import difflib
import glob
import os
from collections.abc import Collection, Sequence
from pathlib import Path

from assay import reach
from assay.errors import AssayError, unknown_name
from assay.quality.rules.views import Views
from assay.quality.schemas import may_mean
from assay.sources import Found, Loaded, ReadContext, ReadOptions, find_all, load, open_rows
from assay.sources.databases.source_table import DatabaseTable, database_table, with_schema
from assay.sources.databases.urls import parse_url
from assay.sources.model import ReadLog

_SIMILARITY = 0.8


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
    """Loads each parent table once, with all its rows, since those that a sample left out would make false orphans."""

    def __init__(self, child: Views, context: ReadContext, siblings: Sequence[Found]) -> None:
        self._child, self._context, self._siblings = child, context, siblings
        self._found: dict[tuple[str | None, str | None], tuple[Found, ReadContext]] = {}
        self._loaded: dict[tuple[object, ...], Views] = {}

    def find(
        self, folder: Path | None, source: str | None, table: str | None, columns: Collection[str] | None = None
    ) -> Views:
        """Gives the table that a rule names. A database sends only `columns`, which may be in any letter case."""
        own = self._child.loaded
        is_whole = not (own.sample or own.log.narrowing)
        if source is None and (table or own.name).casefold() == own.name.casefold() and is_whole:
            return self._child
        found, context = self.located(folder, source, table)
        picked: tuple[str, ...] = ()
        if there := database_table(found):
            picked = tuple(_holding(there, columns))
            found = dataclasses.replace(found, read=dataclasses.replace(there, context=context).with_columns(picked))
        if (key := (found.location, found.name, source, *picked)) not in self._loaded:
            self._loaded[key] = Views(load(found, context), context)
        return self._loaded[key]

    def located(self, folder: Path | None, source: str | None, table: str | None) -> tuple[Found, ReadContext]:
        """Finds a table without reading it, and gives the context for that. A relative `source` starts at `folder`."""
        location = source and locate(source, folder)
        if (location, table) not in self._found:
            if source and location:
                self._found[location, table] = self._in_other_source(folder, location, source, table)
            else:
                self._found[location, table] = self._sibling(folder, table or self._child.loaded.name)
        return self._found[location, table]

    def _in_other_source(
        self, folder: Path | None, location: str, source: str, table: str | None
    ) -> tuple[Found, ReadContext]:
        """Another file has its own layout, so only the options for reading dates and numbers carry over."""
        own = self._context.options
        context = self._with(
            ReadOptions(day_first=own.day_first, decimal_comma=own.decimal_comma, latest_year=own.latest_year)
        )
        found = _in(location, source, table, context)
        if _needs_own_limits(folder):
            _refuse_link_out(found, location)
        return found, context

    def _sibling(self, folder: Path | None, table: str) -> tuple[Found, ReadContext]:
        """Looks among the siblings, and then in the same file or folder."""
        context = self._with(dataclasses.replace(self._context.options, tables=(), sample=None))
        found = _named(self._siblings, table) or self._nearby(table, context)
        found = found or _in_any_schema(self._siblings, table, self._child.loaded.name)
        if not found:
            nearest = difflib.get_close_matches(table, [each.name for each in self._siblings], 1, _SIMILARITY)
            hint = f"Did you mean {nearest[0]!r}?" if nearest else "Check both together."
            raise AssayError(f"It refers to the table {table!r}, which is not among the sources. {hint}")
        own = self._child.loaded.log.registered
        if _needs_own_limits(folder) and own and found not in self._siblings:
            _refuse_link_out(found, _registered(own.source))
        return found, context

    def _nearby(self, table: str, context: ReadContext) -> Found | None:
        path = Path(self._child.loaded.location)
        if not path.is_file():
            return None
        files = [path]
        if reach.current.allows(path.parent):  # A table's name is no path, so it is only compared.
            names = [(name + "".join(path.suffixes)).casefold() for name in (table, table.rpartition(".")[2])]
            files += [entry for entry in path.parent.iterdir() if entry.name.casefold() in names]
        tables = find_all(dict.fromkeys(files), context)
        return _named(tables, table) or _in_any_schema(tables, table, self._child.loaded.name)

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


def _in_any_schema(tables: Sequence[Found], name: str, child: str) -> Found | None:
    """Finds `sales.customers` for `customers`, or the reverse. Of several, it takes the one in the child's schema."""
    alike = {found.name.casefold(): found for found in reversed(tables) if may_mean(name, with_schema(found))}
    if len(alike) < 2:
        return next(iter(alike.values()), None)
    if own := alike.get(f"{child.rpartition('.')[0]}.{name}".casefold()):
        return own
    raise AssayError(f"It refers to the table {name!r}, which may be {' or '.join(sorted(alike)[:3])}.")


def _holding(table: DatabaseTable, wanted: Collection[str] | None) -> list[str]:
    """Names the columns that hold the wanted ones, as `a` holds `a.b`. If none does, an error will list them all."""
    names = [column.name for column in table.table.columns]
    if wanted is not None and not wanted:  # Its rows are only counted.
        return names[:1]
    starts = [f"{name.strip().casefold()}." for name in wanted or ()]
    return [name for name in names if any(each.startswith(f"{name.strip().casefold()}.") for each in starts)] or names
