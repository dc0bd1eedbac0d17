"""The command line: parse, call, print."""

import gc
import os
import signal
import sys

from assay.errors import AssayError


class _WithoutPandas:
    """Arrow imports pandas whenever it is installed, which would double the start-up time. No command needs it."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def main() -> None:
    sys.meta_path.insert(0, _WithoutPandas)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads would spin, and Assay multiplies no matrices
    gc.set_threshold(100_000)  # imports and results make many objects and next to no garbage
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
