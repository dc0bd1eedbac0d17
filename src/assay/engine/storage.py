"""Holds tables in memory while they fit the budget, and on disk after that."""

import array
import itertools
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from assay.engine.table import Table, size_of


class Storage:
    """A memory budget and a private temporary folder, shared by all the tables of one engine."""

    def __init__(self, budget: int) -> None:
        self._free = budget
        self._lock = threading.RLock()
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._numbers = itertools.count()

    def reserve(self, size: int) -> bool:
        with self._lock:
            if fits := size <= self._free:
                self._free -= size
            return fits

    def release(self, size: int) -> None:
        with self._lock:
            self._free += size

    def new_path(self, suffix: str = "") -> Path:
        with self._lock:
            self._folder = self._folder or tempfile.TemporaryDirectory(prefix="assay-", ignore_cleanup_errors=True)
            return Path(self._folder.name, f"{next(self._numbers)}{suffix}")

    def close(self) -> None:
        if self._folder:
            self._folder.cleanup()


class StoredTable(Table):
    """The first batches in memory, and any others in a file, where each column of each batch can be read alone."""

    def __init__(self, storage: Storage, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
        self.schema = schema
        self.rows = 0
        self._held: list[pa.RecordBatch] = []
        self._file: Path | None = None
        self._offsets: list[array.array[int]] = []
        """For each batch in the file, where its columns start, and where the last one ends."""
        reserved = 0
        try:
            for batch in filter(len, batches):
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
        with path.open("ab") as file:
            self._offsets.append(offsets := array.array("q", [file.tell()]))
            for position in range(batch.num_columns):
                offsets.append(offsets[-1] + file.write(batch.select([position]).serialize()))

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        positions = [self.schema.get_field_index(name) for name in (self.names if columns is None else columns)]
        for batch in self._held:
            yield batch.select(positions)
        if not self._file:
            return
        schemas = {position: pa.schema([self.schema[position]]) for position in positions}
        with pa.OSFile(str(self._file)) as file:
            for offsets in self._offsets:
                arrays = []
                for position, schema in schemas.items():
                    file.seek(offsets[position])
                    message = file.read_buffer(offsets[position + 1] - offsets[position])
                    arrays.append(pa.ipc.read_record_batch(message, schema)[0])
                yield pa.RecordBatch.from_arrays(arrays, schema=self.fields(columns))


def _discard(storage: Storage, reserved: int, file: Path | None) -> None:
    storage.release(reserved)
    if file:
        file.unlink(missing_ok=True)
