"""What the steps of one run share."""

import contextlib
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TypeVar

import pyarrow as pa

from assay.engine import Engine
from assay.errors import AssayError
from assay.ingest.capture.base import Part, SourceReading, SourceSnapshot
from assay.ingest.columns import conformed
from assay.ingest.datafiles import Files
from assay.ingest.group import TableSpec
from assay.ingest.group_source import ingestion_engine
from assay.ingest.model import Copy, IngestResult, Log, TableRun
from assay.ingest.state import OWN_FOLDER, CopiedTable, State, load_state, save_state
from assay.ingest.storage import Storage, storage_at
from assay.progress import Progress

Item = TypeVar("Item")
Result = TypeVar("Result")
MOST_NOTES = 10


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


@dataclass
class GroupWork:
    """One run's view of a group: its storage, its state, and the result so far. Steps change `state`, then `commit`."""

    copy: Copy
    storage: Storage
    state: State
    engine: Engine
    log: Log
    progress: Progress
    is_stopping: threading.Event = field(default_factory=threading.Event)

    def __post_init__(self) -> None:
        self.files = Files(self.storage, self.engine, self.state.id)
        self._committing = threading.Lock()
        self._counts = {spec.name: TableRun(spec.name) for spec in self.copy.group.tables}
        self.result = IngestResult(self.copy.group.name, [], list(self._counts.values()))

    def table(self, spec: TableSpec) -> CopiedTable:
        return self.state.tables.setdefault(spec.folder, CopiedTable())

    def counts(self, spec: TableSpec) -> TableRun:
        return self._counts[spec.name]

    def note(self, spec: TableSpec, line: str) -> None:
        """Logs a line about a table, and adds it to the run's result unless that has enough."""
        self.log(f"{spec.name}: {line}")
        if len(notes := self.counts(spec).notes) < MOST_NOTES:
            notes.append(line)
        elif len(notes) == MOST_NOTES:
            notes.append("More notes are in the run's log.")

    def commit(self) -> None:
        """Saves the state. It raises if another run has taken over the target."""
        with self._committing:
            save_state(self.storage, self.state)

    def each(
        self, stage: str, task: Callable[[Item], Result], items: Iterable[Item], source: SourceSnapshot | None = None
    ) -> list[Result]:
        """Runs `task` on several items at a time, and returns the results in order.

        After an error, the other tasks end at their next batch, or as soon as the `source` that they read lets them.
        """
        with ThreadPoolExecutor(self.copy.group.connections) as pool:
            futures = [pool.submit(task, item) for item in items]
            try:
                for done, future in enumerate(as_completed(futures), 1):
                    future.result()
                    self.progress(stage, done, len(futures))
            except BaseException:
                self.is_stopping.set()
                if source:
                    source.interrupt()
                pool.shutdown(cancel_futures=True)
                raise
        return [future.result() for future in futures]

    def fetched(
        self, spec: TableSpec, source: SourceReading, parts: Iterable[Part], schema: pa.Schema
    ) -> Iterator[pa.RecordBatch]:
        """Yields the parts' rows in the given schema, while it counts them and reports progress."""
        counts = self.counts(spec)
        for batch in (batch for part in parts for batch in part.batches):
            if self.is_stopping.is_set():
                raise AssayError("The run has stopped.")
            counts.read += len(batch)
            self.progress(f"Reading {spec.name}", counts.read, source.rows)
            yield conformed(batch, schema)


def closing(batches: Iterator[pa.RecordBatch]) -> contextlib.AbstractContextManager[Iterator[pa.RecordBatch]]:
    """Returns a context that closes the batches if they come from a generator, which may hold a connection."""
    return contextlib.closing(batches) if isinstance(batches, Generator) else contextlib.nullcontext(batches)


@contextlib.contextmanager
def open_group(copy: Copy, log: Log, progress: Progress, wait: float | None = None) -> Iterator[GroupWork]:
    """Opens a group. Work that writes must give `wait`, the most seconds to wait for the group's lock."""
    storage = storage_at(copy.target)
    lock = contextlib.nullcontext() if wait is None else _locked(storage, copy, log, wait)
    with storage.explained(), lock, ingestion_engine() as engine:
        yield GroupWork(copy, storage, load_state(storage, copy), engine, log, progress)


@contextlib.contextmanager
def _locked(storage: Storage, copy: Copy, log: Log, wait: float) -> Iterator[None]:
    deadline = time.monotonic() + wait
    pause = 0.0
    while True:
        with storage.try_lock(f"{OWN_FOLDER}/lock") as is_held:
            if is_held:
                yield
                return
        if time.monotonic() >= deadline:
            raise AssayError(f"Another run is writing to {copy.target}. Wait for it to end, or cancel it.")
        if not pause:
            log("Waiting for another run of this group to end.")
        pause = min(pause + 0.05, 1.0)
        time.sleep(pause)
