"""The driver's side of tasks: it plans them, runs them as one job, and reads their notes."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from assay.engine.cluster.backend import FAILURE, NOTE, Backend, Frame, Piece
from assay.engine.cluster.packing import pack, unpack
from assay.engine.cluster.routes import Route
from assay.engine.cluster.spread import Spread
from assay.engine.cluster.tasks import Body, Inbox, Made, Sent, Task, kept
from assay.engine.local import Engine, Result
from assay.engine.table import Table, rebatched
from assay.memory import SMALLEST_MEMORY

if TYPE_CHECKING:
    from assay.engine.cluster.engine import ClusterEngine

_FETCH_BYTES = 64 << 20


@dataclass(frozen=True)
class Stage:
    """Pieces, and how a task makes its tables of them."""

    frame: Frame
    parts: int
    open: Callable[[Inbox], list[Table]]


Work = Callable[[Engine, int, list[Table]], tuple[Iterable[Table], Any]]
"""From a part's number and tables to new tables, and a note for the driver."""


class Jobs:
    def __init__(self, engine: "ClusterEngine", backend: Backend) -> None:
        self._engine, self._backend = engine, backend
        self._memory = max(engine.memory // 4, SMALLEST_MEMORY)
        self._lanes = itertools.count(1 << 24, 1 << 24)

    def new_lanes(self) -> int:
        """The first of as many as any job needs."""
        return next(self._lanes)

    def in_place(self, table: Spread, parts: Sequence[int] | None = None) -> Stage:
        """Nothing moves, unless the columns were made by different jobs."""
        backend, plan = self._backend, table.plan(table.names)
        parts = [part for part, size in enumerate(table.sizes) if size] if parts is None else parts
        some = parts if len(parts) < len(table.sizes) else None
        frames = [
            backend.pick(frame, [lane for lane, own in plan.lanes.items() if own is frame], some)
            for frame in {id(frame): frame for frame in plan.lanes.values()}.values()
        ] or [backend.start(parts)]
        frame = frames[0] if len(frames) == 1 else backend.shuffle(backend.union(frames), len(table.sizes))
        opener = plan.open
        return Stage(frame, len(table.sizes), lambda inbox: [opener(inbox)])

    def sent(self, table: Spread, send: Callable[[Engine, Table, int], Iterable[Sent]]) -> Frame:
        stage = self.in_place(table)
        opener, starts = stage.open, table.starts
        return self._apply(stage.frame, lambda engine, inbox: send(engine, opener(inbox)[0], starts[inbox.part]))

    def shuffled(self, frames: Sequence[Frame], parts: int, schemas: Sequence[pa.Schema]) -> Stage:
        """The lanes count from 0, and each holds a table."""
        frame = self._backend.shuffle(self._backend.union(frames), parts)
        return Stage(frame, parts, lambda inbox: [inbox.dealt(*pair) for pair in enumerate(schemas)])

    def routed(self, routes: Sequence[tuple[Spread, Route]], parts: int) -> Stage:
        return self.shuffled(self._dealt(routes), parts, [table.schema for table, _ in routes])

    def with_routed(self, stage: Stage, routes: Sequence[tuple[Spread, Route]]) -> Stage:
        """More tables for the tasks of a stage."""
        frames, schemas = self._dealt(routes), [table.schema for table, _ in routes]
        others = self.shuffled([stage.frame, *frames], stage.parts, schemas)
        ours, theirs = stage.open, others.open
        return Stage(others.frame if frames else stage.frame, stage.parts, lambda inbox: ours(inbox) + theirs(inbox))

    def _dealt(self, routes: Sequence[tuple[Spread, Route]]) -> list[Frame]:
        def frame(lane: int, table: Spread, route: Route) -> Frame:
            return self.sent(table, lambda *stretch: ((to, lane, rows.serialize()) for to, rows in route(*stretch)))

        return [frame(lane, *pair) for lane, pair in enumerate(routes) if pair[0].rows]

    def run(self, stage: Stage, work: Work, *, fetch: bool = True) -> tuple[list[Table], list[Any]]:
        """The new tables, and the note of each part that had rows. Small tables are fetched, and the others stay."""
        lane, opener = self.new_lanes(), stage.open
        frame = self._apply(stage.frame, lambda engine, at: kept(at.part, lane, *work(engine, at.part, opener(at))))
        frame = self._backend.keep(frame)
        notes = self._notes(self._backend.pick(frame, [NOTE, FAILURE]))
        tables, sizes = [], []
        for made in zip(*(made for made, _ in notes.values()), strict=True):
            rows = dict(zip(notes, (each.rows for each in made), strict=True))
            counts = [rows.get(part, 0) for part in range(stage.parts)]
            tables.append(Spread.kept(self._engine, frame, lane, made[0].schema, counts))
            sizes.append(Made(made[0].schema, sum(counts), sum(each.size for each in made)))
            lane += len(made[0].schema)
        return self._fetched(frame, tables, sizes, fetch), [note for _, note in notes.values()]

    def notes(self, stage: Stage, work: Callable[[Engine, int, list[Table]], Result]) -> list[Result]:
        opener = stage.open

        def body(engine: Engine, inbox: Inbox) -> list[Sent]:
            return [(inbox.part, NOTE, pa.py_buffer(pack(work(engine, inbox.part, opener(inbox)))))]

        return list(self._notes(self._apply(stage.frame, body)).values())

    def ask(
        self, table: Spread, work: Callable[[Engine, Table, int], Result], parts: Sequence[int] | None = None
    ) -> list[Result]:
        """A result from each part, which is told how many rows come before it."""
        if parts == [] or not table.rows:
            return []
        stage, starts = self.in_place(table, parts), table.starts
        if parts is None and (tasks := self._engine.limits.tasks_to_look_at(table)) < stage.parts:
            stage = replace(stage, frame=self._backend.coalesce(stage.frame, tasks))
        return self.notes(stage, lambda engine, part, tables: work(engine, tables[0], starts[part]))

    def stream(self, table: Spread) -> Iterator[pa.RecordBatch]:
        frame = self.sent(table, lambda _, part, before: ((0, 0, batch.serialize()) for batch in part.batches()))
        for piece in self._backend.stream(frame):
            if piece.lane == FAILURE:
                raise unpack(piece.data)
            yield pa.ipc.read_record_batch(piece.data, table.schema)

    def _apply(self, frame: Frame, body: Body) -> Frame:
        return self._backend.apply(frame, pack(Task(body, self._memory)))

    def _notes(self, frame: Frame) -> dict[int, Any]:
        """Of several failures, the one that a single process would have met first."""
        pieces = sorted(self._backend.collect(frame), key=lambda piece: (piece.lane != FAILURE, piece.place))
        if pieces and pieces[0].lane == FAILURE:
            raise unpack(pieces[0].data)
        return {piece.part: unpack(piece.data) for piece in pieces}

    def _fetched(self, frame: Frame, tables: list[Spread], sizes: list[Made], fetch: bool) -> list[Table]:
        limits, results = self._engine.limits, list[Table](tables)
        small = [at for at, made in enumerate(sizes) if not made.rows or (fetch and limits.is_small(made))]
        totals = dict(zip(small, itertools.accumulate(sizes[at].size for at in small), strict=True))
        for _, group in itertools.groupby(small, lambda at: totals[at] // _FETCH_BYTES):
            plans = {at: tables[at].plan(tables[at].names) for at in group}
            lanes = [lane for at, plan in plans.items() if sizes[at].rows for lane in plan.lanes]
            parts: dict[int, list[Piece]] = {}
            for piece in self._backend.collect(self._backend.pick(frame, lanes)) if lanes else ():
                parts.setdefault(piece.part, []).append(piece)
            inboxes = [Inbox(part, parts[part]) for part in sorted(parts)]
            for at, plan in plans.items():
                batches = (batch for inbox in inboxes for batch in plan.open(inbox).batches())
                results[at] = self._engine.local.store(sizes[at].schema, batches)
        return results

    def upload(self, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Table:
        """The driver holds one part at a time."""
        lane, frames, sizes, limits = self.new_lanes(), [], list[int](), self._engine.limits
        for part in limits.parts_of(rebatched(batches)):
            sent = kept(len(sizes), lane, [part], None)
            frames.append(self._backend.upload([Piece(*each[:2], at, each[2]) for at, each in enumerate(sent)]))
            sizes.append(part.rows)
        if not frames:
            return self._engine.local.store(schema, [])
        return Spread.kept(self._engine, self._backend.union(frames), lane, schema, sizes)

    def chained(self, tables: Sequence[Spread]) -> Spread:
        """The parts of one table after those of the other, copied where they lie."""
        lane, frames, sizes = self.new_lanes(), [], list[int]()

        def copied(table: Spread, first: int) -> Frame:
            stage = self.in_place(table)
            opener = stage.open
            return self._apply(stage.frame, lambda _, inbox: kept(first + inbox.part, lane, opener(inbox), None))

        for table in tables:
            frames.append(copied(table, len(sizes)))
            sizes += table.sizes
        frame = self._backend.keep(self._backend.union(frames))
        self._notes(self._backend.pick(frame, [NOTE, FAILURE]))
        return Spread.kept(self._engine, frame, lane, tables[0].schema, sizes)
