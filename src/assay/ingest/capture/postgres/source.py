"""Captures PostgreSQL: several connections read one exported snapshot."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping, Sequence

import pyarrow as pa

from assay.ingest.capture.base import DELETED, Cursor, SourceReading
from assay.ingest.capture.database import DatabaseSnapshot, DatabaseSource, reading_of, refusal_stops_the_table
from assay.ingest.capture.postgres import slot as slots
from assay.ingest.capture.postgres.log import ChangeLog, Visibility, changed_rows
from assay.ingest.capture.postgres.pool import SnapshotPool
from assay.ingest.capture.tables import in_their_types, read_catalog
from assay.ingest.capture.watermark import Watermark, earliest
from assay.ingest.group import TableError, TableSpec
from assay.ingest.model import Backlog
from assay.sources.databases.catalog import CatalogColumn, CatalogTable
from assay.sources.databases.dialect import EVERY_ROW
from assay.sources.databases.postgres.catalog import PostgresTable, as_postgres
from assay.sources.databases.postgres.connection import literal
from assay.sources.databases.postgres.reader import PostgresReader
from assay.sources.databases.reader import Batches, RefusedError

# Every role may see this much of the others' transactions. Those of no user are the server's own upkeep.
_OPEN_TRANSACTIONS = """SELECT l.virtualxid FROM pg_locks l JOIN pg_stat_activity a USING (pid)
WHERE l.virtualxid = l.virtualtransaction AND pid <> pg_backend_pid() AND a.datname = current_database()
    AND a.usesysid IS NOT NULL"""
_XID_RANGE = 2**32
_COMPARABLE_XIDS = 2**30
"""A row keeps only 32 bits of its transaction's number, so two numbers can be compared only while they are close."""


class PostgresSource(DatabaseSource):
    def _open(self, closing: contextlib.ExitStack, *, is_capturing: bool) -> DatabaseSnapshot:
        first = self._connect(closing)
        specs = self.group.tables if self.group else []
        logged = [spec for spec in specs if spec.mode == "log" and is_capturing]
        slot = slots.prepare(first, self.slot, logged) if logged else None
        pool = SnapshotPool(first, self._connect, self.group.connections if self.group else 1)
        closing.callback(pool.close)
        snapshot = _PostgresSnapshot(first, pool, [spec.name for spec in specs] or None)
        if slot:
            snapshot.log = ChangeLog(slot, pool, snapshot.visibility, self.engine)
        return snapshot

    def confirm(self, cursors: Mapping[str, Cursor]) -> None:
        positions = [cursor["position"] for cursor in cursors.values() if "position" in cursor]
        with contextlib.ExitStack() as closing:
            reader = self._connect(closing)
            if positions:
                slots.advance(reader, self.slot, min(positions))
            else:
                with contextlib.suppress(RefusedError):  # the tables are stopped, and their errors say why
                    slots.skip_all(reader, self.slot)

    def backlog(self) -> Backlog | None:
        with contextlib.ExitStack() as closing:
            return slots.backlog(self._connect(closing), self.slot)

    def release(self) -> bool:
        with contextlib.ExitStack() as closing:
            return slots.release(self._connect(closing), self.slot)


