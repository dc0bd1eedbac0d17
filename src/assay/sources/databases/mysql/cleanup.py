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
import ssl
import subprocess
import sys
from dataclasses import asdict, dataclass, field
from typing import Any

# It reads until the pipe closes, and then hands the last line to its arguments. The line may hold a password, which
# stays out of the process list because `printf` is built into the shell.
_WAITING = """trap '' HUP INT TERM; while read -r line; do last=$line; done; printf %s "$last" | "$@" """
_RUNNING = "SELECT id FROM information_schema.processlist WHERE LEFT(info, CHAR_LENGTH(%(tag)s)) = %(tag)s"
_MULTI_STATEMENTS = 1 << 16
_HOLDER = "SELECT IS_USED_LOCK(%(tag)s)"


@dataclass
class Cleanup:
    """Ends one connection's statements and drops its unfinished tables, from a connection of its own."""

    settings: dict[str, Any] = field(repr=False)
    """What `new_connection` takes."""
    tag: str
    """The comment that starts each of the connection's statements. Behind a proxy, its id may be another's by now.

    It is also the name of a lock that the connection holds, since a trigger's statements are listed without it.
    """
    tables: list[str] = field(default_factory=list)
    """The quoted names of the tables to drop."""

    async def run(self) -> None:
        driver = importlib.import_module("asyncmy")
        with contextlib.suppress(driver.Error, OSError):
            # A DROP may wait for another program's lock, and the server finishes it without us.
            seconds = self.settings["connect_timeout"]
            connection = new_connection(driver, {**self.settings, "read_timeout": seconds})
            await asyncio.wait_for(connection.connect(), seconds)
            async with connection, connection.cursor() as cursor:
                for search in (_HOLDER, _RUNNING):
                    with contextlib.suppress(driver.Error):  # the session may have ended meanwhile
                        await cursor.execute(search, {"tag": self.tag})
                        for (session,) in await cursor.fetchall():
                            if session:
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
    """Returns the driver's connection, which has not connected yet.

    The settings are the driver's, but in JSON's types: `ssl` has the options of `_tls_context`, or is None for no TLS.
    """
    password = os.fsencode(settings["password"])  # the driver would encode text as Latin-1
    tls = None if settings["ssl"] is None else _tls_context(settings["ssl"])
    connection = driver.Connection(**{**settings, "password": password, "ssl": tls})
    # The driver always asks to send several statements at once, of which one could end a read-only transaction.
    connection._client_flag &= ~_MULTI_STATEMENTS
    return connection


def _tls_context(options: dict[str, str]) -> ssl.SSLContext:
    """The server's certificate and name are checked only if the options name an authority, as `ca` or `capath`.

    Python's default context would not do: from 3.13 on, it refuses certificates such as MySQL makes for itself.
    """
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if "ca" in options or "capath" in options:
        context.load_verify_locations(options.get("ca"), options.get("capath"))
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    else:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    if "cert" in options:
        context.load_cert_chain(options["cert"], options.get("key"), options.get("password"))
    if "cipher" in options:
        context.set_ciphers(options["cipher"])
    return context


if __name__ == "__main__":
    asyncio.run(Cleanup(**json.load(sys.stdin)).run())
