"""A batch of distinct values with their counts: what every kernel takes."""

import functools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.values.buffers import Bools, Ints, as_numpy, from_numpy, is_ascii, text_buffers, trim, where

_MANY = 4_096
"""Among more values than this, it pays to rule most out by their first byte before comparing texts."""
_LEAST_LONG_ID, _GREATEST_LONG_ID = 1e9, 5e18
"""A whole float between these two is written in digits. It fits a 64-bit integer."""


@dataclass(frozen=True)
class Counted:
    """Distinct values, each with the number of cells that hold it."""

    text: pa.Array
    """The values as they are stored, without trimming. None of them is null."""
    counts: Ints

    @classmethod
    def of(cls, batch: pa.RecordBatch) -> "Counted":
        """Wraps a batch whose two columns are values and their counts."""
        return cls(batch.column(0), as_numpy(batch.column(1)))

    @classmethod
    def joined(cls, parts: Iterable["Counted"]) -> "Counted":
        listed = list(parts) or [cls(pa.array([], pa.string()), np.zeros(0, np.int64))]
        if len(listed) == 1:
            return listed[0]
        return cls(pa.concat_arrays([part.text for part in listed]), np.concatenate([part.counts for part in listed]))

    def __len__(self) -> int:
        return len(self.counts)

    @functools.cached_property
    def rows(self) -> int:
        return int(self.counts.sum())

    @functools.cached_property
    def trimmed(self) -> pa.Array:
        return trim(self.text)

    def where(self, keep: Bools) -> "Counted":
        return self if keep.all() else self.take(np.flatnonzero(keep))

    def take(self, positions: Ints) -> "Counted":
        return Counted(self.text.take(from_numpy(positions)), self.counts[positions])

    def lengths(self) -> Counter[int]:
        """Counts the cells by their length in characters."""
        lengths = np.diff(text_buffers(self.text)[0]) if is_ascii(self.text) else as_numpy(pc.utf8_length(self.text))
        cells = np.bincount(lengths, None if self.rows == len(self) else self.counts).astype(np.int64)
        found = np.flatnonzero(cells)
        return Counter(dict(zip(found.tolist(), cells[found].tolist(), strict=True)))

    def pairs(self) -> list[tuple[str, int]]:
        return list(zip(self.text.to_pylist(), self.counts.tolist(), strict=True))

    def commonest(self, size: int) -> "Counted":
        """Returns the `size` commonest values, by falling count and then by text."""
        if self.rows == len(self) and len(self) > size:  # every value occurs once
            return self.take(self._first_texts(np.ones(len(self), bool), size))
        return self.first_by(-self.counts, size)

    def rarest(self, size: int) -> "Counted":
        return self.first_by(self.counts, size)

    def first_by(self, rank: Ints, size: int) -> "Counted":
        """Returns the `size` values of lowest rank, in order. Text breaks ties, so batches make no difference."""
        if len(self) <= size:
            positions = np.arange(len(self))
        else:
            lowest = rank.min()
            bar = lowest if np.count_nonzero(rank == lowest) >= size else np.partition(rank, size - 1)[size - 1]
            positions = np.flatnonzero(rank <= bar)
            if len(positions) > size:
                ahead = np.flatnonzero(rank < bar)
                positions = np.concatenate([ahead, self._first_texts(rank == bar, size - len(ahead))])
        positions = positions[np.argsort(rank[positions])]
        if not np.diff(rank[positions]).all():  # some ranks tie
            positions = positions[as_numpy(pc.array_sort_indices(self.text.take(from_numpy(positions))))]
            positions = positions[np.argsort(rank[positions], kind="stable")]
        return self.take(positions)

    def _first_texts(self, among: Bools, size: int) -> Ints:
        """Returns the positions of the `size` marked values that sort first, in that order."""
        offsets, data = text_buffers(self.text)
        if len(self) > _MANY and (offsets[1:] > offsets[:-1]).all():
            initials = data.take(offsets[:-1])
            likely = among & (initials == initials[among].min())
            if size <= np.count_nonzero(likely) < len(self) // 4:
                among = likely
        first = pc.select_k_unstable(where(self.text, among), size, [("", "ascending")])
        positions: Ints = np.flatnonzero(among)[as_numpy(first)]
        return positions


def as_text(values: pa.Array) -> pa.Array:
    """Returns typed values as the text that a file would hold."""
    kind = values.type
    if (pa.types.is_timestamp(kind) or pa.types.is_date32(kind)) and (words := _infinities(values)) is not None:
        return pc.coalesce(words, as_text(pc.if_else(words.is_null(), values, None)))
    if pa.types.is_timestamp(kind):
        zone = kind.tz and "UTC"
        return _with_needed_fraction(values.cast(pa.timestamp(kind.unit, zone)), pa.timestamp("s", zone))
    if pa.types.is_time(kind):
        return _with_needed_fraction(values, pa.time32("s"))
    if pa.types.is_float64(kind):  # Arrow would write a long id with an exponent
        size = pc.abs(values)
        is_long = pc.and_(pc.greater_equal(size, _LEAST_LONG_ID), pc.less(size, _GREATEST_LONG_ID))
        is_long_id = pc.and_(is_long, pc.equal(pc.trunc(values), values))
        if pc.any(is_long_id).as_py():
            digits = pc.if_else(is_long_id, values, None).cast(pa.int64(), safe=False).cast(pa.string())
            return pc.coalesce(digits, values.cast(pa.string()))
    return values if pa.types.is_string(kind) else values.cast(pa.string())


def _infinities(moments: pa.Array) -> pa.Array | None:
    """Spells out the dates that DuckDB holds as infinite, with null for the others. Returns None if there are none."""
    ticks = moments.view(pa.int32() if moments.type.bit_width == 32 else pa.int64())
    largest = 2 ** (moments.type.bit_width - 1) - 1
    positions = pc.index_in(ticks, pa.array([largest, -largest], ticks.type))
    return pa.array(["infinity", "-infinity"]).take(positions) if positions.null_count < len(ticks) else None


def _with_needed_fraction(values: pa.Array, in_seconds: pa.DataType) -> pa.Array:
    """Returns times as text, with a fraction of a second only for those that have one."""
    whole = values.cast(in_seconds, safe=False)
    return pc.if_else(pc.equal(whole.cast(values.type), values), whole.cast(pa.string()), values.cast(pa.string()))
