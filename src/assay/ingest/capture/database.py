"""How any database's tables are read: whole, or by watermark."""

import contextlib
import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import quote_name
from assay.errors import unknown_name
from assay.ingest.capture.base import Cursor, Part, Reading, Snapshot
from assay.ingest.capture.shapes import Column, Shape, schema_of
from assay.ingest.capture.watermark import Watermark
from assay.ingest.group import TableError, TableSpec

Batches = Generator[pa.RecordBatch, None, None]
AnyShape = TypeVar("AnyShape", bound=Shape)
EVERY_ROW = "1 = 1"

_DAYS = range(-719_162, 2_932_897)
"""The years 1 to 9999, which is the range of Delta's dates and timestamps."""


@dataclasses.dataclass(frozen=True)
class Stateless:
    """A source that keeps nothing for a group."""

    opening: Callable[[bool], AbstractContextManager[Snapshot]]

    def snapshot(self, *, is_capturing: bool) -> AbstractContextManager[Snapshot]:
        return self.opening(is_capturing)

    def confirm(self, cursors: Mapping[str, Cursor]) -> None:
        pass

    def backlog(self) -> None:
        return None

    def release(self) -> bool:
        return False


class Database(ABC):
    """A snapshot."""

    quote = staticmethod(quote_name)

    def __init__(self, shapes: Mapping[str, Shape], clock: int) -> None:
        """`clock` is the database's, in microseconds, from no later than the snapshot."""
        self.shapes, self._clock = shapes, clock
        self._as_read: dict[str, Shape] = {}

    @abstractmethod
    def _fetch(self, shape: Shape, columns: Sequence[Column], where: str) -> Batches:
        """Each column in its type, or as text."""

    @abstractmethod
    def _first(self, sql: str) -> Sequence[object]:
        """A query's first row, which is empty if there is none."""

    @abstractmethod
    def _held_back(self, table: TableSpec, watermark: Watermark, before: Cursor, edge: int | None) -> Cursor:
        """`from`: the edge, or a lower mark that rows of open transactions may have. Other keys are for its own use."""

    def _changed(self, table: TableSpec, watermark: Watermark, cursor: Cursor, start: int | None) -> str:
        return EVERY_ROW if start is None else watermark.reaches(self.quote(watermark.column.name), start)

    def _read_log(self, table: TableSpec, cursor: Cursor | None) -> Reading:
        raise TableError("Mode log needs PostgreSQL. Use mode watermark with `deletes: true`, or mode full.")

    def _typed(self, shape: Shape, cursor: Cursor | None, where: str) -> tuple[Shape, Cursor]:
        """The columns as they will arrive, and what a cursor must remember of that.

        Only a read of every row makes a column text: one odd value must not change a type under the copy's readers.
        """
        texts = set(cursor["texts"] if cursor else ())
        if not cursor and (doubtful := [column for column in shape.columns if column.misfit]):
            found = self._first(f"SELECT {', '.join(str(column.misfit) for column in doubtful)} FROM {shape.sql}")
            texts = {column.name for column, has_misfit in zip(doubtful, found, strict=True) if has_misfit}
        columns = [column.as_text if column.as_text and column.name in texts else column for column in shape.columns]
        notes = [f"Column {name!r} is stored as text, since its type cannot hold {_MISFITS}." for name in sorted(texts)]
        return dataclasses.replace(shape, columns=columns, notes=[*shape.notes, *notes]), {"texts": sorted(texts)}

    def shape(self, table: TableSpec) -> Shape:
        if not (shape := find_shape(self.shapes, table.name)):
            known = dict.fromkeys(each.name for each in self.shapes.values())
            raise TableError(f"{unknown_name('table', table.name, known)} Mend the source, or the group file.")
        if shape.obstacle:
            raise TableError(f"It cannot be read: {shape.obstacle}. Mend that, or take it out of the group.")
        return shape

    def read(self, table: TableSpec, cursor: Cursor | None) -> Reading:
        if table.mode == "files":
            raise TableError("Mode files needs a folder as the source. Use mode full, watermark or append.")
        if table.mode == "log":
            return self._read_log(table, cursor)
        return self._read_since(table, cursor) if table.watermark else self._read_whole(table, None)

    def keys(self, table: TableSpec) -> Iterator[pa.RecordBatch]:
        shape = self._as_read.get(table.name) or self._settle(table, None, EVERY_ROW)[0]
        return self._batches(shape, [shape.column(name) for name in table.key], EVERY_ROW)

    def count(self, table: TableSpec) -> int | None:
        return None

    def tells_written_rows(self, shape: Shape) -> bool:
        """Whether mode watermark with `deletes` gets every change to this table, even one that sets no stamp."""
        return False

    def sample(self, table: TableSpec, rows: int) -> Reading:
        """The first rows."""
        shape, where = self._settle(table, None, EVERY_ROW)[0], f"{EVERY_ROW} LIMIT {rows}"
        return reading_of(table, shape, self._batches(shape, shape.columns, where), dict)

    def repeats_its_key(self, table: TableSpec) -> bool:
        shape = self.shape(table)
        key = ", ".join(self.quote(shape.column(name).name) for name in table.key)
        return bool(self._first(f"SELECT 1 FROM {shape.sql} GROUP BY {key} HAVING count(*) > 1 LIMIT 1"))

    def _settle(self, table: TableSpec, cursor: Cursor | None, where: str) -> tuple[Shape, Cursor]:
        shape, types = self._typed(self.shape(table), cursor, where)
        self._as_read[table.name] = shape
        return shape, types

    def _read_whole(self, table: TableSpec, cursor: Cursor | None) -> Reading:
        shape, types = self._settle(table, cursor, EVERY_ROW)
        return reading_of(table, shape, self._batches(shape, shape.columns, EVERY_ROW), lambda: types)

    def _read_since(self, table: TableSpec, cursor: Cursor | None) -> Reading:
        shape, name = self.shape(table), str(table.watermark)
        before, where = cursor or {}, EVERY_ROW
        if cursor:
            watermark = Watermark(self._stamped(shape, name, cursor), table, self._clock)
            start = None if cursor["from"] is None else cursor["from"] - watermark.overlap
            # Appended rows stay as they were read, so a change of columns is no reason to read them again.
            is_altered = cursor["layout"] != shape.layout and table.mode != "append"
            if is_altered or cursor["stamp"] != watermark.column.stamp or self._has_restarted(shape, watermark, start):
                before = {}
            else:
                where = self._changed(table, watermark, cursor, start)
        shape, types = self._settle(table, cursor, where)
        watermark = Watermark(shape.column(name), table, self._clock)
        if before and before["stamp"] != watermark.column.stamp:
            return self._read_since(table, before | types)

        has_rows = False

        def batches() -> Batches:
            nonlocal has_rows
            mark, names = watermark.column.mark, [column.name for column in shape.columns]
            with contextlib.closing(self._batches(shape, [*shape.columns, *filter(None, [mark])], where)) as fetched:
                for batch in fetched:
                    has_rows |= len(batch) > 0
                    watermark.see(batch.column(len(names) if mark else names.index(watermark.column.name)))
                    yield batch.select(range(len(names)))

        def after() -> Cursor:
            edge = watermark.edge(before.get("edge"))
            if edge is None and has_rows:
                whole.notes.append(f"No value of {name!r} can serve as a watermark, so each cdc reads every row.")
            held = self._held_back(table, watermark, before, edge)
            return {"layout": shape.layout, "stamp": watermark.column.stamp, "edge": edge, **held, **types}

        whole = reading_of(table, shape, batches(), after)
        return dataclasses.replace(whole, kind="since", rows=None) if cursor else whole

    def _stamped(self, shape: Shape, name: str, cursor: Cursor) -> Column:
        return shape.column(name)

    def _has_restarted(self, shape: Shape, watermark: Watermark, start: int | None) -> bool:
        """A counter may begin again once its highest rows are gone."""
        if start is None or not watermark.is_number:
            return False
        return not self._first(
            f"SELECT 1 FROM {shape.sql} WHERE {self.quote(watermark.column.name)} >= {start} LIMIT 1"
        )

    def _batches(self, shape: Shape, columns: Sequence[Column], where: str) -> Batches:
        return exactly(columns, self._fetch(shape, columns, where))


