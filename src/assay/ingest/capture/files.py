"""A folder of files. Each file is a part, which is read again whenever it changes."""

import contextlib
import itertools
import time
from collections.abc import Generator, Iterator
from pathlib import Path, PurePosixPath
from typing import NoReturn
from urllib.parse import unquote

import pyarrow as pa

from assay.engine import Engine
from assay.engine.table import rebatched
from assay.errors import AssayError, unknown_name
from assay.ingest.capture.base import Cursor, Part, Reading, Source
from assay.ingest.capture.database import Batches, Stateless
from assay.ingest.capture.folders import Version, check_below, entries, files_of, version_of
from assay.ingest.capture.shapes import storable
from assay.ingest.columns import arrow_schema, columns_of, converted, united
from assay.ingest.group import Group, TableError, TableSpec
from assay.ingest.state import Columns
from assay.progress import silent
from assay.sources import ReadContext, ReadOptions, find_all, open_rows
from assay.sources.csv.dialect import parse_delimiter
from assay.sources.model import Lines, ReadLog, Stream
from assay.sources.stored import Stored, all_calculated

QUIET_SECONDS = 1.0
"""A file is taken to be finished once it has not changed for so long."""

_LINES_LISTED = 10
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_OPTIONS = {
    "--table": "sheet",
    "--delimiter": "delimiter",
    "--encoding": "encoding",
    "--header-row": "header_row",
    "--no-header": "header: false",
}


def source(path: Path, group: Group, slot: str, engine: Engine) -> Source:
    return Stateless(lambda _: contextlib.nullcontext(_Snapshot(path, group, engine)))


class _Snapshot:
    def __init__(self, path: Path, group: Group, engine: Engine) -> None:
        is_one = path.is_file() or (path / "_delta_log").is_dir()
        self._folder, self._engine = path.parent if is_one else path, engine
        self._only = path.name if is_one else None
        if not is_one:
            entries(path)  # a share that is not mounted must not pass for one whose files are gone
        self._listed: dict[str, tuple[dict[str, Version], list[str]]] = {}
        for table in group.tables:
            with contextlib.suppress(TableError):  # reading it will tell
                self._files(table)
        newest = max((each.modified for files, _ in self._listed.values() for each in files.values()), default=0)
        self._quiet_at = time.monotonic() + min(newest / 1e9 - time.time(), 0) + QUIET_SECONDS

    def _files(self, table: TableSpec) -> tuple[dict[str, Version], list[str]]:
        if table.name not in self._listed:
            self._listed[table.name] = files_of(
                self._folder, table.model_copy(update={"files": self._only or table.files})
            )
        return self._listed[table.name]

    def read(self, table: TableSpec, cursor: Cursor | None) -> Reading:
        if table.mode == "log":
            raise TableError("Files have no log. Use mode files, with a `key` if rows recur.")
        (files, others), notes = self._files(table), []
        if others:
            named = ", ".join(others[:5]) + (", ..." if len(others) > 5 else "")
            notes.append(f"Files of other kinds are passed over, unless `files` names them: {named}.")
        if table.watermark:  # it would spare no reading, so all rows are compared, however their stamps are spelt
            cursor = None
        known = {check_below(name): Version(*version) for name, version in cursor["files"].items()} if cursor else {}
        if not files and not table.files and (own_folder := self._folder / table.name).is_dir():
            if not cursor:
                raise TableError(f"The folder {own_folder} has no file to read. Run again once it has.")
        elif not files and (not cursor or table.deletes):
            raise TableError(
                f"No file in {self._folder} matches {table.files or table.name!r}. Bring them back, or set its `files`."
            )
        new = {name: version for name, version in files.items() if known.get(name) != version}
        for name in [name for name, version in new.items() if not version.size and known.get(name, version).size]:
            notes.append(f"{name} now has no bytes, as after a failed export, so its earlier rows stay.")
            del new[name]
        if table.key:  # a file that comes late must not undo those that follow it
            new = {
                name: files[name]
                for name in itertools.dropwhile(lambda name: name not in new, files)
                if name in new or files[name].size
            }
        if new:
            time.sleep(max(self._quiet_at - time.monotonic(), 0))
        for name in [name for name, version in new.items() if version_of(self._folder / name) != version]:
            if table.mode != "files" or (not cursor and len(new) == 1):
                raise _unfinished(name)
            notes.append(f"{name} is still being written, and is left for the next run.")
            del new[name]
        # A folder that cannot be listed hides its files from a pattern, but asking for one of them fails.
        gone = [name for name in known if name not in files and not version_of(self._folder / name)]
        own = [_File(self._folder, name, version, table, self._engine) for name, version in new.items()]
        columns: Columns = cursor["columns"] if cursor else {}
        for file in own:
            columns = file.added_to(columns)
        if not (schema := arrow_schema(columns)).names:
            raise TableError("Its files are all empty. Run again once they have been written.")
        after = {name: list(version) for name, version in (known | new).items() if name not in gone}
        arrived = {(version.modified, version.size) for name, version in new.items() if name not in known}
        return Reading(
            schema,
            "since" if cursor else "whole",
            [Part(file.batches(schema, notes), file.name) for file in own],
            lambda: {"files": after, "columns": columns},
            gone=gone,
            renamed=[name for name in gone if (known[name].modified, known[name].size) in arrived],
            notes=notes,
        )

    def keys(self, table: TableSpec) -> NoReturn:
        raise TypeError("Files are not asked for keys.")

    def count(self, table: TableSpec) -> None:
        return None


