"""Turns what the source gives for one table into a batch that holds only what the copy lacks."""

import collections
import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Table
from assay.ingest import comparing
from assay.ingest.capture.base import DELETED, Cursor, Part, Reading, Snapshot
from assay.ingest.columns import RECRAWL, arrow_schema, changes_in_words, columns_of, conformed, followed, united
from assay.ingest.comparing import marked, refuse_repeats, with_mark
from assay.ingest.cutoffs import cutoff_for, is_expired, unexpired
from assay.ingest.datafiles import FileRows
from assay.ingest.group import TableError, TableSpec, column_named
from assay.ingest.history import check_names
from assay.ingest.state import Batch, Content, DataFile, Position
from assay.ingest.stored import Stored
from assay.ingest.work import Work, closing
from assay.sources.databases.registry import without_password


class TableCapture:
    def __init__(self, work: Work, snapshot: Snapshot, spec: TableSpec, time: str, opened: contextlib.ExitStack):
        """`opened` closes the readings. One that an error has left half read holds a connection that others need."""
        self._work, self._snapshot, self._spec, self._time, self._opened = work, snapshot, spec, time, opened
        self._engine, self._stored = work.engine, Stored(work.files, work.table(spec))
        newest = work.table(spec).newest
        self._before = newest.position if newest else None
        self._cutoff = self._before.cutoff if self._before else None
        self._settings = _settings(work, spec)
        self._has_lost_files = bool(self._before and self._before.has_lost_files)
        self._notes: Sequence[str] = ()
        opened.callback(self._tell_notes)

    def changes(self) -> Batch | Position:
        before, spec = self._before, self._spec
        if before is None:
            return self.anew()
        if any(before.settings[name] != self._settings[name] for name in ("key", "layout")):
            if before.settings["follows_deletes"] and self._stored.columns.keys() == before.source_columns.keys():
                return self.anew()
            raise TableError(f"Its mode or key has changed, and it may hold rows that the source has lost. {RECRAWL}")
        is_resumed = (
            before.settings == self._settings and spec.mode != "full" and (spec.mode != "append" or spec.watermark)
        )
        self._open(before.cursor if is_resumed else None)
        if self._reading.hides_rows and not before.hides_rows:
            raise TableError(
                "Row-level security has begun to apply to it, so rows would seem deleted. Give the user BYPASSRLS, or "
                "run the step recrawl-data to keep only the rows that it may see."
            )
        self._has_lost_files |= bool(self._reading.gone)
        if spec.mode != "files" and self._given != before.source_columns and self._reading.kind != "whole":
            self._open(None)  # a default or a new type changes rows, and neither a watermark nor the log shows it
        self._follow(before)
        if self._settings["layout"] == "files":
            return self._by_file()
        if spec.mode == "append":
            return self._appended(before)
        if spec.mode == "full" and (not spec.key or self._columns.keys() == self._given.keys()):
            return self._whole(known=self._stored.data)
        return self._by_key(before)

    def anew(self) -> Batch | Position:
        """As the source has it, whatever is stored."""
        self._open(None, is_anew=True)
        self._columns, self._has_lost_files = self._given, False
        self._cutoff = self._cutoff and cutoff_for(self._spec, self._columns, self._cutoff)
        if self._spec.mode != "files":
            return self._whole(known=[])
        if not self._spec.key:
            return self._batch("whole", [file for part in self._reading.parts for file in self._write_part(part)])
        return self._batch("whole", self._write(comparing.remaining(self._new_rows())))

    def columns_only(self) -> Batch | None:
        self._open(None)
        if self._before is None:
            self._log(f"The source has {', '.join(f'{name} ({kind})' for name, kind in self._given.items())}.")
            return None
        self._follow(self._before)
        if self._columns == self._stored.columns:
            self._log(f"Its {len(self._columns)} columns stay as they are.")
            return None
        # The position stays, so the next cdc still sees the change, and fills the new columns.
        kind: Literal["changed", "added"] = "changed" if self._before.settings["key"] else "added"
        return Batch(kind, Content(self._columns, []), self._before, self._time)

    def _open(self, cursor: Cursor | None, *, is_anew: bool = False) -> None:
        self._reading: Reading = self._snapshot.read(self._spec, cursor)
        self._notes = self._reading.notes
        for part in self._reading.parts:
            self._opened.enter_context(closing(part.batches))
            if part.file and Path(self._work.copy.source, part.file).is_relative_to(self._work.copy.target):
                raise TableError(f"{part.file} lies in the group's own target. Narrow `files`, or move the target.")
        self._given = columns_of(self._reading.schema, () if is_anew else self._stored.columns)
        names = self._given if self._reading.parts or is_anew else self._stored.columns
        self._key = [column_named(name, names) for name in self._spec.key]
        if is_anew and not self._given:
            raise TableError("It has no columns yet. Check its name, or wait for its first file.")
        if self._spec.history:
            check_names(self._given)
        cutoff_for(
            self._spec, self._stored.columns | self._given, None
        )  # a wrong column is named now, and not at night

    def _follow(self, before: Position) -> None:
        """Settles the copy's columns."""
        stored = self._stored
        if self._spec.mode == "files":  # each file has the columns that it has
            self._columns = united(stored.columns, self._given)
            return
        self._columns = followed(stored.columns, before.source_columns, self._given, stored.values)
        for line in changes_in_words(before.source_columns, self._given):
            self._log(line)
        for name in stored.columns if self._settings["layout"] == "full" else ():
            if name not in self._given and any(part.null_count < len(part) for part in stored.values(name)):
                raise TableError(
                    f"The column {name!r} has left the source, and without a key its values cannot be kept. {RECRAWL}"
                )

    def _whole(self, known: list[DataFile]) -> Batch | Position:
        files = self._write(self._live(self._reading.parts), known)
        if self._key and not self._reading.is_key_unique:
            keys = FileRows(self._work.files, files, self._schema).select(self._key)
            refuse_repeats(self._engine, self._engine.store(keys.schema, keys.batches()))
        is_same = not self._stored.changes and _paths(files) == _paths(self._stored.data)
        return self._position() if is_same and self._keeps_shape() else self._batch("whole", files)

    def _by_file(self) -> Batch | Position:
        known = collections.defaultdict(list)
        for file in self._stored.data:
            known[file.origin].append(file)
        read = {str(part.file): self._write_part(part, known[part.file]) for part in self._reading.parts}
        changed = {name: files for name, files in read.items() if _paths(files) != _paths(known[name])}
        gone = known.keys() - read.keys() if self._reading.kind == "whole" else self._reading.gone
        arrived = set(map(_digests, changed.values()))
        dropped = gone if self._spec.deletes else [n for n in self._reading.renamed if _digests(known[n]) in arrived]
        origins = [*changed, *(name for name in dropped if name and known[name])]
        if not origins and self._keeps_shape():
            return self._position()
        return self._batch("added", [file for files in changed.values() for file in files], origins)

    def _appended(self, before: Position) -> Batch | Position:
        engine, given = self._engine, list(self._given)
        new = engine.store(self._schema, self._live(self._reading.parts))
        if len(common := [name for name in given if name in before.source_columns]) < len(given):
            rows = comparing.paired(engine, new, self._stored.rows(self._schema), common, given)
            return self._batch("whole", self._write(rows.batches()))
        new = new.select(given)
        stamp = [column_named(self._spec.watermark, given)] if self._spec.watermark else []
        added = comparing.surplus(engine, new, self._stored.rows(new.schema, sought=new.select(stamp)))
        if not added.rows and self._keeps_shape():
            return self._position()
        return self._batch("added", self._write(conformed(batch, self._schema) for batch in added.batches()))

    def _by_key(self, before: Position) -> Batch | Position:
        engine, key, schema = self._engine, self._key, self._schema
        new = self._new_rows()
        old = self._stored.rows(schema, key, new.select(key))
        if (gone := self._gone(new.select(key), old.select(key))) is None:
            self._log("The source has keys that its watermark did not show, so it is read whole.")
            self._open(None)
            self._follow(before)
            return self._by_key(before)
        given = list(self._columns if self._spec.mode == "files" else self._given)
        changes = comparing.real_changes(engine, new, old, key, given)
        if not changes.rows and not gone.rows and self._keeps_shape():
            return self._position()
        deletions = (marked(batch, schema, is_deleted=True) for batch in gone.batches())
        return self._batch("changed", self._write(itertools.chain(changes.batches(), deletions)))

    def _new_rows(self) -> Table:
        """One for each key, with a mark on those that are deleted or have expired."""
        engine, reading, schema = self._engine, self._reading, with_mark(self._schema)

        def rows_of(parts: Iterable[Part]) -> Iterator[pa.RecordBatch]:
            for batch in self._work.fetched(self._spec, self._reading, parts, schema):
                is_deleted = batch[DELETED].fill_null(False)
                if self._cutoff:
                    is_deleted = pc.or_(is_deleted, is_expired(batch, self._cutoff))
                yield batch.set_column(len(schema) - 1, DELETED, is_deleted)

        def checked(parts: Iterable[Part], where: str) -> Table:
            rows = engine.store(schema, rows_of(parts))
            if not reading.is_key_unique:
                refuse_repeats(engine, rows.select(self._key), where)
            return rows

        if reading.kind == "log":
            return comparing.latest(engine, schema, rows_of(reading.parts), self._key)
        if self._spec.mode != "files":
            return checked(reading.parts, "the source")
        files = (batch for part in reading.parts for batch in checked([part], str(part.file)).batches())
        return comparing.latest(engine, schema, files, self._key)

    def _gone(self, read: Table, known: Table) -> Table | None:
        """The keys to delete that no row of the reading names. None if the reading has missed some of the source's.

        `known` has at least those of the keys `read` that are stored.
        """
        engine, reading, spec = self._engine, self._reading, self._spec
        nothing = engine.store(read.schema, [])
        if reading.kind == "whole":
            kept = self._stored.rows(read.schema, self._key) if spec.follows_deletes else nothing
            return comparing.without(engine, kept, read)
        if spec.mode == "files" or (reading.is_key_unique and (reading.kind == "log" or not spec.deletes)):
            return nothing
        if reading.is_key_unique and not self._cutoff and (count := self._snapshot.count(spec)) is not None:
            expected = self._stored.count(read.schema) + comparing.without(engine, read, known).rows
            if count == expected:
                return nothing
        with closing(self._snapshot.keys(spec)) as batches:
            keys = engine.store(read.schema, (conformed(batch, read.schema) for batch in batches))
        if not reading.is_key_unique:
            refuse_repeats(engine, keys)
        if reading.kind == "log":
            return nothing
        gone, unknown = comparing.apart(engine, self._stored.rows(read.schema, self._key), keys)
        if not self._cutoff and comparing.without(engine, unknown, read).rows:
            return None
        return gone if spec.deletes else nothing

    def _live(self, parts: Iterable[Part]) -> Iterator[pa.RecordBatch]:
        fetched = self._work.fetched(self._spec, self._reading, parts, self._schema)
        return (unexpired(batch, self._cutoff) for batch in fetched)

    def _write(self, rows: Iterable[pa.RecordBatch], known: Iterable[DataFile] = ()) -> list[DataFile]:
        return self._work.files.write(self._spec.folder, rows, known)

    def _write_part(self, part: Part, known: Iterable[DataFile] = ()) -> list[DataFile]:
        return self._work.files.write(self._spec.folder, self._live([part]), known, part.file)

    @property
    def _schema(self) -> pa.Schema:
        return arrow_schema(self._columns)

    def _keeps_shape(self) -> bool:
        before = self._before
        is_alike = before is not None and all(before.settings[n] == self._settings[n] for n in ("key", "history"))
        return is_alike and list(self._columns.items()) == list(self._stored.columns.items())

    def _position(self) -> Position:
        given = self._columns if self._spec.mode == "files" else self._given
        facts = self._cutoff, self._reading.hides_rows, self._has_lost_files
        return Position(self._reading.cursor(), self._time, self._settings, given, *facts)

    def _batch(
        self, kind: Literal["whole", "added", "changed"], files: list[DataFile], origins: Iterable[str] = ()
    ) -> Batch:
        return Batch(kind, Content(self._columns, files), self._position(), self._time, list(origins))

    def _log(self, line: str) -> None:
        self._work.note(self._spec, line)

    def _tell_notes(self) -> None:
        for line in self._notes:
            self._log(line)


def _settings(work: Work, spec: TableSpec) -> dict[str, Any]:
    source = work.copy.source
    return {
        "source": without_password(source) if isinstance(source, str) and "://" in source else str(source),
        "key": [name.casefold() for name in spec.key],
        "layout": "keyed" if spec.key else spec.mode,
        "follows_deletes": spec.follows_deletes,
        **spec.model_dump(include={"mode", "watermark", "files", "read"}, exclude_defaults=True),
        "history": spec.history,
    }


def _digests(files: Iterable[DataFile]) -> tuple[str, ...]:
    return tuple(file.digest for file in files)


def _paths(files: Iterable[DataFile]) -> set[str]:
    return {file.path for file in files}
