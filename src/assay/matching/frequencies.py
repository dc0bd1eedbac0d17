"""How common values and words are, so that agreeing on a common one counts for less."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.values.buffers import Bools, Floats, Hashes, as_numpy, fingerprints, from_numpy, mix

SCHEMA = pa.schema([("hash", pa.uint64()), ("count", pa.float64())])
_ROWS, _SAMPLED, _SURPLUS = "\0rows", "\0sampled", "\0surplus"
_FILTER_SHIFT = np.uint64(44)


@dataclass(frozen=True)
class Frequencies:
    """Counts from an even sample of the rows. They hold hashes, and no values."""

    hashes: Hashes
    """Sorted. Each covers a value and what it is a value of."""
    counts: Floats

    @classmethod
    def of(cls, sample: Mapping[str, pa.Array], sampled: float, surplus: float = 0) -> Self:
        """`sample` has each field's values. The two figures are kept as the properties of their names."""
        hashes = [_hashed(_SAMPLED, pa.array([""])), _hashed(_SURPLUS, pa.array([""]))]
        counts = [np.array([sampled, surplus])]
        for field, column in sample.items():
            values = column.drop_null()
            hashes.append(_hashed(_ROWS, pa.array([field])))
            counts.append(np.array([len(values)]))
            for kind, items in ((field, values), (_words_of(field), pc.split_pattern(values, " ").flatten())):
                distinct, times = items.value_counts().flatten()
                repeats = pc.greater(times, 1)
                hashes.append(_hashed(kind, distinct.filter(repeats)))
                counts.append(as_numpy(times.filter(repeats)))
        order = np.concatenate(hashes).argsort()
        return cls(np.concatenate(hashes)[order], np.concatenate(counts, dtype=np.float64)[order])

    @classmethod
    def from_arrow(cls, batch: pa.RecordBatch) -> Self:
        return cls(as_numpy(batch["hash"]), as_numpy(batch["count"]))

    def to_arrow(self) -> pa.RecordBatch:
        return pa.record_batch([from_numpy(self.hashes), from_numpy(self.counts)], SCHEMA)

    @functools.cached_property
    def sampled(self) -> float:
        """The share of the table's rows that were sampled."""
        return float(self._find(_SAMPLED, pa.array([""]))[0])

    @functools.cached_property
    def surplus(self) -> float:
        """How many of the table's rows belong to crowds, and are not counted."""
        return float(self._find(_SURPLUS, pa.array([""]))[0])

    def with_counts(self, field: str, values: pa.Array, counts: Floats) -> "Frequencies":
        """With these counts for these values, in place of any that they had."""
        hashes, firsts = np.unique(np.concatenate([_hashed(field, values), self.hashes]), return_index=True)
        return Frequencies(hashes, np.concatenate([counts, self.counts])[firsts])

    def rows(self, field: str) -> float:
        """Those of the sample that have a value."""
        if field not in self._rows:
            self._rows[field] = max(float(self._find(_ROWS, pa.array([field]))[0]), 1)
        return self._rows[field]

    def of_values(self, field: str, values: pa.Array) -> Floats:
        return self._find(field, values)

    def of_words(self, field: str, words: pa.Array) -> Floats:
        return self._find(_words_of(field), words)

    def _find(self, kind: str, items: pa.Array) -> Floats:
        """Zero for what the sample holds once, or not at all."""
        hashes = _hashed(kind, items)
        likely, counts = np.flatnonzero(self._filter[hashes >> _FILTER_SHIFT]), np.zeros(len(hashes))
        places = self.hashes.searchsorted(hashes[likely]).clip(max=len(self.hashes) - 1)
        counts[likely] = np.where(self.hashes[places] == hashes[likely], self.counts[places], 0)
        return counts

    @functools.cached_property
    def _rows(self) -> dict[str, float]:
        return {}

    @functools.cached_property
    def _filter(self) -> Bools:
        """It spares most rare values the search."""
        seen = np.zeros(1 << 64 - int(_FILTER_SHIFT), bool)
        seen[self.hashes >> _FILTER_SHIFT] = True
        return seen


def _words_of(field: str) -> str:
    return f"\0words of {field}"


def _hashed(kind: str, items: pa.Array) -> Hashes:
    return mix(fingerprints(items), fingerprints(pa.array([kind]))[0])
