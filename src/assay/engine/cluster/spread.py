"""Tables whose rows lie on a cluster."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from assay.engine.cluster.backend import Frame
from assay.engine.cluster.tasks import Held, Inbox
from assay.engine.composed import Beside
from assay.engine.table import Kernel, Table, without_columns
from assay.values.buffers import Ints

if TYPE_CHECKING:
    from assay.engine.cluster.engine import ClusterEngine


@dataclass(frozen=True)
class Plan:
    """How a task comes by some columns of its part."""

    lanes: dict[int, Frame]
    """Those that it needs, and where each is kept."""
    open: Callable[[Inbox], Table]
    """Runs in the task."""


class Spread(Table):
    """Consecutive parts. The driver knows only how many rows each has."""

    is_spread = True

    def __init__(
        self, engine: "ClusterEngine", schema: pa.Schema, sizes: Sequence[int], plan: Callable[[list[str]], Plan]
    ) -> None:
        self.engine, self.schema, self.sizes, self._plan = engine, schema, list(sizes), plan
        self.starts = [0, *itertools.accumulate(sizes)]
        self.rows = self.starts[-1]

    def plan(self, names: list[str]) -> Plan:
        sizes = self.sizes
        return self._plan(names) if names else Plan({}, lambda at: Held(pa.schema([]), without_columns(sizes[at.part])))

    @classmethod
    def kept(
        cls, engine: "ClusterEngine", frame: Frame, lane: int, schema: pa.Schema, sizes: Sequence[int]
    ) -> "Spread":
        def plan(names: list[str]) -> Plan:
            lanes = [lane + schema.get_field_index(name) for name in names]
            fields = pa.schema(map(schema.field, names))
            return Plan(dict.fromkeys(lanes, frame), lambda inbox: inbox.kept(lanes, fields, sizes[inbox.part]))

        return cls(engine, schema, sizes, plan)

    @classmethod
    def carried(cls, engine: "ClusterEngine", table: Table, sizes: Sequence[int]) -> "Spread":
        """A small table of the driver's, which travels with each task."""
        starts = [0, *itertools.accumulate(sizes)]

        def plan(names: list[str]) -> Plan:
            rows = table.select(names).to_arrow()
            return Plan({}, lambda at: Held(rows.schema, rows[starts[at.part] : starts[at.part + 1]].to_batches()))

        return cls(engine, table.schema, sizes, plan)

    def stream(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        return self.engine.jobs.stream(self if columns is None else self.select(columns))

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        return self.stream(columns)

    def to_arrow(self) -> pa.Table:
        parts = self.engine.jobs.ask(self, lambda _, part, before: list(part.batches()))
        return pa.Table.from_batches(itertools.chain.from_iterable(parts), self.schema)

    def take(self, positions: Ints) -> Iterator[pa.RecordBatch]:
        def taken(_: object, part: Table, before: int) -> list[pa.RecordBatch]:
            start, stop = np.searchsorted(positions, [before, before + part.rows])
            return list(part.take(positions[start:stop] - before))

        parts = np.flatnonzero(np.diff(np.searchsorted(positions, self.starts))).tolist()
        return itertools.chain.from_iterable(self.engine.jobs.ask(self, taken, parts))

    def select(self, columns: Sequence[str]) -> "Spread":
        return Spread(self.engine, self.fields(columns), self.sizes, self.plan)

    def cast(self, schema: pa.Schema) -> "Spread":
        return self._view(schema, lambda names: names, lambda part, fields, _: part.cast(fields))

    def head(self, rows: int) -> Table:
        if not rows or rows >= self.rows:
            return self if rows else Held(self.schema, [])
        view = self._view(self.schema, lambda names: names, lambda part, _, before: part.head(max(rows - before, 0)))
        return Spread(self.engine, self.schema, np.diff(np.minimum(self.starts, rows)).tolist(), view.plan)

    def rename(self, names: Sequence[str]) -> "Spread":
        old = dict(zip(names, self.names, strict=True))
        schema = pa.schema(zip(names, self.schema.types, strict=True))
        return self._view(schema, lambda new: [old[n] for n in new], lambda part, fields, _: part.rename(fields.names))

    def derive(self, schema: pa.Schema, kernel: Kernel) -> "Spread":
        def derived(part: Table, fields: pa.Schema, before: int) -> Table:
            return part.derive(schema, lambda batch, at: kernel(batch, before + at)).select(fields.names)

        return self._view(schema, lambda _: self.names, derived)

    def numbered(self, name: str = "row", first: int = 1) -> "Spread":
        return self._view(
            self.schema.insert(0, pa.field(name, pa.int64())),
            lambda names: [each for each in names if each != name],
            lambda part, fields, before: part.numbered(name, first + before).select(fields.names),
        )

    def _view(
        self,
        schema: pa.Schema,
        reads: Callable[[list[str]], list[str]],
        make: Callable[[Table, pa.Schema, int], Table],
    ) -> "Spread":
        def plan(names: list[str]) -> Plan:
            inner, fields = self.plan(reads(names)), pa.schema(map(schema.field, names))
            open_inner, starts = inner.open, self.starts
            return Plan(inner.lanes, lambda at: make(open_inner(at), fields, starts[at.part]))

        return Spread(self.engine, schema, self.sizes, plan)


def side_by_side(tables: Sequence[Spread]) -> Spread:
    """Their parts are cut in the same places."""

    def plan(names: list[str]) -> Plan:
        picks = [(table, [name for name in table.names if name in names]) for table in tables]
        plans = [table.plan(own) for table, own in picks if own]
        openers = [each.open for each in plans]
        return Plan(
            {lane: frame for each in plans for lane, frame in each.lanes.items()},
            lambda inbox: Beside([opener(inbox) for opener in openers]).select(names),
        )

    schema = pa.schema(field for table in tables for field in table.schema)
    return Spread(tables[0].engine, schema, tables[0].sizes, plan)
