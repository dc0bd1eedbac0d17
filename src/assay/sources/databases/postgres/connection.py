"""A connection to PostgreSQL that leaves nothing behind, for reading, writing and capture alike.

A pooler such as PgBouncer hands a server's session to another program after each transaction. So every statement runs
inside a transaction that `begin` has opened, and every setting lasts only as long as that transaction.
"""

import contextlib
import os
import re
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from assay.errors import first_line, import_extra
from assay.sources.databases.reader import BATCH_BYTES, Batches, cannot_connect, interruptibly
from assay.sources.databases.urls import CONNECT_SECONDS, DatabaseUrl

# Settings that this version of the server does not know are passed over.
_SETTINGS = """SELECT set_config(name, value, true) FROM (VALUES {}) AS settings(name, value)
WHERE current_setting(name, true) IS NOT NULL"""
# With this, the server ends the query of a client that was killed. Servers on other systems refuse the setting.
_WATCH_CLIENT = """SELECT set_config('client_connection_check_interval', '1s', true)
WHERE current_setting('server_version_num')::int >= CASE WHEN version() ~ 'linux' THEN 140000
    WHEN version() ~ 'darwin|bsd' THEN 150000 END"""
_NOT_UTF8 = 'invalid byte sequence for encoding "UTF8"'


def import_driver() -> Any:
    return import_extra("adbc_driver_postgresql.dbapi", "postgres", "PostgreSQL")


def literal(text: str) -> str:
    """Quotes text for a transaction that `begin` has opened, where a backslash has no special meaning."""
    return "'" + text.replace("'", "''") + "'"


class PostgresConnection:
    """It lets the driver's errors pass, which are listed in `errors`. Ctrl-C ends any wait, and its statement too."""

    def __init__(self, url: DatabaseUrl) -> None:
        driver = import_driver()
        self.errors = (driver.Error, pa.ArrowException, OSError)
        self._connection = _connect(driver, url)
        self._cursor = self._connection.cursor()
        self._cursor.adbc_statement.set_options(**{"adbc.postgresql.batch_size_hint_bytes": str(BATCH_BYTES)})
        self.is_in_transaction = False
        self.is_streaming = False

    def begin(self, characteristics: str, settings: Mapping[str, str], snapshot: str | None = None) -> None:
        """`characteristics` follow BEGIN. `snapshot` names one that another transaction has exported."""
        settings = {**settings, "standard_conforming_strings": "on"}
        pairs = ", ".join(f"({literal(name)}, {literal(value)})" for name, value in settings.items())
        statements = [f"BEGIN {characteristics}"]
        if snapshot:
            statements.append(f"SET TRANSACTION SNAPSHOT {literal(snapshot)}")
        self.is_in_transaction = True
        self.run("; ".join([*statements, _SETTINGS.format(pairs), _WATCH_CLIENT]))

    def commit(self) -> None:
        self.is_in_transaction = False
        self.run("COMMIT")

    def roll_back(self) -> None:
        self.is_in_transaction = False
        with contextlib.suppress(*self.errors):  # a lost connection has no transaction left
            self.run("ROLLBACK")

    def run(self, sql: str) -> None:
        """Runs one or more statements whose rows are not needed."""
        interruptibly(lambda: self._cursor.executescript(sql), self.cancel)

    def rows(self, sql: str, *values: str) -> list[tuple[Any, ...]]:
        return list(interruptibly(lambda: self._cursor.execute(sql, values or None).fetchall(), self.cancel))

    def batches(self, sql: str) -> Batches:
        reader = interruptibly(lambda: iter(self._cursor.execute(sql).fetch_record_batch()), self.cancel)
        self.is_streaming = True
        try:
            while (batch := interruptibly(lambda: next(reader, None), self.cancel)) is not None:
                yield batch
        except GeneratorExit:
            if self.is_streaming:
                with contextlib.suppress(*self.errors):
                    self._cursor.adbc_cancel()
                    for _ in reader:
                        pass
            raise
        finally:
            self.is_streaming = False

    def copy_into_temporary(self, table: str, batch: pa.RecordBatch) -> None:
        interruptibly(lambda: self._cursor.adbc_ingest(table, batch, mode="append", temporary=True), self.cancel)

    def close(self) -> None:
        """Undoes all that was not committed."""
        # A pooler would have to drop a session that is left inside a transaction.
        if self.is_in_transaction and not self.is_streaming:
            self.roll_back()
        self.is_streaming = False
        self._cursor.close()
        self._connection.close()

    def cancel(self) -> None:
        with contextlib.suppress(*self.errors):
            self._cursor.adbc_cancel()


def _connect(driver: Any, url: DatabaseUrl) -> Any:
    try:
        return driver.connect(_connection_string(url), autocommit=True)
    except driver.Error as error:
        # An unknown option may be the tail of a password that has an & in it.
        cause = "an option in the URL is unknown" if "invalid connection option" in str(error) else cause_of(error)
    raise cannot_connect(url.shown, url.scrubbed(cause))


def _connection_string(url: DatabaseUrl) -> str:
    """Uses libpq's keyword form, since its errors quote a URL whole. It fills gaps from PG* variables and .pgpass."""
    hosts, ports = zip(*url.addresses(), strict=True)
    settings = {
        "host": ",".join(hosts),
        "port": ",".join(ports) if any(ports) else "",
        "user": url.user,
        "password": url.password,
        "dbname": url.database,
        "connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", str(CONNECT_SECONDS)),
        "fallback_application_name": "assay",
        **url.options,
        "client_encoding": "UTF8",  # the driver knows no other
    }
    escaped = {name: re.sub(r"['\\]", r"\\\g<0>", value) for name, value in settings.items() if value}
    return " ".join(f"{name}='{value}'" for name, value in escaped.items())


def stored_encoding(url: DatabaseUrl) -> str:
    """Returns SQL that gives the encoding in which text is stored, or null if the server converts text itself.

    A SQL_ASCII database does not know the encoding of its text, so the user names it, as for any other client.
    """
    named = literal(url.options.get("client_encoding") or os.environ.get("PGCLIENTENCODING") or "UTF8")
    is_other = f"pg_char_to_encoding({named}) NOT IN (pg_char_to_encoding('UTF8'), pg_char_to_encoding('SQL_ASCII'))"
    return f"CASE WHEN getdatabaseencoding() = 'SQL_ASCII' AND {is_other} THEN {named} END"


def recoded(text: str, source: str, target: str) -> str:
    """Returns SQL that converts text between two encodings in a SQL_ASCII database, which takes any bytes for text."""
    return f"convert_from(convert(convert_to({text}, 'SQL_ASCII'), {literal(source)}, {literal(target)}), 'SQL_ASCII')"


def cause_of(error: Exception) -> str:
    cause = re.sub(r"^.*(FATAL:|ERROR:|failed:|\[libpq\])\s+", "", first_line(error))
    if _NOT_UTF8 in cause:
        return (
            "it holds text that is not UTF-8. If the database's encoding is SQL_ASCII, name that of its text in the "
            "URL, as in ?client_encoding=WIN1252"
        )
    return cause
