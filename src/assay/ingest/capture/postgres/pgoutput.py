"""Version 1 of PostgreSQL's logical replication messages, taken apart a column at a time."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from assay.values.buffers import Bools, Ints, from_numpy, text_buffers

BEGIN, RELATION, INSERT, UPDATE, DELETE = b"BRIUD"
_NEW, _TEXT, _UNCHANGED = b"Ntu"
# Every message starts with a byte for its kind. A change goes on with the relation's number, and then one or two
# versions of the row. A version has a byte for its role and two for its width, and then the cells. A cell has a byte
# for its form, and if that is text, four for its length.
_FIRST_TUPLE = 5
_FIRST_CELL = 3
_CELL_TEXT = 5


class Messages:
    """A batch of messages. Its methods take the positions of some of them, and work on all those at once."""

    def __init__(self, messages: pa.Array) -> None:
        self._messages = messages
        offsets, data = text_buffers(messages)
        # A null at the very end has no length after it to read.
        self._data = np.concatenate([data, np.zeros(4, np.uint8)])
        self._starts = offsets[:-1].astype(np.int64)
        self.kinds = self._data[self._starts]

    def _numbers(self, places: Ints, size: int) -> Ints:
        """Reads the big-endian integer of `size` bytes that starts at each place."""
        at_each_byte: Ints = np.ndarray(len(self._data) - size + 1, f">u{size}", self._data, strides=(1,))
        return at_each_byte[places].astype(np.int64)

    def commit_positions(self, begins: Ints) -> Ints:
        return self._numbers(self._starts[begins] + 1, 8)

    def relations(self, changes: Ints) -> Ints:
        return self._numbers(self._starts[changes] + 1, 4)

    def described(self, at: int) -> tuple[int, list[str]]:
        """Returns a RELATION message's number for the table, and the columns that its next changes have."""
        message = self._messages[at].as_py()
        _schema, _table, rest = message[5:].split(b"\0", 2)
        rest = rest[3:]  # the replica identity, and the number of columns
        names = []
        while rest:  # each column has a byte of flags, its name, and eight bytes for its type
            name, _, rest = rest[1:].partition(b"\0")
            names.append(name.decode())
            rest = rest[8:]
        return int.from_bytes(message[1:5]), names

    def has_two_versions(self, changes: Ints) -> Bools:
        has_two: Bools = (self.kinds[changes] == UPDATE) & (self._data[self._starts[changes] + _FIRST_TUPLE] != _NEW)
        return has_two

    def keys(self, changes: Ints, width: int, key: Sequence[int]) -> list[pa.Array]:
        """Returns the columns at the positions `key`, of rows that have `width` columns, as text.

        The first version of each change comes first, and then the second versions of those that have two.
        """
        first = self._starts[changes] + _FIRST_TUPLE
        has_two = self.has_two_versions(changes)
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
        """Returns where the key's cells start in each version, and where its first `width` cells end."""
        places = tuples + _FIRST_CELL
        found = {}
        for column in range(width):
            if column in key:
                found[column] = places
            places = places + np.where(self._has_text(places), _CELL_TEXT + self._numbers(places + 1, 4), 1)
        return [found[column] for column in key], places

    def _has_text(self, places: Ints) -> Bools:
        has_text: Bools = self._data[places] == _TEXT
        return has_text

    def _texts(self, places: Ints) -> pa.Array:
        has_text = self._has_text(places)
        lengths = np.where(has_text, self._numbers(places + 1, 4), 0)
        offsets = np.concatenate([[0], lengths.cumsum()])
        data = self._data[np.repeat(places + _CELL_TEXT - offsets[:-1], lengths) + np.arange(offsets[-1])]
        texts = pa.StringArray.from_buffers(len(places), pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data))
        return texts.take(from_numpy(np.arange(len(places)), has_text))
