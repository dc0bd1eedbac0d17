"""One connection through SQLAlchemy. It sends SQL as it is written, and never commits."""

import contextlib
import logging
import re
import signal
import socket
import ssl
import textwrap
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast
from urllib.parse import parse_qsl, unquote

import sqlalchemy as sa

from assay.errors import AssayError
from assay.sources.databases.general.drivers import Parts, columns_of_rows
from assay.sources.databases.general.vendors import UNLISTED, VENDORS, Vendor
from assay.sources.databases.kinds import DatabaseKind, has_dialect
from assay.sources.databases.reader import cannot_connect, interruptibly
from assay.sources.databases.urls import LOGIN_OPTIONS, DatabaseUrl

Result = TypeVar("Result")

_STANDARD_BEGINNING = ("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY", "SET TIME ZONE 'UTC'")
_OTHER_DRIVERS = {"mssqlpython": "mssql-python", "pymssql": "pymssql", "pyodbc": "pyodbc", "cx_oracle": "cx_Oracle"}
"""The packages of drivers that a URL may name in place of its database's usual one."""
_ALIASES = {"clickhouse": "clickhousedb", "sqlserver": "mssql"}
_OWN_OPTIONS = (*LOGIN_OPTIONS, "schema")
"""Assay reads these itself."""
_UNHEARD = logging.NullHandler()
_LONGEST_CAUSE = 400
_CANCEL_SECONDS = 0.2
"""A cancel that comes before its statement has no effect, so it is repeated this often."""


class DriverSession:
    """Its methods let the driver's errors pass."""

    def __init__(self, connection: sa.Connection, vendor: Vendor) -> None:
        self.connection = connection
        self.vendor = vendor
        self._driver = cast(Any, connection.connection.driver_connection)
        self._cursor = self._driver.cursor()
        """The cursor of the last query."""
        self._cursor.close()
        self.can_cancel = bool(vendor.cancel) or hasattr(self._cursor, "cancel") or hasattr(self._driver, "cancel")
        self._busy = threading.RLock()
        self._is_closed = False
        self._beginning = list(_STANDARD_BEGINNING if vendor is UNLISTED else ())
        """Those of the standard's statements that this database has not refused."""
        sa.event.listen(connection, "before_cursor_execute", self._note_cursor)

    def begin(self) -> None:
        """Begins a read-only snapshot, where the database has such."""
        self.connection.rollback()
        if callable(self.vendor.begin):
            self.vendor.begin(self._driver)
        elif self.vendor.begin:
            self.rows(self.vendor.begin)
        for statement in self._beginning:
            try:
                self.rows(statement)
            except sa.exc.DBAPIError as error:
                if error.connection_invalidated:
                    raise
                self._beginning.remove(statement)
                return self.begin()  # the error may have spoilt the transaction
        return None

    def recover(self) -> None:
        """After an error, a database like PostgreSQL refuses all else until the transaction ends."""
        if self.vendor is UNLISTED:
            self.begin()

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        def fetch() -> list[tuple[Any, ...]]:
            with self._executed(sql) as result:
                return [tuple(row) for row in result] if result.returns_rows else []

        return self._interruptibly(fetch)

    def cell_classes(self, source: str) -> dict[str, Any]:
        """Returns what the driver calls the type of each of a table's columns. It fetches no rows."""
        with self._interruptibly(lambda: self._executed(f"SELECT * FROM {source} WHERE 1 = 0")):
            return {column[0]: column[1] for column in self._cursor.description or ()}

    def stream(self, sql: str) -> Parts:
        parts = self._parts(sql)
        try:
            while part := self._interruptibly(lambda: next(parts, None)):
                yield part
        finally:
            with self._busy, contextlib.suppress(Exception):  # the connection may be closed by now
                parts.close()

    def interrupt(self) -> None:
        """Ends any query that another thread waits for, as far as the driver can, and refuses all later ones."""
        self._is_closed = True
        if self.can_cancel:
            while not self._busy.acquire(timeout=_CANCEL_SECONDS):
                self.cancel()
            self._busy.release()

    def close(self) -> None:
        self.interrupt()
        with contextlib.suppress(Exception):  # the connection may be lost, and there is nothing to keep
            self.connection.close()

    def _parts(self, sql: str) -> Parts:
        if self.vendor.stream:
            with contextlib.closing(self._driver.cursor(**self.vendor.cursor_options)) as self._cursor:
                yield from self.vendor.stream(self._cursor, self.vendor.query(sql))
        else:
            with self._executed(sql, stream_results=True) as result:
                yield from columns_of_rows(result.fetchmany)

    def _executed(self, sql: str, **options: bool) -> sa.CursorResult[Any]:
        sql = self.vendor.query(sql.replace("%", "%%") if self.vendor.halves_percent_signs else sql)
        return self.connection.exec_driver_sql(sql, execution_options={"no_parameters": True, **options})

    def _note_cursor(self, connection: sa.Connection, cursor: Any, *others: Any) -> None:
        self._cursor = cursor

    def _interruptibly(self, call: Callable[[], Result]) -> Result:
        """A driver that cannot cancel is called directly, so that a signal ends at least a wait that is in Python."""
        with self._busy:
            if not self._is_closed:
                result = interruptibly(call, self.cancel) if self.can_cancel else call()
            if self._is_closed:  # a cancelled query may seem to have come to its end
                raise ConnectionAbortedError("the connection was closed")
            return result

    def cancel(self) -> None:
        with contextlib.suppress(Exception):  # there may be nothing to cancel yet, or any more
            if self.vendor.cancel:
                self.vendor.cancel(self._driver)
            else:
                (self._cursor if hasattr(self._cursor, "cancel") else self._driver).cancel()


