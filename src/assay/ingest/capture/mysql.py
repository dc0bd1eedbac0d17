"""MySQL and MariaDB. They cannot share a snapshot, so one connection reads all the tables in turn."""

import contextlib
import dataclasses
import itertools
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine
from assay.errors import AssayError
from assay.ingest.capture.base import Cursor, Reading, Source
from assay.ingest.capture.database import Batches, Database, Stateless, exactly, find_shape
from assay.ingest.capture.shapes import Column, Shape, schema_of, stamp_of, storable
from assay.ingest.capture.watermark import SECOND, Watermark, earliest
from assay.ingest.group import Group, TableError, TableSpec
from assay.sources.databases.mysql import reader
from assay.sources.databases.mysql.connection import Connection, cause_of, import_driver
from assay.sources.databases.mysql.reader import backquoted
from assay.sources.databases.urls import DatabaseUrl
from assay.values.buffers import text_buffers, text_from_buffers

_TABLES = """SELECT table_schema, table_name, table_type = 'VIEW', table_rows, engine FROM information_schema.tables
WHERE table_type <> 'SEQUENCE' AND {}"""
_KEYS = """SELECT table_schema, table_name, index_name, column_name FROM information_schema.statistics
WHERE NOT non_unique AND {} ORDER BY BINARY table_schema, BINARY table_name, index_name <> 'PRIMARY', 3, seq_in_index"""
# A copy may take long, so the time limits that are meant for other programs are lifted. Only MariaDB reads the first
# of these comments, and only MySQL the second.
_PATIENT = """, lock_wait_timeout = 60, wait_timeout = 86400 /*M!100300 , max_statement_time = 0,
    idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0 */ /*!50708 , max_execution_time = 0 */"""
_CASCADE = re.compile(r"ON UPDATE (CASCADE|SET NULL)|ON DELETE SET NULL")
# How often, and how many seconds apart, a table that is in use is looked at for a moment when it is not.
_LOOKS, _SECONDS_BETWEEN_LOOKS = 20, 0.01
_ISOLATION = "SET SESSION TRANSACTION ISOLATION LEVEL {}"
_WITHOUT_SNAPSHOTS = ("MyISAM", "Aria", "MEMORY", "CSV", "ARCHIVE", "MRG_MyISAM")
# The server is ending the session, or the driver has lost it.
_LOST = {0, 1053, 1317, 1927, 4031, *range(2000, 3000)}


def source(url: DatabaseUrl, group: Group, slot: str, engine: Engine) -> Source:
    return Stateless(lambda is_capturing: snapshot(url, engine, group if is_capturing else None))


@contextlib.contextmanager
def snapshot(url: DatabaseUrl, engine: Engine, capturing: Group | None = None) -> Iterator[Database]:
    with contextlib.ExitStack() as closing:
        yield _Snapshot(
            lambda: _Session(url, closing), "table_schema = DATABASE()" if url.database else None, engine, capturing
        )


