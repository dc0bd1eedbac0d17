"""Captures MySQL and MariaDB. Their connections cannot share a snapshot, so one reads all the tables in turn.

They do not show open transactions to an ordinary user. But any user may read uncommitted rows, and so find the lowest
stamp that is yet to be committed.
"""

import contextlib
import dataclasses
import functools
import re
import time
from collections.abc import Callable, Sequence

import pyarrow as pa

from assay.engine import Engine
from assay.ingest.capture.base import Cursor, SourceReading
from assay.ingest.capture.database import DatabaseSnapshot, DatabaseSource
from assay.ingest.capture.tables import column_of, find_table, in_their_types, read_catalog
from assay.ingest.capture.watermark import SECOND, Watermark, earliest
from assay.ingest.group import Group, TableError, TableSpec
from assay.sources.databases.catalog import CatalogColumn, CatalogTable, schema_of
from assay.sources.databases.dialect import EVERY_ROW
from assay.sources.databases.mysql.reader import MysqlReader
from assay.sources.databases.reader import RefusedError

_CASCADE = re.compile(r"ON UPDATE (CASCADE|SET NULL)|ON DELETE SET NULL")
# A table that is in use is looked at this often, to catch a moment when it is not.
_LOOKS = 20
_SECONDS_BETWEEN_LOOKS = 0.01
_ROUNDING = 2 * SECOND
"""Both the age of a statement and the stamps that it writes are cut to whole seconds."""


class MysqlSource(DatabaseSource):
    def _open(self, closing: contextlib.ExitStack, *, is_capturing: bool) -> DatabaseSnapshot:
        return _MysqlSnapshot(lambda: self._connect(closing), self.engine, self.group if is_capturing else None)


