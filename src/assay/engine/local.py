"""The engine that works in this process: Arrow holds the tables, and DuckDB runs the SQL."""

import collections
import contextlib
import itertools
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, Self, TypeVar

import numpy as np
import pyarrow as pa

from assay.engine.connection import connect
from assay.engine.sql import ordering
from assay.engine.storage import StoredTable, TableStorage
from assay.engine.table import (
    BATCH_ROWS,
    Beside,
    Chained,
    Item,
    Kernel,
    Stretch,
    Table,
    in_one_batch,
    placed,
    rebatched,
)
from assay.errors import AssayError
from assay.memory import SMALLEST_MEMORY, default_memory
from assay.shortages import shortage_behind
from assay.values.buffers import as_numpy

if TYPE_CHECKING:
    import duckdb


Result = TypeVar("Result")
Split = Mapping[str, Sequence[str]]
"""Says how a cluster may divide some work. It names the work's large tables, each with its key columns.

The work then runs on one part of those tables at a time, and rows with equal keys are in the same part. So `{"t":
["id"]}` suits `GROUP BY id`, and `{"t": []}` suits a filter, for which any parts will do. Each part sees the whole of
every other table, so those should be small. With `{}`, one machine does all the work.
"""

_MEMORY_PER_THREAD = 100 * 10**6
"""A thread needs room for a block of input, its parsed form and a hash table."""
_MEMORY_SHARE_OF_TABLES = 0.4
_MEMORY_SHARE_OF_DUCKDB = 0.5
_SECONDS_BETWEEN_INTERRUPTS = 0.05
"""DuckDB forgets an interrupt that comes just before a query starts."""
_MOST_COPIED_ROWS = BATCH_ROWS
"""In a join on a cluster, a table of up to this many rows is copied to every task instead of being shuffled."""


def join_split(split: Split, known: Table) -> Split:
    """Splits a look-up of the first table of `split` in `known`. A small `known` is copied, so that no row moves."""
    return split if known.rows > _MOST_COPIED_ROWS else {next(iter(split)): []}


class ReadLimits(Protocol):
    def parts_to_read(self, size: int) -> int:
        """Returns the number of tasks that should share a source of `size` bytes."""


class ClusterAccess(Protocol):
    """What a reader of files needs so that a cluster's tasks, and not this process, read a file."""

    @property
    def limits(self) -> ReadLimits: ...

    def scan(self, schema: pa.Schema, stretches: Sequence[Stretch]) -> Table:
        """Returns a table whose stretches the tasks read anew whenever their columns are needed."""

    def produce(self, parts: int, make: Callable[["Engine", int], tuple[Table, Result]]) -> tuple[Table, list[Result]]:
        """Runs `make(engine, part)` in a task for each part. Returns their tables as one, and their small results."""


