"""Helpers for steps that compare rows with each other, such as sort and join. The engine does that work in SQL.

Columns enter a query under generated names and in portable types, so that SQL can alter neither names nor values.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pydantic

from assay.documents import MistakeError
from assay.engine import Engine, Table, join_split
from assay.engine.local import Split
from assay.jobs.flow import Flow
from assay.jobs.kernels import Test
from assay.jobs.step import Names, Step
from assay.jobs.wiring import Wiring
from assay.sources.names import unique_names
from assay.values.buffers import as_numpy, from_numpy
from assay.values.conversion import filled_text
from assay.values.types import stored_type

Pick = Callable[[pa.RecordBatch], Sequence[pa.Array]]
"""Takes or computes some columns from a batch."""


def staged(rows: Flow, **picks: Pick) -> Table:
    """Stores a table for a query. `row` counts from 1, and the columns of the pick `k` are `k0`, `k1` and so on."""

    def stage(batch: pa.RecordBatch) -> pa.RecordBatch:
        picked = {f"{name}{at}": cells for name, pick in picks.items() for at, cells in enumerate(pick(batch))}
        return pa.record_batch(picked)

    return rows.map(stage).table().numbered()


def carried(names: Sequence[str]) -> Pick:
    """Picks columns in a form that passes through SQL unchanged: times as integers, and decimals as text."""
    return lambda batch: [_portable(batch[name]) for name in names]


def _portable(cells: pa.Array) -> pa.Array:
    if pa.types.is_temporal(cells.type):
        return cells.view(pa.int32() if cells.type.bit_width == 32 else pa.int64())
    return cells.cast(pa.string()) if pa.types.is_decimal(cells.type) else cells


def restored(table: Table, schema: pa.Schema) -> Table:
    """Gives the first columns of a query's result the schema's names and types, which undoes `carried`."""
    return table.select(table.names[: len(schema)]).rename(schema.names).cast(schema)


def numbered(pick: str, count: int) -> list[str]:
    return [f"{pick}{at}" for at in range(count)]


def select(expressions: Iterable[str]) -> str:
    """Returns a SELECT clause in which each expression has a distinct name, as a table's columns need."""
    return "SELECT " + ", ".join(f"{expression} AS out{at}" for at, expression in enumerate(expressions))


def in_order(engine: Engine, columns: list[str], rest: str, by: list[str], split: Split, **tables: Table) -> Table:
    """Runs `SELECT columns rest ORDER BY by`, also when it is split over a cluster. It may add the sort keys."""
    stays_in_place = len(split) == 1 and not any(split.values())
    if stays_in_place or not split or not any(table.is_spread for table in tables.values()):
        return engine.query(f"{select(columns)} {rest} ORDER BY {' NULLS LAST, '.join(by)}", split, **tables)
    found = engine.query(f"{select(columns + by)} {rest}", split, **tables)
    return engine.sort(found, found.names[len(columns) :])


def beside(rows: Flow, added: pa.Schema, compute: Callable[[], Table], *others: Flow, when: Test | None = None) -> Flow:
    """Returns the rows with more columns. `compute` gives those columns and then `row`, with its rows in any order.

    With `when`, it gives only the rows that pass that test, and the others get nulls.
    """
    schema = pa.schema([*rows.schema, *added])

    def widen(engine: Engine, stretch: Table, before: int, marks: Table) -> Table:
        cells = restored(marks if _is_in_order(marks) else engine.sort(marks, ["row"]), added)
        return engine.beside([stretch, engine.store(added, _spaced(stretch, cells, when)) if when else cells])

    def produce() -> Table:
        return rows.engine.along(rows.table(), widen, marks=compute())

    return rows.then_same_rows(schema, produce, *others)


def _is_in_order(marks: Table) -> bool:
    last = 0
    for batch in marks.batches(["row"]):
        numbers = as_numpy(batch[0])
        if (np.diff(numbers, prepend=last) < 0).any():
            return False
        last = numbers[-1]
    return True


def _spaced(rows: Table, cells: Table, when: Test) -> Iterator[pa.RecordBatch]:
    """Lines `cells` up with the rows that pass the test, and puts nulls beside the others."""
    coming = cells.batches()
    waiting = pa.RecordBatch.from_pylist([], cells.schema)
    for mask in map(when, rows.batches()):
        count = np.count_nonzero(mask)
        while len(waiting) < count:
            waiting = pa.concat_batches([waiting, next(coming)])
        yield waiting.take(from_numpy(mask.cumsum() - 1, mask))
        waiting = waiting[count:]


class WithJoinKey(Step):
    """A step that pairs its rows with those of another step, by equal keys."""

    with_: str = pydantic.Field(alias="with")
    """The other step."""
    by: Names
    """The key's columns. Keys match if they are written alike, and an empty one matches nothing."""
    with_by: Names | None = None
    """The names of the key's columns in the other step, if they differ."""
    columns: Names | None = None
    """The other step's columns to add. Without it, all but its key. A name that is taken gets a number: `name_2`."""

    def pairing(self, wiring: Wiring) -> "Pairing":
        rows = wiring.input
        other = wiring.other(self.with_)
        keys, other_keys = rows.columns(self.by), other.columns(self.with_by or self.by)
        if len(keys) != len(other_keys):
            raise MistakeError(f"'with_by' needs one name for each of the {len(keys)} in 'by'.", "with_by")
        added = other.columns(self.columns or [name for name in other.names if name not in other_keys])
        return Pairing(rows, other, keys, other_keys, added)


@dataclass(frozen=True)
class Pairing:
    """The two sides of a join or look-up. In SQL, `rows` is the table `l` and `other` is `r`."""

    rows: Flow
    other: Flow
    keys: list[str]
    other_keys: list[str]
    added: list[str]

    @property
    def condition(self) -> str:
        return " AND ".join(f"l.{key} = r.{key}" for key in numbered("k", len(self.keys)))

    def split(self, right: Table, *, is_full: bool = False) -> Split:
        """Says how a cluster splits the join. A small right side is broadcast, unless the join is a full one."""
        keys = numbered("k", len(self.keys))
        return {"l": keys, "r": keys} if is_full else join_split({"l": keys, "r": keys}, right)

    def added_names(self) -> list[str]:
        return unique_names([*self.rows.names, *self.added])[len(self.rows.names) :]

    def added_types(self) -> list[pa.DataType]:
        return [self.other.type_of(name) for name in self.added]

    def comparable(self, names: Sequence[str]) -> Pick:
        """Picks one side's key as text. Between typed numbers or times, trailing zeros do not count: 1.50 is 1.5."""
        have_fractions = [
            {stored_type(self.rows.type_of(key)), stored_type(self.other.type_of(other))}
            <= {"integer", "decimal", "timestamp", "time"}
            for key, other in zip(self.keys, self.other_keys, strict=True)
        ]

        def text(cells: pa.Array, has_fraction: bool) -> pa.Array:
            written = filled_text(cells)
            if not has_fraction:
                return written
            return pc.replace_substring_regex(written, r"(?:\.0*|(\.\d*[1-9])0+)(Z?)$", r"\1\2")

        return lambda batch: list(map(text, (batch[name] for name in names), have_fractions))
