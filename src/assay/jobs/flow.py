"""Rows on their way through a job.

A flow knows its columns at once, and reads no row until a step asks for them. Consecutive maps fuse: each batch passes
through all of them in one task. Rows are stored only where a flow forks, or where a step needs all of them.
"""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np
import pyarrow as pa

from assay.engine import Table, count_ahead
from assay.errors import AssayError, unknown_name
from assay.jobs.fusing import Count, Kernel, Map, Rows, Test, counted_off, fused, stored, streamed
from assay.jobs.lineage import PLAIN, Lineage, Origin
from assay.profiling.counted import CountedColumn
from assay.profiling.typed import Hints
from assay.sources import Loaded, ReadContext
from assay.sources.stored import Stored
from assay.values.buffers import from_numpy

Key = TypeVar("Key")
Producer = Callable[[], Rows]
"""What gives a table leaves the rows where they lie. Batches pass through this process."""
ROW = pa.schema([("row", pa.int64())])
HIDDEN = "\0"
"""Starts the name of a column that passes between two maps of one step. No file has such a name."""
_MOST_NESTED = 30
"""Each flow that is not fused adds to the call stack of its reader."""
_serials = itertools.count()


class Flow:
    def __init__(
        self, context: ReadContext, origin: Origin, schema: pa.Schema, produce: Producer, inputs: Sequence["Flow"]
    ) -> None:
        self.context, self.engine, self.schema = context, context.engine, schema
        self.origin = origin
        """The read step that the rows came from. Single columns may have come from others."""
        self.lineage: dict[str, Lineage] = {
            field.name: inputs[0].lineage.get(field.name) or Lineage() if inputs else origin.lineage(field)
            for field in schema
        }
        """A column has that of its namesake in the input, unless the step that makes the flow knows better."""
        self.readers = 0
        self.named: list[str] = []
        """The columns that steps have asked for, in turn."""
        self.carries = inputs[:1]
        """The inputs whose rows it passes on. It only consults the others."""
        self.is_carried = False
        """Whether its rows go on to be written or analysed."""
        self.was_rejected: bool = bool(inputs) and inputs[0].was_rejected
        self.keeps_rows: Callable[[], bool] = lambda: False
        """Whether it has one row for each of its input's, in their order."""
        self.input_rows: Callable[[], Table] | None = None
        """Where it only drops or reorders rows: the `row` of each in its input, which must be stored."""
        self.on_demand: Callable[[], None] = lambda: None
        self.to_count: list[str] = []
        """Columns that steps will count. A cluster counts them all in one pass."""
        self.inputs = inputs
        self._serial, self._produce = next(_serials), produce
        self._map: Map | None = None
        self._watchers: list[Map] = []
        self._table: Table | None = None
        self._preparations: list[Callable[[], None]] = []
        self._subsets: dict[str, Flow] = {}
        self._counted: dict[str, CountedColumn] = {}

    @property
    def names(self) -> list[str]:
        return list(self.schema.names)

    def find(self, name: str) -> str | None:
        """A column's own spelling. Letter case does not tell columns apart."""
        return next((own for own in self.names if own.casefold() == name.casefold()), None)

    def column(self, name: str) -> str:
        if (found := self.find(name)) is None:
            if "," in name and all(self.find(part.strip()) for part in name.split(",")):
                raise AssayError(f"There is no column {name!r}. Write several as a list: [{name}].")
            raise unknown_name("column", name, (own for own in self.names if not own.startswith(HIDDEN)))
        self.named.append(found)
        return found

    def columns(self, names: Sequence[str] | None) -> list[str]:
        """None means all."""
        return self.names if names is None else [self.column(name) for name in names]

    def ways(self, column: str) -> list[Hints]:
        """How the column may write numbers and dates. There are several if its cells come from several places."""
        notations = self.lineage[column].notations or [self.origin.notation]
        ways = list({id(way): way for notation in notations for way in notation.ways}.values())
        # Plain dates read the same in either order.
        dates = next((way for way in ways if way is not PLAIN), PLAIN)
        plain = dataclasses.replace(PLAIN, day_first=dates.day_first, latest_year=dates.latest_year)
        return [plain if way is PLAIN else way for way in ways]

    def made_of(self, columns: Iterable[str]) -> Lineage:
        """That of a new column."""
        merged = Lineage.merged(self.lineage[name].leaving(name) for name in columns)
        return dataclasses.replace(merged, stored=Stored())

    def renamed(self, columns: Sequence[str], names: Sequence[str]) -> dict[str, Lineage]:
        pairs = zip(columns, names, strict=True)
        return {new: self.lineage[old] if old == new else self.lineage[old].leaving(old) for old, new in pairs}

    def first_with_these_rows(self) -> "Flow":
        flow = self
        while flow.keeps_rows():
            flow = flow.inputs[0]
        return flow

    def select(self, columns: Sequence[str], names: Sequence[str]) -> "Flow":
        flow = self.map_columns(lambda batch: batch.select(columns).rename_columns(names))
        flow.lineage = self.renamed(columns, names)
        return flow

    def map_columns(self, kernel: Kernel) -> "Flow":
        """A map that keeps every row."""
        flow = self.map(kernel)
        flow.keeps_rows = lambda: True
        return flow

    def map(self, kernel: Kernel) -> "Flow":
        flow = self.then(kernel(self.no_rows()).schema, self.rows)
        flow._map = Map(kernel)
        return flow

    def no_rows(self) -> pa.RecordBatch:
        return pa.RecordBatch.from_pylist([], self.schema)

    def counting(self, count: Count) -> Counter[str]:
        """For a map: the sum of what `count` tells of each batch and its result. It grows as the rows pass."""
        assert self._map
        self._map.count = count
        return self._map.counted

    def watching(self, count: Callable[[pa.RecordBatch], Mapping[Key, int]]) -> Counter[Key]:
        """For any flow: the sum of what `count` tells of each batch that leaves it. It grows as the rows pass."""
        self._watchers.append(watcher := Map(lambda batch: batch, lambda batch, _: count(batch)))
        return watcher.counted

    def in_order(self, kernel: Callable[[pa.RecordBatch, int], pa.RecordBatch], test: Test | None = None) -> "Flow":
        """A map that keeps every row, and is told how many rows come before each batch: all, or those that pass."""
        schema = kernel(self.no_rows(), 0).schema
        flow = self.then(schema, lambda: counted_off(self.engine, self.rows(), schema, kernel, test))
        flow.keeps_rows = lambda: True
        return flow

    def filter(self, test: Test, columns: Sequence[str] | None = None) -> "Flow":
        kept = self.names if columns is None else columns
        flow = self.map(lambda batch: batch.select(kept).filter(from_numpy(test(batch))))
        flow.input_rows = lambda: self.row_numbers(test)
        return flow

    def where(self, key: str, test: Test) -> "Flow":
        """A filter that callers with the same key share, and so its scan."""
        if key not in self._subsets:
            self._subsets[key] = self.filter(test)
        return self._subsets[key]

    def part(self, test: Test | None) -> "Flow":
        """For work that stores this flow, and studies some of its rows. None means all."""
        return self if test is None else self.then(self.schema, self.table).filter(test)

    def row_numbers(self, test: Test) -> Table:
        """The column `row`, for the rows that pass."""

        def passing(batch: pa.RecordBatch, before: int) -> pa.RecordBatch:
            return pa.record_batch([from_numpy(np.flatnonzero(test(batch)) + before + 1)], ROW)

        return self.engine.transform(self.table(), ROW, passing)

    def then(self, schema: pa.Schema, produce: Producer, *others: "Flow") -> "Flow":
        """For work that is no map. `produce` may read this flow and the others, and is called at most once."""
        return Flow(self.context, self.origin, schema, produce, [self, *others])

    def before_rows(self, prepare: Callable[[], None]) -> None:
        """For a map that must see the whole table first. `prepare` runs before any row leaves this flow."""
        self._preparations.append(prepare)

    def demand(self) -> None:
        """Notes one more reader. Every reader does so before the first row moves."""
        waiting = [self]
        while waiting:
            flow = waiting.pop()
            flow.readers += 1
            flow.on_demand()
            waiting += flow.inputs if flow.readers == 1 else ()
        waiting = [self]
        while waiting:
            flow = waiting.pop()
            waiting += () if flow.is_carried else flow.carries
            flow.is_carried = True

    def rows(self) -> Rows:
        """In order. Each reader may go through them once; `table` allows more."""
        while self._preparations:
            self._preparations.pop(0)()
        return self.table() if self._is_shared else self._rows()

    def batches(self) -> Iterator[pa.RecordBatch]:
        """`rows`, for those that must pass through this process, as on their way into one file."""
        return streamed(self.rows())

    def table(self) -> Table:
        if self._table is None:
            self._table = stored(self.engine, self.schema, self._rows())
            self._table.counts = self._table.counts or {}
        return self._table

    def loaded(self) -> Loaded:
        """As the analyses take it."""
        return dataclasses.replace(self.origin.loaded, table=self.table())

    def counted(self, column: str) -> CountedColumn:
        """Counted once, however many analysers read it."""
        if column not in self._counted:
            count_ahead(self.table(), [*self.to_count, column])
            self._counted[column] = CountedColumn(self.engine, self.table(), column)
        return self._counted[column]

    @property
    def _is_shared(self) -> bool:
        return self.readers > 1 or self._table is not None or bool(self._preparations)

    def _rows(self) -> Rows:
        self._store_distant_inputs()
        if self._map is None:
            rows = self._produce()
            return fused(self.engine, rows, self._watchers, self.schema, None) if self._watchers else rows
        maps, source = [self._map, *self._watchers], self.inputs[0]
        while source._map and not source._is_shared:
            maps = [source._map, *source._watchers, *maps]
            source = source.inputs[0]
        name = None if source.first_with_these_rows().inputs else source.origin.loaded.name
        return fused(self.engine, source.rows(), maps, self.schema, name)

    def _store_distant_inputs(self) -> None:
        """A long job runs a stretch at a time, from its start, and so stays within Python's call stack."""
        unread, waiting = set(), list(self.inputs)
        while waiting:
            if (flow := waiting.pop()) not in unread and flow._table is None:
                unread.add(flow)
                waiting += flow.inputs
        depths: dict[Flow, int] = {}
        for flow in sorted(unread, key=lambda flow: flow._serial):
            depth = max((depths.get(each, 0) for each in flow.inputs), default=0)
            depths[flow] = depth + (flow._map is None or flow._is_shared)
            if depths[flow] >= _MOST_NESTED:
                flow.table()
                depths[flow] = 0