class Engine:
    """Stores tables and runs kernels and SQL on them, within a budget of memory.

    Use it in a `with` block. Leaving the block removes whatever was spilled to disk, and explains a lack of memory.

    A cluster's engine has the same methods, and runs the kernels and work that they are given in other processes. So
    these functions must change nothing outside themselves, and must refer to no engine and no large table.
    """

    name = "duckdb"
    _tasks_at_once = 2

    def __init__(self, memory: int | None = None, threads: int | None = None) -> None:
        memory = default_memory() if memory is None else memory
        if memory < SMALLEST_MEMORY:
            raise AssayError(f"--memory must be at least {SMALLEST_MEMORY // 10**6}MB.")
        self.memory = memory
        self.threads = threads or min(pa.cpu_count(), memory // _MEMORY_PER_THREAD)
        self._storage = TableStorage(int(memory * _MEMORY_SHARE_OF_TABLES))
        self._database: duckdb.DuckDBPyConnection | None = None
        self._kernels = _Pool(self.threads)
        self._tasks = _Pool(self._tasks_at_once)
        self._cursors: set[duckdb.DuckDBPyConnection] = set()
        self._connecting = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.close()
        if shortage := shortage_behind(error):
            raise shortage from None

    def close(self) -> None:
        # After an error or a signal, work may still be running. Shutting down and interrupting make it fail soon.
        with contextlib.closing(self._storage):
            self._kernels.shutdown(cancel_futures=True)
            self._tasks.shutdown(wait=False, cancel_futures=True)
            self._interrupt()
            for worker in self._tasks.workers:
                while worker.is_alive():
                    worker.join(_SECONDS_BETWEEN_INTERRUPTS)
                    self._interrupt()
            if self._database:
                self._database.close()

    def _interrupt(self) -> None:
        with self._connecting:
            for cursor in self._cursors:
                cursor.interrupt()

    @property
    def local(self) -> "Engine":
        """The engine whose tables all stay in this process."""
        return self

    @property
    def cluster(self) -> ClusterAccess | None:
        """The cluster that this engine drives, if any."""
        return None

    def scratch_path(self, suffix: str = "") -> Path:
        """Returns an unused path in a private folder, which is removed when the engine closes."""
        return self._storage.new_path(suffix)

    def store(self, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Table:
        """Keeps the batches as a table: in memory while the budget lasts, and on disk after that."""
        return StoredTable(self._storage, schema, batches)

    def load(self, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Table:
        """Stores the rows of a source. Unlike `store`, a cluster takes them over however few they are."""
        return self.store(schema, batches)

    def map(self, kernel: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Applies a kernel to the items on all cores, and yields the results in order. It reads only a little ahead.

        Threads are enough, since Arrow and NumPy release Python's lock.
        """
        return self._kernels.in_order(kernel, items, ahead=2 * self.threads)

    def overlap(self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Works as `map` does, for tasks that use the engine. Two run at once, to fill each other's serial steps."""
        return self._tasks.in_order(task, items, ahead=16)

    def interruptibly(self, task: Callable[[], Result]) -> Result:
        """Runs a query that may take very long. It gets another thread, since no signal reaches one inside DuckDB."""
        return self._tasks.submit(task).result()

    def transform(self, table: Table, schema: pa.Schema, kernel: Kernel) -> Table:
        """Stores what the kernel makes of each batch, in order."""
        transformed, _ = self.tally(table, schema, lambda batch, before: (kernel(batch, before), None))
        return transformed

    def tally(
        self, table: Table, schema: pa.Schema, kernel: Callable[[pa.RecordBatch, int], tuple[pa.RecordBatch, Result]]
    ) -> tuple[Table, list[Result]]:
        """Does `transform` and `gather` in one pass: the kernel returns a new batch and a small result."""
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
        """Yields the kernel's small result for each batch, in order. A cluster may join neighbours by `merge`."""
        return self.map(kernel, table.batches())

    def in_parts(self, work: Callable[..., Table], split: Split, /, **tables: Table) -> Table:
        """Runs `work(engine, **tables)` on each part, and chains the tables that it returns. Here there is one part.

        The work gets a local engine and local tables, whose rows keep their order. If a single table is split, and by
        no key, then the parts are consecutive stretches of it.
        """
        return work(self, **tables)

    def gather_parts(self, work: Callable[..., Result], split: Split, /, **tables: Table) -> list[Result]:
        """Works as `in_parts` does, for work that returns a small result instead of a table."""
        return [work(self, **tables)]

    def along(self, table: Table, work: Callable[..., Table], /, **marks: Table) -> Table:
        """Runs `work(engine, stretch, rows_before, **marks)` on consecutive stretches, and chains the results.

        Each of `marks` has a column `row` that refers to rows of the table, from 1. A stretch gets only the marks of
        its own rows.
        """
        return work(self, table, 0, **marks)

    def rows_at(self, table: Table, marks: Table) -> Table:
        """Returns the rows whose numbers, from 1, are in the column `row` of `marks`. They keep the table's order."""
        return self.along(table, _rows_at, marks=marks.select(["row"]))

    def beside(self, tables: Sequence[Table]) -> Table:
        """Returns the columns of all the tables as one table. The tables must have the same number of rows."""
        return Beside(tables)

    def chain(self, tables: Sequence[Table]) -> Table:
        """Returns the rows of all the tables, one table after the other. The tables must have the same columns."""
        return Chained(tables)

    def sort(self, table: Table, by: Sequence[str], descending: Collection[str] = ()) -> Table:
        """Sorts by the columns, with nulls last. Rows that tie come in no particular order."""
        is_by_integers = all(map(pa.types.is_integer, table.fields(by).types))  # Arrow orders these as DuckDB does
        if is_by_integers and (whole := in_one_batch(table)) is not None:
            keys = [(name, "descending" if name in descending else "ascending") for name in by]
            return self.store(table.schema, rebatched([whole.sort_by(keys)]))
        return self.query(f"FROM t ORDER BY {ordering(by, descending)}", t=table).cast(table.schema)

    def grouped(self, table: Table, key: str) -> Table:
        """Puts the rows of each key together in one batch. Keys are integers, never null, and come in any order."""
        return self.store(table.schema, _in_whole_groups(self.sort(table, [key]).stream(), key))

    def query(self, sql: str, split: Split | None = None, /, **tables: Table | pa.Table) -> Table:
        """Runs DuckDB SQL over the given tables, and nothing else: it reaches no file and no network.

        With `split` it runs as `in_parts` does. Without one, all the tables must be small.
        """
        with self._cursor() as cursor:
            for name, table in tables.items():
                cursor.register(name, table)
            reader = cursor.sql(sql).to_arrow_reader(BATCH_ROWS)
            return self.store(reader.schema, reader)

    def connect(self, setup: str = "") -> "duckdb.DuckDBPyConnection":
        """Opens a new DuckDB database with this engine's threads and a share of its memory."""
        memory = int(self.memory * _MEMORY_SHARE_OF_DUCKDB)
        return connect(threads=self.threads, memory=memory, spill_to=str(self.scratch_path()), setup=setup)

    @contextlib.contextmanager
    def _cursor(self) -> Iterator["duckdb.DuckDBPyConnection"]:
        with self._connecting:
            self._database = self._database or self.connect()
            cursor = self._database.cursor()
            self._cursors.add(cursor)
        with cursor:
            try:
                yield cursor
            except Exception as error:
                # A shortage is explained here, before a caller can take it for a fault in a user's SQL.
                if shortage := shortage_behind(error):
                    raise shortage from None
                raise
            finally:
                with self._connecting:
                    self._cursors.discard(cursor)


def _rows_at(engine: Engine, stretch: Table, before: int, marks: Table) -> Table:
    positions = np.sort(marks.to_arrow()["row"].to_numpy()) - before - 1
    return engine.store(stretch.schema, stretch.take(positions))


def _in_whole_groups(batches: Iterable[pa.RecordBatch], key: str) -> Iterator[pa.RecordBatch]:
    """Cuts batches that are sorted by the key anew, so that no key's rows are in two of them."""
    waiting: list[pa.RecordBatch] = []
    for batch in batches:
        keys = as_numpy(batch[key])
        if last_group := int(keys.searchsorted(keys[-1])):
            yield pa.concat_batches([*waiting, batch[:last_group]])
            waiting = []
        waiting.append(batch[last_group:])
    if waiting:
        yield pa.concat_batches(waiting)


def _enlist(own: threading.local, workers: list[threading.Thread]) -> None:
    own.is_own = True
    workers.append(threading.current_thread())


class _Pool(ThreadPoolExecutor):
    def __init__(self, threads: int) -> None:
        self._thread = threading.local()
        self.workers: list[threading.Thread] = []
        super().__init__(threads, initializer=_enlist, initargs=(self._thread, self.workers))

    def in_order(self, function: Callable[[Item], Result], items: Iterable[Item], *, ahead: int) -> Iterator[Result]:
        rest = iter(items)
        first = list(itertools.islice(rest, 2))
        is_alone, items = len(first) < 2, itertools.chain(iter(first), rest)
        del first
        # One item is not worth a change of thread. If the pool's own threads waited for it, none might be left to work.
        if is_alone or hasattr(self._thread, "is_own"):
            yield from map(function, items)
            return
        running: collections.deque[Future[Result]] = collections.deque()
        try:
            for item in items:
                running.append(self.submit(function, item))
                if len(running) > ahead:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            for future in running:
                future.cancel()
