"""Cleans up after a connection to MySQL or MariaDB, which go on with a statement even when its client is gone.

A killed process cannot do that itself, so a waiting shell then runs this file as a script. That is why it imports
nothing of Assay. A shell does the waiting because each table is read on a connection of its own, and to start Python
for each would cost more than reading a small table.
"""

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
    settings: dict[str, Any] = field(repr=False)
    """For `connect`."""
    tag: str
    """The comment that starts each of the connection's statements. Behind a proxy, its id may be another's by now."""
    tables: list[str] = field(default_factory=list)
    """Those to drop, with quoted names."""

    def run(self) -> None:
        driver = importlib.import_module("pymysql")
        with contextlib.suppress(driver.Error, OSError), connect(driver, self.settings) as connection:
            cursor = connection.cursor()
            cursor.execute(_RUNNING, {"tag": self.tag})
            for (session,) in cursor.fetchall():
                with contextlib.suppress(driver.Error):  # it may have ended meanwhile
                    cursor.execute(f"KILL {session:d}")
            for table in self.tables:
                cursor.execute(f"DROP TABLE IF EXISTS {table}")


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


def connect(driver: Any, settings: dict[str, Any]) -> Any:
    # The password goes as bytes, since the driver would encode text as Latin-1.
    return driver.connect(**{**settings, "password": os.fsencode(settings["password"])})


if __name__ == "__main__":
    Cleanup(**json.load(sys.stdin)).run()