class _File:
    def __init__(self, folder: Path, name: str, version: Version, table: TableSpec, engine: Engine) -> None:
        self.name, self._path, self._version, self._table = name, folder / name, version, table
        self._engine = engine
        pairs = (part.partition("=") for part in PurePosixPath(name).parent.parts)
        self._partition = {
            unquote(key): None if value == _HIVE_NULL else unquote(value) for key, sign, value in pairs if key and sign
        }

    def added_to(self, columns: Columns) -> Columns:
        with self._opened(ReadLog()) as rows:
            fields = [(field.name, storable(field.type)) for field in rows.schema]
        own = {name.casefold() for name, _ in fields}
        if own and columns and own.isdisjoint(map(str.casefold, columns)):
            raise TableError(
                f"{self.name} shares no column with the files before it. Give every file its header, or set "
                "`header: false` under `read` if none has one, or narrow `files`."
            )
        fields += [(name, pa.string()) for name in self._partition if name.casefold() not in own]
        return united(columns, columns_of(pa.schema(fields)))

    def batches(self, schema: pa.Schema, notes: list[str]) -> Batches:
        log, constants = ReadLog(), {name.casefold(): value for name, value in self._partition.items()}
        with self._opened(log) as rows:
            for batch in rebatched(rows.batches):
                own = {name.casefold(): values for name, values in zip(rows.schema.names, batch.columns, strict=True)}
                columns = [
                    _exact(field, own[key])
                    if key in own
                    else pa.repeat(constants.get(key), len(batch)).cast(field.type)
                    for field, key in zip(schema, map(str.casefold, schema.names), strict=True)
                ]
                yield pa.record_batch(columns, schema=schema)
        if count := log.malformed.count:
            lines = _listed(log.malformed)
            found = f"{self.name} has {count:,} malformed {'row, on line' if count == 1 else 'rows, on lines'} {lines}."
            if count > self._table.read.max_malformed:
                raise TableError(f"{found} Mend the file, or allow that with `read: {{max_malformed: {count}}}`.")
            notes.append(f"{found} They are left out.")
        notes += [f"{self.name}: {note}" for note in self._notes_on(log)]

    def _notes_on(self, log: ReadLog) -> Iterator[str]:
        """What the reader has decided or left out, as a profile of the file would tell."""
        yield from map(_reworded, log.notes)
        if log.skipped.count:
            yield f"Lines that were not taken for rows, such as titles and empty lines: {_listed(log.skipped)}."
        encoding = log.reading.encoding
        if encoding and not self._table.read.encoding and not encoding.lower().startswith("utf"):
            yield f"It was read as {encoding}. If its letters look wrong, set `encoding` under `read`."

    @contextlib.contextmanager
    def _opened(self, log: ReadLog) -> Iterator[Stream]:
        try:
            rows = self._open(log) if self._version.size else Stream(pa.schema([]), iter(()))
            with contextlib.closing(rows.batches) if isinstance(rows.batches, Generator) else contextlib.nullcontext():
                yield rows
        except (AssayError, OSError) as error:
            self._check()
            message = _reworded(str(error))
            raise TableError(message if self._path.name in message else f"{self.name}: {message}") from None
        self._check()

    def _open(self, log: ReadLog) -> Stream:
        read = self._table.read
        options = ReadOptions(
            delimiter=parse_delimiter(read.delimiter or None),
            encoding=read.encoding,
            header_row=read.header_row if read.header else 0,
        )
        context = ReadContext(self._engine, options, silent)
        tables, sheet = find_all([self._path], context), read.sheet
        if sheet or len(tables) > 1:
            wanted = sheet or self._table.name
            picked = [
                each for each in tables if wanted.casefold() in (each.name.casefold(), (each.alias or "").casefold())
            ]
            if not picked:
                raise TableError(
                    f"{unknown_name('sheet or table', wanted, (each.name for each in tables))} Set --table."
                )
            tables = picked
        rows = open_rows(tables[0], context, log)
        rows = rows if isinstance(rows, Stream) else Stream(rows.schema, rows.batches())
        forms = [log.stored.get(name, Stored()) for name in rows.schema.names]
        if not any(form.has_uncalculated for form in forms):
            return rows
        return Stream(rows.schema, all_calculated(rows.batches, forms))

    def _check(self) -> None:
        if version_of(self._path) != self._version:
            raise _unfinished(self.name)


def _listed(lines: Lines) -> str:
    more = lines.count - _LINES_LISTED
    return ", ".join(map(str, lines.lines[:_LINES_LISTED])) + (f" and {more:,} more" if more > 0 else "")


def _reworded(message: str) -> str:
    message = message.replace("pass --", "set --").replace("Pass --", "Set --")
    for flag, option in _OPTIONS.items():
        message = message.replace(flag, f"`{option}` under `read`")
    return message


def _unfinished(name: str) -> TableError:
    return TableError(f"{name} changed while it was being read. Run again once it has been written.")


def _exact(field: pa.Field, values: pa.Array) -> pa.Array:
    try:
        return converted(values.cast(storable(values.type)), field.type)
    except pa.ArrowInvalid:
        raise TableError(
            f"Column {field.name!r} has times finer than Delta's microseconds. Round them, or write them as text."
        ) from None
