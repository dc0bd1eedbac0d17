"""Exact statistics of weighted numbers, in bounded memory: each batch is sorted alone, and never merged."""

import math
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from assay.engine import Engine
from assay.values.buffers import Ints, as_numpy, from_numpy

Keys = NDArray[Any]
"""Floats for numbers, and whole microseconds for dates and times."""
_MARKERS = 2_048


def sorted_run(keys: Keys, counts: Ints) -> pa.RecordBatch:
    if len(counts) and counts.min() == counts.max():
        keys = np.sort(keys)
    else:
        order = np.argsort(keys)
        keys, counts = keys[order], counts[order]
    return pa.RecordBatch.from_arrays([from_numpy(keys), from_numpy(counts)], ["key", "count"])


class Distribution:
    def __init__(self, engine: Engine, kind: pa.DataType, runs: Iterable[pa.RecordBatch]) -> None:
        self._table = engine.store(pa.schema([("key", kind), ("count", pa.int64())]), runs)
        self.rows = sum(int(counts.sum()) for _, counts in self.runs())

    def runs(self) -> Iterator[tuple[Keys, Ints]]:
        return ((as_numpy(batch[0]), as_numpy(batch[1])) for batch in self._table.batches())

    def extremes(self) -> tuple[Any, Any]:
        ends = [key.item() for keys, _ in self.runs() for key in (keys[0], keys[-1])]
        return min(ends), max(ends)

    def mean_and_stddev(self) -> tuple[float, float | None]:
        """The deviation is the sample's, so one value has none."""
        low, high = self.extremes()
        if low == high:
            return low, 0.0 if self.rows > 1 else None
        scale = math.ldexp(1, math.frexp(max(-low, high))[1] - 1)  # a power of two, so that squares cannot overflow
        mean = math.fsum((keys / scale * counts).sum() for keys, counts in self.runs()) / self.rows
        squares = math.fsum((np.square(keys / scale - mean) * counts).sum() for keys, counts in self.runs())
        return mean * scale, math.sqrt(squares / (self.rows - 1)) * scale

    def rows_below(self, edges: Keys | Sequence[float]) -> Ints:
        below = np.zeros(len(edges), np.int64)
        for keys, counts in self.runs():
            below += np.append(0, counts.cumsum())[np.searchsorted(keys, edges)]
        return below

    def quartiles(self) -> list[Fraction]:
        """Interpolated between the two nearest ranks. A float counts as its shortest decimal spelling."""
        places = [divmod((self.rows - 1) * quarter, 4) for quarter in (1, 2, 3)]
        ranks = [min(rank + step, self.rows - 1) for rank, _ in places for step in (0, 1)]
        keys = [Fraction(repr(key)) for key in self.at_ranks(np.array(ranks))]
        return [
            low + (high - low) * part / 4 for low, high, (_, part) in zip(keys[::2], keys[1::2], places, strict=True)
        ]

    def at_ranks(self, ranks: Ints) -> list[Any]:
        """Markers from each run bracket every rank. Only the values inside a bracket are then sorted together."""
        step = max(1, self._table.rows // _MARKERS)
        if step == 1 or self._table.rows == len(next(self.runs())[0]):
            return _pick(list(self.runs()), ranks)
        markers = np.unique(np.concatenate([keys[::step] for keys, _ in self.runs()]))
        below = self.rows_below(markers)
        brackets = np.searchsorted(below, ranks, side="right") - 1
        inside: dict[int, list[tuple[Keys, Ints]]] = {bracket: [] for bracket in brackets.tolist()}
        for keys, counts in self.runs():
            starts = np.append(np.searchsorted(keys, markers), len(keys))
            for bracket, parts in inside.items():
                part = slice(starts[bracket], starts[bracket + 1])
                parts.append((keys[part].copy(), counts[part].copy()))
        return [_pick(inside[at], np.array([rank - below[at]]))[0] for at, rank in zip(brackets, ranks, strict=True)]


def _pick(runs: list[tuple[Keys, Ints]], ranks: Ints) -> list[Any]:
    keys, counts = (np.concatenate(parts) for parts in zip(*runs, strict=True))
    order = np.argsort(keys, kind="stable")
    return list(keys[order[np.searchsorted(counts[order].cumsum(), ranks, side="right")]].tolist())
