"""A SQLite file. It has one writer at a time, so no row commits behind another's stamp."""

import contextlib
import dataclasses
import re
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from assay import reach
from assay.engine import Engine, quote_name
from assay.errors import AssayError
from assay.ingest.capture.base import Cursor, Source
from assay.ingest.capture.database import EVERY_ROW, Batches, Database, Stateless
from assay.ingest.capture.shapes import Column, Shape
from assay.ingest.capture.watermark import DAY, SECOND, Watermark
from assay.ingest.group import Group, TableError, TableSpec
from assay.sources.databases.catalog import first_line
from assay.sources.databases.sqlite.reader import TABLES, TYPES, cells_as_array, connected, selected
from assay.sources.model import ReadLog

_UNIQUE = """
SELECT i.name, c.name FROM pragma_index_list(?) i, pragma_index_info(i.name) c
WHERE i."unique" AND NOT i.partial ORDER BY i.origin <> 'pk', i.seq, c.seqno"""
# Text in any spelling that SQLite knows; Julian days; or seconds since 1970, or their thousandths and so on.
_SECONDS = """CASE WHEN typeof({0}) IN ('text', 'blob') THEN (julianday({0}) - 2440587.5) * 86400
    WHEN {0} < 5373485 THEN ({0} - 2440587.5) * 86400 WHEN {0} < 1e11 THEN {0} WHEN {0} < 1e14 THEN {0} / 1e3
    WHEN {0} < 1e17 THEN {0} / 1e6 ELSE {0} / 1e9 END"""
# A long integer is one that a float may not hold.
_KIND = f"iif({{0}} NOT BETWEEN -{2**53} AND {2**53} AND typeof({{0}}) = 'integer', 'long', typeof({{0}}))"
_BY_DECLARATION = {"INT|BOOL": "integer", "CHAR|CLOB|TEXT": "text", "BLOB": "blob", "REAL|FLOA|DOUB|DEC|NUM": "real"}
_BATCH_BYTES, _BATCH_CELLS = 4 << 20, 200_000


def source(path: Path, group: Group, slot: str, engine: Engine) -> Source:
    return Stateless(lambda _: snapshot(path, engine))


@contextlib.contextmanager
def snapshot(path: Path, engine: Engine) -> Iterator[Database]:
    reach.current.admit(path)
    clock = time.time_ns() // 1_000
    with connected(path, engine) as (database, check):
        yield _Snapshot(database, check, clock)


