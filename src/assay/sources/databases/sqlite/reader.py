"""Reads SQLite files, and leaves no file of its own beside them."""

import contextlib
import dataclasses
import shutil
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from assay import reach
from assay.engine import Engine, quote_name
from assay.errors import AssayError, first_line
from assay.shortages import spilling
from assay.sources.databases.catalog import CatalogColumn, CatalogTable, schema_of
from assay.sources.databases.dialect import EVERY_ROW
from assay.sources.databases.reader import (
    BATCH_BYTES,
    AnyTable,
    Batches,
    DatabaseReader,
    RefusedError,
    Result,
    TypeSurvey,
    interruptibly,
)
from assay.sources.databases.sqlite.catalog import for_copying, holding, read_references, read_tables
from assay.sources.databases.sqlite.dialect import SqliteDialect, is_plain_text
from assay.sources.model import ReadContext, ReadLog
from assay.sources.staging import rows_needed

_FORMAT_VERSIONS = slice(18, 20)
_WAL_MODE = b"\2\2"
"""What the header holds at `_FORMAT_VERSIONS` if the file has a write-ahead log."""
# A long integer is one that a float may not hold.
_KIND_OR_LONG = f"iif({{0}} NOT BETWEEN -{2**53} AND {2**53} AND typeof({{0}}) = 'integer', 'long', typeof({{0}}))"
BATCH_CELLS = 200_000
# The size of a row is not known ahead, so batches start small, and grow until they reach a limit.
_FIRST_BATCH_ROWS = 16
_BATCH_GROWTH = 8


class NewTypeError(RefusedError):
    """A cell has a type that the survey did not see, because it looked only at some rows."""

    def __init__(self, column: str) -> None:
        super().__init__(f"Column {column!r} has a value of a new type.", "a column has changed its type")
        self.column = column


@contextlib.contextmanager
def connected(path: Path, engine: Engine) -> Iterator["SqliteReader"]:
    try:
        file, is_idle = _file_to_open(path, engine)
        modified = file.stat().st_mtime_ns

        def require_unchanged() -> None:
            if is_idle and file.stat().st_mtime_ns != modified:  # no lock guards a file that is called immutable
                raise AssayError(f"{path} changed while it was being read. Try again.")

        uri = f"{file.as_uri()}?mode=ro&immutable={is_idle:d}"
        with contextlib.closing(sqlite3.connect(uri, uri=True, check_same_thread=False)) as database:
            database.text_factory = bytes  # text may be invalid UTF-8, which must not stop the reading
            database.create_function(is_plain_text.__name__, 1, is_plain_text, deterministic=True)
            yield SqliteReader(path, database, require_unchanged)
        require_unchanged()
    except OSError as error:
        raise AssayError(f"{path} cannot be opened: {error.strerror}. Check the path and its permissions.") from None
    except sqlite3.Error as error:
        raise AssayError(
            f"{path} cannot be read as SQLite ({first_line(error)}). Check that it is not damaged or locked."
        ) from None


def _file_to_open(path: Path, engine: Engine) -> tuple[Path, bool]:
    """Returns the file or a copy of it, and whether to call it immutable.

    In WAL mode even a read-only connection makes `-wal` and `-shm` files, unless they exist or the file is immutable.
    """
    file = path.resolve()
    with reach.open_file(file) as content:
        if content.read(_FORMAT_VERSIONS.stop)[_FORMAT_VERSIONS] != _WAL_MODE:
            return file, False
        if not Path(f"{file}-wal").exists():
            return file, True
        if Path(f"{file}-shm").exists():
            return file, False
        copy = engine.scratch_path(".sqlite")
        content.seek(0)
        with spilling(), copy.open("wb") as target:
            shutil.copyfileobj(content, target)
            shutil.copyfile(f"{file}-wal", f"{copy}-wal")
    return copy, False


