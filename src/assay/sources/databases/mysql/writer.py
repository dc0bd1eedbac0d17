"""Writes to MySQL and MariaDB.

They commit at each CREATE, RENAME or DROP. So a new table is made under a passing name before the transaction, and
takes its own name after it.
"""

import itertools
import re
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine
from assay.errors import AssayError
from assay.sources.databases.exact_columns import Column, Kind
from assay.sources.databases.mysql.connection import Connection, cause_of, import_driver
from assay.sources.databases.mysql.reader import backquoted
from assay.sources.databases.session import LOCK_SECONDS, UNSUITED, Existing, Session, Write, standard_type
from assay.sources.databases.urls import DatabaseUrl
from assay.values.buffers import text_buffers

_SESSION = f"""SET time_zone = '+00:00', lock_wait_timeout = {LOCK_SECONDS}, innodb_lock_wait_timeout = {LOCK_SECONDS},
    sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION', sql_safe_updates = 0,
    default_storage_engine = InnoDB"""
_TABLE = """SELECT table_type, transactions FROM information_schema.tables LEFT JOIN information_schema.engines
    USING (engine) WHERE table_schema = coalesce(%s, DATABASE()) AND table_name = %s"""
_COLUMNS = """SELECT column_name, column_type, data_type, character_maximum_length, numeric_precision,
    coalesce(numeric_scale, datetime_precision), is_nullable = 'NO' AND extra NOT LIKE '%%auto_increment%%'
    FROM information_schema.columns WHERE table_schema = coalesce(%s, DATABASE()) AND table_name = %s"""
_REFERRER = """SELECT min(table_name) FROM information_schema.referential_constraints WHERE table_name <>
    referenced_table_name AND unique_constraint_schema = coalesce(%s, DATABASE()) AND referenced_table_name = %s"""
_TEXT = "CHARACTER SET utf8mb4 COLLATE utf8mb4_bin"
_TYPES = {
    "TEXT": f"LONGTEXT {_TEXT}",
    "TIME": "TIME(6)",
    "TIMESTAMP": "DATETIME(6)",
    "TIMESTAMP WITH TIME ZONE": "TIMESTAMP(6) NULL",
}
_MOMENTS: dict[str, Kind] = {"date": "date", "datetime": "timestamp", "timestamp": "instant", "time": "time"}
_STATEMENT_BYTES = 500_000
_INDEX_CHARACTERS = 768
_LOSSES = {1264, 1265, 1292, 1300, 1366, 1406, 1906}
_DUPLICATE_ENTRY = 1062
_PRIMARY_KEY_REQUIRED = {1173, 3750}
# The errors that quote no cell: rights, names, limits, locks, constraints and the connection.
_PLAIN_ERRORS = {1044, 1046, 1048, 1049, 1059, 1060, 1071, 1103, 1117, 1118, 1142, 1143, 1153, 1166, 1205, 1213, 1290}
_PLAIN_ERRORS |= {1364, 1425, 1451, 1452, 1969, 2006, 2013, 3105, 3819, 4025}


