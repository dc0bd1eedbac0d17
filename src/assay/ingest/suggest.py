"""A first group file for a source. A table is loaded in full unless a watermark is certain to lose no change."""

import fnmatch
import glob
import importlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from assay.errors import AssayError, unknown_name
from assay.ingest.capture import locate
from assay.ingest.capture.database import Database
from assay.ingest.capture.folders import entries, holds_rows, within
from assay.ingest.capture.shapes import Column, Shape, schema_of
from assay.ingest.columns import columns_of
from assay.ingest.group import TableError, TableSpec
from assay.quality.suggest import one_line
from assay.relations.columns import describe_columns
from assay.relations.keys import KeySearch
from assay.sources import Found, ReadContext, load
from assay.sources.locate import find_tables, format_of
from assay.sources.model import Stream
from assay.sources.names import table_name

SAMPLE_ROWS = 20_000

_CHANGE_STAMP = re.compile(
    r"(row|record|sys|system)?(date|time|dt)?(last)?(update|upd|modifi|modify|mod|change|edit)(d|ed|cation)?"
    r"(at|on|date|time|datetime|timestamp|stamp|ts|dt|dttm)?(utc)?|mtime|writedate"
)
_SERIAL = re.compile(r"\d[-\d_ .T]*$")


@dataclass
class _Entry:
    name: str
    why: str
    settings: dict[str, Any] | None = field(default_factory=lambda: {"mode": "full"})
    """None leaves the table out."""


def suggest_group(name: str, source_name: str, location: str | Path, context: ReadContext) -> str:
    """`context.options.tables` picks the tables. Without it, views are only mentioned."""
    kind, place = locate(location)
    if isinstance(place, Path) and kind == "files":
        found = _of_folder(place, context)
        picked = _picked([each.name for each in found], context.options.tables)
        found = [each for each in found if each.name in picked]
    else:
        with importlib.import_module(f"assay.ingest.capture.{kind}").snapshot(place, context.engine) as database:
            names = _picked(list(database.shapes), context.options.tables)
            found = [_of_table(database, database.shapes[each], context) for each in names]
    if not any(each.settings for each in found):
        raise AssayError(
            f"{source_name} holds no table that can be copied. Check its rights, or pick views with --table."
        )
    return "\n".join([f"name: {one_line(name)}", f"source: {one_line(source_name)}", "tables:", *_lines(found), ""])


def _lines(found: Sequence[_Entry]) -> Iterator[str]:
    folders: dict[str, str] = {}
    for entry in found:
        settings, why = entry.settings, entry.why
        if settings and (other := folders.setdefault(_spec(entry.name).folder.casefold(), entry.name)) != entry.name:
            settings, why = None, f"It would be stored where {other!r} is, so it needs another group."
        if settings:
            yield f"  # {why}\n  - {one_line({'name': entry.name, **settings})}"
        else:
            yield f"  # {entry.name!r} is left out. {why}"


def _spec(name: str, key: Sequence[str] = ()) -> TableSpec:
    return TableSpec.model_construct(name=name, key=list(key))


def _picked(names: list[str], patterns: Sequence[str]) -> list[str]:
    def fits(name: str, pattern: str) -> bool:
        return name.casefold() == pattern.casefold() or fnmatch.fnmatchcase(name.casefold(), pattern.casefold())

    for pattern in patterns:
        if not any(fits(name, pattern) for name in names):
            raise unknown_name("table", pattern, names)
    return [name for name in names if not patterns or any(fits(name, pattern) for pattern in patterns)]


def _of_table(database: Database, shape: Shape, context: ReadContext) -> _Entry:
    if shape.obstacle:
        return _Entry(shape.name, f"It cannot be read: {' '.join(shape.obstacle.split())}.", None)
    try:
        columns_of(schema_of(shape.columns))
    except TableError as error:
        return _Entry(shape.name, str(error), None)
    if shape.is_view and not context.options.tables:
        return _Entry(shape.name, "It is a view.", None)
    key = list(shape.keys[0]) if shape.keys else []
    full = {"mode": "full", **({"key": key} if key else {})}
    if not database.tells_written_rows(shape):
        return _Entry(shape.name, "A watermark would miss any change that leaves its row's stamp as it was.", full)
    if not (stamp := _change_stamp(shape)):
        return _Entry(shape.name, "No column tells when a row last changed.", full)
    origin = "The key is declared."
    if not key:
        try:
            key, origin = _found_key(database, shape, context), "The key is unique now, but nothing keeps it so."
        except TableError as error:
            return _Entry(shape.name, one_line(str(error)), None)
    if not key:
        return _Entry(shape.name, f"{stamp.name!r} could be its watermark, but no key was found.", full)
    settings = {"mode": "watermark", "key": key, "watermark": stamp.name, "deletes": True}
    return _Entry(shape.name, f"{origin} With `deletes`, every change arrives, whatever its stamp.", settings)


