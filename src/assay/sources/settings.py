"""Applies what a workspace keeps for a registered table, such as its encoding, wherever that table is found.

A path or URL that the process's `Reach` does not know as a registered source is found as it is.
"""

import dataclasses
import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from assay import reach
from assay.engine import Table
from assay.errors import unknown_name
from assay.reach import RegisteredSource
from assay.sources.databases.source_table import database_table
from assay.sources.locate import find_tables
from assay.sources.model import Found, ReadContext, ReadLog, RegisteredTable, Stream
from assay.sources.names import table_name


def find_with_settings(source: object, context: ReadContext) -> list[Found]:
    """Returns the tables of any SOURCE."""
    if isinstance(source, str | os.PathLike):
        location = reach.registered(os.fspath(source)) or os.fspath(source)
        if registered := reach.current.source_at(location):
            return find_registered(registered, location, context)
    return find_tables(source, context)


def find_registered(source: RegisteredSource, location: str, context: ReadContext) -> list[Found]:
    """Returns the tables at `location`: the source's URL, or a folder, file or pattern inside its folder."""
    if source.folder is None:
        return [_with_settings(found, source, found.name, None, context) for found in find_tables(location, context)]
    # Even telling what kind of file it is may take its encoding.
    of_the_file = _options_left_to(source, _path_in(source.folder, location), None, context)
    tables = find_tables(location, _with_options(context, of_the_file))
    return list(_in_files(source, source.folder, tables, context))


def context_for(found: Found, context: ReadContext) -> ReadContext:
    """Returns the context with which the table is read, for whatever reads its file or its text once more."""
    return dataclasses.replace(context, options=found.registered.options) if found.registered else context


def _in_files(source: RegisteredSource, folder: Path, tables: list[Found], context: ReadContext) -> Iterator[Found]:
    for location, group in itertools.groupby(tables, lambda found: found.location):
        path, parts = Path(location), list(group)
        if (table := _path_in(folder, location)) is None:
            yield from parts
        elif len(parts) == 1 and parts[0].name in (table_name(path), path.name):
            yield _with_settings(parts[0], source, table, None, context)
        else:
            yield from (_with_settings(found, source, table, found.name, context) for found in parts)


def _path_in(folder: Path, location: str) -> str | None:
    """Returns the name that a file has as a table of that folder. It is None for one outside."""
    path = Path(os.path.normpath(Path(location).absolute()))
    for each in (path, path.parent.resolve() / path.name):
        if each.is_relative_to(folder):
            return each.relative_to(folder).as_posix()
    return None


def _with_settings(found: Found, source: RegisteredSource, table: str, part: str | None, context: ReadContext) -> Found:
    stored = _options_left_to(source, table, part, context)
    own_context = _with_options(context, stored)
    settings = source.tables.get((table, part or ""))
    rules = settings.rules if settings else ""
    registered = RegisteredTable(source.name, table, part, found.name, rules, own_context.options)

    def describe(log: ReadLog) -> None:
        log.registered = registered
        if stored:
            log.notes.append(f"It was read with its settings in the workspace: {_in_words(stored)}.")

    def read(log: ReadLog) -> Stream | Table:
        describe(log)
        return (_found_again(found, own_context) if stored and source.folder else found).read(log)

    table_there = database_table(found)
    own_read = table_there.with_description(describe) if table_there else read
    return dataclasses.replace(found, read=own_read, registered=registered)


def _found_again(found: Found, context: ReadContext) -> Found:
    """A file's reader keeps the options with which it found the table, so other options need another search."""
    tables = {each.name: each for each in find_tables(Path(found.location), context)}
    if found.name not in tables:
        raise unknown_name("table", found.name, tables)
    return tables[found.name]


def _options_left_to(
    source: RegisteredSource, table: str | None, part: str | None, context: ReadContext
) -> dict[str, Any]:
    """Returns the stored options that the user has not overruled. Those of a sheet overrule those of its file."""
    stored: dict[str, Any] = {}
    for key in ((table or "", ""), (table or "", part or "")):
        if settings := source.tables.get(key):
            stored.update(settings.reading)
    return {name: value for name, value in stored.items() if getattr(context.options, name) is None}


def _with_options(context: ReadContext, options: dict[str, Any]) -> ReadContext:
    return dataclasses.replace(context, options=dataclasses.replace(context.options, **options))


def _in_words(options: dict[str, Any]) -> str:
    words = []
    for name, value in options.items():
        if name == "day_first":
            words.append("day first" if value else "month first")
        elif name == "decimal_comma":
            words.append("decimal comma" if value else "decimal point")
        elif name == "header_row" and value == 0:
            words.append("no header")
        else:
            words.append(f"{name.replace('_', ' ')} {value!r}")
    return ", ".join(words)
