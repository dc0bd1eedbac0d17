"""Parts of a table, on which most would-be keys fail long before all rows are read."""

import functools
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from assay.engine import Table
from assay.relations.columns import Column
from assay.values.buffers import Ints, as_numpy, fingerprints

_GLANCE_ROWS = 2_000
_EXCERPT_ROWS = 120_000


class Excerpt:
    """Some rows, with each column's values numbered when they are first needed."""

    def __init__(self, table: Table, positions: Ints) -> None:
        self._table, self._positions = table, positions
        self.rows = len(positions)
        self._codes: dict[Column, tuple[Ints, float]] = {}

    def repeats(self, columns: Sequence[Column]) -> int:
        """Rows that equal an earlier one in these columns, of which there are at most three."""
        combined = functools.reduce(
            lambda left, right: left * self.rows + right, (self._of(each)[0] for each in columns)
        )
        ordered = np.sort(combined)
        return int(np.count_nonzero(ordered[1:] == ordered[:-1]))

    def equal_pairs(self, column: Column) -> float:
        return self._of(column)[1]

    def _of(self, column: Column) -> tuple[Ints, float]:
        if column not in self._codes:
            cells = pa.concat_arrays([batch[0] for batch in self._table.select([column.label]).take(self._positions)])
            values = column.comparable(cells)
            codes = as_numpy(values.dictionary_encode(null_encoding="encode").indices).astype(np.int64)
            counts = np.bincount(codes)
            self._codes[column] = codes, float(np.dot(counts, counts - 1)) / 2
        return self._codes[column]


def glance(table: Table) -> Excerpt:
    return Excerpt(table, np.arange(min(_GLANCE_ROWS, table.rows)))


class Excerpts:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._prefixes = [glance(table)]
        if table.rows > _GLANCE_ROWS:
            self._prefixes.append(Excerpt(table, np.arange(min(_EXCERPT_ROWS, table.rows))))
        self._slice = functools.lru_cache(maxsize=4)(self._whole_groups)

    def for_testing(self, lead: Column) -> Iterator[Excerpt]:
        """Ever larger ones. `lead` is the most selective of the columns to test."""
        yield from self._prefixes
        if self._table.rows > 2 * _EXCERPT_ROWS and (groups := self._slice(lead)).rows:
            yield groups

    def _whole_groups(self, lead: Column) -> Excerpt:
        """All rows of some values. One row in 50 then shows one repeat in 50, where a prefix shows one in 2,500."""
        bar = np.uint64(2**64 * _EXCERPT_ROWS // self._table.rows)
        positions, seen, room = [], 0, 2 * _EXCERPT_ROWS
        for batch in self._table.batches([lead.label]):
            positions.append(picked := np.flatnonzero(fingerprints(batch[0]) < bar)[:room] + seen)
            seen, room = seen + len(batch), room - len(picked)
        return Excerpt(self._table, np.concatenate(positions))
