"""Tables whose rows lie on a cluster."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from assay.engine.cluster.backend import FAILURE, Frame
from assay.engine.cluster.driver import Driver, Stage
from assay.engine.cluster.pickles import unpack
from assay.engine.cluster.tasks import Inbox, Sent
from assay.engine.local import Engine, Result
from assay.engine.table import Beside, Held, Kernel, Table, without_columns
from assay.values.buffers import Ints


@dataclass(frozen=True)
class ReadPlan:
    """How a task gets some columns of its part of a table."""

    lanes: dict[int, Frame]
    """The lanes that the task needs, each with the frame that keeps it."""
    open: Callable[[Inbox], Table]
    """Runs in the task, and makes a local table of the pieces of those lanes."""


class Spread(Table):
    """A table in consecutive parts on a cluster. The driver knows only how many rows each part has."""

    is_spread = True

    def __init__(
        self, driver: Driver, schema: pa.Schema, sizes: Sequence[int], plan: Callable[[list[str]], ReadPlan]
    ) -> None:
        self.driver = driver
        self.schema = schema
        self.sizes = list(sizes)
        self.starts = [0, *itertools.accumulate(sizes)]
        self.rows = self.starts[-1]
        self._plan = plan

    @classmethod
    def kept(cls, driver: Driver, frame: Frame, first_lane: int, schema: pa.Schema, sizes: Sequence[int]) -> "Spread":
        """Returns the table whose columns the cluster keeps in consecutive lanes of a frame."""

        def plan(names: list[str]) -> ReadPlan:
            lanes = [first_lane + schema.get_field_index(name) for name in names]
            fields = pa.schema(map(schema.field, names))
            return ReadPlan(dict.fromkeys(lanes, frame), lambda inbox: inbox.kept(lanes, fields, sizes[inbox.part]))

        return cls(driver, schema, sizes, plan)

    @classmethod
    def carried(cls, driver: Driver, table: Table, sizes: Sequence[int]) -> "Spread":
        """Lets a small table of the driver's pose as a spread one. Its rows travel with each task."""
        starts = [0, *itertools.accumulate(sizes)]

        def plan(names: list[str]) -> ReadPlan:
            rows = table.select(names).to_arrow()
            return ReadPlan({}, lambda at: Held(rows.schema, rows[starts[at.part] : starts[at.part + 1]].to_batches()))

        return cls(driver, table.schema, sizes, plan)

    @property
    def filled_parts(self) -> list[int]:
        return [part for part, size in enumerate(self.sizes) if size]

    def plan(self, names: list[str]) -> ReadPlan:
        if names:
            return self._plan(names)
        sizes = self.sizes
        return ReadPlan({}, lambda inbox: Held(pa.schema([]), without_columns(sizes[inbox.part])))

    def in_place(self, parts: Sequence[int] | None = None) -> Stage:
        """Plans a task for these parts, or all that have rows. Only columns that different jobs made have to move."""
        backend = self.driver.backend
        plan = self.plan(self.names)
        parts = self.filled_parts if parts is None else parts
        only = parts if len(parts) < len(self.sizes) else None
        picked = []
        for kept in {id(frame): frame for frame in plan.lanes.values()}.values():
            picked.append(backend.pick(kept, [lane for lane, own in plan.lanes.items() if own is kept], only))
        frames = picked or [backend.start(parts)]
        frame = frames[0] if len(frames) == 1 else backend.shuffle(backend.union(frames), len(self.sizes))
        opener = plan.open
        return Stage(frame, len(self.sizes), lambda inbox: [opener(inbox)])

    def sent(self, send: Callable[[Engine, Table, int], Iterable[Sent]]) -> Frame:
        """Plans to run `send(engine, part, rows_before)` on each part, and returns the frame of what it sends."""
        stage = self.in_place()
        opener = stage.open
        starts = self.starts
        return self.driver.apply(stage.frame, lambda engine, inbox: send(engine, opener(inbox)[0], starts[inbox.part]))

    def ask(self, work: Callable[[Engine, Table, int], Result], parts: Sequence[int] | None = None) -> list[Result]:
        """Runs `work(engine, part, rows_before)` on these parts, or on all, and returns the small results in order."""
        if parts == [] or not self.rows:
            return []
        stage = self.in_place(parts)
        if parts is None and (tasks := self.driver.limits.tasks_to_look_at(self)) < stage.parts:
            stage = replace(stage, frame=self.driver.backend.coalesce(stage.frame, tasks))
        starts = self.starts
        return self.driver.gather(stage, lambda engine, part, tables: work(engine, tables[0], starts[part]))

    def stream(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        table = self if columns is None else self.select(columns)
        frame = table.sent(lambda _, part, before: (Sent(0, 0, batch.serialize()) for batch in part.batches()))
        for piece in self.driver.backend.stream(frame):
            if piece.lane == FAILURE:
                raise unpack(piece.data)
            yield pa.ipc.read_record_batch(piece.data, table.schema)

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        return self.stream(columns)

    def to_arrow(self) -> pa.Table:
        parts = self.ask(lambda _, part, before: list(part.batches()))
        return pa.Table.from_batches(itertools.chain.from_iterable(parts), self.schema)

    def take(self, positions: Ints) -> Iterator[pa.RecordBatch]:
        def taken(_: object, part: Table, before: int) -> list[pa.RecordBatch]:
            start, stop = np.searchsorted(positions, [before, before + part.rows])
            return list(part.take(positions[start:stop] - before))

        wanted_per_part = np.diff(np.searchsorted(positions, self.starts))
        return itertools.chain.from_iterable(self.ask(taken, np.flatnonzero(wanted_per_part).tolist()))

    def select(self, columns: Sequence[str]) -> "Spread":
        return Spread(self.driver, self.fields(columns), self.sizes, self.plan)

    def cast(self, schema: pa.Schema) -> "Spread":
        return self._view(schema, lambda names: names, lambda part, fields, _: part.cast(fields))

    def head(self, rows: int) -> Table:
        if not rows:
            return Held(self.schema, [])
        if rows >= self.rows:
            return self
        view = self._view(self.schema, lambda names: names, lambda part, _, before: part.head(max(rows - before, 0)))
        return Spread(self.driver, self.schema, np.diff(np.minimum(self.starts, rows)).tolist(), view.plan)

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
        """Returns a table that tasks compute from this one whenever it is read.

        `reads` maps the wanted columns to those of this table that they need. `make(part, wanted_fields, rows_before)`
        then runs in the task.
        """

        def plan(names: list[str]) -> ReadPlan:
            inner = self.plan(reads(names))
            fields = pa.schema(map(schema.field, names))
            opener = inner.open
            starts = self.starts
            return ReadPlan(inner.lanes, lambda inbox: make(opener(inbox), fields, starts[inbox.part]))

        return Spread(self.driver, schema, self.sizes, plan)


def side_by_side(tables: Sequence[Spread]) -> Spread:
    """Returns the columns of all the tables as one table. Their parts must have the same sizes."""

    def plan(names: list[str]) -> ReadPlan:
        picks = [(table, [name for name in table.names if name in names]) for table in tables]
        plans = [table.plan(own) for table, own in picks if own]
        openers = [each.open for each in plans]
        return ReadPlan(
            {lane: frame for each in plans for lane, frame in each.lanes.items()},
            lambda inbox: Beside([opener(inbox) for opener in openers]).select(names),
        )

    schema = pa.schema(field for table in tables for field in table.schema)
    return Spread(tables[0].driver, schema, tables[0].sizes, plan)
