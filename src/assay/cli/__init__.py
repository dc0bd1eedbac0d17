"""The command line: parse, call, print."""

import contextlib
import functools
import gc
import os
import pkgutil
import signal
import sys

from assay import leftovers
from assay.cli.streams import prepare_streams
from assay.errors import AssayError
from assay.memory import process_limits
from assay.shortages import NO_MEMORY, cause_for_users, shortage_behind
from assay.startup import tune_process


def main() -> None:
    run_command("assay", "assay.cli.app:app")


def datacleaner_main() -> None:
    run_command("datacleaner", "assay.cli.datacleaner:datacleaner")


def iaadmin_main() -> None:
    run_command("IAAdmin", "assay.cli.iaadmin:iaadmin")


def mpxdata_main() -> None:
    run_command("mpxdata", "assay.cli.mpxdata:mpxdata")


def run_command(name: str, path: str) -> None:
    """Starts a command, which is imported only once the process is tuned."""
    tune_process()
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda number, _: sys.exit(128 + number))  # unwinds, so temporary files are removed
    prepare_streams()
    if process_limits():
        _exit_on_abort(name)
    leftovers.sweep()
    try:
        status: str | int | None = 0
        try:
            pkgutil.resolve_name(path)()
        except SystemExit as ending:
            status = ending.code
        sys.stdout.flush()  # here, where a failure can still be told
        sys.exit(status)
    except Exception as error:
        with contextlib.suppress(AssayError, SystemExit):  # the first failure is the one to tell
            sys.stdout.flush()
        _tell(name, error)
        sys.exit(2)
    finally:
        gc.freeze()  # or Python would look through every object once more on its way out


@functools.cache  # the cache keeps the handler alive
def _exit_on_abort(name: str) -> object:
    """Under `ulimit -v`, Arrow's CSV parser aborts the process when it cannot allocate, and so do Rust's libraries.

    Python's own signal handlers would run too late for that. The next command clears the temporary files.
    """
    import ctypes

    line = f"{name}: {NO_MEMORY}\n".encode()

    def leave(_signal: int) -> None:
        os.write(2, line)
        os._exit(2)

    handler = ctypes.CFUNCTYPE(None, ctypes.c_int)(leave)
    ctypes.CDLL(None).signal(signal.SIGABRT, handler)
    return handler


def _tell(name: str, error: Exception) -> None:
    """Prints the error as a message, with a traceback only if Assay itself is at fault."""
    message = cause_for_users(error)
    if message is None:
        sys.excepthook(type(error), error, error.__traceback__)
        message = "This is a fault of Assay's own. Please report it, with the lines above."
    elif not shortage_behind(error):  # There may be no memory left to import with.
        from assay.report.text import printable

        message = "\n".join(map(printable, message.split("\n")))
    print(f"{name}: {message}", file=sys.stderr)
