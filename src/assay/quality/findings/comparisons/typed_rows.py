"""Rows as the comparisons of columns read them: a sample in which relations are sought, or a batch to check."""

from collections.abc import Mapping, Sequence
from typing import Self, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import BATCH_ROWS, Table
from assay.values.buffers import Bools, Floats, from_numpy, trim
from assay.values.conversion import are_placeholders, as_numbers, filled_text
from assay.values.types import Typing

Item = TypeVar("Item")

NUMBERS, MOMENTS = ("integer", "decimal"), ("date", "timestamp")
FEWEST_ROWS = 20
"""Fewer rows cannot show that a relation is more than chance."""
_SAMPLE_ROWS = 2_000
"""They show the share of rows in which a relation holds to about one in a hundred."""


class TypedRows:
    """Some rows of a table. Each column is read once, as its profile reads it."""

    def __init__(self, batch: pa.RecordBatch, typings: Mapping[str, Typing]) -> None:
        self.batch, self.typings = batch, typings
        self._numbers: dict[str, Floats] = {}

    @classmethod
    def sample_of(cls, table: Table, typings: Mapping[str, Typing]) -> Self:
        """Picks rows from all over the table's first batch. They come in no order, so any few of them are fair."""
        generator = np.random.default_rng(0)
        among = min(table.rows, BATCH_ROWS)
        positions = np.sort(generator.choice(among, min(among, _SAMPLE_ROWS), replace=False))
        rows = pa.concat_batches(list(table.select(list(typings)).take(positions)))
        return cls(rows.take(from_numpy(generator.permutation(len(rows)))), typings)

    def __len__(self) -> int:
        return len(self.batch)

    def names(self, *types: str) -> list[str]:
        """Lists the columns of these types, in the table's order."""
        return [name for name, typing in self.typings.items() if typing.type in types and not typing.ambiguity]

    def where(self, keep: Bools, names: Sequence[str] | None = None) -> "TypedRows":
        """Gives some of the rows, with only these columns if they are named."""
        kept = TypedRows(self.batch.select(names or self.batch.schema.names).filter(from_numpy(keep)), self.typings)
        kept._numbers = {name: self._numbers[name][keep] for name in names or self._numbers if name in self._numbers}
        return kept

    def numbers(self, name: str) -> Floats:
        """Gives a column's numbers, with NaN where there is none. Dates are days since 1970, and true is 1."""
        if name not in self._numbers:
            self._numbers[name] = as_numbers(self.batch[name], self.typings[name])
        return self._numbers[name]

    def text(self, name: str) -> pa.Array:
        """Gives a column's trimmed text, which is empty for a missing cell or a placeholder."""
        text = trim(filled_text(self.batch[name]).fill_null(""))
        if not self.typings[name].placeholders:
            return text
        return pc.if_else(are_placeholders(text, self.typings[name]), "", text)


def around(items: Sequence[Item], position: int, count: int) -> list[Item]:
    """Gives the `count` items that stand nearest to the one at `position`, in order and without it."""
    start = max(min(position - count // 2, len(items) - count - 1), 0)
    return [*items[start:position], *items[position + 1 : start + count + 1]]
