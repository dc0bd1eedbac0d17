"""Finds the punctuation of JSON text with NumPy. Values are then cut from the text, so they keep their spelling.

A parser that makes a Python object of each value is slower on records, and holds Python's lock while it works:
`benchmarks/json_readers.py` measures that.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from assay.values.buffers import Ints, from_numpy, text_from_buffers

Bytes = NDArray[np.uint8]

OPEN_OBJECT, OPEN_ARRAY, CLOSE_ARRAY, COMMA, COLON, QUOTE = b'{[],:"'
WHITESPACE = " \t\r\n"


_PUNCTUATION, _SPACE, _QUOTE = 1, 2, 3
_CLASS_OF = dict.fromkeys("{[}],:", _PUNCTUATION) | dict.fromkeys(WHITESPACE, _SPACE) | {'"': _QUOTE}
_STEP_OF = {"{": 1, "[": 1, "}": -1, "]": -1}
# These are tables for `bytes.translate`.
_CLASSES = bytes(_CLASS_OF.get(chr(byte), 0) for byte in range(256))
_STEPS = bytes(_STEP_OF.get(chr(byte), 0) % 256 for byte in range(256))


@dataclass(frozen=True)
class Tokens:
    """The brackets, commas and colons that stand outside strings."""

    data: Bytes
    positions: Ints
    marks: Bytes
    """The character of each token."""
    steps: NDArray[np.int8]
    """1 for an opening bracket, -1 for a closing one, and otherwise 0."""
    depths: NDArray[np.int32]
    """How many brackets are open after each token."""

    def before(self, token: int) -> "Tokens":
        """Returns the tokens before this one, and the text as far as the last of them."""
        data = self.data[: self.positions[token - 1] + 1]
        return Tokens(data, self.positions[:token], self.marks[:token], self.steps[:token], self.depths[:token])

    def open_arrays(self) -> NDArray[np.int32]:
        """Returns how many more arrays are open after each token than at the start."""
        return np.cumsum(self.steps * ((self.marks == OPEN_ARRAY) | (self.marks == CLOSE_ARRAY)), dtype=np.int32)


def tokenize(text: bytes, depth: int = 0, *, compact: bool = False) -> Tokens:
    """`text` starts outside a string, within `depth` brackets. `compact` drops the whitespace between values."""
    data = np.frombuffer(text, np.uint8)
    unescaped = text.replace(b"\\\\", b"__").replace(b'\\"', b"__") if b"\\" in text else text
    classes = np.frombuffer(unescaped.translate(_CLASSES), np.uint8)
    # With escaped quotes hidden, the stretches between quotes lie outside strings and inside them by turns.
    runs = np.diff(np.flatnonzero(classes == _QUOTE), prepend=0, append=len(data))
    is_outside = np.zeros(len(runs), np.uint8)
    is_outside[::2] = 1
    classes = classes * np.repeat(is_outside, runs)
    if compact and not (kept := classes != _SPACE).all():
        data, classes = data[kept], classes[kept]
    positions = np.flatnonzero(classes == _PUNCTUATION)
    marks = data[positions]
    steps = np.frombuffer(marks.tobytes().translate(_STEPS), np.int8)
    return Tokens(data, positions, marks, steps, np.cumsum(steps, dtype=np.int32) + np.int32(depth))


def cut(data: Bytes, starts: Ints, ends: Ints) -> pa.Array:
    """Returns the given stretches of the text, which are in order and do not overlap."""
    offsets = np.zeros(2 * len(starts) + 1, np.int32)
    offsets[1::2], offsets[2::2] = starts, ends
    return text_from_buffers(offsets, data).take(from_numpy(np.arange(1, len(offsets), 2, dtype=np.int32)))
