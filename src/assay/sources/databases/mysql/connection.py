"""A connection to MySQL or MariaDB that leaves nothing behind, for reading, writing and capture alike.

The driver is asyncmy, which parses rows in compiled code, and lets a query be given up at any moment. Its interface
is asynchronous, and this module is the only one that sees that.
"""

import asyncio
import configparser
import contextlib
import logging
import os
import secrets
from collections.abc import Coroutine, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from assay.errors import AssayError, first_line, import_extra
from assay.sources.databases.mysql.cleanup import Cleanup, Watchdog, new_connection
from assay.sources.databases.reader import BATCH_BYTES, Result, cannot_connect
from assay.sources.databases.urls import CONNECT_SECONDS, DatabaseUrl

_OPTIONS = {"unix_socket", "ssl_ca", "ssl_cert", "ssl_key", "connect_timeout", "charset"}
_OPTION_FILE = "~/.my.cnf"
_TLS_OPTIONS = ("ca", "capath", "cert", "key", "password", "cipher")
_CLIENT_SSL = 0x800
"""The flag by which a server's greeting offers TLS."""
_MOST_ROWS_PER_FETCH = 256
"""The size of the next rows is only a guess, so few are fetched at a time."""


def import_driver() -> Any:
    return import_extra("asyncmy", "mysql", "MySQL or MariaDB")


class MysqlConnection:
    """It lets the driver's errors pass. Ctrl-C ends any wait, and `close` then ends the statement on the server."""

    def __init__(self, url: DatabaseUrl) -> None:
        self._driver = import_driver()
        logging.getLogger("asyncmy").setLevel(logging.ERROR)  # it logs the server's warnings, which may quote cells
        self._loop = _PrivateLoop()
        tag = f"/* assay {secrets.token_hex(8)} */ "
        try:
            self._connection, settings = self._loop.run(_connect(self._driver, url))
            self._loop.run(self._take_lock(tag))
        except BaseException:
            self._loop.close()
            raise
        self._cleanup = Cleanup(settings, tag)
        self._watchdog = Watchdog()
        self._watchdog.give(self._cleanup)
        self._unfinished: Any = None
        """The cursor of a statement that the server may still be working on."""

    def rows(self, sql: str | bytes, *values: str | None) -> list[tuple[Any, ...]]:
        async def fetch_all() -> list[tuple[Any, ...]]:
            cursor = await self._execute(self._driver.cursors.Cursor, sql, values)
            self._unfinished = None
            return list(await cursor.fetchall())

        return self._loop.run(fetch_all())

    def stream(self, sql: str) -> Iterator[list[bytes | None]]:
        """Yields the values of a query's only column, some megabytes at a time, as they arrive."""
        cursor = self._loop.run(self._execute(self._driver.cursors.SSCursor, sql))
        while values := self._loop.run(_next_values(cursor)):
            yield values
        self._unfinished = None

    def warnings(self) -> list[tuple[int, str]]:
        """Returns the code and message of each warning that the last statement gave."""
        return [(code, message) for _, code, message in self._loop.run(self._connection.show_warnings())]

    def drop_at_end(self, tables: Sequence[str]) -> None:
        """Names the tables, quoted, that must not outlast this connection, even if the process is killed."""
        self._cleanup.tables = list(tables)
        self._watchdog.give(self._cleanup)

    def stop_waiting(self) -> None:
        """Ends another thread's wait for the server, as Ctrl-C ends the main thread's."""
        self._loop.cancel()

    def close(self) -> None:
        """Ends any statement that is under way, and undoes all that was not committed."""
        with contextlib.closing(self._loop):
            self._loop.run(self._disconnect())
        self._watchdog.dismiss()

    async def _take_lock(self, name: str) -> None:
        """Takes a lock that nobody else wants, by which `Cleanup` can find this session."""
        with contextlib.suppress(self._driver.Error):  # a Galera cluster may refuse named locks
            await self._connection.cursor().execute("DO GET_LOCK(%s, 0)", [name])

    async def _execute(self, cursor_class: Any, sql: str | bytes, values: Sequence[str | None] = ()) -> Any:
        if self._unfinished is not None:
            # The protocol has no way to skip the rest of a result. An error in it is no longer of interest.
            with contextlib.suppress(self._driver.Error):
                while await self._unfinished.fetchmany(_MOST_ROWS_PER_FETCH):
                    pass
        cursor = self._unfinished = self._connection.cursor(cursor_class)
        tag = self._cleanup.tag
        await cursor.execute(tag + sql if isinstance(sql, str) else tag.encode() + sql, values or None)
        return cursor

    async def _disconnect(self) -> None:
        is_busy = self._unfinished is not None
        if not is_busy:  # a server that is busy would not read the goodbye
            with contextlib.suppress(self._driver.Error, OSError):
                await self._connection.ensure_closed()
        self._connection.close()
        if is_busy or self._cleanup.tables:
            await self._cleanup.run()


