"""Writes to MySQL and MariaDB.

They commit at each CREATE, RENAME or DROP. So a new table is made under a temporary name before the transaction, and
takes its own name after it.
"""

import contextlib
import itertools
import re
import secrets
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.errors import AssayError
from assay.sources.databases.exact_columns import TargetColumn, ValueKind
from assay.sources.databases.mysql.connection import MysqlConnection, cause_of, code_of, import_driver
from assay.sources.databases.mysql.dialect import MysqlDialect
from assay.sources.databases.urls import DatabaseUrl
from assay.sources.databases.writer import LOCK_SECONDS, UNSUITED, DatabaseWriter, TargetTable, Write, standard_type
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
_MOMENTS: dict[str, ValueKind] = {"date": "date", "datetime": "timestamp", "timestamp": "instant", "time": "time"}
_STATEMENT_BYTES = 500_000
_LONGEST_SENT_WHOLE = 30 << 20
"""asyncmy 0.3 cuts a statement short after two packets of 16 MB."""
_PIECE_BYTES = 1 << 20
_INDEX_CHARACTERS = 768
_LONGEST_TEXT_KEY = 255
_MOST_DIGITS = 65
_MOST_PLACES = 30
# These warnings mean that a value was cut, rounded or replaced.
_LOSSES = {1264, 1265, 1292, 1300, 1366, 1406, 1906}
_DUPLICATE_ENTRY = 1062
_PACKET_TOO_LARGE = 1153
_PRIMARY_KEY_REQUIRED = {1173, 3750}
# These errors quote no cell. They concern rights, names, limits, locks, constraints and the connection.
_PLAIN_ERRORS = {1044, 1046, 1048, 1049, 1059, 1060, 1071, 1103, 1117, 1118, 1142, 1143, 1153, 1166, 1205, 1213, 1290}
_PLAIN_ERRORS |= {1364, 1425, 1451, 1452, 1969, 2006, 2013, 3105, 3819, 4025}


