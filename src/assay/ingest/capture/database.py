"""Captures any database through its connector: whole tables, or the rows past a watermark."""

import contextlib
import dataclasses
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from assay.engine import Engine
from assay.errors import unknown_name
from assay.ingest.capture.base import Cursor, GroupSource, Part, SourceReading, SourceSnapshot
from assay.ingest.capture.tables import column_of, find_table, in_their_types, keeps_unique, layout_of, read_catalog
from assay.ingest.capture.watermark import Watermark
from assay.ingest.group import Group, TableError, TableSpec
from assay.sources.databases.catalog import CatalogColumn, CatalogTable, schema_of
from assay.sources.databases.connector import Connector
from assay.sources.databases.dialect import EVERY_ROW
from assay.sources.databases.reader import Batches, DatabaseReader, RefusedError, TypeSurvey


@dataclass(frozen=True)
class DatabaseSource(GroupSource):
    connector: Connector[Any]
    engine: Engine
    group: Group | None
    """None is for looking at all the tables, before there is a group."""
    slot: str

    @contextlib.contextmanager
    def snapshot(self, *, is_capturing: bool) -> Iterator["DatabaseSnapshot"]:
        with contextlib.ExitStack() as closing:
            yield self._open(closing, is_capturing=is_capturing)

    def _open(self, closing: contextlib.ExitStack, *, is_capturing: bool) -> "DatabaseSnapshot":
        return DatabaseSnapshot.begin(self._connect(closing))

    def _connect(self, closing: contextlib.ExitStack) -> Any:
        """Returns a new reader, of the connector's own class, that lasts until `closing` ends."""
        return closing.enter_context(self.connector.reader(self.engine, is_patient=True))