class _PrivateLoop:
    """An event loop in a thread of its own, since the caller's thread may have one already, as in a notebook.

    It runs only while a caller waits. Otherwise the driver would buffer all the rows that the server sends.
    """

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = ThreadPoolExecutor(1)
        self._task: asyncio.Task[Any] | None = None

    def run(self, coroutine: Coroutine[Any, Any, Result]) -> Result:
        task = self._loop.create_task(coroutine)
        self._task = task
        outcome = self._thread.submit(self._loop.run_until_complete, task)
        try:
            return outcome.result()
        except BaseException:
            if not outcome.done():  # a signal has ended the wait
                self.cancel()
                outcome.exception()
            raise

    def cancel(self) -> None:
        if self._task:
            self._loop.call_soon_threadsafe(self._task.cancel)

    def close(self) -> None:
        self.run(asyncio.sleep(0))  # sockets close in the loop's next round
        self._thread.shutdown()
        self._loop.close()


async def _next_values(cursor: Any) -> list[bytes | None]:
    values: list[bytes | None] = []
    size = 0
    count = 1
    while size < BATCH_BYTES and (rows := await cursor.fetchmany(count)):
        fetched = [value for (value,) in rows]
        values += fetched
        fetched_bytes = len(fetched) + sum(map(len, filter(None, fetched)))
        size += fetched_bytes
        count = min(2 * count, 1 + BATCH_BYTES * len(fetched) // fetched_bytes, _MOST_ROWS_PER_FETCH)
    return values


async def _connect(driver: Any, url: DatabaseUrl) -> tuple[Any, dict[str, Any]]:
    """Returns the driver's connection, and the settings that made it."""
    try:
        return await _connect_preferring_tls(driver, url)
    except TimeoutError:
        cause = "the server did not answer in time"
    except configparser.Error:  # its message would quote a line, which may hold the password
        cause = f"{_OPTION_FILE} is not a valid option file"
    except (driver.Error, OSError, ValueError, RuntimeError) as error:  # the last names a package that a login needs
        cause = cause_of(error)
    raise cannot_connect(url.shown, url.scrubbed(cause))


async def _connect_preferring_tls(driver: Any, url: DatabaseUrl) -> tuple[Any, dict[str, Any]]:
    """Uses TLS wherever the server offers it, as MySQL's own client does. Any TLS option makes it a requirement."""
    settings = _settings(url)
    connection = new_connection(driver, settings)
    try:
        await asyncio.wait_for(connection.connect(), settings["connect_timeout"])
    except (driver.Error, TimeoutError):
        # The driver cannot leave the choice to the server, but it keeps the flags of a greeting that it has read.
        may_offer_tls = getattr(connection, "server_capabilities", _CLIENT_SSL) & _CLIENT_SSL
        if settings["ssl"] or may_offer_tls:
            raise
        settings["ssl"] = None
        connection = new_connection(driver, settings)
        await asyncio.wait_for(connection.connect(), settings["connect_timeout"])
    return connection, settings


def _settings(url: DatabaseUrl) -> dict[str, Any]:
    if not url.options.keys() <= _OPTIONS:
        raise AssayError(f"An option in the URL is unknown. For MySQL, choose from: {', '.join(sorted(_OPTIONS))}.")
    host, port = url.addresses()[0]
    return {
        "host": host,
        "port": int(port or 0),
        "unix_socket": url.options.get("unix_socket"),
        "user": url.user,
        "password": os.environ.get("MYSQL_PWD", "") if url.password is None else url.password,
        "database": url.database or None,
        "read_default_file": _OPTION_FILE,
        "ssl": _tls_options(url),
        "charset": "utf8mb4",
        "init_command": "SET NAMES utf8mb4",  # a server may be set to overrule the character set of the login
        "autocommit": True,
        "connect_timeout": float(url.options.get("connect_timeout", CONNECT_SECONDS)),
        "allow_public_key_retrieval": True,  # MySQL's default login needs that where there is no TLS
        "enable_cleartext_plugin": True,  # for PAM, LDAP and clouds' tokens; the driver allows it only under TLS
    }


def _tls_options(url: DatabaseUrl) -> dict[str, str]:
    """Returns the TLS options of the URL and the option file, without their prefix: `ca` for `ssl_ca` or `ssl-ca`."""
    option_file = configparser.RawConfigParser(allow_no_value=True)
    option_file.read(os.path.expanduser(_OPTION_FILE))  # noqa: PTH111 - unlike Path, it allows a user without a home
    entries = option_file.items("client") if option_file.has_section("client") else []
    given = {name.replace("-", "_"): _unquoted(value) for name, value in entries if value}
    given |= {name: value for name, value in url.options.items() if value}
    return {name: value for name in _TLS_OPTIONS if (value := given.get(f"ssl_{name}"))}


def _unquoted(value: str) -> str:
    return value[1:-1] if value[0] == value[-1] and value[0] in "'\"" else value


def code_of(error: Exception) -> int:
    """Returns MySQL's number for one of the driver's errors, or zero if it has none."""
    code = next(iter(error.args), 0)
    return code if isinstance(code, int) else 0


def cause_of(error: Exception) -> str:
    return first_line(error.args[-1] if error.args else error)
