"""The command line: parse, call, print."""

import gc
import pkgutil
import signal
import sys

from assay.errors import AssayError
from assay.startup import tune_process


def main() -> None:
    run_command("assay.cli.app:app")


def datacleaner_main() -> None:
    run_command("assay.cli.datacleaner:datacleaner")


def iaadmin_main() -> None:
    run_command("assay.cli.iaadmin:iaadmin")


def mpxdata_main() -> None:
    run_command("assay.cli.mpxdata:mpxdata")


def run_command(path: str) -> None:
    """Starts a command, which is imported only once the process is tuned."""
    tune_process()
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda number, _: sys.exit(128 + number))  # unwinds, so temporary files are removed
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]

    command = pkgutil.resolve_name(path)
    try:
        command()
    except AssayError as error:
        from assay.report.text import printable

        print(f"{command.name}:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        sys.exit(2)
    finally:
        gc.freeze()  # or Python would look through every object once more on its way out
