"""The driver's side of tasks: it pickles them, runs them on the backend, and reads their notes."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from assay.engine.cluster.backend import FAILURE, NOTE, Backend, Frame
from assay.engine.cluster.limits import PartLimits
from assay.engine.cluster.pickles import pack, unpack
from assay.engine.cluster.tasks import Body, ClusterTask, Inbox, Sent, as_note
from assay.engine.local import Engine, Result
from assay.engine.table import Table
from assay.memory import SMALLEST_MEMORY

_LANES_PER_JOB = 1 << 24
"""This is more than the columns of all the tables that any job makes."""
_MEMORY_SHARE_OF_A_TASK = 0.25


@dataclass(frozen=True)
class Stage:
    """The input of a job: a frame, and the function by which a task turns its part's pieces into tables."""

    frame: Frame
    parts: int
    open: Callable[[Inbox], list[Table]]


class Driver:
    """Runs tasks on a backend.

    Neither a driver nor a frame can be pickled, and so neither can a stage or a spread table. A function that is sent
    to a task must therefore refer only to local names that hold what it needs, such as `opener = stage.open`.
    """

    def __init__(self, backend: Backend, local: Engine, limits: PartLimits) -> None:
        self.backend = backend
        self.local = local
        self.limits = limits
        self._task_memory = max(int(local.memory * _MEMORY_SHARE_OF_A_TASK), SMALLEST_MEMORY)
        self._lanes = itertools.count(_LANES_PER_JOB, _LANES_PER_JOB)

    def new_lanes(self) -> int:
        """Reserves consecutive lanes for one job, and returns the first."""
        return next(self._lanes)

    def apply(self, frame: Frame, body: Body) -> Frame:
        """Plans to run `body` on each part of a frame. Nothing runs until the new frame is read."""
        return self.backend.apply(frame, pack(ClusterTask(body, self._task_memory)))

    def shuffled(self, frames: Sequence[Frame], parts: int, schemas: Sequence[pa.Schema]) -> Stage:
        """Plans a shuffle of pieces whose lanes count from 0. Each lane holds the table with that schema."""
        frame = self.backend.shuffle(self.backend.union(frames), parts)
        return Stage(frame, parts, lambda inbox: [inbox.dealt(lane, schema) for lane, schema in enumerate(schemas)])

    def gather(self, stage: Stage, work: Callable[[Engine, int, list[Table]], Result]) -> list[Result]:
        """Runs `work(engine, part, tables)` on each part that has pieces, and returns the results in order."""
        opener = stage.open

        def body(engine: Engine, inbox: Inbox) -> list[Sent]:
            return [as_note(inbox.part, work(engine, inbox.part, opener(inbox)))]

        return list(self._notes(self.apply(stage.frame, body)).values())

    def keep(self, frame: Frame) -> tuple[Frame, dict[int, Any]]:
        """Computes a frame and has the cluster hold it. Returns the held frame, and its tasks' notes by part."""
        frame = self.backend.keep(frame)
        return frame, self._notes(self.backend.pick(frame, [NOTE, FAILURE]))

    def _notes(self, frame: Frame) -> dict[int, Any]:
        """If tasks failed, this raises the error that a single process would have met first."""
        pieces = sorted(self.backend.collect(frame), key=lambda piece: piece.place)
        for piece in pieces:
            if piece.lane == FAILURE:
                raise unpack(piece.data)
        return {piece.part: unpack(piece.data) for piece in pieces}
