"""A connection to MySQL or MariaDB that leaves nothing behind, for reading, writing and capture alike."""

import configparser
import contextlib
import os
import secrets
from collections.abc import Sequence
from typing import Any

from assay.errors import AssayError, import_extra
from assay.sources.databases.catalog import cannot_connect, first_line
from assay.sources.databases.mysql.cleanup import Cleanup, Watchdog, connect
from assay.sources.databases.urls import CONNECT_SECONDS, DatabaseUrl

_OPTIONS = {"unix_socket", "ssl_ca", "ssl_cert", "ssl_key", "connect_timeout", "charset"}


def import_driver() -> Any:
    return import_extra("pymysql", "mysql", "MySQL or MariaDB")


class Connection:
    def __init__(self, url: DatabaseUrl) -> None:
        self._driver = import_driver()
        self._connection, settings = _connect(self._driver, url)
        # The time limit was for the greeting, which `connect_timeout` does not cover. A query may take long.
        self._connection._read_timeout = None
        self._cleanup, self._watchdog = Cleanup(settings, f"/* assay {secrets.token_hex(8)} */ "), Watchdog()
        self._watchdog.give(self._cleanup)
        self._is_waiting = False

    def execute(self, sql: str | bytes, values: Sequence[str | None] = (), *, streams: bool = False) -> Any:
        """Gives the driver's cursor. One that `streams` fetches its rows only as they are read."""
        if self._is_streaming:  # to drop a result otherwise would cost the connection
            self._connection._result._finish_unbuffered_query()
        cursors, tag = self._driver.cursors, self._cleanup.tag
        # The driver's streaming cursor reads all its remaining rows once nothing refers to it.
        self._cursor = self._connection.cursor(cursors.SSCursor if streams else cursors.Cursor)
        self._is_waiting = True
        self._cursor.execute(tag + sql if isinstance(sql, str) else tag.encode() + sql, values or None)
        self._is_waiting = False
        return self._cursor

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return list(self.execute(sql).fetchall())

    def drop_at_end(self, tables: Sequence[str]) -> None:
        """Names the tables, quoted, that must not outlast this connection, even if the process is killed."""
        self._cleanup.tables = list(tables)
        self._watchdog.give(self._cleanup)

    def close(self) -> None:
        """Ends any statement that is under way, and undoes all that was not committed."""
        is_busy = self._is_waiting or self._is_streaming
        if self._is_streaming:  # the driver would otherwise read all the remaining rows before it lets go
            self._connection._result.unbuffered_active = False
        with contextlib.suppress(self._driver.Error):
            self._connection.close()
        if is_busy or self._cleanup.tables:
            self._cleanup.run()
        self._watchdog.dismiss()

    @property
    def _is_streaming(self) -> bool:
        return bool(self._connection._result and self._connection._result.unbuffered_active)


def _connect(driver: Any, url: DatabaseUrl) -> tuple[Any, dict[str, Any]]:
    """The driver's connection, and the settings that made it."""
    try:
        settings = _settings(url)
        return connect(driver, settings), settings
    except configparser.Error:
        # Its message would quote a line, which may hold the password.
        cause = "~/.my.cnf is not a valid option file"
    except (driver.Error, OSError, ValueError, RuntimeError) as error:  # the last names a package that a login needs
        cause = cause_of(error)
    raise cannot_connect(url.shown, url.scrubbed(cause))


def _settings(url: DatabaseUrl) -> dict[str, Any]:
    if not url.options.keys() <= _OPTIONS:
        raise AssayError(f"An option in the URL is unknown. For MySQL, choose from: {', '.join(sorted(_OPTIONS))}.")
    host, port = url.addresses()[0]
    seconds = float(url.options.get("connect_timeout", CONNECT_SECONDS))
    return {
        **url.options,
        "host": host,
        "port": int(port or 0),
        "user": url.user,
        "password": os.environ.get("MYSQL_PWD", "") if url.password is None else url.password,
        "database": url.database or None,
        "read_default_file": "~/.my.cnf",
        "charset": "utf8mb4",
        "autocommit": True,
        "connect_timeout": seconds,
        "read_timeout": seconds,
        "ssl_verify_cert": "ssl_ca" in url.options,
        "ssl_verify_identity": "ssl_ca" in url.options,
    }


def cause_of(error: Exception) -> str:
    return first_line(error.args[-1] if error.args else error)
