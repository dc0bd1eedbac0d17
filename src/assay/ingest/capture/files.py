"""A folder of files. Each file is a part, which is read again whenever it changes."""

import contextlib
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
from assay.ingest.capture.folders import Version, entries, files_of, version_of
from assay.ingest.capture.shapes import storable
from assay.ingest.group import Group, TableError, TableSpec
from assay.progress import silent
from assay.sources import ReadContext, ReadOptions, find_all, open_rows
from assay.sources.model import ReadLog, Stream

QUIET_SECONDS = 1.0
"""A file is taken to be finished once it has not changed for so long."""

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_OPTIONS = {"--table": "sheet", "--delimiter": "delimiter", "--encoding": "encoding", "--header-row": "header_row"}


def source(path: Path, group: Group, slot: str, engine: Engine) -> Source:
    return Stateless(lambda _: contextlib.nullcontext(_Snapshot(path, group, engine)))


class _Snapshot:
    def __init__(self, path: Path, group: Group, engine: Engine) -> None:
        is_one = path.is_file() or (path / "_delta_log").is_dir()
        self._folder, self._engine = path.parent if is_one else path, engine
        self._only = path.name if is_one else None
        if not is_one:
            entries(path)  # a share that is not mounted must not pass for one whose files are gone
        self._listed: dict[str, dict[str, Version]] = {}
        for table in group.tables:
            with contextlib.suppress(TableError):  # reading it will tell
                self._files(table)
        newest = max((each.modified for files in self._listed.values() for each in files.values()), default=0)
        self._quiet_at = time.monotonic() + min(newest / 1e9 - time.time(), 0) + QUIET_SECONDS

    def _files(self, table: TableSpec) -> dict[str, Version]:
        if table.name not in self._listed:
            self._listed[table.name] = files_of(
                self._folder, table.model_copy(update={"files": self._only or table.files})
            )
        return self._listed[table.name]

    def read(self, table: TableSpec, cursor: Cursor | None) -> Reading:
        if table.mode == "log" or table.watermark:
            raise TableError("Files have neither a log nor a watermark. Use mode files, with a `key` if rows recur.")
        files, notes = self._files(table), []
        known = {name: Version(*version) for name, version in cursor["files"].items()} if cursor else {}
        if not files and not cursor:
            raise TableError(f"No file in {self._folder} matches {table.files or table.name!r}. Set its `files`.")
        new = {name: version for name, version in files.items() if known.get(name) != version}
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
        before = [pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(cursor["schema"])))] if cursor else []
        schema = _united([*before, *(file.schema() for file in own)])
        if not schema.names:
            raise TableError("Its files are all empty. Run again once they have been written.")
        after = {name: list(version) for name, version in (known | new).items() if name not in gone}
        return Reading(
            schema,
            "since" if cursor else "whole",
            [Part(file.batches(schema, notes), file.name) for file in own],
            lambda: {"files": after, "schema": schema.serialize().to_pybytes().hex()},
            gone=gone,
            notes=notes,
        )

    def keys(self, table: TableSpec) -> NoReturn:
        raise TypeError("Files are not asked for keys.")

    def count(self, table: TableSpec) -> NoReturn:
        raise TypeError("Files are not asked for a count.")


class _File:
    def __init__(self, folder: Path, name: str, version: Version, table: TableSpec, engine: Engine) -> None:
        self.name, self._path, self._version, self._table = name, folder / name, version, table
        read = table.read
        options = ReadOptions(
            delimiter=_delimiter(read.delimiter),
            encoding=read.encoding,
            header_row=read.header_row if read.header else 0,
        )
        self._context = ReadContext(engine, options, silent)
        pairs = (part.partition("=") for part in PurePosixPath(name).parent.parts)
        self._partition = {
            unquote(key): None if value == _HIVE_NULL else unquote(value) for key, sign, value in pairs if key and sign
        }

    def schema(self) -> pa.Schema:
        with self._opened(ReadLog()) as rows:
            fields = [(field.name, storable(field.type)) for field in rows.schema]
        own = {name.casefold() for name, _ in fields}
        return pa.schema(fields + [(name, pa.string()) for name in self._partition if name.casefold() not in own])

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
            lines = ", ".join(map(str, log.malformed.lines[:10])) + (", ..." if count > 10 else "")
            found = f"{self.name} has {count:,} malformed {'row, on line' if count == 1 else 'rows, on lines'} {lines}."
            if count > self._table.read.max_malformed:
                raise TableError(f"{found} Mend the file, or allow that with `read: {{max_malformed: {count}}}`.")
            notes.append(f"{found} They are left out.")
        notes += [f"{self.name}: {note}" for note in log.notes]

    @contextlib.contextmanager
    def _opened(self, log: ReadLog) -> Iterator[Stream]:
        try:
            rows = self._open(log) if self._version.size else Stream(pa.schema([]), iter(()))
            with contextlib.closing(rows.batches) if isinstance(rows.batches, Generator) else contextlib.nullcontext():
                yield rows
        except (AssayError, OSError) as error:
            self._check()
            message = str(error)
            for flag, option in _OPTIONS.items():
                message = message.replace(flag, f"`{option}` under `read`")
            raise TableError(message if self._path.name in message else f"{self.name}: {message}") from None
        self._check()

    def _open(self, log: ReadLog) -> Stream:
        tables, sheet = find_all([self._path], self._context), self._table.read.sheet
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
        rows = open_rows(tables[0], self._context, log)
        return rows if isinstance(rows, Stream) else Stream(rows.schema, rows.batches())

    def _check(self) -> None:
        if version_of(self._path) != self._version:
            raise _unfinished(self.name)


def _delimiter(text: str | None) -> str | None:
    names = {"\\t": "\t", "tab": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
    delimiter = text and names.get(text.lower(), text)
    if delimiter and (len(delimiter.encode()) != 1 or delimiter in '"\r\n\0'):
        raise TableError(f"`delimiter` takes one ASCII character other than a quote, or the word tab; not {text!r}.")
    return delimiter or None


def _unfinished(name: str) -> TableError:
    return TableError(f"{name} changed while it was being read. Run again once it has been written.")


def _united(schemas: list[pa.Schema]) -> pa.Schema:
    """Columns are matched by name in any letter case, and keep the place and spelling that they first had."""
    fields: dict[str, pa.Field] = {}
    for field in (field for schema in schemas for field in schema):
        first = fields.setdefault(field.name.casefold(), field)
        fields[field.name.casefold()] = first.with_type(_holding(first.type, field.type))
    return pa.schema(fields.values())


def _holding(one: pa.DataType, other: pa.DataType) -> pa.DataType:
    if one == other:
        return one
    for is_kind in (pa.types.is_integer, pa.types.is_floating):
        if is_kind(one) and is_kind(other):
            return max(one, other, key=lambda kind: kind.bit_width)
    if pa.types.is_decimal(one) and pa.types.is_decimal(other):
        scale = max(one.scale, other.scale)
        digits = scale + max(one.precision - one.scale, other.precision - other.scale)
        return pa.decimal128(digits, scale) if digits <= 38 else pa.string()
    return pa.string()


def _exact(field: pa.Field, values: pa.Array) -> pa.Array:
    try:
        return values.cast(field.type)
    except pa.ArrowInvalid:
        raise TableError(
            f"Column {field.name!r} has times finer than Delta's microseconds. Round them, or write them as text."
        ) from None