class Writer(Session):
    DROP_TEMPORARY, PARSE_INTEGER = "DROP TEMPORARY TABLE", "{}"
    quote = staticmethod(backquoted)

    def __init__(self) -> None:
        self._driver = import_driver()
        self._passing: dict[tuple[str | None, str], str] = {}
        """The name under which each new table is being filled."""

    def errors(self) -> tuple[type[Exception], ...]:
        return (self._driver.Error,)

    def open(self, place: DatabaseUrl, engine: Engine, *, read_only: bool) -> None:
        self._connection = Connection(place)
        try:
            self.run(_SESSION)
        except BaseException:
            self.close()
            raise

    def run(self, sql: str | bytes, *values: str | None) -> list[tuple[Any, ...]]:
        cursor = self._connection.execute(sql, values)
        # Even in strict mode, some losses are only noted.
        for _, code, message in cursor.connection.show_warnings() if cursor.warning_count else ():
            if code in _LOSSES:
                raise self._driver.DataError(code, message)
        return list(cursor.fetchall())

    def describe(self, schema: str | None, table: str) -> Existing | None:
        table = self._passing.get((schema, table), table)
        for kind, has_transactions in self.run(_TABLE, schema, table):
            obstacle = None if has_transactions == "YES" else "its engine has no transactions. Change it to InnoDB"
            columns = [_column(*row) for row in self.run(_COLUMNS, schema, table)]
            return Existing(
                columns, "it is a view" if kind == "VIEW" else obstacle, self.run(_REFERRER, schema, table)[0][0]
            )
        return None

    def declare(self, kind: pa.DataType, *, key_columns: int) -> str:
        declared = standard_type(kind, most_digits=65 if getattr(kind, "scale", 0) <= 30 else 0)
        if key_columns and declared == "TEXT":
            return f"VARCHAR({min(255, _INDEX_CHARACTERS // key_columns - 4)}) {_TEXT}"
        return _TYPES.get(declared, declared).removesuffix(" NULL" if key_columns else "")

    def begin(self, writes: Sequence[Write]) -> None:
        for write in writes:
            with write.blaming():
                if self.check(write) is None:
                    place, passing = self.place(write), f"assay_{secrets.token_hex(8)}"
                    if place in self._passing:
                        raise AssayError(f"An earlier step writes other columns to {write.table!r}.")
                    self._passing[place] = passing
                    self._connection.drop_at_end(self._passing_tables())
                    self.create(place[0], passing, write)
        self.run("BEGIN")

    def prepare(self, write: Write) -> tuple[str | None, str]:
        schema, table = self.place(write)
        return schema, self._passing.get((schema, table), table)

    def insert(self, table: str, columns: Sequence[Column], batches: Iterable[pa.RecordBatch]) -> None:
        start = f"INSERT INTO {table} ({', '.join(self.quote(column.name) for column in columns)}) VALUES ".encode()
        for batch in batches:
            values = pc.binary_join_element_wise(*map(_literals, batch.columns, columns), ",")
            offsets, data = text_buffers(pc.binary_join_element_wise("(", values, "),", ""))
            cuts = np.unique([*offsets[np.searchsorted(offsets, range(0, len(data), _STATEMENT_BYTES))], len(data)])
            for begin, end in itertools.pairwise(cuts):
                self.run(start + data[begin : end - 1].tobytes())

    def staging(self, stage: str, select: str, keys: dict[str, Column]) -> str:
        room = _INDEX_CHARACTERS // len(keys) - 4
        parts = (
            f"{alias}({min(room, column.size or room)})"
            if re.match(r"\w*(char|text|blob|binary)", column.declared)
            else alias
            for alias, column in keys.items()
        )
        # A server may insist on a primary key, even for a temporary table.
        return f"CREATE TEMPORARY TABLE {stage} (PRIMARY KEY (n), INDEX ({', '.join(parts)})) {select}"

    def updating(self, table: str, stage: str, same: str, changes: dict[str, str]) -> str:
        assignments = ", ".join(f"t.{name} = {value}" for name, value in changes.items())
        return f"UPDATE {table} AS t JOIN {stage} AS s ON {same} SET {assignments}"

    def dropping_known(self, table: str, stage: str, same: str) -> str:
        return f"DELETE s FROM {table} AS t JOIN {stage} AS s ON {same}"

    def commit(self) -> None:
        renames, old = [], []
        for (schema, table), passing in self._passing.items():
            if self.run(_TABLE, schema, table):
                old.append(self.qualified(schema, f"{passing}_old"))
                renames.append(f"{self.qualified(schema, table)} TO {old[-1]}")
            renames.append(f"{self.qualified(schema, passing)} TO {self.qualified(schema, table)}")
        self._connection.drop_at_end([*self._passing_tables(), *old])
        self.run(f"RENAME TABLE {', '.join(renames)}" if renames else "COMMIT")
        for table in old:
            self.run(f"DROP TABLE {table}")
        self._connection.drop_at_end([])

    def _passing_tables(self) -> list[str]:
        return [self.qualified(schema, passing) for (schema, _), passing in self._passing.items()]

    def cause(self, error: Exception) -> str:
        code = error.args[0] if error.args else None
        if code in _PLAIN_ERRORS:
            return cause_of(error)
        if code in _PRIMARY_KEY_REQUIRED:
            return "this server makes no table without a primary key. Give the step a `key`, or make the table first"
        if code == _DUPLICATE_ENTRY:
            return "two rows would have the same value in a unique key"
        return f"{UNSUITED if code in _LOSSES else 'the server refused the rows'} (error {code})"

    def close(self) -> None:
        self._connection.close()


def _literals(text: pa.Array, column: Column) -> pa.Array:
    before, after = column.parse.split("{}")
    escaped = pc.replace_substring(pc.replace_substring(text, "\\", "\\\\"), "'", "''")
    return pc.binary_join_element_wise(f"{before}'", escaped, f"'{after}", "").fill_null("NULL")


def _column(
    name: str, declared: str, base: str, length: int | None, digits: int | None, scale: int | None, required: int
) -> Column:
    column = Column(name, declared, "other", scale=scale or 0, required=bool(required))
    if base in ("enum", "set"):  # the server would take a number for a position in the list
        listed = (choice.replace("''", "'") for choice in re.findall(r"'((?:[^']|'')*)'", declared))
        choice = "|".join(f"\\Q{choice}\\E" for choice in listed)
        return replace(column, pattern=choice if base == "enum" else f"({choice})(,({choice}))*")
    if base == "year":
        return replace(column, pattern=r"\d{4}")
    if base in _MOMENTS:
        return replace(column, kind=_MOMENTS[base])
    if base.endswith(("char", "text")):
        return replace(column, kind="text", size=length)
    if base.endswith(("binary", "blob")):
        pattern = f".{{{2 * length}}}" if base == "binary" and length else None  # a shorter one would be padded
        return replace(column, kind="binary", size=length, pattern=pattern, parse="UNHEX({})")
    if base == "bit":
        return replace(column, kind="flag", parse="CAST({} AS UNSIGNED)")
    if declared.startswith("tinyint(1)"):
        return replace(column, kind="flag")
    if base in ("float", "double") and scale is None:
        return replace(column, kind="float", size=32 if base == "float" else 64)
    if base.endswith("int") and not base.endswith("point"):
        return replace(column, kind="exact", size=20)
    return replace(column, kind="exact", size=digits) if digits else column
