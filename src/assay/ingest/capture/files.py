"""A folder of files. Each file is a part, which is read again whenever it changes."""

import contextlib
import itertools
import time
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NoReturn

import pyarrow as pa

from assay.engine import Engine
from assay.engine.table import rebatched
from assay.errors import AssayError, unknown_name
from assay.ingest.capture.base import Cursor, GroupSource, Part, SourceReading, SourceSnapshot
from assay.ingest.capture.folders import FileVersion, check_below, entries, files_of, version_of
from assay.ingest.capture.tables import storable
from assay.ingest.columns import arrow_schema, columns_of, converted, united
from assay.ingest.group import Group, TableError, TableSpec
from assay.ingest.state import Columns
from assay.progress import silent
from assay.sources import ReadContext, ReadOptions, open_rows
from assay.sources.csv.dialect import parse_delimiter
from assay.sources.databases.reader import Batches
from assay.sources.flags import Advice, reword
from assay.sources.locate import find_tables
from assay.sources.model import Lines, ReadLog, Stream
from assay.sources.names import partition_values
from assay.sources.parquet.delta import is_delta
from assay.sources.stored import Stored, all_calculated

QUIET_SECONDS = 1.0
"""A file is taken to be finished once it has not changed for so long."""

_LINES_LISTED = 10
_FILES_LISTED = 5
_READ_OPTIONS = ("delimiter", "encoding", "header", "header_row")

Versions = dict[str, FileVersion]
"""Files by their paths below the source's folder, oldest first."""


@dataclass(frozen=True)
class FolderSource(GroupSource):
    path: Path
    group: Group
    engine: Engine

    def snapshot(self, *, is_capturing: bool) -> contextlib.AbstractContextManager[SourceSnapshot]:
        return contextlib.nullcontext(_FolderSnapshot(self.path, self.group, self.engine))


class _FolderSnapshot(SourceSnapshot):
    """The files as they were listed at the start. The source may also be one file, or one Delta table."""

    def __init__(self, path: Path, group: Group, engine: Engine) -> None:
        is_one = path.is_file() or is_delta(path)
        self._folder = path.parent if is_one else path
        self._only = path.name if is_one else None
        self._engine = engine
        if not is_one:
            entries(path)  # a share that is not mounted must not pass for one whose files are gone
        self._listed: dict[str, tuple[Versions, list[str]]] = {}
        for spec in group.tables:
            with contextlib.suppress(TableError):  # reading the table will report it
                self._files(spec)
        newest = max((each.modified for files, _ in self._listed.values() for each in files.values()), default=0)
        age = max(time.time() - newest / 1e9, 0)
        self._quiet_at = time.monotonic() - age + QUIET_SECONDS

    def _files(self, spec: TableSpec) -> tuple[Versions, list[str]]:
        if spec.name not in self._listed:
            self._listed[spec.name] = files_of(
                self._folder, spec.model_copy(update={"files": self._only or spec.files})
            )
        return self._listed[spec.name]

    def read(self, spec: TableSpec, cursor: Cursor | None) -> SourceReading:
        if spec.mode == "log":
            raise TableError("Files have no log. Use mode files, with a `key` if rows recur.")
        if spec.watermark:  # it would spare no reading, so all rows are compared, however their stamps are spelt
            cursor = None
        files, others = self._files(spec)
        known = {check_below(name): FileVersion(*each) for name, each in cursor["files"].items()} if cursor else {}
        if not files:
            self._refuse_emptiness(spec, is_first=not cursor)
        notes = []
        if others:
            named = ", ".join(others[:_FILES_LISTED]) + (", ..." if len(others) > _FILES_LISTED else "")
            notes.append(f"Files of other kinds are passed over, unless `files` names them: {named}.")
        new = self._finished(_to_read(spec, files, known, notes), spec, notes, is_first=not cursor)
        # A folder that cannot be listed hides its files from a pattern, but asking for one of them fails.
        gone = [name for name in known if name not in files and not version_of(self._folder / name)]

        own = [_File(self._folder, name, version, spec, self._engine) for name, version in new.items()]
        columns: Columns = cursor["columns"] if cursor else {}
        for file in own:
            columns = file.added_to(columns)
        if not columns:
            raise TableError("Its files are all empty. Run again once they have been written.")
        schema = arrow_schema(columns)
        after = {name: list(version) for name, version in (known | new).items() if name not in gone}
        arrived = {(version.modified, version.size) for name, version in new.items() if name not in known}
        return SourceReading(
            schema,
            "since" if cursor else "whole",
            [Part(file.batches(schema, notes), file.name) for file in own],
            lambda: {"files": after, "columns": columns},
            gone=gone,
            renamed=[name for name in gone if (known[name].modified, known[name].size) in arrived],
            notes=notes,
        )

    def _refuse_emptiness(self, spec: TableSpec, *, is_first: bool) -> None:
        """A table may lose all its files only after a first read, and only if a mistake could not then empty it."""
        own_folder = self._folder / spec.name
        if not spec.files and own_folder.is_dir():
            if is_first:
                raise TableError(f"The folder {own_folder} has no file to read. Run again once it has.")
        elif is_first or spec.deletes:
            raise TableError(
                f"No file in {self._folder} matches {spec.files or spec.name!r}. Bring them back, or set its `files`."
            )

    def _finished(self, files: Versions, spec: TableSpec, notes: list[str], *, is_first: bool) -> Versions:
        """Waits until the newest file has been quiet for a while, and leaves out those that have changed meanwhile."""
        if files:
            time.sleep(max(self._quiet_at - time.monotonic(), 0))
        finished = dict(files)
        for name, version in files.items():
            if version_of(self._folder / name) != version:
                if spec.mode != "files" or (is_first and len(finished) == 1):
                    raise _unfinished(name)
                notes.append(f"{name} is still being written, and is left for the next run.")
                del finished[name]
        return finished

    def keys(self, spec: TableSpec) -> NoReturn:
        raise TypeError("Files are not asked for keys.")


