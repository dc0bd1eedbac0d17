"""The engine that works in this process: Arrow holds the tables, and DuckDB runs the SQL."""

import collections
import contextlib
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

import numpy as np
import pyarrow as pa

from assay.engine.composed import Beside, Chained
from assay.engine.connecting import connect
from assay.engine.sql import ordering
from assay.engine.storage import Storage, StoredTable
from assay.engine.table import BATCH_ROWS, Kernel, Table, placed
from assay.errors import AssayError
from assay.memory import SMALLEST_MEMORY, default_memory
from assay.shortages import shortage_behind
from assay.values.buffers import as_numpy

if TYPE_CHECKING:
    import duckdb

    from assay.engine.cluster.engine import ClusterEngine

Item = TypeVar("Item")
Result = TypeVar("Result")
Split = Mapping[str, Sequence[str]]
"""Names the large tables of some work, each with its key columns. It promises that the work may run on one part of
them at a time, where equal keys share a part. With no key columns, any parts will do. Each part sees all of every
other table, so those should be small; and if no table is named, one machine does all the work."""

# A thread needs room for a block of input, its parsed form and a hash table.
_MEMORY_PER_THREAD = 100 * 10**6
_MOST_COPIED_ROWS = BATCH_ROWS


def join_split(split: Split, known: Table) -> Split:
    """For looking up the rows of the split's first table in `known`. If that is small, no row has to move."""
    return split if known.rows > _MOST_COPIED_ROWS else {next(iter(split)): []}


