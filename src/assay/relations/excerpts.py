"""Parts of a table, on which most would-be keys fail long before all rows are read."""

import functools
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from assay.engine import Engine
from assay.relations.columns import KeyColumn
from assay.values.buffers import Ints, as_numpy, fingerprints

_GLANCE_ROWS = 2_000
_EXCERPT_ROWS = 120_000


class Excerpt:
    """Some rows, with each column's values numbered when they are first needed."""

    def __init__(self, positions: Ints, likely: Sequence[KeyColumn] = ()) -> None:
        """The cells of the `likely` columns are fetched in one go, with the first that are needed."""
        self._positions, self._likely, self.rows = positions, likely, len(positions)
        self._cells: dict[str, pa.ChunkedArray] = {}
        self._codes: dict[KeyColumn, Ints] = {}
        self._equal_pairs: dict[KeyColumn, float] = {}

    def repeats(self, columns: Sequence[KeyColumn]) -> int:
        """Counts the rows that equal an earlier one in these columns. More than three would overflow the codes."""
        self._fetch(columns)
        ordered = np.sort(functools.reduce(lambda left, right: left * self.rows + right, map(self._coded, columns)))
        return int(np.count_nonzero(ordered[1:] == ordered[:-1]))

    def equal_pairs(self, column: KeyColumn) -> float:
        """Gives the number of pairs of rows that agree in a column which was passed to `repeats` before."""
        return self._equal_pairs[column]

    def _fetch(self, columns: Sequence[KeyColumn]) -> None:
        if labels := list(dict.fromkeys(c.label for c in (*columns, *self._likely) if c.label not in self._cells)):
            rows = pa.Table.from_batches(columns[0].loaded.table.select(labels).take(self._positions))
            self._cells.update(zip(labels, rows.columns, strict=True))

    def _coded(self, column: KeyColumn) -> Ints:
        if column not in self._codes:
            values = column.comparable(self._cells[column.label].combine_chunks())
            self._codes[column] = as_numpy(values.dictionary_encode(null_encoding="encode").indices).astype(np.int64)
            counts = np.bincount(self._codes[column])
            self._equal_pairs[column] = float(np.dot(counts, counts - 1)) / 2
        return self._codes[column]


def glance(rows: int, likely: Sequence[KeyColumn] = ()) -> Excerpt:
    return Excerpt(np.arange(min(_GLANCE_ROWS, rows)), likely)


class Excerpts:
    def __init__(self, engine: Engine, columns: Sequence[KeyColumn], rows: int) -> None:
        self._engine, self._rows = engine, rows
        self._prefixes = [glance(rows, columns)]
        if rows > _GLANCE_ROWS:
            self._prefixes.append(Excerpt(np.arange(min(_EXCERPT_ROWS, rows)), columns))
        self._slice = functools.lru_cache(maxsize=4)(self._whole_groups)

    def for_testing(self, lead: KeyColumn) -> Iterator[Excerpt]:
        """Gives ever larger excerpts. `lead` is the most selective of the columns to test."""
        yield from self._prefixes
        if self._rows > 2 * _EXCERPT_ROWS and (groups := self._slice(lead)).rows:
            yield groups

    def _whole_groups(self, lead: KeyColumn) -> Excerpt:
        """Takes all rows of some values. One row in 50 then shows one repeat in 50; a prefix shows one in 2,500."""
        bar = np.uint64(2**64 * _EXCERPT_ROWS // self._rows)

        def picked(batch: pa.RecordBatch) -> Ints:
            return as_numpy(batch["row"])[fingerprints(batch["value"]) < bar]

        def first(parts: list[Ints]) -> Ints:
            return np.concatenate(parts)[: 2 * _EXCERPT_ROWS]

        cells = lead.loaded.table.select([lead.label]).rename(["value"]).numbered(first=0)
        return Excerpt(first(list(self._engine.gather(cells, picked, first))))