def _to_read(spec: TableSpec, files: Versions, known: Versions, notes: list[str]) -> Versions:
    """Returns the files that are new or changed, and with a key also all that follow the first of those."""
    new = {}
    for name, version in files.items():
        if not version.size and name in known and known[name].size:
            notes.append(f"{name} now has no bytes, as after a failed export, so its earlier rows stay.")
        elif known.get(name) != version:
            new[name] = version
    if not spec.key:
        return new
    # A file that comes late must not undo those that follow it.
    following = itertools.dropwhile(lambda name: name not in new, files)
    return {name: files[name] for name in following if name in new or files[name].size}


class _File:
    """One file of a table. Folders such as `year=2024` above it give further columns."""

    def __init__(self, folder: Path, name: str, version: FileVersion, spec: TableSpec, engine: Engine) -> None:
        self.name = name
        self._path = folder / name
        self._version = version
        self._options = spec.read
        self._table_name = spec.name
        self._engine = engine
        self._partition = partition_values(PurePosixPath(name).parent.parts)

    def added_to(self, columns: Columns) -> Columns:
        """Returns columns that hold both the rows so far and this file's."""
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
        log = ReadLog()
        constants = {name.casefold(): value for name, value in self._partition.items()}
        with self._opened(log) as rows:
            for batch in rebatched(rows.batches):
                own = dict(zip(map(str.casefold, rows.schema.names), batch.columns, strict=True))
                columns = []
                for field in schema:
                    key = field.name.casefold()
                    if key in own:
                        columns.append(_exact(field, own[key]))
                    else:
                        columns.append(pa.repeat(constants.get(key), len(batch)).cast(field.type))
                yield pa.record_batch(columns, schema=schema)
        if count := log.malformed.count:
            lines = _listed(log.malformed)
            found = f"{self.name} has {count:,} malformed {'row, on line' if count == 1 else 'rows, on lines'} {lines}."
            if count > self._options.max_malformed:
                raise TableError(f"{found} Mend the file, or allow that with `read: {{max_malformed: {count}}}`.")
            notes.append(f"{found} They are left out.")
        notes += [f"{self.name}: {note}" for note in self._notes_on(log)]

    def _notes_on(self, log: ReadLog) -> Iterator[str]:
        """Yields what the reader has decided or left out, as a profile of the file would tell."""
        yield from map(_reworded, log.notes)
        if log.skipped.count:
            yield f"Lines that were not taken for rows, such as titles and empty lines: {_listed(log.skipped)}."
        encoding = log.reading.encoding
        if encoding and not self._options.encoding and not encoding.lower().startswith("utf"):
            yield f"It was read as {encoding}. If its letters look wrong, set `encoding` under `read`."

    @contextlib.contextmanager
    def _opened(self, log: ReadLog) -> Iterator[Stream]:
        try:
            rows = self._open(log) if self._version.size else Stream(pa.schema([]), iter(()))
            with contextlib.closing(rows.batches) if isinstance(rows.batches, Generator) else contextlib.nullcontext():
                yield rows
        except (AssayError, OSError) as error:
            self._require_unchanged()
            message = _reworded(str(error))
            raise TableError(message if self._path.name in message else f"{self.name}: {message}") from None
        self._require_unchanged()

    def _open(self, log: ReadLog) -> Stream:
        read = self._options
        options = ReadOptions(
            delimiter=parse_delimiter(read.delimiter or None),
            encoding=read.encoding,
            header_row=read.header_row if read.header else 0,
        )
        context = ReadContext(self._engine, options, silent)
        tables = find_tables(self._path, context)
        if read.sheet or len(tables) > 1:
            wanted = read.sheet or self._table_name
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

    def _require_unchanged(self) -> None:
        if version_of(self._path) != self._version:
            raise _unfinished(self.name)


def _listed(lines: Lines) -> str:
    more = lines.count - _LINES_LISTED
    return ", ".join(map(str, lines.lines[:_LINES_LISTED])) + (f" and {more:,} more" if more > 0 else "")


def _reworded(message: str) -> str:
    """Puts the group file's own words in place of the command line's flags."""

    def word(advice: Advice) -> str | None:
        if advice.option == "table":
            return "`sheet` under `read`"
        return f"`{advice}` under `read`" if advice.option in _READ_OPTIONS else None

    return reword(message, word)


def _unfinished(name: str) -> TableError:
    return TableError(f"{name} changed while it was being read. Run again once it has been written.")


def _exact(field: pa.Field, values: pa.Array) -> pa.Array:
    try:
        return converted(values.cast(storable(values.type)), field.type)
    except pa.ArrowInvalid:
        raise TableError(
            f"Column {field.name!r} has times finer than Delta's microseconds. Round them, or write them as text."
        ) from None
