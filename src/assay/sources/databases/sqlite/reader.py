"""SQLite files. Any cell may hold any type, so a column's type comes from its cells."""

import contextlib
import functools
import shutil
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from assay.engine import Engine, quote_name
from assay.errors import AssayError
from assay.shortages import spilling
from assay.sources.databases.catalog import Entry, first_line, found_in
from assay.sources.databases.waiting import interruptibly
from assay.sources.model import Found, ReadContext, ReadLog, Stream
from assay.sources.staging import rows_needed

# Full-text and R-tree tables keep their indexes in tables named after them.
TABLES = """
SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' AND name NOT IN (
    SELECT name || '_' || column1 FROM sqlite_master, (VALUES ('config'), ('content'), ('data'), ('docsize'), ('idx'),
        ('node'), ('parent'), ('rowid'), ('segdir'), ('segments'), ('stat'))
    WHERE sql LIKE 'CREATE VIRTUAL TABLE%') ORDER BY name"""
_CELLS_PER_FETCH = 100_000
TYPES = {"integer": pa.int64(), "real": pa.float64(), "blob": pa.binary()}


def find(path: Path, context: ReadContext) -> list[Found]:
    with connected(path, context.engine) as (database, _):
        names = [name.decode() for (name,) in database.execute(TABLES)]
        entries = [
            Entry(name, functools.partial(_read, path, name, context), _obstacle(database, name)) for name in names
        ]
    return found_in(str(path), "sqlite", entries, context)


def _obstacle(database: sqlite3.Connection, name: str) -> str | None:
    try:
        database.execute(f"SELECT * FROM {quote_name(name)} LIMIT 0")
    except sqlite3.OperationalError as error:
        return first_line(error)
    return None


@contextlib.contextmanager
def connected(path: Path, engine: Engine) -> Iterator[tuple[sqlite3.Connection, Callable[[], None]]]:
    """Even a read-only connection makes `-wal` and `-shm` files, unless they exist or the file is called immutable.

    No lock guards an immutable file. The function that comes with the connection raises if it has changed.
    """
    try:
        file = path.resolve()
        with file.open("rb") as start:
            uses_log = start.read(20)[18:] == b"\2\2"
        has_log, has_index = Path(f"{file}-wal").exists(), Path(f"{file}-shm").exists()
        if uses_log and has_log and not has_index:
            with spilling():
                copy = shutil.copyfile(file, engine.scratch_path(".sqlite"))
                shutil.copyfile(f"{file}-wal", f"{copy}-wal")
            file = copy
        is_idle, modified = uses_log and not has_log, file.stat().st_mtime_ns
        uri = f"{file.as_uri()}?mode=ro&immutable={is_idle:d}"

        def check() -> None:
            if is_idle and file.stat().st_mtime_ns != modified:
                raise AssayError(f"{path} changed while it was being read. Try again.")

        with contextlib.closing(sqlite3.connect(uri, uri=True, check_same_thread=False)) as database:
            # Text may be invalid UTF-8, which must not stop the reading.
            database.text_factory = bytes
            database.execute("BEGIN")
            yield database, check
        check()
    except OSError as error:
        raise AssayError(f"{path} cannot be opened: {error.strerror}. Check the path and its permissions.") from None
    except sqlite3.Error as error:
        raise AssayError(
            f"{path} cannot be read as SQLite ({first_line(error)}). Check that it is not damaged or locked."
        ) from None


def _read(path: Path, name: str, context: ReadContext, log: ReadLog) -> Stream:
    batches = _batches(path, name, context, log)
    return Stream(next(batches).schema, batches)


def _batches(path: Path, name: str, context: ReadContext, log: ReadLog) -> Iterator[pa.RecordBatch]:
    """The first batch is empty, and gives the schema."""
    with connected(path, context.engine) as (database, _):
        source = f"(SELECT * FROM {quote_name(name)} LIMIT {rows_needed(context.options) or -1})"
        names = [column[0] for column in database.execute(f"SELECT * FROM {source} LIMIT 0").description]
        census = ", ".join(f"group_concat(DISTINCT nullif(typeof({quote_name(name)}), 'null'))" for name in names)
        seen = interruptibly(lambda: database.execute(f"SELECT {census} FROM {source}").fetchone(), database.interrupt)
        kinds = [(kind or b"text").decode() for kind in seen]
        schema = pa.schema([(name, TYPES.get(kind, pa.string())) for name, kind in zip(names, kinds, strict=True)])
        yield pa.RecordBatch.from_pylist([], schema)

        sql = f"SELECT {', '.join(map(selected, names, kinds))} FROM {source}"
        cursor = interruptibly(lambda: database.execute(sql), database.interrupt)
        done = 0
        while rows := interruptibly(lambda: cursor.fetchmany(_CELLS_PER_FETCH // len(names)), database.interrupt):
            columns = zip(zip(*rows, strict=True), kinds, names, strict=True)
            yield pa.record_batch([cells_as_array(*column, log) for column in columns], schema=schema)
            context.progress(f"Reading {name}", done := done + len(rows), None)


def selected(name: str, kind: str) -> str:
    column = quote_name(name)
    return f"iif(typeof({column}) = 'blob', lower(hex({column})), {column})" if "," in kind else column


def cells_as_array(cells: Sequence[Any], kind: str, name: str, log: ReadLog) -> pa.Array:
    if kind in TYPES:
        return pa.array(cells, TYPES[kind])
    if kind != "text":
        # SQLite's own cast to text rounds to 15 digits.
        cells = [repr(cell).encode() if isinstance(cell, int | float) else cell for cell in cells]
    try:
        return pa.array(cells, pa.binary()).cast(pa.string())
    except pa.ArrowInvalid:
        if (note := f"Column {name!r} holds bytes that are not UTF-8. They are shown as \\xNN.") not in log.notes:
            log.notes.append(note)
        return pa.array([cell and cell.decode(errors="backslashreplace") for cell in cells], pa.string())