_MISFITS = "an infinite, zero or impossible date, a year outside 1 to 9999, or a decimal that is no number"


def find_shape(shapes: Mapping[str, AnyShape], name: str) -> AnyShape | None:
    return shapes.get(name) or next((shapes[own] for own in shapes if own.casefold() == name.casefold()), None)


def reading_of(table: TableSpec, shape: Shape, batches: Batches, cursor: Callable[[], Cursor]) -> Reading:
    return Reading(
        schema_of(shape.columns),
        "whole",
        [Part(batches)],
        cursor,
        is_key_unique=shape.keeps_unique(table.key),
        hides_rows=shape.hides_rows,
        rows=shape.rows,
        notes=list(shape.notes),
    )


def exactly(columns: Sequence[Column], batches: Batches) -> Batches:
    schema = schema_of(columns)
    with contextlib.closing(batches):
        for batch in batches:
            yield pa.RecordBatch.from_arrays(list(map(_exact, columns, batch.columns)), schema=schema)


def _exact(column: Column, values: pa.Array) -> pa.Array:
    with contextlib.suppress(pa.ArrowInvalid):  # its message would quote the value
        values = values if values.type == column.type else values.cast(column.type)
        if not column.misfit or not pa.types.is_temporal(column.type) or _is_in_calendar(values):
            return values
    raise TableError(
        f"Column {column.name!r} now holds what Delta's type for it cannot: {_MISFITS}. "
        "Mend the value, or run the step recrawl-data, which stores that column as text."
    )


def _is_in_calendar(moments: pa.Array) -> bool:
    per_day = 1 if pa.types.is_date(moments.type) else 86_400_000_000
    return all((end.value or 0) // per_day in _DAYS for end in pc.min_max(moments).values())
