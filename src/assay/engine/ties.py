"""Finds the rows that may equal another. Where few do, sorting hashes is several times faster than a hash table."""

import functools
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from assay.engine.local import Engine
from assay.engine.table import Table
from assay.values.buffers import Bools, Hashes, as_numpy, fingerprints, from_numpy, mix

_SCHEMA = pa.schema([("hash", pa.uint64())])
_MOST_FILTER_BITS = 24


def possible_repeats(engine: Engine, table: Table, keys: Sequence[str]) -> Table:
    """In order, all rows whose keys equal another row's, and a few more."""
    if not table.is_spread:
        return engine.store(table.schema, Ties(engine, table.select(keys)).rows(table, tied=True))

    def tied(local: Engine, hashes: Table) -> Table:
        return possible_repeats(local, hashes, ["hash"]).select(["row"])

    hashes = table.select(keys).derive(_SCHEMA, lambda batch, _: _hashed(batch)).numbered()
    rows = engine.in_parts(tied, {"hashes": ["hash"]}, hashes=hashes)
    return engine.rows_at(table, rows) if rows.rows else engine.store(table.schema, [])


class Ties:
    """Equal keys always tie. Different keys seldom do, so whoever needs the truth compares the tied rows."""

    def __init__(self, engine: Engine, keys: Table) -> None:
        self._engine = engine
        self._hashes = engine.store(_SCHEMA, engine.map(_hashed, keys.batches()))
        self._filter: Bools | None = None
        passes = 1 + 8 * keys.rows // (engine.memory // 10)
        for remainder in range(passes):
            parts = (as_numpy(batch[0]) for batch in self._hashes.batches())
            hashes = np.concatenate([part[part % passes == remainder] if passes > 1 else part for part in parts])
            hashes.sort()
            if len(ties := hashes[1:][hashes[1:] == hashes[:-1]]):
                if self._filter is None:
                    self._filter = np.zeros(1 << min((1024 * passes * len(ties)).bit_length(), _MOST_FILTER_BITS), bool)
                self._filter[_slots(ties, self._filter)] = True

    def rows(self, table: Table, *, tied: bool) -> Iterator[pa.RecordBatch]:
        """Those that may repeat, or the others. `table` is the one that the keys were selected from."""
        seen = self._filter
        if seen is None:
            return iter(()) if tied else table.batches()

        def picked(rows: pa.RecordBatch, hashes: Hashes) -> pa.RecordBatch:
            return rows.filter(from_numpy(seen[_slots(hashes, seen)] == tied))

        return self._engine.map(lambda pair: picked(*pair), self._beside_hashes(table))

    def _beside_hashes(self, table: Table) -> Iterator[tuple[pa.RecordBatch, Hashes]]:
        """A table may cut its batches in other places when it reads other columns."""
        parts, waiting = (as_numpy(batch[0]) for batch in self._hashes.batches()), np.zeros(0, np.uint64)
        for batch in table.batches():
            while len(waiting) < len(batch):
                waiting = np.concatenate([waiting, next(parts)])
            yield batch, waiting[: len(batch)]
            waiting = waiting[len(batch) :]


def _hashed(keys: pa.RecordBatch) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([from_numpy(hash_rows(keys.columns))], schema=_SCHEMA)


def hash_rows(columns: Sequence[pa.Array]) -> Hashes:
    return functools.reduce(lambda state, words: mix(state << np.uint64(1), words), map(fingerprints, columns))


def _slots(hashes: Hashes, seen: Bools) -> Hashes:
    return (hashes >> np.uint64(65 - len(seen).bit_length())).view(np.int64)
