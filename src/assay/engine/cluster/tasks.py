"""What happens inside a task: pieces become local tables, and the work's results become pieces."""

import contextlib
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from assay.engine.cluster.backend import FAILURE, NOTE, Piece
from assay.engine.cluster.packing import pack
from assay.engine.local import Engine
from assay.engine.table import Table, rebatched
from assay.errors import AssayError

Sent = tuple[int, int, pa.Buffer]
"""The part that some data goes to, its lane, and the data."""


class Held(Table):
    """Batches that are at hand. Those of a shuffle are `ragged`, and are joined as they are read."""

    def __init__(self, schema: pa.Schema, batches: Iterable[pa.RecordBatch], *, ragged: bool = False) -> None:
        self._batches, self._ragged = list(filter(len, batches)), ragged
        self.schema, self.rows = schema, sum(map(len, self._batches))

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        batches = (batch if columns is None else batch.select(columns) for batch in self._batches)
        return rebatched(batches) if self._ragged else batches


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
        """A table that came through a shuffle, with all its columns in one lane."""
        return Held(schema, self._batches(lane, schema), ragged=True)

    def kept(self, lanes: Sequence[int], schema: pa.Schema, rows: int) -> Table:
        """A table with a lane for each column. Its batches are cut where they were."""
        columns = [self._batches(lane, pa.schema([field])) for lane, field in zip(lanes, schema, strict=True)]
        batches = (pa.record_batch([each[0] for each in row], schema) for row in zip(*columns, strict=True))
        if (table := Held(schema, batches)).rows != rows:
            raise AssayError(
                "Spark ran a task twice, and got other rows. Switch spark.speculation off, or use no random()."
            )
        return table


Body = Callable[[Engine, Inbox], Iterable[Sent]]


@dataclass(frozen=True)
class Task:
    """A failure travels to the driver as a piece. So it arrives as what it is, and is not tried again."""

    body: Body
    memory: int

    def __call__(self, pieces: Iterable[Piece]) -> Iterator[Piece]:
        with Engine(self.memory, threads=1) as engine:
            parts = defaultdict(list)
            for piece in _received(pieces, engine):
                parts[piece.part].append(piece)
            if failures := [piece for piece in parts.get(0, ()) if piece.lane == FAILURE]:
                yield min(failures, key=lambda piece: piece.place)._replace(place=-1)  # the cause of any that follow
                return
            for part in sorted(parts):
                try:
                    for number, (to, lane, data) in enumerate(self.body(engine, Inbox(part, parts.pop(part)))):
                        yield Piece(to, lane, part << 32 | number, data)
                except Exception as error:
                    if not isinstance(error, AssayError):
                        error.add_note("In a task:\n" + "".join(traceback.format_tb(error.__traceback__)))
                    yield Piece(0, FAILURE, part << 32, pa.py_buffer(pack(error)))


def _received(pieces: Iterable[Piece], engine: Engine) -> Iterator[Piece]:
    """What exceeds a quarter of the memory is mapped from a file."""
    room, spilled = engine.memory // 4, []
    with contextlib.ExitStack() as stack:
        file = None
        for piece in pieces:
            if (room := room - len(piece.data)) >= 0:
                yield piece
                continue
            file = file or stack.enter_context(engine.scratch_path().open("wb"))
            spilled.append((piece[:3], file.tell(), file.write(piece.data)))
    if file:
        whole = pa.memory_map(file.name).read_buffer()
        yield from (Piece(*label, whole.slice(start, size)) for label, start, size in spilled)


@dataclass(frozen=True)
class Made:
    """What the driver learns of a table that a task has left on the cluster."""

    schema: pa.Schema
    rows: int
    size: int


def kept(part: int, lane: int, tables: Iterable[Table], note: object) -> Iterator[Sent]:
    """The columns of the tables in consecutive lanes."""
    made = []
    for table in tables:
        size = 0
        for batch in table.batches():
            for position in range(batch.num_columns):
                yield part, lane + position, (data := batch.select([position]).serialize())
                size += len(data)
        made.append(Made(table.schema, table.rows, size))
        lane += len(table.schema)
    yield part, NOTE, pa.py_buffer(pack((made, note)))
