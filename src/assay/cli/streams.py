"""Standard output and error, made to fail in one way whichever library prints to them."""

import io
import os
import sys
from typing import TYPE_CHECKING, TextIO

from assay.errors import AssayError

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_PIPE_CLOSED = 141
"""The status that a shell gives any program whose reader has gone, as after `| head`."""


class _Messages(io.FileIO):
    """Once a write has failed, the rest is dropped. A message that nobody can read must not change the exit status."""

    _has_failed = False

    def write(self, data: "ReadableBuffer", /) -> int:
        if not self._has_failed:
            try:
                return super().write(data)
            except OSError as error:
                self._has_failed = True
                self._fail(error)
        return memoryview(data).nbytes

    def _fail(self, error: OSError) -> None:
        pass


class _Results(_Messages):
    """Standard output. It raises no `OSError`, which click and Rich would turn into status 1, a failed check."""

    def _fail(self, error: OSError) -> None:
        if isinstance(error, BrokenPipeError):
            sys.exit(_PIPE_CLOSED)
        raise AssayError(f"Cannot write to standard output: {error.strerror}.")


def prepare_streams() -> None:
    sys.stdin = sys.stdin or open(os.devnull)  # noqa: SIM115, PTH123 - as after `<&-`
    sys.stdout, sys.stderr = _guarded(sys.stdout, _Results), _guarded(sys.stderr, _Messages)


def _guarded(stream: TextIO | None, kind: type[_Messages]) -> TextIO:
    if not isinstance(stream, io.TextIOWrapper):  # it is closed, as after `>&-`
        return io.TextIOWrapper(io.FileIO(os.devnull, "w"), "utf-8", "backslashreplace")
    if not stream.isatty():
        raw = kind(stream.fileno(), "w", closefd=False)
        by_line = stream.line_buffering or stream.write_through
        stream = io.TextIOWrapper(io.BufferedWriter(raw), "utf-8", line_buffering=by_line)
    stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    return stream
