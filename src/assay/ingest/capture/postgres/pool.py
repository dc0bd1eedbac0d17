"""Connections to PostgreSQL that share one snapshot."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from assay.errors import AssayError
from assay.sources.databases.postgres.reader import PostgresReader


class SnapshotPool:
    """It opens another connection only when all are busy. The first holds the snapshot, which the others import."""

    def __init__(
        self, first: PostgresReader, connect: Callable[[contextlib.ExitStack], PostgresReader], most: int
    ) -> None:
        """`connect` opens a connection that lasts until the given stack ends."""
        self._first = first
        self._connect = connect
        self._idle = [first]
        self._room = most - 1
        self._others = contextlib.ExitStack()
        self._is_closed = False
        self._changed = threading.Condition()
        self._opener = ThreadPoolExecutor(most)

    def hold_snapshot(self) -> None:
        self._first.hold_snapshot()
        self._snapshot = self._first.value("pg_export_snapshot()")
        self._first.run("SAVEPOINT reading")

    @contextlib.contextmanager
    def reader(self) -> Iterator[PostgresReader]:
        """Lends a connection. After an error it goes back to its savepoint, so that it can serve the next table."""
        reader = self._take()
        try:
            yield reader
        except BaseException:
            with contextlib.suppress(AssayError):  # a lost connection tells its next user so
                reader.run("ROLLBACK TO reading")
            raise
        finally:
            self._put(reader)

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._others.close()
            self._first.close()  # a full pooler lets in a connection that is still waiting only once this has ended
        self._opener.shutdown()

    def _take(self) -> PostgresReader:
        """Takes whichever is ready first. A pooler that is full keeps a new connection waiting until another ends."""
        with self._changed:
            if not self._idle and self._room:
                self._room -= 1
                self._opener.submit(self._open_another)
            self._changed.wait_for(lambda: self._idle)
            return self._idle.pop()

    def _put(self, reader: PostgresReader) -> None:
        with self._changed:
            self._idle.append(reader)
            self._changed.notify()

    def _open_another(self) -> None:
        # It fails if the server's own limit is lower, and then the other connections do the work.
        with contextlib.suppress(AssayError), contextlib.ExitStack() as unless_needed:
            reader = self._connect(unless_needed)
            reader.hold_snapshot(self._snapshot)
            reader.run("SAVEPOINT reading")
            with self._changed:
                if not self._is_closed:
                    self._others.enter_context(unless_needed.pop_all())
                    self._put(reader)