def _found_key(database: Database, shape: Shape, context: ReadContext) -> list[str]:
    """Columns that are named like ids, may not be null, and are unique in every row; or none."""
    reading = database.sample(_spec(shape.name), SAMPLE_ROWS)
    sample = load(Found(shape.name, "", lambda _: Stream(reading.schema, reading.parts[0].batches)), context)
    names = dict(zip(describe_columns(sample, context), reading.schema.names, strict=True))
    ids = [each for each, name in names.items() if each.name.is_marked and shape.column(name).is_required]
    search = KeySearch(context.engine, ids, sample.table.rows)
    search.run()
    keys = ([names[each] for each in found.columns] for found in search.keys if found.is_exact)
    return next((each for each in keys if not database.repeats_its_key(_spec(shape.name, each))), [])


def _change_stamp(shape: Shape) -> Column | None:
    """The column that most likely tells when a row last changed. A time of creation is none."""
    stamps = [column for column in shape.columns if column.stamp and _names_a_change(column)]
    return min(stamps, key=lambda column: column.stamp in ("day", "number"), default=None)


def _names_a_change(column: Column) -> bool:
    """A number called `changed` may be a flag or an amount, so it must also be named as a time."""
    match = _CHANGE_STAMP.fullmatch(re.sub(r"[\W_]", "", column.name.lower()))
    return bool(match and (column.stamp != "number" or match[6]))


def _of_folder(folder: Path, context: ReadContext) -> list[_Entry]:
    whole = "It is read again whenever it changes."
    if folder.is_file() or (folder / "_delta_log").is_dir():
        return [_Entry(each.name, whole, {"mode": "files"}) for each in find_tables(folder, context)]
    found = [
        _Entry(entry.name, "New and changed files below this folder are read.", {"mode": "files"})
        for entry in entries(folder)
        if entry.is_dir() and any(map(holds_rows, within(entry)))
    ]
    series: dict[str, list[Path]] = {}
    files = [entry for entry in entries(folder) if entry.is_file()]
    for file in files:
        if holds_rows(file):
            series.setdefault(_patterns_of(file)[-1], []).append(file)
        else:
            found.append(_Entry(file.name, "Its name is not that of a file with rows.", None))
    for first, *others in series.values():
        own = {file.name for file in (first, *others)}
        fitting = [each for each in _patterns_of(first) if set(fnmatch.filter((f.name for f in files), each)) == own]
        if not fitting and others:
            found.append(_Entry(first.name, "No pattern tells its series from other files. Move those away.", None))
            continue
        pattern = fitting[0] if fitting and _SERIAL.search(table_name(first)) else first.name
        name = _SERIAL.sub("", table_name(first)).rstrip("-_ .") or folder.resolve().name
        if any(name.casefold() == each.name.casefold() for each in found):
            name = first.name
        why = whole if pattern == first.name else f"Files that differ by a number or date: {1 + len(others)} so far."
        settings: dict[str, Any] = {"mode": "files", "files": pattern}
        sheets = [
            _Entry(f"{name}.{each}", why, {**settings, "read": {"sheet": each}}) for each in _sheets(first, context)
        ]
        found += sheets or [_Entry(name, why, settings)]
    return found


def _patterns_of(file: Path) -> list[str]:
    """The best first, which would not match a later `sales_2024 - Copy.csv`. The last is the same for its series."""
    stem = table_name(file)
    if not (serial := _SERIAL.search(stem)):
        return [glob.escape(file.name)]
    start, end = glob.escape(stem[: serial.start()]), glob.escape(file.name[len(stem) :])
    return [start + number + end for number in ("[0-9]*[0-9]", "[0-9]*", "*[0-9]")]


def _sheets(file: Path, context: ReadContext) -> list[str]:
    """The tables of a file that holds several."""
    if format_of(file) not in ("workbook", "sqlite", "duckdb"):
        return []
    names = [each.name for each in find_tables(file, context)]
    return names if len(names) > 1 else []
