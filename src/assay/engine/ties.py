"""Finds the rows that may equal another. Where few do, sorting hashes is several times faster than a hash table."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from assay.engine.local import Engine
from assay.engine.table import Table, decoded
from assay.values.buffers import Bools, Hashes, as_numpy, fingerprints, from_numpy, mix

_SCHEMA = pa.schema([("hash", pa.uint64())])
_MEMORY_SHARE_OF_HASHES = 0.1
"""Hashes that need more memory than this are sorted in several passes."""
_FILTER_SLOTS_PER_TIE = 1024
_MOST_FILTER_BITS = 24
_HALF = np.uint64(32)
_MOST_HALVES = 1 << 26
"""Among this many 32-bit halves of hashes, fewer than one in a hundred repeats an earlier one by chance."""
_ROWS_PER_CHANCE_TIE = 50
"""Where halves tie more often than once in this many rows, most ties are true, and a second look would not pay."""


def possible_repeats(engine: Engine, table: Table, keys: Sequence[str]) -> Table:
    """Returns, in order, all rows whose keys equal another row's, and a few whose keys only hash alike."""
    if not table.rows:
        return table
    if not table.is_spread:
        return engine.store(table.schema, Ties(engine, table.select(keys)).rows(table, tied=True))

    def tied(local: Engine, hashes: Table) -> Table:
        return possible_repeats(local, hashes, ["hash"]).select(["row"])

    hashes = table.select(keys).derive(_SCHEMA, lambda batch, _: _hashed(batch)).numbered()
    rows = engine.in_parts(tied, {"hashes": ["hash"]}, hashes=hashes)
    return engine.rows_at(table, rows) if rows.rows else engine.store(table.schema, [])


class Ties:
    """Knows which rows of a table tie with another row on the hash of their keys.

    Equal keys always tie. Different keys seldom do, so a caller that needs the truth compares only the tied rows.
    """

    def __init__(self, engine: Engine, keys: Table) -> None:
        self._engine = engine
        self._hashes = engine.store(_SCHEMA, engine.map(_hashed, keys.as_held()))
        self._filter: Bools | None = None
        passes = 1 + _SCHEMA[0].type.byte_width * keys.rows // int(engine.memory * _MEMORY_SHARE_OF_HASHES)
        for remainder in range(passes):
            ties = _ties(functools.partial(self._parts, remainder, passes), keys.rows // passes)
            if not len(ties):
                continue
            if self._filter is None:
                self._filter = _empty_filter(passes * len(ties))
            self._filter[_slots(ties, self._filter)] = True

    def _parts(self, remainder: int = 0, passes: int = 1) -> Iterator[Hashes]:
        """Yields the hashes that belong to one pass, a batch at a time."""
        parts = (as_numpy(batch[0]) for batch in self._hashes.batches())
        return (part[part % passes == remainder] if passes > 1 else part for part in parts)

    def rows(self, table: Table, *, tied: bool) -> Iterator[pa.RecordBatch]:
        """Yields the rows that tie, or those that do not. `table` is the one that the keys were selected from."""
        seen = self._filter
        if seen is None:
            return iter(()) if tied else table.batches()

        def picked(rows: pa.RecordBatch, hashes: Hashes) -> pa.RecordBatch:
            keep = _is_in(hashes, seen) == tied
            return decoded(rows if keep.all() else rows.filter(from_numpy(keep)))

        return self._engine.map(lambda pair: picked(*pair), self._beside_hashes(table))

    def _beside_hashes(self, table: Table) -> Iterator[tuple[pa.RecordBatch, Hashes]]:
        """Pairs each batch with its hashes, which may have been cut into batches in other places."""
        parts = self._parts()
        waiting = np.zeros(0, np.uint64)
        for batch in table.as_held():
            while len(waiting) < len(batch):
                waiting = np.concatenate([waiting, next(parts)]) if len(waiting) else next(parts)
            yield batch, waiting[: len(batch)]
            waiting = waiting[len(batch) :]


def _ties(parts: Callable[[], Iterator[Hashes]], rows: int) -> Hashes:
    """Returns the hashes that repeat, or at least their upper halves, which are all that a filter looks at.

    Halves sort in less than half the time. If only a few halves tie, as some will by chance, the whole hashes decide.
    """
    if rows > _MOST_HALVES:
        return _repeats(parts())
    halves = _repeats((part >> _HALF).astype(np.uint32) for part in parts()).astype(np.uint64) << _HALF
    if not 0 < len(halves) < rows // _ROWS_PER_CHANCE_TIE:
        return halves
    rough = _empty_filter(len(halves))
    rough[_slots(halves, rough)] = True
    return _repeats(part[_is_in(part, rough)] for part in parts())


def _repeats(parts: Iterable[NDArray[Any]]) -> NDArray[Any]:
    words = np.concatenate(list(parts))
    words.sort()
    repeats: NDArray[Any] = words[1:][words[1:] == words[:-1]]
    return repeats


def _empty_filter(ties: int) -> Bools:
    """Returns a set of hashes, held as one flag for each value of their upper bits."""
    return np.zeros(1 << min((_FILTER_SLOTS_PER_TIE * ties).bit_length(), _MOST_FILTER_BITS), bool)


def _hashed(keys: pa.RecordBatch) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([from_numpy(hash_rows(keys.columns))], schema=_SCHEMA)


def hash_rows(columns: Sequence[pa.Array]) -> Hashes:
    return functools.reduce(lambda state, words: mix(state << np.uint64(1), words), map(fingerprints, columns))


def _slots(hashes: Hashes, seen: Bools) -> Hashes:
    bits = len(seen).bit_length() - 1
    return (hashes >> np.uint64(64 - bits)).view(np.int64)


def _is_in(hashes: Hashes, seen: Bools) -> Bools:
    return seen.take(_slots(hashes, seen))