class _Session:
    def __init__(self, url: DatabaseUrl, closing: contextlib.ExitStack) -> None:
        self._url, self._driver, self._lock = url, import_driver(), threading.Lock()
        with self._using():
            self._connection = closing.enter_context(contextlib.closing(Connection(url)))
            self._connection.execute(reader.READ_SESSION + _PATIENT)

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        with self._using():
            return self._connection.rows(sql)

    def batches(self, columns: Sequence[Column], source: str) -> Batches:
        with self._using():
            for batch in reader.text_batches(self._connection, [column.sql for column in columns], source):
                cells = zip(columns, batch.columns, strict=True)
                arrays = [_unhexed(text) if column.type == pa.binary() else text for column, text in cells]
                yield pa.record_batch(arrays, names=batch.schema.names)

    @contextlib.contextmanager
    def _using(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except self._driver.Error as error:
            cause, code = self._url.scrubbed(cause_of(error)), next(iter(error.args), 0)
            if isinstance(code, int) and code not in _LOST:
                raise TableError(f"The server refused: {cause}. Mend that, and run again.") from None
            raise AssayError(f"Reading {self._url.shown} failed: {cause}. Run again once that is mended.") from None
        except pa.ArrowInvalid:
            raise TableError("It holds text that is not valid in its character set. Mend that.") from None


class _Snapshot(Database):
    quote = staticmethod(backquoted)

    def __init__(self, connect: Callable[[], _Session], where: str | None, engine: Engine, group: Group | None) -> None:
        self._connect, self._engine, self._session = connect, engine, connect()
        self._second: _Session | None = None
        self._opening = threading.Lock()
        clock = self._session.rows("SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', NOW(6))")[0][0]
        super().__init__(_read_catalog(self._session, where), clock)
        self._busy = self._tables_in_use([table for table in group.tables if table.watermark] if group else [])
        self._oldest_age = self._age_of_oldest_statement() if self._busy else None
        self._foreseen: dict[str, int | None] | None = None
        if group and group.connections == 1:
            self._foreseen = {}
            for table in group.tables:
                with contextlib.suppress(TableError):  # reading it will tell
                    if table.watermark:
                        self._foreseen[table.name] = self._foresee(table)
        self._session.rows(_ISOLATION.format("REPEATABLE READ"))
        self._session.rows("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")

    def _tables_in_use(self, tables: Sequence[TableSpec]) -> set[str]:
        """Names those in which a statement may have been running since before the clock was read.

        Such a statement stamps rows with the time at which it began, however much later it writes them. Any user may
        see which tables are in use, whereas the statements themselves are shown only with the right PROCESS.
        """
        busy = {table.name: shape for table in tables if (shape := find_shape(self.shapes, table.name))}
        for look in range(_LOOKS):
            if not busy:
                break
            time.sleep(_SECONDS_BETWEEN_LOOKS if look else 0)
            listed = self._session.rows("SHOW OPEN TABLES WHERE In_use > 0")
            in_use = {f"{backquoted(schema)}.{backquoted(table)}".casefold() for schema, table, *_ in listed}
            # A view may be made of any table.
            busy = {name: s for name, s in busy.items() if s.sql.casefold() in in_use or (s.is_view and in_use)}
        return set(busy)

    def _age_of_oldest_statement(self) -> int | None:
        """An upper bound in microseconds, or None if this user cannot see the statements of others."""
        try:
            self._first("SELECT count(*) FROM information_schema.innodb_trx")  # it is refused without PROCESS
        except TableError:
            return None
        oldest = self._first("SELECT coalesce(max(time), 0) FROM information_schema.processlist WHERE info IS NOT NULL")
        return (int(oldest[0]) + 2) * SECOND  # both its age and its stamps are cut to whole seconds

    def _may_write_behind(self, table: TableSpec, watermark: Watermark) -> bool:
        """Whether a statement that is under way may yet write stamps that the overlap does not cover."""
        if table.name not in self._busy:
            return False
        return watermark.is_number or self._oldest_age is None or self._oldest_age > watermark.overlap

    def _first(self, sql: str) -> Sequence[Any]:
        return next(iter(self._session.rows(sql)), ())

    def _fetch(self, shape: Shape, columns: Sequence[Column], where: str) -> Batches:
        return self._session.batches(columns, f"{shape.sql} WHERE {where}")

    def read(self, table: TableSpec, cursor: Cursor | None) -> Reading:
        if table.mode == "watermark" and table.deletes and cursor and self._has_cascade(self.shape(table)):
            reading = super().read(table, cursor | {"from": None})
            reading.notes.append("Every row is read, since a foreign key's cascade changes rows without stamping them.")
            return reading
        return super().read(table, cursor)

    def _has_cascade(self, shape: Shape) -> bool:
        """MariaDB's information_schema hides foreign keys from a user who may only read."""
        try:
            return bool(_CASCADE.search(self._first(f"SHOW CREATE TABLE {shape.sql}")[1]))
        except TableError:  # the user may read only some of its columns
            return False

    def _held_back(self, table: TableSpec, watermark: Watermark, before: Cursor, edge: int | None) -> Cursor:
        """Any user may read uncommitted rows. Those below the edge that the snapshot lacks are the late ones."""
        start = before.get("from")
        if self._may_write_behind(table, watermark):
            return {"from": start}
        if edge is None or edge == start:
            return {"from": edge}
        if self._foreseen is not None:
            return {"from": earliest(edge, self._foreseen.get(table.name))}
        name = backquoted(watermark.column.name)
        where = f"{name} < {watermark.literal(edge)}"
        if start is not None:
            where += f" AND {name} >= {watermark.literal(start - watermark.overlap)}"
        with self._opening:
            if not self._second:
                self._second = self._connect()
                self._second.rows(_ISOLATION.format("READ UNCOMMITTED"))
        second = self._second
        late = self._lowest_late(table, watermark, where, lambda: second, lambda: self._session)
        return {"from": edge if late is None else min(edge, late)}

    def _foresee(self, table: TableSpec) -> int | None:
        """With one connection, the same must be asked before the snapshot, and so of the whole table."""
        shape = self.shape(table)
        watermark = Watermark(shape.column(str(table.watermark)), table, self._clock)

        def at(level: str) -> _Session:
            self._session.rows(_ISOLATION.format(level))
            return self._session

        mark = _mark_of(watermark.column)
        highest = f"(SELECT max({backquoted(mark.name)}) AS {backquoted(mark.name)} FROM {shape.sql}) AS highest"
        for batch in exactly([mark], at("READ UNCOMMITTED").batches([mark], highest)):
            top = watermark.lowest(batch[0])
        late = self._lowest_late(table, watermark, "TRUE", lambda: at("READ UNCOMMITTED"), lambda: at("READ COMMITTED"))
        return top if late is None else earliest(top, late)

    def _lowest_late(
        self,
        table: TableSpec,
        watermark: Watermark,
        where: str,
        written: Callable[[], _Session],
        committed: Callable[[], _Session],
    ) -> int | None:
        shape, mark = self.shape(table), _mark_of(watermark.column)
        key = [shape.column(name).name for name in table.key] or [*shape.keys, ()][0]
        cells = ", ".join(f"CAST({backquoted(name)} AS BINARY)" for name in (*key, mark.name))
        row, source = f"CRC32(CONCAT_WS(',', {cells}))", f"{shape.sql} WHERE {where}"
        totals = f"SELECT count(*), sum({row}) FROM {source}"
        if written().rows(totals) == committed().rows(totals):
            return None
        columns = [dataclasses.replace(mark, name="mark"), Column("row", pa.int64(), row)]
        views = {
            name: self._engine.store(schema_of(columns), exactly(columns, session().batches(columns, source)))
            for name, session in (("written", written), ("committed", committed))
        }
        late = self._engine.query("SELECT min(mark) FROM (FROM written EXCEPT ALL FROM committed)", **views)
        return watermark.lowest(next(late.batches())[0])


def _mark_of(column: Column) -> Column:
    return (column.as_text or column).mark or column


def _read_catalog(session: _Session, where: str | None) -> dict[str, Shape]:
    condition = where or reader.USERS_SCHEMAS
    listed = itertools.starmap(reader.Column, session.rows(reader.COLUMNS.format(condition)))
    columns = {table: list(own) for table, own in itertools.groupby(listed, lambda each: (each.schema, each.table))}
    keys: dict[tuple[str, str], list[list[str]]] = {}
    for (schema, table, _), parts in itertools.groupby(session.rows(_KEYS.format(condition)), lambda row: row[:3]):
        keys.setdefault((schema, table), []).append([part[3] for part in parts])
    shapes = {}
    for schema, table, is_view, rows, engine in sorted(session.rows(_TABLES.format(condition))):
        name, own = table if where else f"{schema}.{table}", columns.get((schema, table), [])
        allowed = [column for column in own if "select" in column.privileges]
        required = {column.name for column in allowed if column.is_nullable == "NO"}
        shapes[name] = Shape(
            name,
            f"{backquoted(schema)}.{backquoted(table)}",
            list(map(_column, allowed)),
            keys=list(filter(required.issuperset, keys.get((schema, table), []))),
            rows=rows,
            is_view=bool(is_view),
            obstacle=None if allowed else "this user has no SELECT permission on it, or it is a view that is broken",
            notes=[f"{engine} has no snapshots, so it may be newer than other tables."]
            * (engine in _WITHOUT_SNAPSHOTS),
        )
    return shapes


def _column(listed: reader.Column) -> Column:
    name, kind = backquoted(listed.name), storable(reader.wanted_type(listed))
    column = Column(listed.name, kind, reader.text_of(listed), listed.declaration, stamp_of(kind))
    # A shape's text would lack its reference system.
    if listed.type in reader.BYTES or listed.type.endswith(reader.SHAPES):
        return dataclasses.replace(column, type=pa.binary(), sql=f"HEX({name})")
    if listed.type == "bit" and listed.precision < 64:
        return dataclasses.replace(column, type=pa.int64())
    if not pa.types.is_temporal(kind):
        return column
    is_real = f"TO_DAYS({name}) > 365 AND DAY({name}) <= DAY(LAST_DAY({name}))"
    mark = Column(listed.name, kind, f"IF({is_real}, {column.sql}, NULL)")
    text = dataclasses.replace(column, type=pa.string(), sql=f"CAST({name} AS CHAR)", mark=mark)
    return dataclasses.replace(column, misfit=f"count({name}) > coalesce(sum({is_real}), 0)", as_text=text)


def _unhexed(text: pa.Array) -> pa.Array:
    offsets, data = text_buffers(text)
    values = text_from_buffers(offsets // 2, bytes.fromhex(data.tobytes().decode())).view(pa.binary())
    return pc.if_else(text.is_valid(), values, None)
