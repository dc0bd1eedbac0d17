"""Turns what the source gives for one table into a batch that holds only what the copy lacks."""

import collections
import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from assay.diffing.rows import repeated_keys
from assay.engine import Table
from assay.ingest import comparison
from assay.ingest.capture.base import DELETED, Cursor, Part, SourceReading, SourceSnapshot
from assay.ingest.changes import marked, real_changes, upserts, with_mark
from assay.ingest.columns import RECRAWL, arrow_schema, changes_in_words, columns_of, conformed, followed, united
from assay.ingest.cutoffs import cutoff_for, is_expired, unexpired
from assay.ingest.datafiles import FileRows
from assay.ingest.group import TableError, TableSpec, column_named
from assay.ingest.history import check_names
from assay.ingest.known_rows import KnownRows
from assay.ingest.state import Batch, BatchKind, Content, DataFile, Position
from assay.ingest.work import GroupWork, closing
from assay.sources.databases.urls import without_password


class TableCapture:
    """Reads one table from a snapshot. Its methods return a batch, or only a new position if nothing has changed.

    `_given` are the columns that the source has now, and `_columns` those that the copy will have. The copy also keeps
    columns that the source has dropped.
    """

    def __init__(
        self, work: GroupWork, snapshot: SourceSnapshot, spec: TableSpec, time: str, opened: contextlib.ExitStack
    ):
        """`opened` closes the readings, since one that an error left half read holds a connection that others need."""
        self._work = work
        self._engine = work.engine
        self._snapshot = snapshot
        self._spec = spec
        self._time = time
        self._opened = opened
        self._known = KnownRows(work.files, work.table(spec))
        newest = work.table(spec).newest
        self._before = newest.position if newest else None
        self._cutoff = self._before.cutoff if self._before else None
        self._settings = _settings(work, spec)
        self._has_lost_files = bool(self._before and self._before.has_lost_files)
        self._source_notes: Sequence[str] = ()
        opened.callback(self._pass_on_notes)

    def changes(self) -> Batch | Position:
        """Reads what has changed since the last cdc."""
        spec = self._spec
        before = self._before
        if before is None:
            return self.anew()
        if any(before.settings[name] != self._settings[name] for name in ("key", "layout")):
            # Loading anew loses nothing if the copy has only rows and columns that the source had.
            if before.settings["follows_deletes"] and self._known.columns.keys() == before.source_columns.keys():
                return self.anew()
            raise TableError(f"Its mode or key has changed, and it may hold rows that the source has lost. {RECRAWL}")
        self._open_since(before)
        self._follow_columns(before)
        if self._settings["layout"] == "files":
            return self._by_file()
        if spec.mode == "append":
            return self._appended(before)
        if spec.mode == "full" and (not spec.key or self._columns.keys() == self._given.keys()):
            return self._whole(known=self._known.data)
        return self._by_key(before)

    def anew(self) -> Batch | Position:
        """Reads the whole table as the source has it, to replace whatever is stored."""
        self._open(None, is_anew=True)
        self._columns = self._given
        self._has_lost_files = False
        self._cutoff = self._cutoff and cutoff_for(self._spec, self._columns, self._cutoff)
        if self._spec.mode != "files":
            return self._whole(known=[])
        if not self._spec.key:
            return self._batch("whole", [file for part in self._reading.parts for file in self._write_part(part)])
        return self._batch("whole", self._write(upserts(self._new_rows())))

    def columns_only(self) -> Batch | None:
        """Reads the columns and no rows. If they have changed, it returns an empty batch with the new columns."""
        self._open(None)
        if self._before is None:
            self._note(f"The source has {', '.join(f'{name} ({kind})' for name, kind in self._given.items())}.")
            return None
        self._follow_columns(self._before)
        if self._columns == self._known.columns:
            self._note(f"Its {len(self._columns)} columns stay as they are.")
            return None
        # The position stays, so the next cdc still sees the change, and fills the new columns.
        kind: BatchKind = "changed" if self._before.settings["key"] else "added"
        return Batch(kind, Content(self._columns, []), self._before, self._time)

    def _open_since(self, before: Position) -> None:
        """Opens a reading from the stored cursor where that still holds, and otherwise of the whole table."""
        spec = self._spec
        is_read_whole = spec.mode == "full" or (spec.mode == "append" and not spec.watermark)
        self._open(None if is_read_whole or before.settings != self._settings else before.cursor)
        if self._reading.hides_rows and not before.hides_rows:
            raise TableError(
                "Row-level security has begun to apply to it, so rows would seem deleted. Give the user BYPASSRLS, or "
                "run the step recrawl-data to keep only the rows that it may see."
            )
        self._has_lost_files |= bool(self._reading.gone)
        if spec.mode != "files" and self._given != before.source_columns and self._reading.kind != "whole":
            # A column's default or new type changes rows, and neither a watermark nor the log shows that.
            self._open(None)

    def _open(self, cursor: Cursor | None, *, is_anew: bool = False) -> None:
        self._reading: SourceReading = self._snapshot.read(self._spec, cursor)
        self._source_notes = self._reading.notes
        for part in self._reading.parts:
            self._opened.enter_context(closing(part.batches))
            if part.file and Path(self._work.copy.source, part.file).is_relative_to(self._work.copy.target):
                raise TableError(f"{part.file} lies in the group's own target. Narrow `files`, or move the target.")
        self._given = columns_of(self._reading.schema, () if is_anew else self._known.columns)
        names = self._given if self._reading.parts or is_anew else self._known.columns
        self._key = [column_named(name, names) for name in self._spec.key]
        if is_anew and not self._given:
            raise TableError("It has no columns yet. Check its name, or wait for its first file.")
        if self._spec.history:
            check_names(self._given)
        # This raises if `expire` names a wrong column, so that the user hears of it now, and not at the first expiry.
        cutoff_for(self._spec, self._known.columns | self._given, None)

    def _follow_columns(self, before: Position) -> None:
        """Sets the columns that the copy will have."""
        known = self._known
        if self._spec.mode == "files":  # Files may differ in their columns, so a missing one is no change.
            self._columns = united(known.columns, self._given)
            return
        self._columns = followed(known.columns, before.source_columns, self._given, known.values)
        for line in changes_in_words(before.source_columns, self._given):
            self._note(line)
        if self._settings["layout"] != "full":
            return
        for name in known.columns:
            if name not in self._given and any(part.null_count < len(part) for part in known.values(name)):
                raise TableError(
                    f"The column {name!r} has left the source, and without a key its values cannot be kept. {RECRAWL}"
                )

    def _whole(self, known: list[DataFile]) -> Batch | Position:
        """Stores every row. If that gives only the `known` files again, the table has not changed."""
        files = self._write(self._unexpired(self._reading.parts), known)
        if self._key and not self._reading.is_key_unique:
            keys = FileRows(self._work.files, files, self._schema).select(self._key)
            self._refuse_repeats(self._engine.store(keys.schema, keys.batches()))
        is_same = not self._known.changes and _paths(files) == _paths(self._known.data)
        return self._position() if is_same and self._keeps_shape() else self._batch("whole", files)

    def _by_file(self) -> Batch | Position:
        """Handles mode files without a key, where each file's rows replace those that the same file gave before."""
        reading = self._reading
        known = collections.defaultdict(list)
        for file in self._known.data:
            known[file.origin].append(file)
        read = {str(part.file): self._write_part(part, known[part.file]) for part in reading.parts}
        changed = {name: files for name, files in read.items() if _paths(files) != _paths(known[name])}
        dropped: Iterable[str | None]
        if not self._spec.deletes:
            # The rows of a file that has gone stay, unless they have just arrived again under another name.
            arrived = set(map(_digests, changed.values()))
            dropped = [name for name in reading.renamed if _digests(known[name]) in arrived]
        elif reading.kind == "whole":
            dropped = known.keys() - read.keys()
        else:
            dropped = reading.gone
        origins = [*changed, *(name for name in dropped if name and known[name])]
        if not origins and self._keeps_shape():
            return self._position()
        return self._batch("added", [file for files in changed.values() for file in files], origins)

    def _appended(self, before: Position) -> Batch | Position:
        """Handles mode append, which stores the rows that the source has more often than the copy."""
        engine = self._engine
        given = list(self._given)
        new = engine.store(self._schema, self._unexpired(self._reading.parts))
        common = [name for name in given if name in before.source_columns]
        if len(common) < len(given):  # There are new columns, whose values the stored rows must get too.
            rows = comparison.paired(engine, new, self._known.rows(self._schema), common, given)
            return self._batch("whole", self._write(rows.batches()))
        new = new.select(given)
        stamp = [column_named(self._spec.watermark, given)] if self._spec.watermark else []
        added = comparison.surplus(engine, new, self._known.rows(new.schema, sought=new.select(stamp)))
        if not added.rows and self._keeps_shape():
            return self._position()
        return self._batch("added", self._write(conformed(batch, self._schema) for batch in added.batches()))

    def _by_key(self, before: Position) -> Batch | Position:
        """Handles a table with a key, and stores its inserts, updates and deletions."""
        key = self._key
        schema = self._schema
        new = self._new_rows()
        old = self._known.rows(schema, key, new.select(key))
        gone = self._gone(new.select(key), old.select(key))
        if gone is None:
            self._note("The source has keys that its watermark did not show, so it is read whole.")
            self._open(None)
            self._follow_columns(before)
            return self._by_key(before)
        given = list(self._columns if self._spec.mode == "files" else self._given)
        changes = real_changes(self._engine, new, old, key, given)
        if not changes.rows and not gone.rows and self._keeps_shape():
            return self._position()
        deletions = (marked(batch, schema, is_deleted=True) for batch in gone.batches())
        return self._batch("changed", self._write(itertools.chain(changes.batches(), deletions)))

    def _new_rows(self) -> Table:
        """Returns the rows that were read as one change for each key. A row that has expired becomes a deletion."""
        engine = self._engine
        reading = self._reading
        schema = with_mark(self._schema)

        def rows_of(parts: Iterable[Part]) -> Iterator[pa.RecordBatch]:
            for batch in self._work.fetched(self._spec, self._reading, parts, schema):
                is_deleted = batch[DELETED].fill_null(False)
                if self._cutoff:
                    is_deleted = pc.or_(is_deleted, is_expired(batch, self._cutoff))
                yield batch.set_column(schema.get_field_index(DELETED), DELETED, is_deleted)

        def checked(parts: Iterable[Part], where: str) -> Table:
            rows = engine.store(schema, rows_of(parts))
            if not reading.is_key_unique:
                self._refuse_repeats(rows.select(self._key), where)
            return rows

        if reading.kind == "log":
            return comparison.latest(engine, schema, rows_of(reading.parts), self._key)
        if self._spec.mode != "files":
            return checked(reading.parts, "the source")
        files = (batch for part in reading.parts for batch in checked([part], str(part.file)).batches())
        return comparison.latest(engine, schema, files, self._key)

    def _gone(self, read: Table, known: Table) -> Table | None:
        """Returns the keys that have left the source and must be deleted, other than those that a log marks itself.

        It returns None if the source turns out to have keys that are neither stored nor were read. `read` are the keys
        that were read, and `known` includes all of them that are stored.
        """
        engine = self._engine
        reading = self._reading
        spec = self._spec
        nothing = engine.store(read.schema, [])
        if reading.kind == "whole":
            stored = self._known.rows(read.schema, self._key) if spec.follows_deletes else nothing
            return comparison.without(engine, stored, read)
        if spec.mode == "files":
            return nothing
        # Listing all the source's keys is slow. It is needed only to find repeats, or to find deletions.
        if reading.is_key_unique and (reading.kind == "log" or not spec.deletes or self._count_agrees(read, known)):
            return nothing
        with closing(self._snapshot.keys(spec)) as batches:
            keys = engine.store(read.schema, (conformed(batch, read.schema) for batch in batches))
        if not reading.is_key_unique:
            self._refuse_repeats(keys)
        if reading.kind == "log":
            return nothing
        gone, unknown = comparison.apart(engine, self._known.rows(read.schema, self._key), keys)
        if not self._cutoff and comparison.without(engine, unknown, read).rows:
            return None
        return gone if spec.deletes else nothing

    def _count_agrees(self, read: Table, known: Table) -> bool:
        """Returns whether the source's row count proves that no key has left it. With expired rows, it cannot."""
        count = None if self._cutoff else self._snapshot.count(self._spec)
        if count is None:
            return False
        return count == self._known.count(read.schema) + comparison.without(self._engine, read, known).rows

    def _refuse_repeats(self, keys: Table, where: str = "the source") -> None:
        if keys.rows > 1 and (repeated := repeated_keys(self._engine, keys)).rows:
            raise TableError(
                f"{repeated.rows:,} {'key repeats' if repeated.rows == 1 else 'keys repeat'} in {where}: "
                f"{comparison.named_keys(self._engine, repeated)}. Remove the repeats, or name a `key` that is unique."
            )

    def _unexpired(self, parts: Iterable[Part]) -> Iterator[pa.RecordBatch]:
        fetched = self._work.fetched(self._spec, self._reading, parts, self._schema)
        return (unexpired(batch, self._cutoff) for batch in fetched)

    def _write(self, rows: Iterable[pa.RecordBatch], known: Iterable[DataFile] = ()) -> list[DataFile]:
        return self._work.files.write(self._spec.folder, rows, known)

    def _write_part(self, part: Part, known: Iterable[DataFile] = ()) -> list[DataFile]:
        return self._work.files.write(self._spec.folder, self._unexpired([part]), known, part.file)

    @property
    def _schema(self) -> pa.Schema:
        return arrow_schema(self._columns)

    def _keeps_shape(self) -> bool:
        """Returns whether the columns, the key and `history` are as before. If not, even no rows make a batch."""
        if self._before is None:
            return False
        is_alike = all(self._before.settings[name] == self._settings[name] for name in ("key", "history"))
        return is_alike and list(self._columns.items()) == list(self._known.columns.items())

    def _position(self) -> Position:
        return Position(
            cursor=self._reading.cursor(),
            as_of=self._time,
            settings=self._settings,
            source_columns=self._columns if self._spec.mode == "files" else self._given,
            cutoff=self._cutoff,
            hides_rows=self._reading.hides_rows,
            has_lost_files=self._has_lost_files,
        )

    def _batch(self, kind: BatchKind, files: list[DataFile], origins: Iterable[str] = ()) -> Batch:
        return Batch(kind, Content(self._columns, files), self._position(), self._time, list(origins))

    def _note(self, line: str) -> None:
        self._work.note(self._spec, line)

    def _pass_on_notes(self) -> None:
        for line in self._source_notes:
            self._note(line)


def _settings(work: GroupWork, spec: TableSpec) -> dict[str, Any]:
    """Returns the settings that a cursor depends on. They are stored with it, so their keys must not change."""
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
