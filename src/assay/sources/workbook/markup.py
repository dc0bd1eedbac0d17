"""Finds tags and attributes in a sheet's XML with NumPy. A parser that calls Python for each cell would be too slow."""

import functools
from collections.abc import Iterator
from typing import IO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from assay.sources.limits import MAX_LINE_BYTES
from assay.values.buffers import Bools, Ints, from_numpy

_PIECE_BYTES = 1 << 20
_PADDING = bytes(64)
"""It lets a comparison run past the end of the text."""
_MOST_DIGITS = 15


def pieces(part: IO[bytes], tag: bytes) -> Iterator[bytes]:
    """Yields the XML, cut before elements with this tag. A very long stretch without one is cut before any tag."""
    rest = b""
    while block := part.read(_PIECE_BYTES):
        rest += block
        end = rest.rfind(b"<" + tag)
        if end <= 0 and len(rest) > MAX_LINE_BYTES:
            end = max(rest.rfind(b"<"), 0) or len(rest)
        if end > 0:
            yield rest[:end]
            rest = rest[end:]
    yield rest


class Markup:
    """A piece of XML. A tag is known by its number, and an attribute's value by its position in the text."""

    def __init__(self, xml: bytes) -> None:
        self.xml = xml
        self.data = np.frombuffer(xml + _PADDING, np.uint8)
        self._words: NDArray[np.uint64] = np.ndarray(len(self.data) - 7, np.dtype("<u8"), self.data, strides=(1,))
        """The eight bytes that start at each position."""
        self.starts = np.flatnonzero(self.data == ord("<"))
        self._initials = self.data[self.starts + 1]
        self._equals = np.flatnonzero(self.data == ord("="))
        self._finals = self.data[self._equals - 1]

    def tags(self, name: bytes) -> Ints:
        """Finds the opening tags with this name."""
        found = np.flatnonzero(self._initials == name[0])
        found = found[self.spells(self.starts[found] + 2, name[1:])]
        following = self.data[self.starts[found] + 1 + len(name)]
        named: Ints = found[(following <= ord(" ")) | (following == ord("/")) | (following == ord(">"))]
        return named

    def attribute(self, tags: Ints, name: bytes) -> Ints:
        """Finds where each tag's value begins. A tag without the attribute gets a place at which nothing is written."""
        equals = self._equals[self._finals == name[-1]]
        equals = equals[self.data[equals - len(name) - 1] <= ord(" ")]
        equals = equals[self.spells(equals - len(name), name[:-1])]
        if not len(equals):
            return np.full(len(tags), len(self.xml))
        by_tag = np.full(len(self.starts) + 1, len(self.xml))
        by_tag[np.searchsorted(self.starts, equals) - 1] = equals + 2
        return by_tag[tags]

    def spells(self, positions: Ints, text: bytes) -> Bools:
        """Whether this text stands at each position. Eight bytes are compared at a time."""
        equal = np.ones(len(positions), bool)
        for offset in range(0, len(text), 8):
            word = text[offset : offset + 8]
            mask = np.uint64((1 << 8 * len(word)) - 1)
            equal &= self._words[offset:][positions] & mask == int.from_bytes(word, "little")
        return equal

    def number(self, positions: Ints) -> Ints:
        """Reads the whole number that is written at each position, or 0."""
        return self._counted(positions, first=ord("0"), base=10, lowest=0)[0]

    def whole_number(self, positions: Ints) -> tuple[Ints, Bools]:
        """Reads the number that starts each attribute's value, and tells whether the closing quote follows it."""
        numbers, ends = self._counted(positions, first=ord("0"), base=10, lowest=0)
        return numbers, (ends > positions) & (self.data[ends] == self.data[positions - 1])

    def reference(self, positions: Ints) -> tuple[Ints, Ints]:
        """Reads the row and the column of references such as `B7`. They count from 1, and are 0 where left out."""
        columns, ends = self._counted(positions, first=ord("a"), base=26, lowest=1)
        return self.number(ends), columns

    def _counted(self, positions: Ints, *, first: int, base: int, lowest: int) -> tuple[Ints, Ints]:
        """Reads numbers in any base, and returns where each ends. The character `first` is the digit `lowest`."""
        values = np.zeros(len(positions), np.int64)
        lower_case = 0x20 if chr(first).isalpha() else 0
        for _ in range(_MOST_DIGITS):
            digits = (self.data[positions] | np.uint8(lower_case)) - np.uint8(first)
            is_digit = digits < base
            if not is_digit.any():
                break
            values = np.where(is_digit, values * base + digits + lowest, values)
            positions = positions + is_digit
        return values, positions

    def content(self, tags: Ints) -> Ints:
        """Finds where the text after each tag begins."""
        ends: Ints = self._ends[np.searchsorted(self._ends, self.starts[tags])]
        return ends + 1

    def text(self, tags: Ints) -> pa.Array:
        """Returns what stands between each tag and the next one, with its entities unresolved."""
        following = np.append(self.starts, np.int64(len(self.xml)))[tags + 1]
        offsets = np.zeros(2 * len(tags) + 1, np.int64)
        offsets[1::2], offsets[2::2] = np.minimum(self.content(tags), following), following
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(self.data)]
        parts = pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)
        return parts.take(from_numpy(np.arange(1, len(offsets), 2))).cast(pa.string())

    @functools.cached_property
    def _ends(self) -> Ints:
        return np.append(np.flatnonzero(self.data == ord(">")), np.int64(len(self.xml)))


def owners(parents: Ints, children: Ints) -> tuple[Ints, Ints]:
    """Pairs each child tag with the last parent tag before it. It returns places in `parents`, and those children."""
    places = np.searchsorted(parents, children) - 1
    return places[places >= 0], children[places >= 0]
