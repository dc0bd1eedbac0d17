"""What happens inside a task: pieces become local tables, and the work's results become pieces."""

import contextlib
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from assay.engine.cluster.backend import FAILURE, NOTE, Piece
from assay.engine.cluster.pickles import pack
from assay.engine.local import Engine
from assay.engine.table import Held, Table
from assay.errors import AssayError

_MEMORY_SHARE_OF_PIECES = 0.25


class Sent(NamedTuple):
    """A piece that a task sends to a part, before it has been given its place."""

    part: int
    lane: int
    data: pa.Buffer


class Inbox:
    """The pieces of one part."""

    def __init__(self, part: int, pieces: Iterable[Piece]) -> None:
        self.part = part
        self._lanes: defaultdict[int, list[pa.Buffer]] = defaultdict(list)
        for piece in sorted(pieces, key=lambda piece: piece.place):
            self._lanes[piece.lane].append(piece.data)

    def _batches(self, lane: int, schema: pa.Schema) -> list[pa.RecordBatch]:
        return [pa.ipc.read_record_batch(data, schema) for data in self._lanes[lane]]

    def dealt(self, lane: int, schema: pa.Schema) -> Table:
        """Returns a table that came through a shuffle, with all its columns in one lane."""
        return Held(schema, self._batches(lane, schema), ragged=True)

    def kept(self, lanes: Sequence[int], schema: pa.Schema, rows: int) -> Table:
        """Returns a table that has a lane for each column, in the batches that it was written in."""
        columns = [self._batches(lane, pa.schema([field])) for lane, field in zip(lanes, schema, strict=True)]
        batches = (pa.record_batch([each[0] for each in row], schema) for row in zip(*columns, strict=True))
        table = Held(schema, batches)
        if table.rows != rows:
            raise AssayError(
                "Spark ran a task twice, and got other rows. Switch spark.speculation off, or use no random()."
            )
        return table


Body = Callable[[Engine, Inbox], Iterable[Sent]]


@dataclass(frozen=True)
class ClusterTask:
    """Runs a body on each part of a partition, with a local engine.

    An error travels to the driver as a piece for part 0. So it keeps its type, and Spark does not try the task again.
    """

    body: Body
    memory: int

    def __call__(self, pieces: Iterable[Piece]) -> Iterator[Piece]:
        with Engine(self.memory, threads=1) as engine:
            parts = defaultdict(list)
            for piece in _received(pieces, engine):
                parts[piece.part].append(piece)
            if failures := [piece for piece in parts.get(0, ()) if piece.lane == FAILURE]:
                # A failure in an earlier stage is the cause of any in this one, so it is placed before them all.
                yield min(failures, key=lambda piece: piece.place)._replace(place=-1)
                return
            for part in sorted(parts):
                yield from self._run(engine, Inbox(part, parts.pop(part)))

    def _run(self, engine: Engine, inbox: Inbox) -> Iterator[Piece]:
        first_place = inbox.part << 32
        try:
            for place, sent in enumerate(self.body(engine, inbox), first_place):
                yield Piece(sent.part, sent.lane, place, sent.data)
        except Exception as error:
            if not isinstance(error, AssayError):
                error.add_note("In a task:\n" + "".join(traceback.format_tb(error.__traceback__)))
            yield Piece(0, FAILURE, first_place, pa.py_buffer(pack(error)))


def _received(pieces: Iterable[Piece], engine: Engine) -> Iterator[Piece]:
    """Yields the pieces. Those beyond a share of the memory are written to a file, and mapped back from it."""
    room = engine.memory * _MEMORY_SHARE_OF_PIECES
    spilled = []
    with contextlib.ExitStack() as stack:
        file = None
        for piece in pieces:
            room -= len(piece.data)
            if room >= 0:
                yield piece
                continue
            file = file or stack.enter_context(engine.scratch_path().open("wb"))
            spilled.append((piece.part, piece.lane, piece.place, file.tell(), len(piece.data)))
            file.write(piece.data)
    if file:
        whole = pa.memory_map(file.name).read_buffer()
        for part, lane, place, start, size in spilled:
            yield Piece(part, lane, place, whole.slice(start, size))


@dataclass(frozen=True)
class Made:
    """What the driver learns of a table that a task has left on the cluster."""

    schema: pa.Schema
    rows: int
    size: int


@dataclass(frozen=True)
class TaskReport:
    """The tables that a task has left on the cluster, and the note that its work made."""

    tables: list[Made]
    note: object


def as_note(part: int, note: object) -> Sent:
    return Sent(part, NOTE, pa.py_buffer(pack(note)))


def kept(part: int, lane: int, tables: Iterable[Table], note: object = None) -> Iterator[Sent]:
    """Sends the columns of the tables in consecutive lanes from `lane` on, and then a `TaskReport`."""
    made = []
    for table in tables:
        size = 0
        for batch in table.batches():
            for position in range(batch.num_columns):
                data = batch.select([position]).serialize()
                size += len(data)
                yield Sent(part, lane + position, data)
        made.append(Made(table.schema, table.rows, size))
        lane += len(table.schema)
    yield as_note(part, TaskReport(made, note))
