"""PostgreSQL: one exported snapshot, read through ADBC."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from assay.engine import Engine
from assay.errors import AssayError
from assay.ingest.capture import postgres_slot
from assay.ingest.capture.base import DELETED, Cursor, Reading, Source
from assay.ingest.capture.database import EVERY_ROW, Batches, Database, exactly, find_shape, reading_of
from assay.ingest.capture.postgres_catalog import PostgresShape, read_catalog
from assay.ingest.capture.postgres_connections import Connection, Pool
from assay.ingest.capture.postgres_log import Log, Visibility, changed_rows
from assay.ingest.capture.shapes import Column, Shape
from assay.ingest.capture.watermark import Watermark, earliest
from assay.ingest.group import Group, TableError, TableSpec
from assay.ingest.model import Backlog
from assay.sources.databases.postgres.connection import literal
from assay.sources.databases.urls import DatabaseUrl

# Every role may see this much of the others' transactions. Those of no user are the server's own upkeep.
_OPEN = """SELECT (extract(epoch FROM clock_timestamp()) * 1e6)::int8 AS clock,
    pg_postmaster_start_time()::text AS started, array_to_string(ARRAY(
        SELECT l.virtualxid FROM pg_locks l JOIN pg_stat_activity a USING (pid)
        WHERE l.virtualxid = l.virtualtransaction AND pid <> pg_backend_pid() AND a.datname = current_database()
        AND a.usesysid IS NOT NULL), ' ') AS open"""


@dataclass(frozen=True)
class _Postgres:
    url: DatabaseUrl
    group: Group
    slot: str
    engine: Engine

    @contextlib.contextmanager
    def snapshot(self, *, is_capturing: bool) -> Iterator[Database]:
        logged = [table for table in self.group.tables if table.mode == "log" and is_capturing]
        with contextlib.ExitStack() as closing:
            first = closing.enter_context(Connection(self.url))
            slot = postgres_slot.prepare(first, self.slot, logged) if logged else None
            snapshot = _Snapshot(first, self.group.connections, closing, [each.name for each in self.group.tables])
            if slot:
                snapshot.log = Log(slot, snapshot.pool, snapshot.visibility, self.engine)
            yield snapshot

    def confirm(self, cursors: Mapping[str, Cursor]) -> None:
        positions = [cursor["position"] for cursor in cursors.values() if "position" in cursor]
        with Connection(self.url) as connection:
            if positions:
                postgres_slot.advance(connection, self.slot, min(positions))
            else:
                with contextlib.suppress(TableError):  # the tables are stopped, and their errors say why
                    postgres_slot.skip_all(connection, self.slot)

    def backlog(self) -> Backlog | None:
        with Connection(self.url) as connection:
            return postgres_slot.backlog(connection, self.slot)

    def release(self) -> bool:
        with Connection(self.url) as connection:
            return postgres_slot.release(connection, self.slot)


def source(url: DatabaseUrl, group: Group, slot: str, engine: Engine) -> Source:
    return _Postgres(url, group, slot, engine)


@contextlib.contextmanager
def snapshot(url: DatabaseUrl, engine: Engine) -> Iterator[Database]:
    with contextlib.ExitStack() as closing:
        yield _Snapshot(closing.enter_context(Connection(url)), 1, closing, None)


def is_same_database(url: DatabaseUrl, other: DatabaseUrl) -> bool:
    """Whether both lead to one database of one running server. Its start time tells it from a standby or a clone."""

    def identity(each: DatabaseUrl) -> str:
        with Connection(each) as connection:
            return str(connection.value("pg_postmaster_start_time()::text || current_database()"))

    try:
        return identity(url) == identity(other)
    except AssayError:
        return False


def _leaves_of(shape: PostgresShape) -> list[int]:
    return [leaf.oid for leaf in shape.leaves]


class _Snapshot(Database):
    log: Log | None = None

    def __init__(
        self, first: Connection, most: int, closing: contextlib.ExitStack, names: Sequence[str] | None
    ) -> None:
        # A transaction that is open at the snapshot is open just before it or just after.
        before = first.rows(_OPEN)[0]
        self.pool = Pool(first, most, closing)
        after = first.rows(_OPEN)[0]
        self._open, self._started = {*before["open"].split(), *after["open"].split()}, after["started"]
        self.visibility = Visibility.parse(first.value("pg_current_snapshot()::text"))
        shapes = read_catalog(first, names)
        if not all(find_shape(shapes, name) for name in names or ()):
            shapes = read_catalog(first, None) | shapes  # to offer the nearest name
        super().__init__(shapes, before["clock"])
        self._complete: set[str] = set()
        """The tables whose reading has every row that was written since its cursor."""

    def tells_written_rows(self, shape: Shape) -> bool:
        return isinstance(shape, PostgresShape) and shape.is_plain

    def shape(self, table: TableSpec) -> PostgresShape:
        shape = super().shape(table)
        assert isinstance(shape, PostgresShape)
        return shape

    def count(self, table: TableSpec) -> int | None:
        if table.name not in self._complete:
            return None
        return int(self._first(f"SELECT count(*) FROM {self.shape(table).sql}")[0])

    def _first(self, sql: str) -> Sequence[Any]:
        with self.pool.connection() as connection:
            batches = [batch for batch in connection.batches(sql) if len(batch)]
        return [column[0].as_py() for batch in batches for column in batch.columns]

    def _fetch(self, shape: Shape, columns: Sequence[Column], where: str) -> Batches:
        cells = ", ".join(f"{column.sql} AS c{at}" for at, column in enumerate(columns))
        return self._stream(shape, f"SELECT {cells} FROM {shape.sql} WHERE {where}")

    def _stream(self, shape: Shape, sql: str) -> Batches:
        assert isinstance(shape, PostgresShape)
        with self.pool.connection() as connection:
            yield from connection.batches(sql)
            # Snapshots do not cover these: such a table would seem empty, or be another.
            facts = [f"to_regclass({literal(shape.sql.removeprefix('ONLY '))})::oid = {shape.oid}"]
            facts += [f"pg_relation_filenode({leaf.oid}) = {leaf.file}" for leaf in shape.leaves if leaf.file]
            if not connection.value(" AND ".join(facts)):
                raise TableError("It was truncated, rewritten or replaced while the group was being read. Run again.")

    def _changed(self, table: TableSpec, watermark: Watermark, cursor: Cursor, start: int | None) -> str:
        """Each row names the transaction that wrote it, which tells whether the last snapshot had it."""
        shape, by_stamp = self.shape(table), super()._changed(table, watermark, cursor, start)
        # Appended rows must travel again: having no key, they are known only by how many of each kind there are.
        if table.mode != "watermark" or not shape.is_plain:
            return by_stamp
        is_comparable = cursor["started"] == self._started and 0 <= self.visibility.xmax - cursor["xmin"] < 2**30
        is_new = f"age(xmin) <= (SELECT age('{cursor['xmin'] % 2**32}'::xid))"
        if not table.deletes:  # an index on the watermark can then spare a scan
            return f"{by_stamp} AND {is_new}" if is_comparable else by_stamp
        self._complete.add(table.name)
        if not is_comparable or "leaves" not in cursor:
            return EVERY_ROW
        # A partition may have joined with rows that were written long ago.
        return " OR ".join([is_new, *(f"tableoid = {n}" for n in _leaves_of(shape) if n not in cursor["leaves"])])

    def _held_back(self, table: TableSpec, watermark: Watermark, before: Cursor, edge: int | None) -> Cursor:
        """A transaction that the last read did not see open began after it, so its rows reach that read's edge.

        A wait lasts until its transactions have ended. Numbers tell of those that no session of this server has:
        prepared ones, and on a standby the primary's.
        """
        xmin, xmax = self.visibility.xmin, self.visibility.xmax
        waits = [wait for wait in before.get("waits", ()) if xmin < wait["xmax"] or self._open & set(wait["open"])]
        if self._open or xmin < xmax:
            # The last wait takes in all later ones, so that there are never more than two.
            floor = waits.pop()["from"] if len(waits) > 1 else before.get("edge")
            waits.append({"from": floor, "xmax": xmax, "open": sorted(self._open)})
        start = earliest(edge, *(wait["from"] for wait in waits))
        leaves = _leaves_of(self.shape(table))
        return {"from": start, "waits": waits, "xmin": xmin, "started": self._started, "leaves": leaves}

    def _read_log(self, table: TableSpec, cursor: Cursor | None) -> Reading:
        if not self.log:
            return self._read_whole(table, None)
        shape = self.shape(table)
        changes = self.log.changes(table, shape, cursor)
        if changes.keys is None:
            whole = self._read_whole(table, None)
            whole.notes.extend(changes.notes)
            return dataclasses.replace(whole, cursor=lambda: whole.cursor() | changes.cursor)
        typed, types = self._settle(table, cursor, "")
        columns = [*typed.columns, Column(DELETED, pa.bool_(), "")]
        queries = (changed_rows(typed, table.key, keys) for keys in changes.keys)

        def batches() -> Batches:
            for sql in queries:
                yield from self._stream(typed, sql)

        reading = reading_of(table, typed, exactly(columns, batches()), lambda: types | changes.cursor)
        return dataclasses.replace(reading, kind="log", rows=None)
