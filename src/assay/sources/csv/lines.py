"""The lines of UTF-8 text, which end in LF, CRLF or CR."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from assay.values.buffers import Ints

LINE = re.compile(rb"[^\r\n]*+(?:\r\n|\r|\n)")
CUT = b"\xff"
"""Marks where text is to be split. UTF-8 never holds this byte."""
_CACHED_BYTES = 1 << 20


def small_pieces(text: bytes) -> Iterator[tuple[NDArray[np.uint8], NDArray[np.uint8]]]:
    """Yields the bytes beside those that follow them, in pieces that fit the processor's cache, which is fastest."""
    data = np.frombuffer(text, np.uint8)
    for start in range(0, len(data) - 1, _CACHED_BYTES):
        piece = data[start : start + _CACHED_BYTES + 1]
        yield piece[:-1], piece[1:]


def count_lines(text: bytes) -> int:
    lines = int(text.endswith((b"\n", b"\r")))  # the pieces leave out the last byte
    has_returns = b"\r" in text
    for own, following in small_pieces(text):
        lines += int(np.count_nonzero(own == ord("\n")))
        if has_returns:
            lines += int(np.count_nonzero((own == ord("\r")) & (following != ord("\n"))))
    return lines


def line_starts(text: bytes) -> Ints:
    """Returns zero, and the offset after each line end."""
    data = np.frombuffer(text, np.uint8)
    is_end = data == ord("\n")
    if b"\r" in text:
        is_end |= (data == ord("\r")) & ~np.append(is_end[1:], False)
    return np.append(0, np.flatnonzero(is_end) + 1)


def cut_at(text: bytes, offsets: Ints) -> pa.Array:
    """Returns the bytes between each offset and the next. Nothing is copied."""
    buffers = [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(text)]
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)
