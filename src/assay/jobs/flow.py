"""A flow is the rows on their way from one step to the next.

A flow knows its columns at once, and reads no row until a step asks for them. A map is a flow that is computed a batch
at a time, by a kernel. Consecutive maps are fused: each batch passes through all of them in one task. Rows are stored
only where a flow forks, or where a step needs all of them.
"""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa

from assay.engine import Table, count_ahead
from assay.errors import AssayError, unknown_name
from assay.jobs.kernels import Count, Kernel, Key, Map, Rows, Test, counted_off, fused, stored, streamed
from assay.jobs.lineage import PLAIN, Lineage, Origin
from assay.profiling.counted import CountedColumn
from assay.profiling.typed import Hints
from assay.sources import Loaded, ReadContext
from assay.sources.stored import Stored
from assay.values.buffers import from_numpy

Producer = Callable[[], Rows]
"""Returns a flow's rows: as a table, which may stay on a cluster, or as batches that pass through this process."""
ROW = pa.schema([("row", pa.int64())])
HIDDEN = "\0"
"""The prefix of a working column, which passes between two maps of one step. No file has such a column name."""
_MOST_NESTED = 30
"""Each flow that is not fused deepens its reader's call stack, so the rows are stored after this many."""
_serials = itertools.count()


class Flow:
    """A lazy table. Steps make new flows from their input with `map`, `filter`, `select` and `then`."""

    def __init__(
        self, context: ReadContext, origin: Origin, schema: pa.Schema, produce: Producer, inputs: Sequence["Flow"]
    ) -> None:
        self.context = context
        self.engine = context.engine
        self.schema = schema
        self.inputs = inputs
        self.origin = origin
        """The read step that the rows came from. Single columns may have come from others."""
        self.lineage: dict[str, Lineage]
        """Each column starts with the lineage of the input's column of that name. A step may replace it."""
        if inputs:
            self.lineage = {name: inputs[0].lineage.get(name) or Lineage() for name in schema.names}
        else:
            self.lineage = {field.name: origin.lineage(field) for field in schema}
        self.named: list[str] = []
        """The columns that steps have looked up, in order. It tells what a transform's new columns are made from."""
        self.to_count: list[str] = []
        """The columns whose values steps will count. A cluster counts them all in one pass."""
        self.is_whole_table = False
        """Whether it holds all the rows and columns that were read, unchanged. They may be sorted or numbered."""
        self.readers = 0
        self.on_demand: Callable[[], None] = lambda: None
        """Is called whenever the flow gains a reader."""

        # These let a run count each read or rejected row once: see `records`.
        self.carries = inputs[:1]
        """The inputs whose rows it passes on. It only consults the others, as a look-up does."""
        self.is_carried = False
        """Whether its rows go on to be written or analysed."""
        self.was_rejected: bool = bool(inputs) and inputs[0].was_rejected
        self.keeps_rows: Callable[[], bool] = lambda: False
        """Tells whether it has exactly one row for each row of its input, in the same order."""
        self.input_rows: Callable[[], Table] | None = None
        """If it only drops or reorders rows, this returns each row's number in the input, which must be stored."""

        self._serial = next(_serials)
        self._produce = produce
        self._map: Map | None = None
        self._watchers: list[Map] = []
        self._table: Table | None = None
        self._preparations: list[Callable[[], None]] = []
        self._subsets: dict[str, Flow] = {}
        self._counted: dict[str, CountedColumn] = {}

    @property
    def names(self) -> list[str]:
        return list(self.schema.names)

    def type_of(self, column: str) -> pa.DataType:
        return self.schema.field(column).type

    def find(self, name: str) -> str | None:
        """Returns the name of the column that matches in any letter case, as the flow spells it, or None."""
        return next((own for own in self.names if own.casefold() == name.casefold()), None)

    def column(self, name: str) -> str:
        """Like `find`, but a missing column is an error that suggests the nearest name."""
        if (found := self.find(name)) is None:
            if "," in name and all(self.find(part.strip()) for part in name.split(",")):
                raise AssayError(f"There is no column {name!r}. Write several as a list: [{name}].")
            raise unknown_name("column", name, (own for own in self.names if not own.startswith(HIDDEN)))
        self.named.append(found)
        return found

    def columns(self, names: Sequence[str] | None) -> list[str]:
        """Looks up several columns. None stands for all of them."""
        return self.names if names is None else [self.column(name) for name in names]

    def ways(self, column: str) -> list[Hints]:
        """Returns the ways in which the column may write numbers and dates: one for each source of its cells."""
        notations = self.lineage[column].notations or [self.origin.notation]
        ways = list({id(way): way for notation in notations for way in notation.ways}.values())
        # ISO dates read the same in any order of day and month, so plain text may agree with the other cells.
        dates = next((way for way in ways if way is not PLAIN), PLAIN)
        plain = dataclasses.replace(PLAIN, day_first=dates.day_first, latest_year=dates.latest_year)
        return [plain if way is PLAIN else way for way in ways]

    def made_of(self, columns: Iterable[str]) -> Lineage:
        merged = Lineage.merged(self.lineage[name].leaving(name) for name in columns)
        return dataclasses.replace(merged, stored=Stored())

    def renamed(self, columns: Sequence[str], names: Sequence[str]) -> dict[str, Lineage]:
        pairs = zip(columns, names, strict=True)
        return {new: self.lineage[old] if old == new else self.lineage[old].leaving(old) for old, new in pairs}

    def select(self, columns: Sequence[str], names: Sequence[str]) -> "Flow":
        flow = self.map_columns(lambda batch: batch.select(columns).rename_columns(names))
        flow.lineage = self.renamed(columns, names)
        return flow

    def drop(self, columns: Sequence[str]) -> "Flow":
        return self.map_columns(lambda batch: batch.drop_columns(columns))

    def map_columns(self, kernel: Kernel) -> "Flow":
        """Like `map`, for a kernel that keeps every row in its place."""
        flow = self.map(kernel)
        flow.keeps_rows = lambda: True
        return flow

    def map(self, kernel: Kernel) -> "Flow":
        """Returns the flow that the kernel makes of each batch. Its columns are learnt from an empty batch."""
        flow = self.then(kernel(self.no_rows()).schema, self.rows)
        flow._map = Map(kernel)
        return flow

    def no_rows(self) -> pa.RecordBatch:
        return pa.RecordBatch.from_pylist([], self.schema)

    def counting(self, count: Count[Key]) -> Counter[Key]:
        """Returns running totals of what `count` finds in each batch before and after this map's kernel."""
        assert self._map
        self._map.count = count
        return self._map.counted

    def watching(self, count: Callable[[pa.RecordBatch], Mapping[Key, int]]) -> Counter[Key]:
        """Returns running totals of what `count` finds in each batch that leaves this flow, which need be no map."""
        watcher = Map(lambda batch: batch, lambda batch, _: count(batch))
        self._watchers.append(watcher)
        return watcher.counted

    def in_order(self, kernel: Callable[[pa.RecordBatch, int], pa.RecordBatch], test: Test | None = None) -> "Flow":
        """Like `map_columns`, but the kernel is also told how many earlier rows there are, or how many pass `test`."""
        schema = kernel(self.no_rows(), 0).schema
        return self.then_same_rows(schema, lambda: counted_off(self.engine, self.rows(), schema, kernel, test))

    def filter(self, test: Test, columns: Sequence[str] | None = None) -> "Flow":
        kept = self.names if columns is None else columns
        flow = self.map(lambda batch: batch.select(kept).filter(from_numpy(test(batch))))
        flow.input_rows = lambda: self.row_numbers(test)
        return flow

    def where(self, key: str, test: Test) -> "Flow":
        """Like `filter`, but callers with the same key get the same flow, and so share one scan."""
        if key not in self._subsets:
            self._subsets[key] = self.filter(test)
        return self._subsets[key]

    def part(self, test: Test | None) -> "Flow":
        """Returns the rows that pass the test, read from the stored table so that they can still flow on later."""
        return self if test is None else self.then(self.schema, self.table).filter(test)

    def row_numbers(self, test: Test) -> Table:
        """Returns a table with one column, `row`: the numbers, from 1, of the rows that pass the test."""

        def passing(batch: pa.RecordBatch, before: int) -> pa.RecordBatch:
            return pa.record_batch([from_numpy(np.flatnonzero(test(batch)) + before + 1)], ROW)

        return self.engine.transform(self.table(), ROW, passing)

    def then(self, schema: pa.Schema, produce: Producer, *others: "Flow") -> "Flow":
        """Returns a flow for work that is no map. `produce` may read this flow and `others`, and runs at most once."""
        return Flow(self.context, self.origin, schema, produce, [self, *others])

    def then_same_rows(self, schema: pa.Schema, produce: Producer, *others: "Flow") -> "Flow":
        """Like `then`, for work that keeps every row in its place."""
        flow = self.then(schema, produce, *others)
        flow.keeps_rows = lambda: True
        return flow

    def before_rows(self, prepare: Callable[[], None]) -> None:
        """Stores this flow and calls `prepare` before any row leaves it, for a map that must see all rows first."""
        self._preparations.append(prepare)

    def demand(self) -> None:
        """Registers one more reader. All readers register before any row moves, so a flow knows whether it forks."""
        waiting = [self]
        while waiting:
            flow = waiting.pop()
            flow.readers += 1
            flow.on_demand()
            if flow.readers == 1:
                waiting += flow.inputs
        waiting = [self]
        while waiting:
            flow = waiting.pop()
            if not flow.is_carried:
                flow.is_carried = True
                waiting += flow.carries

    def rows(self) -> Rows:
        """Returns the rows in order. A reader may go through them only once; `table` allows more passes."""
        while self._preparations:
            self._preparations.pop(0)()
        return self.table() if self._is_shared else self._rows()

    def batches(self) -> Iterator[pa.RecordBatch]:
        """Brings the rows through this process, even from a cluster, as is needed to write them to one file."""
        return streamed(self.rows())

    def table(self) -> Table:
        """Stores the rows, in memory and then on disk, and returns that table."""
        if self._table is None:
            self._table = stored(self.engine, self.schema, self._rows())
            self._table.counts = self._table.counts or {}
        return self._table

    def loaded(self) -> Loaded:
        """Returns the stored rows with the description of their source, as profiling and checking take them."""
        return dataclasses.replace(self.origin.loaded, table=self.table())

    def counted(self, column: str) -> CountedColumn:
        """Returns a column's distinct values and their counts, which are computed once for all analysers."""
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
        maps = [self._map, *self._watchers]
        source = self.inputs[0]
        while source._map and not source._is_shared:
            maps = [source._map, *source._watchers, *maps]
            source = source.inputs[0]
        name = source.origin.loaded.name if source._has_rows_of_source() else None
        return fused(self.engine, source.rows(), maps, self.schema, name)

    def _has_rows_of_source(self) -> bool:
        """Tells whether no row was dropped, added or moved since it was read, so that an error can give its number."""
        flow = self
        while flow.keeps_rows():
            flow = flow.inputs[0]
        return not flow.inputs

    def _store_distant_inputs(self) -> None:
        """Runs a long job a stretch at a time, from its start, so that it stays within Python's call stack."""
        unread = set()
        waiting = list(self.inputs)
        while waiting:
            flow = waiting.pop()
            if flow not in unread and flow._table is None:
                unread.add(flow)
                waiting += flow.inputs
        depths: dict[Flow, int] = {}
        for flow in sorted(unread, key=lambda flow: flow._serial):
            depth = max((depths.get(each, 0) for each in flow.inputs), default=0)
            is_fused = flow._map is not None and not flow._is_shared
            depths[flow] = depth if is_fused else depth + 1
            if depths[flow] >= _MOST_NESTED:
                flow.table()
                depths[flow] = 0
