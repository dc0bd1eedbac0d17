"""The workspace's database: SQLite in its home, or PostgreSQL."""

import contextlib
import os
import sqlite3
import stat
import time
import weakref
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import sqlalchemy as sa

from assay.errors import AssayError, import_extra
from assay.locks import require_posix
from assay.workspace.model import UnavailableError
from assay.workspace.store import schema
from assay.workspace.store.home import DATABASE_FILE, database_url, find_home, has_workspace
from assay.workspace.store.schema.columns import Moment

_BUSY_SECONDS = 30
_CHANGE_LOCK = int.from_bytes(b"assay")


class Database:
    """The workspace's connections. Threads may share it, and so may a forked child if no transaction was open."""

    def __init__(self, home: Path, engine: sa.Engine) -> None:
        self.home = home
        self.engine = engine
        self.is_sqlite = engine.dialect.name == "sqlite"
        _OPEN.add(self)

    @contextlib.contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """Gives a connection on which each statement sees all that was committed before it, and waits for no writer."""
        try:
            with self.engine.connect() as connection:
                yield connection
        except (sa.exc.IntegrityError, sa.exc.DataError):
            raise  # the statement is at fault, not the database
        except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            cause = str(getattr(error, "orig", "all its connections are busy")).partition("\n")[0].rstrip(".")
            where = self.home / DATABASE_FILE if self.is_sqlite else "ASSAY_DATABASE_URL"
            raise UnavailableError(f"Cannot use the workspace's database at {where}: {cause}.") from None

    @contextlib.contextmanager
    def transaction(self, *, exclusive: bool = False) -> Iterator[sa.Connection]:
        """Opens a transaction, and commits it if the block ends well. Do not nest transactions.

        `exclusive` ones take turns, so what one has read still holds when it writes. Any other must guard each change
        with a WHERE, since PostgreSQL runs them side by side.
        """
        with self.read() as connection, connection.begin():
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")  # a reader that turns writer would fail, not wait
            elif exclusive:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_CHANGE_LOCK)))
            yield connection

    def erase_deleted_rows(self) -> None:
        """SQLite keeps copies of deleted rows in its free pages and its log. PostgreSQL's autovacuum clears its own."""
        if self.is_sqlite:
            # A busy or full disk must not keep the workspace shut.
            with self.read() as connection, contextlib.suppress(sa.exc.OperationalError):
                connection.exec_driver_sql("VACUUM")
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").all()

    def close(self) -> None:
        self.engine.dispose()


def clock(connection: sa.Connection) -> datetime:
    """Returns the time at the database, which all servers and workers agree on."""
    if connection.dialect.name == "sqlite":
        return datetime.now(UTC)
    return connection.execute(sa.select(sa.func.clock_timestamp(type_=Moment))).scalar_one()


def connect_database(home: Path | None = None, url: str | None = None) -> Database:
    """Connects to the database at `home` and `url`, or else the environment's. `upgrades.open_database` calls it."""
    require_posix("A workspace")
    if home is None:
        home, url = find_home(), database_url()
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        database = Database(home, _postgres(url) if url else _sqlite(home / DATABASE_FILE))
    except OSError as error:
        raise AssayError(f"Cannot keep a workspace in {home}: {error.strerror}. Set ASSAY_HOME to a folder.") from None
    with database.read() as connection:
        is_migration_due(connection)  # refuses a newer one before anything is written
        if database.is_sqlite:
            _write_ahead(connection)
    return database


def open_existing() -> Database | None:
    """Opens the workspace that the environment names, if there is one yet. Nothing is made or upgraded."""
    if not has_workspace():
        return None
    home, url = find_home(), database_url()
    database = Database(home, _postgres(url) if url else _sqlite(home / DATABASE_FILE))
    with database.read() as connection:
        is_migration_due(connection)  # refuses a newer one
        is_made = sa.inspect(connection).has_table(schema.VERSION_TABLE)
    if not is_made:
        database.close()
    return database if is_made else None


def is_migration_due(connection: sa.Connection) -> bool:
    """Says whether the schema is older than this release's, and refuses a newer one."""
    if not sa.inspect(connection).has_table(schema.VERSION_TABLE):
        return True
    revision: str = connection.exec_driver_sql(f"SELECT version_num FROM {schema.VERSION_TABLE}").scalar_one()
    if revision > schema.REVISION:
        raise AssayError(
            f"This workspace belongs to a newer release of Assay (its format is {revision}, and this release knows "
            f"{schema.REVISION}). Nothing was changed. Upgrade Assay to use it."
        )
    return revision < schema.REVISION


def _sqlite(path: Path) -> sa.Engine:
    with contextlib.suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)  # SQLite gives its side files the same mode
    with contextlib.suppress(PermissionError):  # it is another account's
        if path.stat().st_mode & stat.S_IROTH:  # as a restored copy is
            path.chmod(0o600)

    def connect() -> sqlite3.Connection:
        connection = sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        connection.execute("PRAGMA foreign_keys = ON")
        return connection

    return sa.create_engine("sqlite://", creator=connect, poolclass=sa.QueuePool, max_overflow=-1, hide_parameters=True)


def _write_ahead(connection: sa.Connection) -> None:
    """Lets readers work beside a writer. SQLite does not wait for the lock that this needs."""
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL").all()
            return
        except sa.exc.OperationalError as error:
            if "locked" not in str(error.orig) or time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def _postgres(text: str) -> sa.Engine:
    from assay.sources.databases.urls import CONNECT_SECONDS, parse_url

    if not text.lower().startswith(("postgres:", "postgresql:", "postgresql+")):
        raise AssayError("ASSAY_DATABASE_URL takes postgresql://USER:PASSWORD@HOST/DATABASE. Unset it to use SQLite.")
    import_extra("psycopg", "postgres", "A workspace in PostgreSQL")
    url = parse_url(text)
    hosts, ports = (",".join(part) for part in zip(*url.addresses(), strict=True))
    given = {"host": hosts, "port": ports, "user": url.user, "password": url.password, "dbname": url.database}
    settings = {"connect_timeout": CONNECT_SECONDS, **{key: value for key, value in given.items() if value}}
    # Behind a pooler, a prepared statement would stay in a session that the next transaction may not get.
    arguments = {**settings, **url.options, "prepare_threshold": None}
    return sa.create_engine("postgresql+psycopg://", connect_args=arguments, pool_pre_ping=True, hide_parameters=True)


_OPEN: weakref.WeakSet[Database] = weakref.WeakSet()


def _before_fork() -> None:
    """A child that inherits an open SQLite file believes it holds the parent's locks, and can damage it."""
    for database in list(_OPEN):
        if database.is_sqlite:
            database.close()


def _after_fork() -> None:
    for database in list(_OPEN):
        database.engine.dispose(close=False)  # the connections stay the parent's


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_after_fork)
