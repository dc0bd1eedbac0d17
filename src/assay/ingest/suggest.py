"""A first group file for a source. A table is loaded in full unless a watermark is certain to lose no change."""

import fnmatch
import glob
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from assay.errors import AssayError, unknown_name
from assay.ingest.capture.database import DatabaseSnapshot
from assay.ingest.capture.folders import entries, holds_rows, within
from assay.ingest.capture.sources import database_source, locate
from assay.ingest.capture.tables import column_of
from assay.ingest.capture.watermark import stamp_of
from assay.ingest.columns import columns_of
from assay.ingest.group import TableError, TableSpec
from assay.quality.suggest import one_line
from assay.relations.columns import describe_columns
from assay.relations.keys import KeySearch
from assay.sources import Found, ReadContext, formats, load
from assay.sources.databases.catalog import CatalogColumn, CatalogTable, schema_of
from assay.sources.locate import find_tables
from assay.sources.model import Stream
from assay.sources.names import fits_pattern, table_name
from assay.sources.parquet.delta import is_delta

SAMPLE_ROWS = 20_000

_READ_WHOLE = "It is read again whenever it changes."
_CHANGE_STAMP = re.compile(
    r"(row|record|sys|system)?(date|time|dt)?(last)?(update|upd|modifi|modify|mod|change|edit)(d|ed|cation)?"
    r"(?P<time>at|on|date|time|datetime|timestamp|stamp|ts|dt|dttm)?(utc)?|mtime|writedate"
)
_SERIAL = re.compile(r"\d[-\d_ .T]*$")


@dataclass
class _Entry:
    """A table in the group file, with the comment that says why it has its mode."""

    name: str
    why: str
    settings: dict[str, Any] | None = field(default_factory=lambda: {"mode": "full"})
    """None leaves the table out."""


def suggest_group(name: str, source_name: str, location: str | Path, context: ReadContext) -> str:
    """Returns the text of a group file. `context.options.tables` picks the tables; otherwise views are left out."""
    place = locate(location)
    if isinstance(place, Path):
        found = _of_folder(place, context)
        picked = _picked([each.name for each in found], context.options.tables)
        found = [each for each in found if each.name in picked]
    else:
        with database_source(place, context.engine).snapshot(is_capturing=False) as database:
            names = _picked(list(database.tables), context.options.tables)
            found = [_of_table(database, database.tables[each], context) for each in names]
    if not any(each.settings for each in found):
        raise AssayError(
            f"{source_name} holds no table that can be copied. Check its rights, or pick views with --table."
        )
    return "\n".join([f"name: {one_line(name)}", f"source: {one_line(source_name)}", "tables:", *_lines(found), ""])


def _lines(found: Sequence[_Entry]) -> Iterator[str]:
    folders: dict[str, str] = {}
    for entry in found:
        settings, why = entry.settings, entry.why
        if settings:
            owner = folders.setdefault(_spec(entry.name).folder.casefold(), entry.name)
            if owner != entry.name:
                settings = None
                why = f"It would be stored where {owner!r} is, so it needs another group."
        if settings:
            yield f"  # {why}\n  - {one_line({'name': entry.name, **settings})}"
        else:
            yield f"  # {entry.name!r} is left out. {why}"


def _spec(name: str, key: Sequence[str] = ()) -> TableSpec:
    return TableSpec.model_construct(name=name, key=list(key))


def _picked(names: list[str], patterns: Sequence[str]) -> list[str]:
    for pattern in patterns:
        if not any(fits_pattern(name, pattern) for name in names):
            raise unknown_name("table", pattern, names)
    return [name for name in names if not patterns or any(fits_pattern(name, pattern) for pattern in patterns)]


def _of_table(database: DatabaseSnapshot, table: CatalogTable, context: ReadContext) -> _Entry:
    if table.obstacle:
        return _Entry(table.name, f"It cannot be read: {' '.join(table.obstacle.split())}.", None)
    try:
        columns_of(schema_of(table.columns))
    except TableError as error:
        return _Entry(table.name, str(error), None)
    if table.is_view and not context.options.tables:
        return _Entry(table.name, "It is a view.", None)
    key = list(table.keys[0]) if table.keys else []
    full: dict[str, Any] = {"mode": "full", "key": key} if key else {"mode": "full"}
    if not database.tells_written_rows(table):
        return _Entry(table.name, "A watermark would miss any change that leaves its row's stamp as it was.", full)
    if not (stamp := _change_stamp(table)):
        return _Entry(table.name, "No column tells when a row last changed.", full)
    origin = "The key is declared."
    if not key:
        try:
            key = _found_key(database, table, context)
            origin = "The key is unique now, but nothing keeps it so."
        except TableError as error:
            return _Entry(table.name, one_line(str(error)), None)
    if not key:
        return _Entry(table.name, f"{stamp.name!r} could be its watermark, but no key was found.", full)
    settings = {"mode": "watermark", "key": key, "watermark": stamp.name, "deletes": True}
    return _Entry(table.name, f"{origin} With `deletes`, every change arrives, whatever its stamp.", settings)


