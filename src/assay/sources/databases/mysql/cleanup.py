"""Cleans up after a connection to MySQL or MariaDB, which go on with a statement even when its client is gone.

A killed process cannot do that itself, so a waiting shell then runs this file as a script. That is why it imports
nothing of Assay. A shell does the waiting because each table is read on a connection of its own, and to start Python
for each would cost more than reading a small table.
"""

import asyncio
import contextlib
import importlib
import json
import os
import subprocess
import sys
from dataclasses import asdict, dataclass, field
from typing import Any

# It reads until the pipe closes, and then hands the last line to its arguments. The line may hold a password, which
# stays out of the process list because `printf` is built into the shell.
_WAITING = """trap '' HUP INT TERM; while read -r line; do last=$line; done; printf %s "$last" | "$@" """
_RUNNING = "SELECT id FROM information_schema.processlist WHERE LEFT(info, CHAR_LENGTH(%(tag)s)) = %(tag)s"


@dataclass
class Cleanup:
    """Ends one connection's statements and drops its unfinished tables, from a connection of its own."""

    settings: dict[str, Any] = field(repr=False)
    """The driver's settings for connecting."""
    tag: str
    """The comment that starts each of the connection's statements. Behind a proxy, its id may be another's by now."""
    tables: list[str] = field(default_factory=list)
    """The quoted names of the tables to drop."""

    async def run(self) -> None:
        driver = importlib.import_module("asyncmy")
        with contextlib.suppress(driver.Error, OSError):
            connection = new_connection(driver, self.settings)
            await asyncio.wait_for(connection.connect(), self.settings["connect_timeout"])
            async with connection, connection.cursor() as cursor:
                await cursor.execute(_RUNNING, {"tag": self.tag})
                for (session,) in await cursor.fetchall():
                    with contextlib.suppress(driver.Error):  # it may have ended meanwhile
                        await cursor.execute(f"KILL {session:d}")
                for table in self.tables:
                    await cursor.execute(f"DROP TABLE IF EXISTS {table}")


class Watchdog:
    """Runs the latest cleanup that it was given, if this process dies before it is dismissed."""

    def __init__(self) -> None:
        self._shell: subprocess.Popen[bytes] | None = None
        with contextlib.suppress(OSError):  # Windows has no such shell
            self._shell = subprocess.Popen(
                ["/bin/sh", "-c", _WAITING, "assay-watchdog", sys.executable, "-P", __file__],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

    def give(self, cleanup: Cleanup) -> None:
        if self._shell and self._shell.stdin:
            with contextlib.suppress(BrokenPipeError):
                self._shell.stdin.write(f"{json.dumps(asdict(cleanup))}\n".encode())

    def dismiss(self) -> None:
        if self._shell:
            with self._shell:
                self._shell.kill()


def new_connection(driver: Any, settings: dict[str, Any]) -> Any:
    """Returns the driver's connection, which has not connected yet."""
    # The password goes as bytes, since the driver would encode text as Latin-1.
    return driver.Connection(**{**settings, "password": os.fsencode(settings["password"])})


if __name__ == "__main__":
    asyncio.run(Cleanup(**json.load(sys.stdin)).run())
