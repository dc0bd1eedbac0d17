"""Exact statistics of weighted numbers, in bounded memory.

Each batch of numbers is sorted alone, into a *run* of keys with their counts. Runs are never merged.
"""

import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from assay.engine import Engine, Table
from assay.profiling.counted import CountedColumn, Partial
from assay.values.buffers import Ints, as_numpy, from_numpy
from assay.values.counted import Counted

Keys = NDArray[Any]
"""Floats for numbers, and whole microseconds for dates and times."""
Rank = TypeVar("Rank", float, Fraction)
_MARKERS = 2_048
"""About this many keys, or more for a very long column, are sampled from the runs to bracket the wanted ranks."""


def sorted_run(keys: Keys, counts: Ints) -> pa.RecordBatch:
    if len(counts) and counts.min() == counts.max():
        keys = np.sort(keys)
    else:
        order = np.argsort(keys)
        keys, counts = keys[order], counts[order]
    return pa.RecordBatch.from_arrays([from_numpy(keys), from_numpy(counts)], ["key", "count"])


def runs_schema(kind: pa.DataType) -> pa.Schema:
    return pa.schema([("key", kind), ("count", pa.int64())])


class _Outline(NamedTuple):
    """What is known of one run without reading it again. Its sum is divided by its own `_scale`."""

    rows: int
    low: Any
    high: Any
    scaled_sum: float

    @classmethod
    def of(cls, keys: Keys, counts: Ints) -> "_Outline":
        low, high = keys[0].item(), keys[-1].item()
        return cls(int(counts.sum()), low, high, float((keys / _scale(low, high) * counts).sum()))


def _scale(low: float, high: float) -> float:
    """Returns a power of two near the largest magnitude. Dividing by it is exact, and squares then cannot overflow."""
    return math.ldexp(1, math.frexp(max(-low, high))[1] - 1)


class Distribution:
    """The numbers of one column. Each batch of `runs` must have been made by `sorted_run`."""

    def __init__(self, engine: Engine, runs: Table, outlines: list[_Outline] | None = None) -> None:
        self._engine = engine
        self._table = runs
        self._outlines = list(self.map(_Outline.of)) if outlines is None else outlines
        self.rows = sum(outline.rows for outline in self._outlines)

    @classmethod
    def of(
        cls, column: CountedColumn, kind: pa.DataType, read: Callable[[Counted], tuple[Partial, pa.RecordBatch]]
    ) -> tuple[list[Partial], "Distribution"]:
        """Reads a column in one pass. For each batch, `read` returns a tally of its own and a sorted run."""

        def kernel(values: Counted) -> tuple[pa.RecordBatch, tuple[Partial, _Outline | None]]:
            tally, run = read(values)
            return run, (tally, _Outline.of(*_opened(run)) if len(run) else None)

        runs, notes = column.tally(runs_schema(kind), kernel)
        return [tally for tally, _ in notes], cls(column.engine, runs, [outline for _, outline in notes if outline])

    def map(
        self, kernel: Callable[[Keys, Ints], Partial], merge: Callable[[list[Partial]], Partial] | None = None
    ) -> Iterator[Partial]:
        if not self._table.is_spread:  # these kernels are too quick to be worth a thread
            return (kernel(*_opened(run)) for run in self._table.batches())
        return self._engine.gather(self._table, lambda run: kernel(*_opened(run)), merge)

    def extremes(self) -> tuple[Any, Any]:
        return min(outline.low for outline in self._outlines), max(outline.high for outline in self._outlines)

    def mean_and_stddev(self) -> tuple[float, float | None]:
        """Returns the mean and the sample standard deviation, which a single value does not have."""
        low, high = self.extremes()
        if low == high:
            return low, 0.0 if self.rows > 1 else None
        scale = _scale(low, high)
        sums = (run.scaled_sum * (_scale(run.low, run.high) / scale) for run in self._outlines if run.scaled_sum)
        mean = math.fsum(sums) / self.rows
        squares = math.fsum(self.map(lambda keys, counts: (np.square(keys / scale - mean) * counts).sum()))
        return mean * scale, math.sqrt(squares / (self.rows - 1)) * scale

    def rows_below(self, edges: Keys | Sequence[float]) -> Ints:
        """Counts the cells that are less than each edge."""

        def below(keys: Keys, counts: Ints) -> Ints:
            return np.append(0, counts.cumsum())[np.searchsorted(keys, edges)]

        def added(parts: Iterable[Ints]) -> Ints:
            return sum(parts, np.zeros(len(edges), np.int64))

        return added(self.map(below, added))

    def quartiles(self) -> list[Fraction]:
        """Returns the three quartiles, exactly. A float is taken as its shortest decimal spelling, so 0.1 is 1/10."""
        around = self.around([(self.rows - 1) * Fraction(quarter, 4) for quarter in (1, 2, 3)])
        return [Fraction(repr(low)) * (1 - part) + Fraction(repr(high)) * part for low, high, part in around]

    def around(self, ranks: Sequence[Rank]) -> list[tuple[Any, Any, Rank]]:
        """For ranks that need not be whole, returns the keys at the two nearest ranks, and the rank's fraction."""
        lower = np.array([int(rank) for rank in ranks])
        keys = self.at_ranks(np.concatenate([lower, np.minimum(lower + 1, self.rows - 1)]))
        return [(keys[at], keys[len(ranks) + at], rank - int(rank)) for at, rank in enumerate(ranks)]

    def at_ranks(self, ranks: Ints) -> list[Any]:
        """Returns the keys at these ranks, which count cells from 0.

        Markers sampled from the runs bracket each rank, and only the keys inside a bracket are then sorted together.
        """
        step = self._table.rows // max(_MARKERS, math.isqrt(self._table.rows) // 10)
        if step <= 1 or len(self._outlines) == 1:
            return _pick(list(self.map(lambda *run: run)), ranks)

        def marked(keys: Keys, _: Ints) -> Keys:
            # A run may be shorter than the step, so each starts somewhere else. The answer does not depend on where.
            return keys[zlib.crc32(keys[:4].tobytes()) % step :: step].copy()

        lowest, _ = self.extremes()
        markers = np.sort(np.concatenate([[lowest], *self.map(marked)]))
        below = self.rows_below(markers)
        brackets = np.searchsorted(below, ranks, side="right") - 1
        wanted = {at: markers[at : at + 2] for at in brackets.tolist()}

        def inside(keys: Keys, counts: Ints) -> dict[int, tuple[Keys, Ints]]:
            found = {}
            for at, ends in wanted.items():
                start, *stop = np.searchsorted(keys, ends)
                part = slice(start, stop[0] if stop else None)  # the last bracket has no upper end
                found[at] = keys[part].copy(), counts[part].copy()
            return found

        runs = list(self.map(inside))
        return [
            _pick([run[at] for run in runs], np.array([rank - below[at]]))[0]
            for at, rank in zip(brackets, ranks, strict=True)
        ]


def _opened(run: pa.RecordBatch) -> tuple[Keys, Ints]:
    return as_numpy(run[0]), as_numpy(run[1])


def _pick(runs: list[tuple[Keys, Ints]], ranks: Ints) -> list[Any]:
    keys, counts = (np.concatenate(parts) for parts in zip(*runs, strict=True))
    order = np.argsort(keys, kind="stable")
    return list(keys[order[np.searchsorted(counts[order].cumsum(), ranks, side="right")]].tolist())
