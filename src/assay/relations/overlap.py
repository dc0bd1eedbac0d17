"""Which columns hold values of which keys. One pass over a key looks up the samples of all columns at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
import pyarrow as pa

from assay.engine import Engine
from assay.engine.ties import hash_rows
from assay.relations.columns import KeyColumn
from assay.values.buffers import Bools, Hashes, Ints, fingerprints, mix

_LEAST_SHARE = 0.5


def hashed(columns: Sequence[KeyColumn], cells: pa.RecordBatch) -> Hashes:
    """Hashes rows so that equal rows of any two tables agree. Others seldom do, so a hash never confirms a link."""
    return hash_rows([column.comparable_text(cells[column.label]) for column in columns])


def combined(parts: Sequence[Hashes]) -> Hashes:
    return reduce(lambda state, words: mix(state << np.uint64(1), words), parts)


class Probes:
    """Hashes of values or rows, which are looked up in one key after another."""

    def __init__(self, engine: Engine, hashes: Hashes) -> None:
        self._engine = engine
        self._sorted, self._places = np.unique(hashes, return_inverse=True)

    def found_in(self, key: Sequence[KeyColumn]) -> Bools:
        probes = self._sorted

        def hits(batch: pa.RecordBatch) -> Ints:
            hashes = np.sort(hashed(key, batch))
            places = np.searchsorted(probes, hashes).clip(max=len(probes) - 1)
            return np.compress(probes[places] == hashes, places)

        found, cells = np.zeros(len(probes), bool), key[0].loaded.table.select([column.label for column in key])
        for places in self._engine.gather(cells, hits, lambda parts: np.unique(np.concatenate(parts))):
            found[places] = True
        return found[self._places]


@dataclass(frozen=True)
class SampleOverlap:
    """What a parent column holds of a child column's sample."""

    child: KeyColumn
    parent: KeyColumn
    is_found: Bools
    next_is_found: Bools
    """For whole numbers: whether the parent also holds the one after. It tells how easy a hit is."""
    share: float
    """The share that was found of the sampled values, or of their rows if that is greater."""

    @cached_property
    def hits(self) -> int:
        return int(np.count_nonzero(self.is_found))


class Samples:
    def __init__(self, engine: Engine, columns: Sequence[KeyColumn]) -> None:
        self.engine, self._columns = engine, columns
        self._starts = np.cumsum([0, *(len(column.sample) for column in columns)])
        self._counts = np.concatenate([column.sample_counts for column in columns])
        self._rows = np.add.reduceat(self._counts, self._starts[:-1])
        values = [text for column in columns for text in column.sample]
        following = [text for column in columns for text in _following(column)]
        self._probes = Probes(engine, fingerprints(pa.array(values + following, pa.string())))

    def overlaps(self, parent: KeyColumn) -> Iterator[SampleOverlap]:
        """Gives an overlap for each column that has at least half its values, or half its rows, in the parent."""
        starts = self._starts
        is_found, next_is_found = np.split(self._probes.found_in([parent]), 2)
        of_values = np.add.reduceat(is_found, starts[:-1], dtype=np.int32) / np.diff(starts)
        shares = np.maximum(of_values, np.add.reduceat(is_found * self._counts, starts[:-1]) / self._rows)
        for at in np.flatnonzero(shares >= _LEAST_SHARE).tolist():
            part = slice(starts[at], starts[at + 1])
            yield SampleOverlap(self._columns[at], parent, is_found[part], next_is_found[part], float(shares[at]))


def _following(column: KeyColumn) -> list[str]:
    following = [""] * len(column.sample)
    for at, number in column.numbers.items():
        following[at] = str(number + 1).zfill(len(column.sample[at]) if number >= 0 else 0)
    return following