class Engine:
    """Use it in a `with` block: leaving removes whatever was spilled to disk, and explains a lack of memory.

    The methods that take a table work wherever it lies. Their kernels and work may run in another process, so these
    change nothing outside themselves, and hold on to no engine and no large table.
    """

    name = "duckdb"

    def __init__(self, memory: int | None = None, threads: int | None = None) -> None:
        memory = default_memory() if memory is None else memory
        if memory < SMALLEST_MEMORY:
            raise AssayError(f"--memory must be at least {SMALLEST_MEMORY // 10**6}MB.")
        self.memory = memory
        self.threads = threads or min(pa.cpu_count(), memory // _MEMORY_PER_THREAD)
        self._storage = Storage(memory * 2 // 5)
        self._database: duckdb.DuckDBPyConnection | None = None
        self._kernels, self._tasks = ThreadPoolExecutor(self.threads), ThreadPoolExecutor(2)
        self._cursors: set[duckdb.DuckDBPyConnection] = set()
        self._connecting = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.close()
        if shortage := shortage_behind(error):
            raise shortage from None

    def close(self) -> None:
        # After an error or a signal, work may still be running. Both calls make it fail at its next step.
        with contextlib.closing(self._storage):
            self._kernels.shutdown(cancel_futures=True)
            for cursor in list(self._cursors):
                cursor.interrupt()
            self._tasks.shutdown(cancel_futures=True)
            if self._database:
                self._database.close()

    @property
    def local(self) -> "Engine":
        """The engine whose tables all stay in this process."""
        return self

    @property
    def cluster(self) -> "ClusterEngine | None":
        """For the readers of files, which a cluster's tasks read themselves."""
        return None

    def scratch_path(self, suffix: str = "") -> Path:
        """An unused path in a private folder that goes when the engine does."""
        return self._storage.new_path(suffix)

    def store(self, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Table:
        return StoredTable(self._storage, schema, batches)

    def load(self, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Table:
        """`store` for the rows of a source, which a cluster takes over however few they are."""
        return self.store(schema, batches)

    def map(self, kernel: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """`map` on all cores, in order, reading only a little ahead. Arrow and NumPy work without Python's lock.

        A kernel must not call `map` itself: it would wait for the threads that it holds up.
        """
        return _in_order(self._kernels, kernel, items, ahead=2 * self.threads)

    def overlap(self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """`map` for tasks that use the engine. Two run at once, so that each fills the other's serial stretches."""
        return _in_order(self._tasks, task, items, ahead=16)

    def transform(self, table: Table, schema: pa.Schema, kernel: Kernel) -> Table:
        """Each batch through a pure kernel, in order. The kernel is also told how many rows came before the batch."""
        return self.tally(table, schema, lambda batch, before: (kernel(batch, before), None))[0]

    def tally(
        self, table: Table, schema: pa.Schema, kernel: Callable[[pa.RecordBatch, int], tuple[pa.RecordBatch, Result]]
    ) -> tuple[Table, list[Result]]:
        """`transform` and `gather` in one pass."""
        results = []

        def batches() -> Iterator[pa.RecordBatch]:
            for batch, result in self.map(lambda pair: kernel(*pair), placed(table.batches())):
                results.append(result)
                yield batch

        return self.store(schema, batches()), results

    def gather(
        self,
        table: Table,
        kernel: Callable[[pa.RecordBatch], Result],
        merge: Callable[[list[Result]], Result] | None = None,
    ) -> Iterator[Result]:
        """A small result from each batch, in order, for the caller to merge. `merge` may join neighbours on the way."""
        return self.map(kernel, table.batches())

    def in_parts(self, work: Callable[..., Table], split: Split, /, **tables: Table) -> Table:
        """The tables that `work(engine, **tables)` makes of each part, one after the other. Here there is one part.

        The work gets a local engine and local tables, whose rows keep their order. If a single table is split, and by
        no key, then the parts are stretches of it, in order.
        """
        return work(self, **tables)

    def gather_parts(self, work: Callable[..., Result], split: Split, /, **tables: Table) -> list[Result]:
        """`in_parts` for a small result from each part."""
        return [work(self, **tables)]

    def along(self, table: Table, work: Callable[..., Table], /, **marks: Table) -> Table:
        """The tables that `work(engine, stretch, before, **marks)` makes of each stretch of the table, in order.

        The column `row` of each of the marks names rows of the table, from 1. A stretch gets the marks of its own rows.
        """
        return work(self, table, 0, **marks)

    def rows_at(self, table: Table, marks: Table) -> Table:
        """The rows that the column `row` names, from 1, in the table's order."""
        return self.along(table, _rows_at, marks=marks.select(["row"]))

    def beside(self, tables: Sequence[Table]) -> Table:
        """Tables of one length, side by side."""
        return Beside(tables)

    def chain(self, tables: Sequence[Table]) -> Table:
        """Tables with the same columns, one after the other."""
        return Chained(tables)

    def sort(self, table: Table, by: Sequence[str], descending: Collection[str] = ()) -> Table:
        """Ascending unless named, and with nulls last. Rows that tie come in no particular order."""
        return self.query(f"FROM t ORDER BY {ordering(by, descending)}", t=table).cast(table.schema)

    def grouped(self, table: Table, key: str) -> Table:
        """The rows of each key side by side in one batch. Keys are integers, never null, and in no particular order."""
        return self.store(table.schema, _in_whole_groups(self.sort(table, [key]).stream(), key))

    def query(self, sql: str, split: Split | None = None, /, **tables: Table | pa.Table) -> Table:
        """Runs DuckDB SQL over the given tables, and nothing else: it reaches no file and no network.

        With `split` it runs as `in_parts` does. Without, all the tables are small.
        """
        with self._cursor() as cursor:
            for name, table in tables.items():
                cursor.register(name, table)
            reader = cursor.sql(sql).to_arrow_reader(BATCH_ROWS)
            return self.store(reader.schema, reader)

    def connect(self, setup: str = "") -> "duckdb.DuckDBPyConnection":
        """A new database with this engine's share of the machine."""
        return connect(threads=self.threads, memory=self.memory // 2, spill_to=str(self.scratch_path()), setup=setup)

    @contextlib.contextmanager
    def _cursor(self) -> Iterator["duckdb.DuckDBPyConnection"]:
        with self._connecting:
            self._database = self._database or self.connect()
            self._cursors.add(cursor := self._database.cursor())
        with cursor:
            try:
                yield cursor
            except Exception as error:
                if shortage := shortage_behind(error):  # now, or it would be taken for a fault in a user's SQL
                    raise shortage from None
                raise
            finally:
                self._cursors.discard(cursor)


def _rows_at(engine: Engine, stretch: Table, before: int, marks: Table) -> Table:
    return engine.store(stretch.schema, stretch.take(np.sort(marks.to_arrow()[0].to_numpy()) - before - 1))


def _in_whole_groups(batches: Iterable[pa.RecordBatch], key: str) -> Iterator[pa.RecordBatch]:
    """The batches are sorted by the key."""
    waiting: list[pa.RecordBatch] = []
    for batch in batches:
        keys = as_numpy(batch[key])
        if last := int(keys.searchsorted(keys[-1])):
            yield pa.concat_batches([*waiting, batch[:last]])
            waiting = []
        waiting.append(batch[last:])
    if waiting:
        yield pa.concat_batches(waiting)


def _in_order(
    pool: ThreadPoolExecutor, function: Callable[[Item], Result], items: Iterable[Item], *, ahead: int
) -> Iterator[Result]:
    running: collections.deque[Future[Result]] = collections.deque()
    try:
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()
