"""Captures a SQLite file. It has one writer at a time, so no row commits behind another's stamp."""

import contextlib
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from assay.ingest.capture.base import Cursor
from assay.ingest.capture.database import DatabaseSnapshot, DatabaseSource
from assay.ingest.capture.tables import column_of, keeps_unique
from assay.ingest.capture.watermark import DAY, SECOND, Watermark
from assay.ingest.group import TableError, TableSpec
from assay.sources.databases.catalog import CatalogColumn, CatalogTable
from assay.sources.databases.dialect import EVERY_ROW
from assay.sources.databases.reader import Batches
from assay.sources.databases.sqlite.catalog import seconds_since_1970
from assay.sources.databases.sqlite.reader import BATCH_CELLS, NewTypeError

_PLAINLY_OLD = 3 * DAY
"""Text that sorts this far before the start is too old in any time zone."""


class SqliteSource(DatabaseSource):
    def _open(self, closing: contextlib.ExitStack, *, is_capturing: bool) -> DatabaseSnapshot:
        return _SqliteSnapshot.begin(self._connect(closing))


class _SqliteSnapshot(DatabaseSnapshot):
    def keys(self, spec: TableSpec) -> Iterator[pa.RecordBatch]:
        table = self._as_read.get(spec.name)
        if table and len(spec.key) == 1 and keeps_unique(table, spec.key):
            column = column_of(table, spec.key[0])
            if column.type == pa.int64():
                return self._integer_keys(table, column)
        return super().keys(spec)

    def _integer_keys(self, table: CatalogTable, column: CatalogColumn) -> Batches:
        """Fetches many keys in one value, since the driver is slow for each row."""
        where = EVERY_ROW
        while True:
            page = f"SELECT {column.sql} AS k FROM {table.sql} WHERE {where} ORDER BY 1 LIMIT {BATCH_CELLS}"
            [(listed, last)] = self._rows(f"SELECT group_concat(k), max(k) FROM ({page})")
            if listed is None:
                return
            if listed.strip(b"-,0123456789"):
                raise _unseen(column.name)
            texts = pc.split_pattern(pa.array([listed], pa.string()), ",").flatten()
            yield pa.record_batch([texts.cast(pa.int64())], [column.name])
            where = f"{column.sql} > {last}"

    def _fetch(self, table: CatalogTable, columns: Sequence[CatalogColumn], where: str, limit: int | None) -> Batches:
        with self._reader() as reader:
            try:
                yield from reader.batches(table, columns, where, limit)
            except NewTypeError as error:
                raise _unseen(error.column) from None

    def _changed(self, spec: TableSpec, watermark: Watermark, cursor: Cursor, start: int | None) -> str:
        if start is None or watermark.is_number:
            return super()._changed(spec, watermark, cursor, start)
        name = self._dialect.quote(watermark.column.name)
        # Most stamps are plainly days too old, which is much quicker to see than to parse them.
        is_old = f"+{name} BETWEEN '1000-' AND {watermark.literal(start - _PLAINLY_OLD)} AND instr({name}, '-') = 5"
        # A bare date stands for any time of its day, and SQLite's times are rounded.
        latest_second = f"{seconds_since_1970(watermark.column)} + 86400 * ({name} LIKE '____-__-__')"
        return f"CASE WHEN {is_old} THEN 0 ELSE coalesce({latest_second} >= {start // SECOND - 1}, 1) END"


def _unseen(column: str) -> TableError:
    return TableError(
        f"Column {column!r} has a value of a new type in a row that the watermark did not show. "
        "Run the step recrawl-data."
    )
