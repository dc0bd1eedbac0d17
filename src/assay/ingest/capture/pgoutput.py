"""Version 1 of PostgreSQL's logical replication messages, taken apart a column at a time."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from assay.values.buffers import Bools, Ints, from_numpy, text_buffers

BEGIN, RELATION, INSERT, UPDATE, DELETE = b"BRIUD"
_NEW, _TEXT, _UNCHANGED = b"Ntu"
_FIRST_TUPLE = 5


class Messages:
    def __init__(self, messages: pa.Array) -> None:
        self._messages = messages
        offsets, data = text_buffers(messages)
        # A null at the very end has no length after it to read.
        self._data, self._starts = np.concatenate([data, np.zeros(4, np.uint8)]), offsets[:-1].astype(np.int64)
        self.kinds = self._data[self._starts]

    def _numbers(self, places: Ints, size: int) -> Ints:
        at_each_byte: Ints = np.ndarray(len(self._data) - size + 1, f">u{size}", self._data, strides=(1,))
        return at_each_byte[places].astype(np.int64)

    def commit_positions(self, begins: Ints) -> Ints:
        return self._numbers(self._starts[begins] + 1, 8)

    def relations(self, changes: Ints) -> Ints:
        return self._numbers(self._starts[changes] + 1, 4)

    def described(self, at: int) -> tuple[int, list[str]]:
        """A relation's number, and the columns that its next changes have."""
        message = self._messages[at].as_py()
        rest, names = message[5:].split(b"\0", 2)[2][3:], []
        while rest:
            name, _, rest = rest[1:].partition(b"\0")
            names.append(name.decode())
            rest = rest[8:]
        return int.from_bytes(message[1:5]), names

    def has_two_versions(self, changes: Ints) -> Bools:
        has_two: Bools = (self.kinds[changes] == UPDATE) & (self._data[self._starts[changes] + _FIRST_TUPLE] != _NEW)
        return has_two

    def keys(self, changes: Ints, width: int, key: Sequence[int]) -> list[pa.Array]:
        """The text of some columns, in each change's first version and then in the second ones. A row has `width`."""
        first, has_two = self._starts[changes] + _FIRST_TUPLE, self.has_two_versions(changes)
        cells, ends = self._cells(first, width if has_two.any() else max(key) + 1, key)
        if has_two.any():
            seconds, _ = self._cells(ends[has_two], max(key) + 1, key)
            # A large value that has not changed is only in the old version.
            seconds = [
                np.where(self._data[new] == _UNCHANGED, old[has_two], new)
                for old, new in zip(cells, seconds, strict=True)
            ]
            cells = [np.concatenate(pair) for pair in zip(cells, seconds, strict=True)]
        return [self._texts(places) for places in cells]

    def _cells(self, tuples: Ints, width: int, key: Sequence[int]) -> tuple[list[Ints], Ints]:
        """Where the key's cells start, and where the first `width` end."""
        places, found = tuples + 3, {}
        for column in range(width):
            if column in key:
                found[column] = places
            places = places + np.where(self._has_text(places), 5 + self._numbers(places + 1, 4), 1)
        return [found[column] for column in key], places

    def _has_text(self, places: Ints) -> Bools:
        has_text: Bools = self._data[places] == _TEXT
        return has_text

    def _texts(self, places: Ints) -> pa.Array:
        has_text = self._has_text(places)
        lengths = np.where(has_text, self._numbers(places + 1, 4), 0)
        offsets = np.concatenate([[0], lengths.cumsum()])
        data = self._data[np.repeat(places + 5 - offsets[:-1], lengths) + np.arange(offsets[-1])]
        texts = pa.StringArray.from_buffers(len(places), pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data))
        return texts.take(from_numpy(np.arange(len(places)), has_text))
