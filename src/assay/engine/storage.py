"""Holds tables in memory while they fit the budget, and on disk after that."""

import array
import itertools
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from assay.engine.table import Table, decoded, size_of, with_columns
from assay.leftovers import Journal
from assay.shortages import spilling


class TableStorage:
    """A memory budget and a private temporary folder, shared by all the tables of one engine."""

    def __init__(self, budget: int) -> None:
        self._free = budget
        self._lock = threading.RLock()
        self._journal: Journal | None = None
        self._numbers = itertools.count()

    def reserve(self, size: int) -> bool:
        """Takes `size` bytes from the budget. Returns False, and takes nothing, if they are not free."""
        with self._lock:
            if size > self._free:
                return False
            self._free -= size
            return True

    def release(self, size: int) -> None:
        with self._lock:
            self._free += size

    def new_path(self, suffix: str = "") -> Path:
        with self._lock, spilling():
            if not self._journal:
                self._journal = Journal()
                self._clear = weakref.finalize(self, self._journal.clear)
            return self._journal.scratch / f"{next(self._numbers)}{suffix}"

    def close(self) -> None:
        if self._journal:
            self._clear()


class StoredTable(Table):
    """A table with its first batches in memory, and the rest in a file where each column can be read alone.

    A column of text may come dictionary-encoded, in all batches or in none, and is then held so.
    """

    def __init__(self, storage: TableStorage, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
        self.schema = schema
        self.rows = 0
        self._held: list[pa.RecordBatch] = []
        self._file: Path | None = None
        self._offsets: list[array.array[int]] = []
        """For each batch in the file, this lists where its columns start, and where the last one ends."""
        self._has_codes = False
        reserved = 0
        try:
            for batch in filter(len, batches):
                self._has_codes |= batch.schema != schema and any(map(pa.types.is_dictionary, batch.schema.types))
                self.rows += batch.num_rows
                if not self._file and storage.reserve(size := size_of(batch)):
                    reserved += size
                    self._held.append(batch)
                else:
                    self._file = self._file or storage.new_path(".arrow")
                    self._append(self._file, batch)
        finally:
            weakref.finalize(self, _discard, storage, reserved, self._file)

    def _append(self, path: Path, batch: pa.RecordBatch) -> None:
        with spilling(), path.open("ab") as file:
            offsets = array.array("q", [file.tell()])
            self._offsets.append(offsets)
            for position in range(batch.num_columns):
                column = batch.select([position])
                with pa.ipc.new_stream(file, column.schema) as writer:
                    writer.write_batch(column)
                offsets.append(file.tell())

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        return map(decoded, self.as_held(columns)) if self._has_codes else self.as_held(columns)

    def as_held(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        positions = [self.schema.get_field_index(name) for name in (self.names if columns is None else columns)]
        for batch in self._held:
            yield batch.select(positions)
        if not self._file:
            return
        schema = self.fields(columns)
        with pa.OSFile(str(self._file)) as file:
            for offsets in self._offsets:
                arrays = []
                for position in positions:
                    file.seek(offsets[position])
                    message = file.read_buffer(offsets[position + 1] - offsets[position])
                    arrays.append(pa.ipc.open_stream(message).read_next_batch()[0])
                yield with_columns(schema, arrays)


def _discard(storage: TableStorage, reserved: int, file: Path | None) -> None:
    storage.release(reserved)
    if file:
        file.unlink(missing_ok=True)