class _PostgresSnapshot(DatabaseSnapshot):
    log: ChangeLog | None = None

    def __init__(self, first: PostgresReader, pool: SnapshotPool, names: Sequence[str] | None) -> None:
        self._pool = pool
        clock = first.clock()
        # A transaction that is open at the snapshot is open just before it or just after.
        before = first.rows(_OPEN_TRANSACTIONS)
        pool.hold_snapshot()
        self._open = {transaction for (transaction,) in [*before, *first.rows(_OPEN_TRANSACTIONS)]}
        self._started = first.value("pg_postmaster_start_time()::text")
        self.visibility = Visibility.parse(first.value("pg_current_snapshot()::text"))
        super().__init__(first, read_catalog(first, names), clock)
        self._complete: set[str] = set()
        """The tables whose reading has every row that was written since its cursor."""

    def table(self, spec: TableSpec) -> PostgresTable:
        return as_postgres(super().table(spec))

    def tells_written_rows(self, table: CatalogTable) -> bool:
        return as_postgres(table).is_plain

    def count(self, spec: TableSpec) -> int | None:
        if spec.name not in self._complete:
            return None
        [(rows,)] = self._rows(f"SELECT count(*) FROM {self.table(spec).sql}")
        return int(rows)

    @contextlib.contextmanager
    def _reader(self) -> Iterator[PostgresReader]:
        with refusal_stops_the_table(), self._pool.reader() as reader:
            yield reader

    def _fetch(self, table: CatalogTable, columns: Sequence[CatalogColumn], where: str, limit: int | None) -> Batches:
        with self._reader() as reader:
            yield from reader.batches(table, columns, where, limit)
            _require_same_storage(reader, as_postgres(table))

    def _changed(self, spec: TableSpec, watermark: Watermark, cursor: Cursor, start: int | None) -> str:
        """Each row names the transaction that wrote it, which tells whether the last snapshot had it."""
        table = self.table(spec)
        by_stamp = super()._changed(spec, watermark, cursor, start)
        # Appended rows must travel again: having no key, they are known only by how many of each kind there are.
        if spec.mode != "watermark" or not table.is_plain:
            return by_stamp
        transactions_since = self.visibility.xmax - cursor["xmin"]
        is_comparable = cursor["started"] == self._started and 0 <= transactions_since < _COMPARABLE_XIDS
        is_new = f"age(xmin) <= (SELECT age('{cursor['xmin'] % _XID_RANGE}'::xid))"
        if not spec.deletes:  # an index on the watermark can then spare a scan
            return f"{by_stamp} AND {is_new}" if is_comparable else by_stamp
        self._complete.add(spec.name)
        if not is_comparable or "leaves" not in cursor:
            return EVERY_ROW
        # A partition may have joined with rows that were written long ago.
        has_joined = [f"tableoid = {leaf.oid}" for leaf in table.leaves if leaf.oid not in cursor["leaves"]]
        return " OR ".join([is_new, *has_joined])

    def _held_back(self, spec: TableSpec, watermark: Watermark, before: Cursor, edge: int | None) -> Cursor:
        """A transaction that the last read did not see open began after it, so its rows reach that read's edge.

        Each wait holds the start at such an edge until its transactions have ended. Transaction numbers tell of those
        that no session of this server has: prepared ones, and on a standby the primary's.
        """
        xmin, xmax = self.visibility.xmin, self.visibility.xmax
        waits = [wait for wait in before.get("waits", ()) if xmin < wait["xmax"] or self._open & set(wait["open"])]
        if self._open or xmin < xmax:
            # The last wait takes in all later ones, so that there are never more than two.
            floor = waits.pop()["from"] if len(waits) > 1 else before.get("edge")
            waits.append({"from": floor, "xmax": xmax, "open": sorted(self._open)})
        start = earliest(edge, *(wait["from"] for wait in waits))
        leaves = [leaf.oid for leaf in self.table(spec).leaves]
        return {"from": start, "waits": waits, "xmin": xmin, "started": self._started, "leaves": leaves}

    def _read_log(self, spec: TableSpec, cursor: Cursor | None) -> SourceReading:
        if not self.log:
            return self.read_whole(spec)
        changes = self.log.changes(spec, self.table(spec), cursor)
        if changes.keys is None:
            whole = self.read_whole(spec)
            whole.notes.extend(changes.notes)
            return dataclasses.replace(whole, cursor=lambda: whole.cursor() | changes.cursor)
        table, survey = self._typed(spec, cursor)
        columns = [*table.columns, CatalogColumn(DELETED, pa.bool_(), DELETED)]
        sources = (dataclasses.replace(table, sql=changed_rows(table, spec.key, keys)) for keys in changes.keys)

        def batches() -> Batches:
            for source in sources:
                with self._reader() as reader:
                    yield from reader.batches(source, columns)
                    _require_same_storage(reader, as_postgres(table))

        reading = reading_of(spec, table, in_their_types(columns, batches()), lambda: survey | changes.cursor)
        return dataclasses.replace(reading, kind="log", rows=None)


def _require_same_storage(reader: PostgresReader, table: PostgresTable) -> None:
    """A snapshot does not cover TRUNCATE, a rewrite or a rename: the table would seem empty, or be another."""
    facts = [f"to_regclass({literal(table.sql.removeprefix('ONLY '))})::oid = {table.oid}"]
    facts += [f"pg_relation_filenode({leaf.oid}) = {leaf.file}" for leaf in table.leaves if leaf.file]
    if not reader.value(" AND ".join(facts)):
        raise TableError("It was truncated, rewritten or replaced while the group was being read. Run again.")