class DatabaseSnapshot(SourceSnapshot):
    """Reads all tables on one connection. A row that commits late is found only if the group's `overlap` covers it.

    A subclass that can see open transactions holds the next read back for them, in `_held_back`.
    """

    def __init__(self, reader: DatabaseReader[Any], tables: Mapping[str, CatalogTable], clock: int) -> None:
        """`clock` is the database's time in microseconds, from no later than the snapshot."""
        self.tables = tables
        self._first_reader = reader
        self._dialect = reader.dialect
        self._clock = clock
        self._lock = contextlib.nullcontext() if reader.is_thread_safe else threading.Lock()
        self._as_read: dict[str, CatalogTable] = {}
        """Each table with the types that its last reading had."""

    @classmethod
    def begin(cls, reader: DatabaseReader[Any]) -> "DatabaseSnapshot":
        clock = reader.clock()
        reader.hold_snapshot()
        return cls(reader, read_catalog(reader), clock)

    def table(self, spec: TableSpec) -> CatalogTable:
        table = find_table(self.tables, spec.name)
        if not table:
            known = dict.fromkeys(each.name for each in self.tables.values())
            raise TableError(f"{unknown_name('table', spec.name, known)} Mend the source, or the group file.")
        if table.obstacle:
            raise TableError(f"It cannot be read: {table.obstacle}. Mend that, or take it out of the group.")
        return table

    def read(self, spec: TableSpec, cursor: Cursor | None) -> SourceReading:
        if spec.mode == "files":
            raise TableError("Mode files needs a folder as the source. Use mode full, watermark or append.")
        if spec.mode == "log":
            return self._read_log(spec, cursor)
        return self._read_since(spec, cursor) if spec.watermark else self.read_whole(spec)

    def read_whole(self, spec: TableSpec, limit: int | None = None) -> SourceReading:
        table, survey = self._typed(spec, None)
        return reading_of(spec, table, self._batches(table, table.columns, limit=limit), lambda: survey)

    def keys(self, spec: TableSpec) -> Iterator[pa.RecordBatch]:
        if spec.name not in self._as_read:
            self._typed(spec, None)
        table = self._as_read[spec.name]
        return self._batches(table, [column_of(table, name) for name in spec.key])

    def interrupt(self) -> None:
        self._first_reader.interrupt()

    def repeats_its_key(self, spec: TableSpec) -> bool:
        table = self.table(spec)
        key = ", ".join(self._dialect.quote(column_of(table, name).name) for name in spec.key)
        return self._has_rows(f"SELECT 1 FROM {table.sql} GROUP BY {key} HAVING count(*) > 1")

    def tells_written_rows(self, table: CatalogTable) -> bool:
        """Whether mode watermark with `deletes` gets every change to this table, even one that sets no stamp."""
        return False

    def _held_back(self, spec: TableSpec, watermark: Watermark, before: Cursor, edge: int | None) -> Cursor:
        """Returns where the next read starts, as `from`: the edge, or a lower mark that uncommitted rows may have.

        Any other keys come back in `before` at the next read.
        """
        return {"from": edge}

    def _changed(self, spec: TableSpec, watermark: Watermark, cursor: Cursor, start: int | None) -> str:
        """Returns a SQL condition that holds for at least the rows that have changed since the cursor."""
        return EVERY_ROW if start is None else watermark.reaches(self._dialect.quote(watermark.column.name), start)

    def _read_log(self, spec: TableSpec, cursor: Cursor | None) -> SourceReading:
        raise TableError("Mode log needs PostgreSQL. Use mode watermark with `deletes: true`, or mode full.")

    @contextlib.contextmanager
    def _reader(self) -> Iterator[DatabaseReader[Any]]:
        """Lends a reader to the calling thread."""
        with self._lock, refusal_stops_the_table():
            yield self._first_reader

    def _fetch(self, table: CatalogTable, columns: Sequence[CatalogColumn], where: str, limit: int | None) -> Batches:
        with self._reader() as reader:
            yield from reader.batches(table, columns, where, limit)

    def _batches(
        self, table: CatalogTable, columns: Sequence[CatalogColumn], where: str = EVERY_ROW, limit: int | None = None
    ) -> Batches:
        return in_their_types(columns, self._fetch(table, columns, where, limit))

    def _rows(self, sql: str) -> list[tuple[Any, ...]]:
        with self._reader() as reader:
            return reader.rows(sql)

    def _has_rows(self, query: str) -> bool:
        return bool(self._rows(self._dialect.limited(query, 1)))

    def _typed(self, spec: TableSpec, cursor: Cursor | None, where: str = EVERY_ROW) -> tuple[CatalogTable, TypeSurvey]:
        """Returns the table with the types in which it will arrive, and what a cursor must remember of those."""
        listed = self.table(spec)
        with self._reader() as reader:
            survey = reader.survey(listed, where, cursor)
            table = self._as_read[spec.name] = reader.typed(listed, survey)
        return table, survey

    def _read_since(self, spec: TableSpec, cursor: Cursor | None) -> SourceReading:
        changed = self._changed_since(spec, cursor) if cursor else None
        before = cursor if cursor and changed else {}
        where = changed or EVERY_ROW
        table, survey = self._typed(spec, cursor, where)
        watermark = self._watermark(table, spec)
        if before and before["stamp"] != watermark.stamp:  # the new rows have changed the watermark's own type
            return self._read_since(spec, before | survey)

        def next_cursor() -> Cursor:
            edge = watermark.edge(before.get("edge"))
            if edge is None and watermark.has_seen_rows:
                note = f"No value of {spec.watermark!r} can serve as a watermark, so each cdc reads every row."
                reading.notes.append(note)
            held = self._held_back(spec, watermark, before, edge)
            return {"layout": layout_of(table), "stamp": watermark.stamp, "edge": edge, **held, **survey}

        reading = reading_of(spec, table, self._watched_batches(table, watermark, where), next_cursor)
        return dataclasses.replace(reading, kind="since", rows=None) if cursor else reading

    def _changed_since(self, spec: TableSpec, cursor: Cursor) -> str | None:
        """Returns the condition for the changed rows, or None if the cursor's marks no longer apply to the table."""
        table = self._first_reader.typed(self.table(spec), cursor)
        watermark = self._watermark(table, spec)
        start = None if cursor["from"] is None else cursor["from"] - watermark.overlap
        # Appended rows stay as they were read, so a change of columns is no reason to read them again.
        is_altered = cursor["layout"] != layout_of(table) and spec.mode != "append"
        if is_altered or cursor["stamp"] != watermark.stamp or self._has_restarted(table, watermark, start):
            return None
        return self._changed(spec, watermark, cursor, start)

    def _watermark(self, table: CatalogTable, spec: TableSpec) -> Watermark:
        return Watermark(column_of(table, str(spec.watermark)), spec, self._clock)

    def _has_restarted(self, table: CatalogTable, watermark: Watermark, start: int | None) -> bool:
        """A counter may begin again once its highest rows are gone."""
        if start is None or not watermark.is_number:
            return False
        name = self._dialect.quote(watermark.column.name)
        return not self._has_rows(f"SELECT 1 FROM {table.sql} WHERE {name} >= {start}")

    def _watched_batches(self, table: CatalogTable, watermark: Watermark, where: str) -> Batches:
        """Yields the rows, and shows their marks to the watermark. Those are an extra column if it arrives as text."""
        columns = list(table.columns)
        mark = watermark.column.mark or watermark.column
        if mark not in columns:
            columns.append(mark)
        position = columns.index(mark)
        with contextlib.closing(self._batches(table, columns, where)) as batches:
            for batch in batches:
                watermark.see(batch.column(position))
                yield batch.select(range(len(table.columns)))


@contextlib.contextmanager
def refusal_stops_the_table() -> Iterator[None]:
    """A query that the database refuses stops its own table, and not the group."""
    try:
        yield
    except RefusedError as error:
        raise TableError(str(error)) from None


def reading_of(spec: TableSpec, table: CatalogTable, batches: Batches, cursor: Callable[[], Cursor]) -> SourceReading:
    return SourceReading(
        schema_of(table.columns),
        "whole",
        [Part(batches)],
        cursor,
        is_key_unique=keeps_unique(table, spec.key),
        hides_rows=table.hides_rows,
        rows=table.estimated_rows,
        notes=list(table.notes),
    )