class _MysqlSnapshot(DatabaseSnapshot):
    def __init__(self, connect: Callable[[], MysqlReader], engine: Engine, group: Group | None) -> None:
        self._connect = connect
        self._engine = engine
        self._main = connect()
        clock = self._main.clock()
        super().__init__(self._main, read_catalog(self._main), clock)
        stamped = [spec for spec in group.tables if spec.watermark] if group else []
        self._busy = self._tables_in_use(stamped)
        self._oldest_age = self._age_of_oldest_statement() if self._busy else None
        self._foreseen: dict[str, int | None] | None = None
        if group and group.connections == 1:
            self._foreseen = {}
            for spec in stamped:
                with contextlib.suppress(TableError, RefusedError):  # reading the table will report it
                    self._foreseen[spec.name] = self._foresee(spec)
        self._main.hold_snapshot()

    def _tables_in_use(self, specs: Sequence[TableSpec]) -> set[str]:
        """Names the tables in which a statement may have been running since before the clock was read.

        Such a statement stamps rows with the time at which it began, however much later it writes them. Any user may
        see which tables are in use, whereas the statements themselves are shown only with the right PROCESS.
        """
        busy = {spec.name: table for spec in specs if (table := find_table(self.tables, spec.name))}
        for look in range(_LOOKS):
            if not busy:
                break
            if look:
                time.sleep(_SECONDS_BETWEEN_LOOKS)
            listed = self._rows("SHOW OPEN TABLES WHERE In_use > 0")
            in_use = {self._dialect.qualified(schema, name).casefold() for schema, name, *_ in listed}
            busy = {
                name: table
                for name, table in busy.items()
                if table.sql.casefold() in in_use or (table.is_view and in_use)  # a view may be made of any table
            }
        return set(busy)

    def _age_of_oldest_statement(self) -> int | None:
        """Returns an upper bound in microseconds, or None if this user cannot see the statements of others."""
        try:
            self._rows("SELECT count(*) FROM information_schema.innodb_trx")  # it is refused without PROCESS
        except TableError:
            return None
        [(age,)] = self._rows(
            "SELECT coalesce(max(time), 0) FROM information_schema.processlist WHERE info IS NOT NULL"
        )
        return int(age) * SECOND + _ROUNDING

    def _may_write_behind(self, spec: TableSpec, watermark: Watermark) -> bool:
        """Whether a statement that is under way may yet write stamps that the overlap does not cover."""
        if spec.name not in self._busy:
            return False
        return watermark.is_number or self._oldest_age is None or self._oldest_age > watermark.overlap

    def read(self, spec: TableSpec, cursor: Cursor | None) -> SourceReading:
        if spec.mode == "watermark" and spec.deletes and cursor and self._has_cascade(self.table(spec)):
            reading = super().read(spec, cursor | {"from": None})
            reading.notes.append("Every row is read, since a foreign key's cascade changes rows without stamping them.")
            return reading
        return super().read(spec, cursor)

    def _has_cascade(self, table: CatalogTable) -> bool:
        """It reads the table's definition, since MariaDB's catalog hides foreign keys from a user who may only read."""
        try:
            [(_, definition, *_)] = self._rows(f"SHOW CREATE TABLE {table.sql}")
        except TableError:  # the user may read only some of its columns
            return False
        return bool(_CASCADE.search(definition))

    def _held_back(self, spec: TableSpec, watermark: Watermark, before: Cursor, edge: int | None) -> Cursor:
        start = before.get("from")
        if self._may_write_behind(spec, watermark):
            return {"from": start}
        if edge is None or edge == start:
            return {"from": edge}
        if self._foreseen is not None:
            return {"from": earliest(edge, self._foreseen.get(spec.name))}
        name = self._dialect.quote(watermark.column.name)
        where = f"{name} < {watermark.literal(edge)}"
        if start is not None:
            where += f" AND {name} >= {watermark.literal(start - watermark.overlap)}"
        with self._reader():
            late = self._lowest_late(spec, watermark, where, lambda: self._uncommitted, lambda: self._main)
        return {"from": edge if late is None else min(edge, late)}

    @functools.cached_property
    def _uncommitted(self) -> MysqlReader:
        """A second connection, which also sees the rows of open transactions."""
        reader = self._connect()
        reader.set_isolation("READ UNCOMMITTED")
        return reader

    def _foresee(self, spec: TableSpec) -> int | None:
        """Returns a mark that no uncommitted row lies below, for a group that may have only one connection.

        That connection must then ask before its snapshot begins, and so about the whole table.
        """
        table = self.table(spec)
        watermark = self._watermark(table, spec)

        def main_at(level: str) -> MysqlReader:
            self._main.set_isolation(level)
            return self._main

        written = functools.partial(main_at, "READ UNCOMMITTED")
        mark = _mark_of(watermark.column)
        name = self._dialect.quote(mark.name)
        highest = dataclasses.replace(table, sql=f"(SELECT max({name}) AS {name} FROM {table.sql}) AS highest")
        [batch] = in_their_types([mark], written().batches(highest, [mark]))
        top = watermark.lowest(batch.column(0))
        late = self._lowest_late(spec, watermark, EVERY_ROW, written, functools.partial(main_at, "READ COMMITTED"))
        return top if late is None else earliest(top, late)

    def _lowest_late(
        self,
        spec: TableSpec,
        watermark: Watermark,
        where: str,
        written: Callable[[], MysqlReader],
        committed: Callable[[], MysqlReader],
    ) -> int | None:
        """Returns the lowest mark among the rows that the reader `written` sees, and `committed` does not."""
        table = self.table(spec)
        mark = _mark_of(watermark.column)
        key = [column_of(table, name).name for name in spec.key]
        if not key and table.keys:
            key = list(table.keys[0])
        cells = ", ".join(f"CAST({self._dialect.quote(name)} AS BINARY)" for name in (*key, mark.name))
        checksum = f"CRC32(CONCAT_WS(',', {cells}))"
        totals = self._dialect.select(["count(*)", f"sum({checksum})"], table.sql, where)
        if written().rows(totals) == committed().rows(totals):
            return None
        columns = [dataclasses.replace(mark, name="mark"), CatalogColumn("row", pa.int64(), checksum)]
        sides = {}
        for name, reader in (("written", written), ("committed", committed)):
            batches = in_their_types(columns, reader().batches(table, columns, where))
            sides[name] = self._engine.store(schema_of(columns), batches)
        late = self._engine.query("SELECT min(mark) FROM (FROM written EXCEPT ALL FROM committed)", **sides)
        return watermark.lowest(next(late.batches()).column(0))


def _mark_of(column: CatalogColumn) -> CatalogColumn:
    """Returns the watermark's value in a form that is null for an impossible date."""
    return (column.as_text or column).mark or column
