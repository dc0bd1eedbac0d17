"""A column as detectors see it."""

import functools
import operator
from collections import Counter
from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import BATCH_ROWS, Table
from assay.profiling.column import ColumnStudy
from assay.values.buffers import Ints, as_numpy
from assay.values.counted import Counted

Partial = TypeVar("Partial")
PEOPLE = ("first_name", "last_name", "full_name")
CODE_LISTS = ("country_code", "currency_code", "language_code", "us_state")
_SAMPLE_CELLS = 200


def cells_by(keys: pa.Array, counts: Ints) -> Counter[str]:
    encoded = keys.dictionary_encode()
    cells = np.bincount(as_numpy(encoded.indices), counts).astype(np.int64)
    return Counter(dict(zip(encoded.dictionary.to_pylist(), cells.tolist(), strict=True)))


class Column:
    """A column's profile and its counted values, without the missing ones and the placeholders."""

    def __init__(self, table: Table, study: ColumnStudy, blanks: frozenset[str] = frozenset()) -> None:
        """`blanks` are the table's own ways to say that a cell has no value. They are left out too."""
        self.study, self.data_class = study, study.data_class
        self.profile, self.typing = study.profile, study.typing
        self.name, self.type, self.rows = study.profile.name, study.typing.type, table.rows
        self.is_first = table.schema[0].name == self.name
        self.class_name = study.data_class.name if study.data_class else None
        self.filled = table.rows - self.profile.missing - self.profile.placeholders
        self.blanks = self.typing.placeholders | blanks
        self.is_stored_as_text = study.counted.stored_type is None
        self.is_number = self.type in ("integer", "decimal")
        self.is_moment = self.type in ("date", "timestamp", "time")
        self.is_prose = self.type == "text" and self.profile.distinct_patterns is None

    def __getstate__(self) -> dict[str, object]:
        """Leaves out the values, so that a kernel which is sent to a cluster stays small."""
        return {name: fact for name, fact in vars(self).items() if name not in ("study", "values")}

    def total(
        self, kernel: Callable[[Counted], Partial], add: Callable[[Partial, Partial], Partial] = operator.add
    ) -> Partial:
        """Adds up a small result from each batch of counted values."""

        def added(parts: Iterable[Partial]) -> Partial:
            return functools.reduce(add, parts)

        if self.values is not None:
            return kernel(self.values)
        return added(self.study.counted.map(lambda values: kernel(self._without_placeholders(values)), added))

    def transform(self, schema: pa.Schema, kernel: Callable[[Counted], pa.RecordBatch]) -> Table:
        """Joins a batch of results from each batch of counted values. There may be as many as values."""
        if self.values is not None:
            return self.study.counted.engine.store(schema, [kernel(self.values)])
        return self.study.counted.transform(schema, lambda values: kernel(self._without_placeholders(values)))

    @functools.cached_property
    def values(self) -> Counted | None:
        """Returns all distinct values in no particular order, or None if they are more than one batch."""
        if self.profile.distinct > BATCH_ROWS:
            return None
        return self._without_placeholders(Counted.joined(self.study.counted.map(lambda values: values)))

    @functools.cached_property
    def sample(self) -> pa.Array:
        """Returns some trimmed cells, which say whether a detector is worth running."""
        values = self.study.sample
        if not len(values):  # it leaves out words that may be placeholders, and a column may hold only such
            values = self.total(lambda part: part, lambda *parts: Counted.joined(parts))
            values = values.commonest(len(values))
        if not len(values):
            return values.text
        # The sample holds every common value, and each rare one in it stands for its share of those that are not.
        weights = values.counts.astype(float)
        for _ in range(4):
            is_rare = weights <= weights.min()
            weights = np.maximum(values.counts, (self.filled - weights[~is_rare].sum()) / is_rare.sum())
        cells = min(_SAMPLE_CELLS, self.filled)
        picks = np.searchsorted(weights.cumsum(), (np.arange(cells) + 0.5) * weights.sum() / cells)
        return values.take(picks).trimmed

    def _without_placeholders(self, values: Counted) -> Counted:
        if not self.blanks:
            return values
        return values.where(~as_numpy(pc.is_in(values.trimmed, pa.array(list(self.blanks)))))
