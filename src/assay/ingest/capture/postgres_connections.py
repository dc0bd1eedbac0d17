"""Connections to PostgreSQL that share one snapshot."""

import contextlib
import re
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

from assay.errors import AssayError
from assay.ingest.capture.database import Batches
from assay.ingest.group import TableError
from assay.sources.databases.catalog import first_line
from assay.sources.databases.postgres import connection as postgres_connection
from assay.sources.databases.postgres.connection import cause_of, literal
from assay.sources.databases.postgres.reader import READ_SETTINGS
from assay.sources.databases.urls import DatabaseUrl

# A copy may take long, so the time limits that are meant for other programs are lifted.
_SETTINGS = READ_SETTINGS | {
    "statement_timeout": "0",
    "transaction_timeout": "0",
    "idle_in_transaction_session_timeout": "0",
    "lock_timeout": "60s",
    "jit": "off",
    "client_min_messages": "error",
}
# The classes of SQLSTATE that concern one statement, and leave the connection usable.
_OF_A_TABLE = ("0A", "21", "22", "25", "2F", "38", "39", "3F", "42", "53400", "54", "55", "HV", "P0")


def text_array(texts: Iterable[str]) -> str:
    return f"ARRAY[{', '.join(map(literal, texts))}]::text[]"


class Connection:
    """A statement outside of `transaction` and `hold_snapshot` gets a read-only transaction of its own."""

    def __init__(self, url: DatabaseUrl) -> None:
        self.url, self._connection = url, postgres_connection.Connection(url)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    @contextlib.contextmanager
    def transaction(self, access: str = "READ ONLY", **settings: str) -> Iterator[None]:
        """Commits if the block ends well."""
        with self._explained():
            try:
                self._connection.begin(f"ISOLATION LEVEL READ COMMITTED {access}", _SETTINGS | settings)
                yield
            except BaseException:
                self._connection.roll_back()
                raise
            self._connection.commit()

    def hold_snapshot(self, exported: str | None = None) -> None:
        """Begins a transaction that lasts as long as the connection."""
        with self._explained():
            self._connection.begin("ISOLATION LEVEL REPEATABLE READ READ ONLY", _SETTINGS, exported)

    def run(self, sql: str) -> None:
        """Statements that give no rows."""
        with self._statement():
            self._connection.run(sql)

    def rows(self, sql: str) -> list[dict[str, Any]]:
        return [row for batch in self.batches(sql) for row in batch.to_pylist()]

    def value(self, expression: str) -> Any:
        return self.rows(f"SELECT {expression} AS value")[0]["value"]

    def batches(self, sql: str) -> Batches:
        with self._statement():
            yield from self._connection.batches(sql)

    def _statement(self) -> contextlib.AbstractContextManager[None]:
        return self._explained() if self._connection.is_in_transaction else self.transaction()

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except self._connection.errors as error:
            cause, state = self.url.scrubbed(cause_of(error)), getattr(error, "sqlstate", None) or ""
            # An error amid the rows comes without its state.
            if state.startswith(_OF_A_TABLE) or (not state and "]: ERROR:" in first_line(error)):
                raise RefusedError(cause, state) from None
            raise AssayError(f"Reading {self.url.shown} failed: {cause}. Run again once that is mended.") from None


class RefusedError(TableError):
    def __init__(self, cause: str, state: str) -> None:
        is_of_data = not state or state.startswith("22")
        self.cause = re.sub(r'".*"', "a value", cause) if is_of_data else cause
        self.state = state
        super().__init__(f"PostgreSQL refused: {self.cause}. Mend that, and run again.")


class Pool:
    """Opens more connections only when all are busy. The first holds the snapshot, which the others take over."""

    def __init__(self, first: Connection, most: int, closing: contextlib.ExitStack) -> None:
        self._url = first.url
        first.hold_snapshot()
        self._snapshot = first.value("pg_export_snapshot()")
        first.run("SAVEPOINT reading")
        self._all, self._idle, self._room = [first], [first], most - 1
        self._changed, self._opener = threading.Condition(), ThreadPoolExecutor(most)
        closing.callback(self._close)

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
        """Takes whichever is ready first. A pooler that is full keeps a new connection waiting until another ends."""
        with self._changed:
            if not self._idle and self._room:
                self._room -= 1
                self._opener.submit(self._open_another)
            self._changed.wait_for(lambda: self._idle)
            return self._idle.pop()

    def _open_another(self) -> None:
        # It fails if the server's own limit is lower, and then the other connections do the work.
        with contextlib.suppress(AssayError), contextlib.ExitStack() as unless_needed:
            connection = unless_needed.enter_context(Connection(self._url))
            connection.hold_snapshot(self._snapshot)
            connection.run("SAVEPOINT reading")
            with self._changed:
                if self._all:
                    unless_needed.pop_all()
                    self._all.append(connection)
                    self._idle.append(connection)
                    self._changed.notify()

    def _close(self) -> None:
        with self._changed:
            while self._all:
                self._all.pop().close()
        self._opener.shutdown()