class MysqlWriter(DatabaseWriter[DatabaseUrl]):
    dialect = MysqlDialect()
    DROP_TEMPORARY = "DROP TEMPORARY TABLE"
    PARSE_INTEGER = "{}"

    @contextlib.contextmanager
    def connected(self, *, read_only: bool) -> Iterator[None]:
        self._drafts: dict[tuple[str | None, str], str] = {}
        """The temporary name under which each new table is being filled."""
        with contextlib.closing(MysqlConnection(self._place)) as self._connection:
            [(own_modes,)] = self.run("SELECT @@sql_mode")
            self._takes_zero_dates = "NO_ZERO_" not in own_modes
            self.run(_SESSION)
            yield

    def driver_errors(self) -> tuple[type[Exception], ...]:
        return (import_driver().Error,)

    def run(self, sql: str | bytes) -> list[tuple[Any, ...]]:
        rows = self._connection.rows(sql)
        # Even in strict mode, the server only warns of some losses.
        for code, message in self._connection.warnings():
            if code in _LOSSES:
                raise import_driver().DataError(code, message)
        return rows

    def describe(self, schema: str | None, table: str) -> TargetTable | None:
        table = self._drafts.get((schema, table), table)
        found = self._connection.rows(_TABLE, schema, table)
        if not found:
            return None
        kind, has_transactions = found[0]
        obstacle = None
        if kind == "VIEW":
            obstacle = "it is a view"
        elif has_transactions != "YES":
            obstacle = "its engine has no transactions. Change it to InnoDB"
        columns = [_column(*row) for row in self._connection.rows(_COLUMNS, schema, table)]
        if self._takes_zero_dates:
            columns = [replace(column, special=_zero_dates(column)) for column in columns]
        [(referrer,)] = self._connection.rows(_REFERRER, schema, table)
        return TargetTable(columns, obstacle, referrer)

    def declare(self, kind: pa.DataType, *, key_columns: int) -> str:
        has_too_many_places = pa.types.is_decimal(kind) and kind.scale > _MOST_PLACES
        declared = "TEXT" if has_too_many_places else standard_type(kind, most_digits=_MOST_DIGITS)
        if not key_columns:
            return _TYPES.get(declared, declared)
        if declared == "TEXT":
            return f"VARCHAR({min(_LONGEST_TEXT_KEY, _indexed_characters(key_columns))}) {_TEXT}"
        return _TYPES.get(declared, declared).removesuffix(" NULL")

    def begin(self, writes: Sequence[Write]) -> None:
        for write in writes:
            with write.blaming():
                if self.check(write) is None:
                    self._create_draft(write)
        self.run("BEGIN")

    def _create_draft(self, write: Write) -> None:
        schema, table = self.schema_and_table(write)
        if (schema, table) in self._drafts:
            raise AssayError(f"An earlier step writes other columns to {write.table!r}.")
        draft = f"assay_{secrets.token_hex(8)}"
        self._drafts[schema, table] = draft
        self._connection.drop_at_end(self._draft_tables())
        self.create(schema, draft, write)

    def prepare(self, write: Write) -> tuple[str | None, str]:
        schema, table = self.schema_and_table(write)
        return schema, self._drafts.get((schema, table), table)

    def insert(self, table: str, columns: Sequence[TargetColumn], batches: Iterable[pa.RecordBatch]) -> None:
        start = f"INSERT INTO {table} ({self.column_list(column.name for column in columns)}) VALUES ".encode()
        for batch in batches:
            values = pc.binary_join_element_wise(*map(_literals, batch.columns, columns), ",")
            offsets, data = text_buffers(pc.binary_join_element_wise("(", values, "),", ""))
            # Each statement ends with the row in which its bytes run out.
            cuts = np.unique([*offsets[np.searchsorted(offsets, range(0, len(data), _STATEMENT_BYTES))], len(data)])
            for begin, end in itertools.pairwise(cuts):
                statement = start + data[begin : end - 1].tobytes()
                if len(statement) <= _LONGEST_SENT_WHOLE:
                    self.run(statement)
                else:
                    self._run_in_pieces(statement)

    def _run_in_pieces(self, statement: bytes) -> None:
        """Sends a long statement in variables, which the server joins and runs."""
        [(largest,)] = self.run("SELECT @@max_allowed_packet")
        if len(statement) > largest:
            raise import_driver().DataError(_PACKET_TOO_LARGE, "a row is larger than the server's max_allowed_packet")
        pieces = {f"@assay_{at}": at for at in range(0, len(statement), _PIECE_BYTES)}
        for name, at in pieces.items():
            self.run(f"SET {name} = X'{statement[at : at + _PIECE_BYTES].hex()}'")
        self.run(f"SET @assay = CONVERT(CONCAT({', '.join(pieces)}) USING utf8mb4)")
        self.run("PREPARE assay FROM @assay")
        self.run("EXECUTE assay")

    def create_stage_sql(self, stage: str, select: str, keys: dict[str, TargetColumn]) -> str:
        room = _indexed_characters(len(keys))
        parts = []
        for name, column in keys.items():
            needs_length = re.match(r"\w*(char|text|blob|binary)", column.declared)
            parts.append(f"{name}({min(room, column.size or room)})" if needs_length else name)
        # A server may insist on a primary key, even for a temporary table.
        return f"CREATE TEMPORARY TABLE {stage} (PRIMARY KEY (n), INDEX ({', '.join(parts)})) {select}"

    def update_sql(self, table: str, stage: str, same_key: str, changes: dict[str, str]) -> str:
        assignments = ", ".join(f"t.{name} = {value}" for name, value in changes.items())
        return f"UPDATE {table} AS t JOIN {stage} AS s ON {same_key} SET {assignments}"

    def unstage_sql(self, table: str, stage: str, same_key: str) -> str:
        return f"DELETE s FROM {table} AS t JOIN {stage} AS s ON {same_key}"

    def commit(self) -> None:
        """One RENAME commits the transaction, and puts all the new tables in the place of the old ones."""
        renames = []
        old_tables = []
        for (schema, table), draft in self._drafts.items():
            target = self.dialect.qualified(schema, table)
            if self._connection.rows(_TABLE, schema, table):
                old = self.dialect.qualified(schema, f"{draft}_old")
                old_tables.append(old)
                renames.append(f"{target} TO {old}")
            renames.append(f"{self.dialect.qualified(schema, draft)} TO {target}")
        self._connection.drop_at_end([*self._draft_tables(), *old_tables])
        self.run(f"RENAME TABLE {', '.join(renames)}" if renames else "COMMIT")
        for old in old_tables:
            self.run(f"DROP TABLE {old}")
        self._connection.drop_at_end([])

    def _draft_tables(self) -> list[str]:
        return [self.dialect.qualified(schema, draft) for (schema, _), draft in self._drafts.items()]

    def cause(self, error: Exception) -> str:
        code = code_of(error)
        if code in _PLAIN_ERRORS:
            return cause_of(error)
        if code in _PRIMARY_KEY_REQUIRED:
            return "this server makes no table without a primary key. Give the step a `key`, or make the table first"
        if code == _DUPLICATE_ENTRY:
            return "two rows would have the same value in a unique key"
        return f"{UNSUITED if code in _LOSSES else 'the server refused the rows'} (error {code})"


def _indexed_characters(key_columns: int) -> int:
    """Returns how many characters of each text column fit in an index, with a few to spare for their lengths."""
    return _INDEX_CHARACTERS // key_columns - 4


def _literals(text: pa.Array, column: TargetColumn) -> pa.Array:
    before, after = column.parse.split("{}")
    escaped = pc.replace_substring(pc.replace_substring(text, "\\", "\\\\"), "'", "''")
    return pc.binary_join_element_wise(f"{before}'", escaped, f"'{after}", "").fill_null("NULL")


def _zero_dates(column: TargetColumn) -> str | None:
    """Returns a pattern for the dates with a month or day of zero that a column holds, such as 2024-02-00."""
    day = r"\d{4}-(?:00-\d\d|\d\d-00)"
    fraction = rf"(?:\.\d{{1,{column.scale}}})?" if column.scale else ""
    patterns = {
        "date": f"({day})",
        "timestamp": rf"({day}(?: \d\d:\d\d:\d\d{fraction})?)",
        "instant": r"(0000-00-00 00:00:00)(?:\.0+)?Z?",
    }
    return patterns.get(column.kind)


def _column(
    name: str, declared: str, base: str, length: int | None, digits: int | None, scale: int | None, required: int
) -> TargetColumn:
    column = TargetColumn(name, declared, "other", scale=scale or 0, required=bool(required))
    if base in ("enum", "set"):  # the server would take a number for a position in the list
        listed = (choice.replace("''", "'") for choice in re.findall(r"'((?:[^']|'')*)'", declared))
        choice = "|".join(f"\\Q{choice}\\E" for choice in listed)
        return replace(column, pattern=choice if base == "enum" else f"({choice})(,({choice}))*")
    if base == "year":  # the server would take 24 for 2024, and the text '0' for 2000
        return replace(column, pattern=r"[1-9]\d{3}|0|0000", parse="CAST({} AS UNSIGNED)")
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