class _Snapshot(Database):
    def __init__(self, database: sqlite3.Connection, check: Callable[[], None], clock: int) -> None:
        self._database, self._check, self._lock = database, check, threading.Lock()
        names = [name.decode() for (name,) in database.execute(TABLES)]
        views = {name.decode() for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'view'")}
        super().__init__({name: _shape(database, name, is_view=name in views) for name in names}, clock)

    @contextlib.contextmanager
    def _using(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.Error as error:
            self._check()
            is_own = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_ERROR
            raise (TableError if is_own else AssayError)(
                f"SQLite cannot read a table ({first_line(error)}). Check that the file is not damaged."
            ) from None
        self._check()

    def _first(self, sql: str) -> Sequence[Any]:
        with self._using():
            return self._database.execute(sql).fetchone() or ()

    def _fetch(self, shape: Shape, columns: Sequence[Column], where: str) -> Batches:
        with self._using():
            rows = self._database.execute(
                f"SELECT {', '.join(each.sql for each in columns)} FROM {shape.sql} WHERE {where}"
            )
        size, names = 16, [column.name for column in columns]
        while True:
            with self._using():
                fetched = rows.fetchmany(size)
            if not fetched:
                return
            batch = pa.record_batch(list(map(_array, columns, zip(*fetched, strict=True))), names=names)
            size = min(8 * size, _BATCH_CELLS // len(names), _BATCH_BYTES * size // batch.nbytes) + 1
            yield batch

    def keys(self, table: TableSpec) -> Iterator[pa.RecordBatch]:
        shape = self._as_read.get(table.name)
        if shape and len(table.key) == 1 and shape.keeps_unique(table.key):
            column = shape.column(table.key[0])
            if column.type == pa.int64():
                return self._numbers(shape, column)
        return super().keys(table)

    def _numbers(self, shape: Shape, column: Column) -> Batches:
        """Many in one value, since the driver is slow for each row."""
        where = EVERY_ROW
        while True:
            page = f"SELECT {column.sql} AS k FROM {shape.sql} WHERE {where} ORDER BY 1 LIMIT {_BATCH_CELLS}"
            listed, last = self._first(f"SELECT group_concat(k), max(k) FROM ({page})")
            if listed is None:
                return
            if listed.strip(b"-,0123456789"):
                raise _unseen(column)
            texts = pc.split_pattern(pa.array([listed], pa.string()), ",").flatten()
            yield pa.record_batch([texts.cast(pa.int64())], [column.name])
            where = f"{column.sql} > {last}"

    def _typed(self, shape: Shape, cursor: Cursor | None, where: str) -> tuple[Shape, Cursor]:
        """Any cell may hold any type, so a column's type comes from all that it has held."""
        census = ", ".join(f"group_concat(DISTINCT {_KIND.format(quote_name(each.name))})" for each in shape.columns)
        found, known = self._first(f"SELECT {census} FROM {shape.sql} WHERE {where}"), cursor["kinds"] if cursor else {}
        kinds = {
            column.name: sorted({*(seen or b"null").decode().split(","), *known.get(column.name, ())} - {"null"})
            for column, seen in zip(shape.columns, found, strict=True)
        }
        columns = [_holding(column, kinds[column.name]) for column in shape.columns]
        # As text, 1 and '1' are one key.
        mixed = {column.name for column in columns if column.type == pa.string() and len(kinds[column.name]) > 1}
        keys = [key for key in shape.keys if mixed.isdisjoint(key)]
        notes = [
            f"Column {name!r} mixes types, and is stored as text, so 1 and '1' are equal." for name in sorted(mixed)
        ]
        return dataclasses.replace(shape, columns=columns, keys=keys, notes=notes), {"kinds": kinds}

    def _stamped(self, shape: Shape, name: str, cursor: Cursor) -> Column:
        column = shape.column(name)
        return _holding(column, cursor["kinds"].get(column.name, ()))

    def _changed(self, table: TableSpec, watermark: Watermark, cursor: Cursor, start: int | None) -> str:
        name = quote_name(watermark.column.name)
        if start is None or watermark.is_number:
            return super()._changed(table, watermark, cursor, start)
        # Most stamps are plainly days too old, which is much quicker to see than to parse them.
        is_old = f"+{name} BETWEEN '1000-' AND {watermark.literal(start - 3 * DAY)} AND instr({name}, '-') = 5"
        # A bare date stands for any time of its day, and SQLite's times are rounded.
        reaches = f"{_SECONDS.format(name)} + 86400 * ({name} LIKE '____-__-__') >= {start // SECOND - 1}"
        return f"CASE WHEN {is_old} THEN 0 ELSE coalesce({reaches}, 1) END"

    def _held_back(self, table: TableSpec, watermark: Watermark, before: Cursor, edge: int | None) -> Cursor:
        return {"from": edge}


def _shape(database: sqlite3.Connection, name: str, *, is_view: bool) -> Shape:
    listing = """SELECT name, type, "notnull", pk FROM pragma_table_xinfo(?) WHERE hidden <> 1"""
    try:
        listed = [(own.decode(), kind.decode(), *rest) for own, kind, *rest in database.execute(listing, [name])]
        indexed = database.execute(_UNIQUE, [name]).fetchall()
    except sqlite3.OperationalError as error:
        return Shape(name, "", [], obstacle=first_line(error))
    unique: dict[bytes, list[str]] = {}
    for index, column in indexed:
        unique.setdefault(index, []).append((column or b"").decode())
    # Only a primary key that is the row's id has no index, and only that one is never null of itself.
    required = {own for own, _, is_required, _ in listed if is_required}
    primary = [own for own, _, _, place in sorted(listed, key=lambda column: column[3]) if place]
    row_id = [primary] if primary and primary not in unique.values() else []
    keys = [*row_id, *filter(required.issuperset, unique.values())]
    columns = [_holding(Column(own, pa.string(), "", declared), ()) for own, declared, _, _ in listed]
    return Shape(name, quote_name(name), columns, keys, is_view=is_view)


def _holding(column: Column, kinds: Sequence[str]) -> Column:
    declared = column.declared.upper()
    expected = next((kind for words, kind in _BY_DECLARATION.items() if re.search(words, declared)), "text")
    held = set(kinds) or {expected}
    if held <= {"integer", "real"} and "real" in (*held, expected):
        held = {"real"}
    elif held <= {"integer", "long"}:
        held = {"integer"}
    kind, name = ",".join(sorted(held)), quote_name(column.name)
    typed = dataclasses.replace(column, type=TYPES.get(kind, pa.string()), sql=selected(column.name, kind))
    if kind in ("integer", "real") and not re.search("DATE|TIME", declared):
        return dataclasses.replace(typed, stamp="number", mark=None)
    mark = Column(column.name, pa.int64(), f"CAST(round(1e3 * {_SECONDS.format(name)}) * 1e3 AS INTEGER)")
    return dataclasses.replace(typed, stamp="local", mark=mark)


def _array(column: Column, cells: Sequence[Any]) -> pa.Array:
    if column.type != pa.string():
        try:
            return pa.array(cells, column.type)
        except (pa.ArrowInvalid, pa.ArrowTypeError):
            raise _unseen(column) from None
    log = ReadLog()
    text = cells_as_array(cells, "text" if column.sql == quote_name(column.name) else "mixed", column.name, log)
    if log.notes:
        raise TableError(f"Column {column.name!r} holds text that is not UTF-8. Mend it, or store it as a blob.")
    return text


def _unseen(column: Column) -> TableError:
    return TableError(
        f"Column {column.name!r} has a value of a new type in a row that the watermark did not show. "
        "Run the step recrawl-data."
    )