def _found_key(database: DatabaseSnapshot, table: CatalogTable, context: ReadContext) -> list[str]:
    """Returns columns that are named like ids, may not be null, and are unique in every row, if there are such."""
    reading = database.read_whole(_spec(table.name), SAMPLE_ROWS)
    sample = load(Found(table.name, "", lambda _: Stream(reading.schema, reading.parts[0].batches)), context)
    names = dict(zip(describe_columns(sample, context), reading.schema.names, strict=True))
    ids = [each for each, name in names.items() if each.name.is_marked and column_of(table, name).is_required]
    search = KeySearch(context.engine, ids, sample.table.rows)
    search.run()
    keys = ([names[each] for each in found.columns] for found in search.keys if found.is_exact)
    return next((each for each in keys if not database.repeats_its_key(_spec(table.name, each))), [])


def _change_stamp(table: CatalogTable) -> CatalogColumn | None:
    """Returns the column that most likely tells when a row last changed. A time of creation is none."""
    stamps = [column for column in table.columns if stamp_of(column) and _names_a_change(column)]
    return min(stamps, key=lambda column: stamp_of(column) in ("day", "number"), default=None)


def _names_a_change(column: CatalogColumn) -> bool:
    """A number called `changed` may be a flag or an amount, so it must also be named as a time."""
    match = _CHANGE_STAMP.fullmatch(re.sub(r"[\W_]", "", column.name.lower()))
    return bool(match and (stamp_of(column) != "number" or match["time"]))


def _of_folder(folder: Path, context: ReadContext) -> list[_Entry]:
    if folder.is_file() or is_delta(folder):
        return [_Entry(each.name, _READ_WHOLE, {"mode": "files"}) for each in find_tables(folder, context)]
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
    for own in series.values():
        found += _of_series(own, files, {each.name.casefold() for each in found}, context)
    return found


def _of_series(series: list[Path], all_files: list[Path], taken: set[str], context: ReadContext) -> list[_Entry]:
    """Returns the tables of files whose names differ only by a number or date. `taken` has the names so far."""
    first = series[0]
    own_names = {file.name for file in series}
    all_names = [file.name for file in all_files]
    fitting = [each for each in _patterns_of(first) if set(fnmatch.filter(all_names, each)) == own_names]
    if not fitting and len(series) > 1:
        return [_Entry(first.name, "No pattern tells its series from other files. Move those away.", None)]
    pattern = fitting[0] if fitting and _SERIAL.search(table_name(first)) else first.name
    name = _SERIAL.sub("", table_name(first)).rstrip("-_ .") or first.parent.resolve().name
    if name.casefold() in taken:
        name = first.name
    why = _READ_WHOLE if pattern == first.name else f"Files that differ by a number or date: {len(series)} so far."
    settings: dict[str, Any] = {"mode": "files", "files": pattern}
    sheets = [_Entry(f"{name}.{each}", why, {**settings, "read": {"sheet": each}}) for each in _sheets(first, context)]
    return sheets or [_Entry(name, why, settings)]


def _patterns_of(file: Path) -> list[str]:
    """Returns patterns for a file's series, of which the last is the same for all its files.

    The strictest comes first: it would not match a later `sales_2024 - Copy.csv`.
    """
    stem = table_name(file)
    if not (serial := _SERIAL.search(stem)):
        return [glob.escape(file.name)]
    start, end = glob.escape(stem[: serial.start()]), glob.escape(file.name[len(stem) :])
    return [start + number + end for number in ("[0-9]*[0-9]", "[0-9]*", "*[0-9]")]


def _sheets(file: Path, context: ReadContext) -> list[str]:
    """Returns the names of a file's tables, if it holds several."""
    found = formats.of_file(file)
    if not found or not found.has_named_tables:
        return []
    names = [each.name for each in find_tables(file, context)]
    return names if len(names) > 1 else []
