"""Connections to PostgreSQL that share one snapshot."""

import contextlib
import re
import threading
from collections.abc import Iterable, Iterator
from typing import Any, Self

import pyarrow as pa

from assay.errors import AssayError
from assay.ingest.capture.database import Batches
from assay.ingest.group import TableError
from assay.sources.catalog import first_line
from assay.sources.postgres import SESSION, cause_of, connect, import_driver
from assay.sources.urls import DatabaseUrl

_PATIENT = """SELECT set_config(name, value, false) FROM (VALUES ('statement_timeout', '0'), ('lock_timeout', '60s'),
    ('idle_in_transaction_session_timeout', '0'), ('standard_conforming_strings', 'on'), ('jit', 'off'),
    ('client_min_messages', 'error')) AS settings(name, value)"""
_BEGIN = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
# The classes of SQLSTATE that concern one statement, and leave the connection usable.
_OF_A_TABLE = ("0A", "21", "22", "25", "2F", "38", "39", "3F", "42", "53400", "54", "55", "HV", "P0")


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def text_array(texts: Iterable[str]) -> str:
    return f"ARRAY[{', '.join(map(literal, texts))}]::text[]"


class Connection:
    def __init__(self, url: DatabaseUrl) -> None:
        self._url, self._driver = url, import_driver()
        self._connection = connect(self._driver, url)
        self._cursor = self._connection.cursor()
        self._cursor.adbc_statement.set_options(**{"adbc.postgresql.batch_size_hint_bytes": str(4 << 20)})

    def __enter__(self) -> Self:
        try:
            self.rows(f"{SESSION} UNION ALL {_PATIENT}")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self._cursor.close()
        self._connection.close()

    def run(self, sql: str) -> None:
        """Statements that give no rows."""
        with self._explained():
            self._cursor.executescript(sql)

    def rows(self, sql: str) -> list[dict[str, Any]]:
        return [row for batch in self.batches(sql) for row in batch.to_pylist()]

    def value(self, expression: str) -> Any:
        return self.rows(f"SELECT {expression} AS value")[0]["value"]

    def batches(self, sql: str) -> Batches:
        with self._explained():
            reader = self._cursor.execute(sql).fetch_record_batch()
            try:
                # `yield from` would close the reader, with the server still sending.
                for batch in reader:  # noqa: UP028
                    yield batch
            except GeneratorExit:
                with contextlib.suppress(self._driver.Error, pa.ArrowException, OSError):
                    self._cursor.adbc_cancel()
                    for _ in reader:
                        pass
                raise

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (self._driver.Error, pa.ArrowException, OSError) as error:
            cause, state = self._url.scrubbed(cause_of(error)), getattr(error, "sqlstate", None) or ""
            # An error amid the rows comes without its state.
            if state.startswith(_OF_A_TABLE) or (not state and "]: ERROR:" in first_line(error)):
                raise RefusedError(cause, state) from None
            raise AssayError(f"Reading {self._url.shown} failed: {cause}. Run again once that is mended.") from None


class RefusedError(TableError):
    def __init__(self, cause: str, state: str) -> None:
        is_of_data = not state or state.startswith("22")
        self.cause = re.sub(r'".*"', "a value", cause) if is_of_data else cause
        self.state = state
        super().__init__(f"PostgreSQL refused: {self.cause}. Mend that, and run again.")


class Pool:
    """Opens more connections only when all are busy. The first holds the snapshot, which the others take over."""

    def __init__(self, url: DatabaseUrl, first: Connection, most: int, closing: contextlib.ExitStack) -> None:
        self._url, self._closing = url, closing
        first.run(_BEGIN)
        self._snapshot = first.value("pg_export_snapshot()")
        first.run("SAVEPOINT reading")
        self._idle, self._room, self._changed = [first], most - 1, threading.Condition()

    @contextlib.contextmanager
    def connection(self) -> Iterator[Connection]:
        connection = self._take()
        try:
            yield connection
        except BaseException:
            with contextlib.suppress(AssayError):  # a lost connection tells its next user so
                connection.run("ROLLBACK TO reading")
            raise
        finally:
            with self._changed:
                self._idle.append(connection)
                self._changed.notify()

    def _take(self) -> Connection:
        with self._changed:
            self._changed.wait_for(lambda: self._idle or self._room)
            if self._idle:
                return self._idle.pop()
            self._room -= 1
        try:
            connection = self._closing.enter_context(Connection(self._url))
        except AssayError:  # the server's own limit is lower
            return self._take()
        connection.run(f"{_BEGIN}; SET TRANSACTION SNAPSHOT {literal(self._snapshot)}; SAVEPOINT reading")
        return connection
