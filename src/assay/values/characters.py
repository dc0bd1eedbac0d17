"""Texts as one array of their characters, for counting and comparing them without a loop."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from assay.values.buffers import Bools, Ints, as_numpy, is_ascii, text_buffers
from assay.values.shapes import code_points

_NO_BREAK = "\x85\xa0\u2007\u202f"


def is_space(character: str) -> bool:
    """Tells whether a character is white space at which a line may break."""
    return character.isspace() and character not in _NO_BREAK


class Characters:
    """The code points of many texts, end to end. A mark is an array with one flag for each of them."""

    def __init__(self, text: pa.Array) -> None:
        self.points: NDArray[Any]
        if is_ascii(text):
            offsets, self.points = text_buffers(text)
            self.lengths: Ints = np.diff(offsets).astype(np.int64)
        else:
            self.points = code_points(text)
            self.lengths = as_numpy(pc.utf8_length(text)).astype(np.int64)
        self._filled = self.lengths > 0
        self.starts = (self.lengths.cumsum() - self.lengths)[self._filled]
        """Where each text that is not empty starts."""

    @functools.cached_property
    def _alphabet(self) -> list[int]:
        if self.points.dtype == np.uint8:
            return list(range(int(self.points.min(initial=127)), int(self.points.max(initial=0)) + 1))
        return list(np.flatnonzero(np.bincount(self.points)).tolist())

    def classes(self, classify: Callable[[str], int]) -> NDArray[np.uint8]:
        """Returns the byte that `classify` gives each character. It is called once for each distinct one."""
        table = np.zeros(max([255, *self._alphabet]) + 1, np.uint8)
        table[self._alphabet] = [classify(chr(point)) for point in self._alphabet]
        if self.points.dtype == np.uint8:  # several times quicker than indexing
            return np.frombuffer(self.points.tobytes().translate(table.tobytes()), np.uint8)
        looked_up: NDArray[np.uint8] = table[self.points]
        return looked_up

    def follows(self, marked: Bools) -> Bools:
        """Marks the characters that come right after a marked one in the same text."""
        shifted = np.roll(marked, 1)
        shifted[self.starts] = False
        return shifted

    def precedes(self, marked: Bools) -> Bools:
        """Marks the characters that come right before a marked one in the same text."""
        shifted = np.roll(marked, -1)
        shifted[self.starts - 1] = False
        return shifted

    def count(self, marked: Bools) -> Ints:
        counts = np.zeros(len(self.lengths), np.int64)
        if marked.any():
            narrow = np.min_scalar_type(self.lengths.max())
            counts[self._filled] = np.add.reduceat(marked.view(np.uint8), self.starts, dtype=narrow)
        return counts
