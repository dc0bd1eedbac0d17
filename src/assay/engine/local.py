"""The engine that works in this process: Arrow holds the tables, and DuckDB runs the SQL."""

import collections
import contextlib
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

import pyarrow as pa

from assay.engine.connecting import connect
from assay.engine.sql import quote_name
from assay.engine.storage import Storage, StoredTable
from assay.engine.table import BATCH_ROWS, Table
from assay.errors import AssayError
from assay.values.buffers import as_numpy

if TYPE_CHECKING:
    import duckdb

Item = TypeVar("Item")
Result = TypeVar("Result")

DEFAULT_MEMORY = 4 * 10**9
SMALLEST_MEMORY = 200 * 10**6
# A thread needs room for a block of input, its parsed form and a hash table.
_MEMORY_PER_THREAD = 100 * 10**6


def parse_size(text: str) -> int:
    """Bytes in a size such as `500MB` or `4GiB`."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *([KMGT])(I?)B?", text.strip().upper())
    if not match:
        raise AssayError(f"--memory takes a size such as 500MB or 4GB, not {text!r}.")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** ("KMGT".index(match[2]) + 1))


class Engine:
    """Use it in a `with` block: leaving removes whatever was spilled to disk."""

    name = "duckdb"

    def __init__(self, memory: int = DEFAULT_MEMORY) -> None:
        if memory < SMALLEST_MEMORY:
            raise AssayError(f"--memory must be at least {SMALLEST_MEMORY // 10**6}MB.")
        self.memory = memory
        self.threads = min(pa.cpu_count(), memory // _MEMORY_PER_THREAD)
        self._storage = Storage(memory * 2 // 5)
        self._database: duckdb.DuckDBPyConnection | None = None
        self._kernels, self._tasks = ThreadPoolExecutor(self.threads), ThreadPoolExecutor(2)
        self._cursors: set[duckdb.DuckDBPyConnection] = set()
        self._connecting = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        # After an error or a signal, work may still be running. Both calls make it fail at its next step.
        self._kernels.shutdown(cancel_futures=True)
        for cursor in list(self._cursors):
            cursor.interrupt()
        self._tasks.shutdown(cancel_futures=True)
        if self._database:
            self._database.close()
        self._storage.close()

    def scratch_path(self, suffix: str = "") -> Path:
        """An unused path in a private folder that goes when the engine does."""
        return self._storage.new_path(suffix)

    def store(self, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Table:
        return StoredTable(self._storage, schema, batches)

    def map(self, kernel: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """`map` on all cores, in order, reading only a little ahead. Arrow and NumPy work without Python's lock.

        A kernel must not call `map` itself: it would wait for the threads that it holds up.
        """
        return _in_order(self._kernels, kernel, items, ahead=2 * self.threads)

    def overlap(self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """`map` for tasks that use the engine. Two run at once, so that each fills the other's serial stretches."""
        return _in_order(self._tasks, task, items, ahead=16)

    def transform(
        self, table: Table, schema: pa.Schema, kernel: Callable[[pa.RecordBatch, int], pa.RecordBatch]
    ) -> Table:
        """Each batch through a pure kernel, in order. The kernel is also told how many rows came before the batch."""
        return self.store(schema, self.map(lambda pair: kernel(*pair), _placed(table.batches())))

    def gather(self, table: Table, kernel: Callable[[pa.RecordBatch], Result]) -> Iterator[Result]:
        """A small result from each batch, in order, for the caller to merge."""
        return self.map(kernel, table.batches())

    def sort(self, table: Table, by: Sequence[str]) -> Table:
        """Ascending, with nulls last. Rows that tie come in no particular order."""
        return self.query(f"FROM t ORDER BY {', '.join(map(quote_name, by))}", t=table).cast(table.schema)

    def grouped(self, table: Table, key: str) -> Table:
        """The rows of each key side by side in one batch. Keys are integers, never null, and in no particular order."""
        return self.store(table.schema, _in_whole_groups(self.sort(table, [key]).batches(), key))

    def query(self, sql: str, split: Mapping[str, Sequence[str]] | None = None, /, **tables: Table | pa.Table) -> Table:
        """Runs DuckDB SQL over the given tables, and nothing else: it reaches no file and no network.

        `split` names the large tables, each with its key columns. It promises that the SQL may run on one part of them
        at a time, where equal keys share a part, and that the answers together are the whole answer, in any order.
        With no key columns, any parts will do. The other tables are small, and each part sees all of them.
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
        import duckdb

        with self._connecting:
            self._database = self._database or self.connect()
            self._cursors.add(cursor := self._database.cursor())
        with cursor:
            try:
                yield cursor
            except duckdb.OutOfMemoryException:
                raise AssayError("The work does not fit in the memory allowed. Raise --memory.") from None
            finally:
                self._cursors.discard(cursor)


def _placed(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[pa.RecordBatch, int]]:
    before = 0
    for batch in batches:
        yield batch, before
        before += len(batch)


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
