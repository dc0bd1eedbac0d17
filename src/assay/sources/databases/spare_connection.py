"""Lets a reading take over the connection of the one before it.

To connect to PostgreSQL takes longer than most queries of a check, since the driver then fetches all of its types.
"""

import contextlib
import time
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

_MOST_IDLE_SECONDS = 5
"""A server or a firewall may drop a connection that has been idle for long."""


class SpareConnection:
    """Holds at most one idle reader. It is closed before another is opened, so a limit on connections still holds."""

    def __init__(self) -> None:
        self._closing = contextlib.ExitStack()
        self._kept: tuple[object, Any, float] | None = None

    def keep(self, connector: object, reader: object, closing: contextlib.ExitStack) -> None:
        self.close()
        self._kept, self._closing = (connector, reader, time.monotonic()), closing.pop_all()

    def take(self, connector: object, closing: contextlib.ExitStack) -> Any:
        """Gives the connector's idle reader, which `closing` must then close, or else None."""
        owner, reader, since = self._kept or (None, None, 0.0)
        is_usable = owner is connector and time.monotonic() - since < _MOST_IDLE_SECONDS
        if is_usable:
            closing.push(self._closing.pop_all())
        self.close()
        return reader if is_usable else None

    def close(self) -> None:
        self._kept = None
        self._closing.close()


SPARE: ContextVar[SpareConnection | None] = ContextVar("spare_connection", default=None)


@contextlib.contextmanager
def reusing_connections() -> Iterator[None]:
    """Surrounds work that reads many times in a row, and writes to no database."""
    with contextlib.closing(SpareConnection()) as spare:
        token = SPARE.set(spare)
        try:
            yield
        finally:
            SPARE.reset(token)