@contextlib.contextmanager
def connected(kind: DatabaseKind, url: DatabaseUrl) -> Iterator[DriverSession]:
    with contextlib.ExitStack() as closing:
        try:
            with warnings.catch_warnings(action="ignore"):  # they are for programmers, and may quote the URL
                engine, vendor = _engine(kind, url)
                session = closing.enter_context(contextlib.closing(DriverSession(engine.connect(), vendor)))
                for statement in vendor.settings:
                    session.rows(statement)
        except AssayError:
            raise
        except Exception as error:  # dialects and drivers raise errors of any class
            raise cannot_connect(url.shown, cause_of(_network_error(error) or error, url)) from None
        with _minding_signals(session):
            yield session


def cause_of(error: Exception, url: DatabaseUrl) -> str:
    """Words a driver's error in one line, without the URL's secrets. Many give the cause only in their last line."""
    original = getattr(error, "orig", None) or error
    message = url.scrubbed(str(getattr(original, "message", None) or original))
    line = re.sub(r"\s*\n[\s-]*", " ", message.strip()).rstrip(".")
    return textwrap.shorten(line, _LONGEST_CAUSE) or type(original).__name__


def _network_error(error: BaseException) -> Exception | None:
    """Drivers that speak HTTP bury the plain cause, such as a refused connection, under several errors of their own."""
    while deeper := error.__cause__ or error.__context__:
        error = deeper
    return error if isinstance(error, ConnectionError | TimeoutError | socket.gaierror | ssl.SSLError) else None


@contextlib.contextmanager
def _minding_signals(session: DriverSession) -> Iterator[None]:
    """Where SIGTERM would end the process at once, it first cancels the query, which a server might go on with.

    Python's handlers are set again, since a driver's C library may have put its own in their place. Firebird's does.
    """

    def cancel_and_end(number: int, frame: object) -> None:
        session.cancel()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handlers = {stop: signal.getsignal(stop) for stop in (signal.SIGINT, signal.SIGTERM)}
    for stop, handler in handlers.items():
        if handler is not None:
            signal.signal(stop, handler)
    if session.can_cancel and handlers[signal.SIGTERM] is signal.SIG_DFL:
        signal.signal(signal.SIGTERM, cancel_and_end)
    try:
        yield
    finally:
        if signal.getsignal(signal.SIGTERM) is cancel_and_end:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _engine(kind: DatabaseKind, url: DatabaseUrl) -> tuple[sa.Engine, Vendor]:
    address = _address(url)
    try:
        vendor = VENDORS.get(address.get_dialect().name.partition(".")[0], UNLISTED)
        engine = sa.create_engine(address, poolclass=sa.NullPool, **vendor.options(url))
    except (ImportError, sa.exc.NoSuchModuleError) as error:
        raise _no_driver(kind, url, error) from None
    # Python prints a library's log if it has no handler, even tracebacks of errors that Assay words itself.
    for library in ("sqlalchemy", type(engine.dialect).__module__.partition(".")[0]):
        logging.getLogger(library).addHandler(_UNHEARD)
    return engine, vendor


def _address(url: DatabaseUrl) -> sa.URL:
    """The login is read as for any other database, so a password need not be percent-encoded."""
    host, port = [*re.split(r":(?=\d+$)", url.hosts), ""][:2]
    address = sa.URL.create(
        _ALIASES.get(url.scheme, url.scheme),
        url.user or None,
        url.password,
        unquote(host.strip("[]")) or None,
        int(port) if port else None,
        url.database or None,
    )
    return address.update_query_pairs([pair for pair in parse_qsl(url.query) if pair[0].lower() not in _OWN_OPTIONS])


def _no_driver(kind: DatabaseKind, url: DatabaseUrl, error: Exception) -> AssayError:
    if not isinstance(error, ModuleNotFoundError | sa.exc.NoSuchModuleError):  # such as a missing C library
        return AssayError(f"The driver for {kind.title} cannot be loaded: {cause_of(error, url)}.")
    scheme, _, driver = url.scheme.partition("+")
    if isinstance(error, sa.exc.NoSuchModuleError) and driver and has_dialect(scheme):
        return AssayError(
            f"SQLAlchemy knows no driver {driver!r} for {kind.title}. Write {scheme}:// for its usual one."
        )
    package = _OTHER_DRIVERS.get(driver) or kind.package or getattr(error, "name", None)
    return AssayError(f"There is no driver for {url.scheme}:// URLs. Install it beside Assay: pip install {package}")
