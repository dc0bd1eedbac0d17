"""Holds tables in memory while they fit the budget, and on disk after that."""

import contextlib
import itertools
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from assay.engine.table import Table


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
    """The first batches in memory, and any others in an Arrow file, which is read a column at a time."""

    def __init__(self, storage: Storage, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
        self.schema = schema
        self.rows = 0
        self._held: list[pa.RecordBatch] = []
        self._file: Path | None = None
        reserved = 0
        try:
            with contextlib.ExitStack() as open_files:
                writer = None
                for batch in filter(len, batches):
                    self.rows += batch.num_rows
                    if writer is None and storage.reserve(size := batch.nbytes):
                        reserved += size
                        self._held.append(batch)
                        continue
                    if writer is None:
                        self._file = storage.new_path(".arrow")
                        writer = open_files.enter_context(pa.ipc.new_file(str(self._file), schema))
                    writer.write_batch(batch)
        finally:
            weakref.finalize(self, _discard, storage, reserved, self._file)

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        names = self.names if columns is None else list(columns)
        positions = [self.schema.get_field_index(name) for name in names]
        for batch in self._held:
            yield batch.select(positions)
        if self._file:
            options = pa.ipc.IpcReadOptions(included_fields=sorted(positions), use_threads=False)
            with pa.OSFile(str(self._file)) as file:
                reader = pa.ipc.open_file(file, options=options)
                for index in range(reader.num_record_batches):
                    yield reader.get_batch(index).select(names)


def _discard(storage: Storage, reserved: int, file: Path | None) -> None:
    storage.release(reserved)
    if file:
        file.unlink(missing_ok=True)
