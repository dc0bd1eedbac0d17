"""The command line: parse, call, print."""

import signal
import sys

from assay.errors import AssayError
from assay.startup import tune_process


def main() -> None:
    tune_process()
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda number, _: sys.exit(128 + number))  # unwinds, so temporary files are removed
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]

    from assay.cli.app import app

    try:
        app()
    except AssayError as error:
        from assay.report.text import printable

        print("assay:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        sys.exit(2)