class SqliteReader(DatabaseReader[Path]):
    dialect = SqliteDialect()
    is_thread_safe = True
    types_each_cell = True

    def __init__(self, path: Path, database: sqlite3.Connection, require_unchanged: Callable[[], None]) -> None:
        super().__init__(path, (sqlite3.Error,))
        self._database = database
        self._require_unchanged = require_unchanged
        self._lock = threading.Lock()

    def hold_snapshot(self) -> None:
        self._database.execute("BEGIN")

    def tables(self, names: Sequence[str] | None = None) -> dict[str, CatalogTable]:
        return read_tables(self._database)

    def references(self) -> Sequence[tuple[Any, ...]]:
        return self._call(lambda: read_references(self._database))

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self._call(lambda: self._database.execute(sql).fetchall())

    def is_refusal(self, error: Exception) -> bool:
        return getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_ERROR

    def survey(self, table: CatalogTable, where: str, earlier: TypeSurvey | None) -> TypeSurvey:
        """Lists the kinds of cell that each column has ever held."""
        known = earlier["kinds"] if earlier else {}
        found = self._kinds(table, _KIND_OR_LONG, where)
        return {"kinds": {name: sorted(kinds.union(known.get(name, ()))) for name, kinds in found.items()}}

    def typed(self, table: AnyTable, survey: TypeSurvey) -> AnyTable:
        kinds = survey["kinds"]
        columns = [for_copying(column, kinds.get(column.name, ())) for column in table.columns]
        mixed = {column.name for column in columns if _is_mixed(column)}
        keys = [key for key in table.keys if mixed.isdisjoint(key)]  # as text, 1 and '1' are one key
        notes = [
            f"Column {name!r} mixes types, and is stored as text, so 1 and '1' are equal." for name in sorted(mixed)
        ]
        return dataclasses.replace(table, columns=columns, keys=keys, notes=notes)

    def batches(
        self, table: CatalogTable, columns: Sequence[CatalogColumn], where: str = EVERY_ROW, limit: int | None = None
    ) -> Batches:
        return self._fetch(table, columns, where, limit, _exact_array)

    def batches_as_stored(self, table: CatalogTable, context: ReadContext, log: ReadLog, where: str) -> Batches:
        """Reads a table for an analysis, which must see what is there. The first batch is empty, and gives the schema.

        Integers among floats stay as they are spelt, and text that is not UTF-8 gets a note.
        """

        def lenient_array(column: CatalogColumn, cells: Sequence[Any]) -> pa.Array:
            try:
                return _exact_array(column, cells)
            except RefusedError:
                note = f"Column {column.name!r} holds bytes that are not UTF-8. They are shown as \\xNN."
                if note not in log.notes:
                    log.notes.append(note)
                texts = [None if cell is None else cell.decode(errors="backslashreplace") for cell in _as_bytes(cells)]
                return pa.array(texts, pa.string())

        if limit := rows_needed(context.options):
            table = dataclasses.replace(table, sql=f"(SELECT * FROM {table.sql} WHERE {where} LIMIT {limit})")
            where = EVERY_ROW
        columns = self.with_cell_types(table, where)
        yield pa.RecordBatch.from_pylist([], schema_of(columns))
        done = 0
        for batch in self._fetch(table, columns, where, None, lenient_array):
            yield batch
            done += len(batch)
            context.progress(f"Reading {table.name}", done, None)

    def with_cell_types(self, table: CatalogTable, where: str) -> list[CatalogColumn]:
        kinds = self._kinds(table, "typeof({0})", where)
        return [holding(column, kinds[column.name] or {"text"}) for column in table.columns]

    def _kinds(self, table: CatalogTable, kind_sql: str, where: str) -> dict[str, set[str]]:
        """Scans the rows for the kinds of cell in each column. `kind_sql` gives the kind of the cell `{0}`."""
        names = [column.name for column in table.columns]
        lists = (f"group_concat(DISTINCT {kind_sql.format(quote_name(name))})" for name in names)
        [found] = self.rows(self.dialect.select(lists, table.sql, where))
        return {
            name: set((kinds or b"null").decode().split(",")) - {"null"}
            for name, kinds in zip(names, found, strict=True)
        }

    def _fetch(
        self,
        table: CatalogTable,
        columns: Sequence[CatalogColumn],
        where: str,
        limit: int | None,
        to_array: Callable[[CatalogColumn, Sequence[Any]], pa.Array],
    ) -> Batches:
        sql = self.dialect.select((column.sql for column in columns), table.sql, where, limit)
        cursor = self._call(lambda: self._database.execute(sql))
        names = [column.name for column in columns]
        cursor.arraysize = _FIRST_BATCH_ROWS
        while rows := self._call(cursor.fetchmany):
            batch = pa.record_batch(list(map(to_array, columns, zip(*rows, strict=True))), names=names)
            fitting = BATCH_BYTES * len(rows) // batch.nbytes
            cursor.arraysize = 1 + min(_BATCH_GROWTH * len(rows), BATCH_CELLS // len(names), fitting)
            yield batch

    def _call(self, driver_call: Callable[[], Result]) -> Result:
        try:
            with self._lock, self.explained():
                return interruptibly(driver_call, self._database.interrupt)
        finally:
            self._require_unchanged()  # a change of the file is the better explanation of any error


def _is_mixed(column: CatalogColumn) -> bool:
    return column.sql != quote_name(column.name)


def _as_bytes(cells: Sequence[Any]) -> list[bytes | None]:
    """Spells the numbers among the cells. SQLite's own cast to text would round them to 15 digits."""
    return [repr(cell).encode() if isinstance(cell, int | float) else cell for cell in cells]


def _exact_array(column: CatalogColumn, cells: Sequence[Any]) -> pa.Array:
    is_text = column.type == pa.string()
    try:
        if not is_text:
            return pa.array(cells, column.type)
        content = pa.array(_as_bytes(cells) if _is_mixed(column) else cells, pa.binary())
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        raise NewTypeError(column.name) from None
    try:
        return content.cast(pa.string())
    except pa.ArrowInvalid:
        message = f"Column {column.name!r} holds text that is not UTF-8. Mend it, or store it as a blob."
        raise RefusedError(message) from None
