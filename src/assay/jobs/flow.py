"""Rows on their way through a job.

A flow knows its columns at once, and reads no row until a step asks for them. Consecutive maps fuse: each batch passes
through all of them in one task. Rows are stored only where a flow forks, or where a step needs all of them.
"""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

import pyarrow as pa

from assay.engine import Table
from assay.errors import AssayError, unknown_name
from assay.jobs.lineage import PLAIN, Lineage, Origin
from assay.profiling.counted import CountedColumn
from assay.profiling.typed import Hints
from assay.sources import Loaded, ReadContext
from assay.sources.model import Stream
from assay.sources.stored import Stored
from assay.values.buffers import Bools, from_numpy

Kernel = Callable[[pa.RecordBatch], pa.RecordBatch]
"""Runs on any thread, once for each batch, and once for an empty batch to learn its columns."""
Producer = Callable[[], Iterable[pa.RecordBatch] | Table]
Test = Callable[[pa.RecordBatch], Bools]
HIDDEN = "\0"
"""Starts the name of a column that passes between two maps of one step. No file has such a name."""
_MOST_NESTED = 30
"""Each flow that is not fused adds to the call stack of its reader."""
_serials = itertools.count()


class RowError(AssayError):
    """Names its step already, and is about the row at this position of a map's batch."""

    def __init__(self, message: object, position: int) -> None:
        super().__init__(message)
        self.position = position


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
        self._serial = next(_serials)
        self._produce, self._inputs = produce, inputs
        self._kernel: Kernel | None = None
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
        order = next((way.day_first for way in ways if way is not PLAIN), None)
        return [dataclasses.replace(way, day_first=order) if way is PLAIN else way for way in ways]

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
            flow = flow._inputs[0]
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
        flow = self.then(kernel(pa.RecordBatch.from_pylist([], self.schema)).schema, self.batches)
        flow._kernel = kernel
        return flow

    def in_order(self, kernel: Callable[[pa.RecordBatch, int], pa.RecordBatch]) -> "Flow":
        """A map that keeps every row, and sees one batch after the other, each with the number of rows before it."""

        def produce() -> Iterator[pa.RecordBatch]:
            for before, batch in _placed(self.batches()):
                yield kernel(batch, before)

        flow = self.then(kernel(pa.RecordBatch.from_pylist([], self.schema), 0).schema, produce)
        flow.keeps_rows = lambda: True
        return flow

    def where(self, key: str, test: Test) -> "Flow":
        """Some of the rows. Callers that give the same key get the same flow, and so share its scan."""
        if key not in self._subsets:
            self._subsets[key] = self.map(lambda batch: batch.filter(from_numpy(test(batch))))
        return self._subsets[key]

    def part(self, test: Test | None) -> "Flow":
        """For work that has stored this flow, and studies some of its rows. None means all."""
        if test is None:
            return self
        return self.then(self.schema, lambda: (rows.filter(from_numpy(test(rows))) for rows in self.table().batches()))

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
            waiting += flow._inputs if flow.readers == 1 else ()
        waiting = [self]
        while waiting:
            flow = waiting.pop()
            waiting += () if flow.is_carried else flow.carries
            flow.is_carried = True

    def batches(self) -> Iterator[pa.RecordBatch]:
        """In order, and never empty. Each reader may go through them once; `table` allows more."""
        while self._preparations:
            self._preparations.pop(0)()
        rows = self.table() if self._is_shared else self._rows()
        return rows.batches() if isinstance(rows, Table) else filter(len, rows)

    def stream(self) -> Stream:
        return Stream(self.schema, self.batches())

    def table(self) -> Table:
        if self._table is None:
            rows = self._rows()
            self._table = rows if isinstance(rows, Table) else self.engine.store(self.schema, rows)
            self._table.counts = {}
        return self._table

    def loaded(self) -> Loaded:
        """As the analyses take it."""
        return dataclasses.replace(self.origin.loaded, table=self.table())

    def counted(self, column: str) -> CountedColumn:
        """Counted once, however many analysers read it."""
        if column not in self._counted:
            self._counted[column] = CountedColumn(self.engine, self.table(), column)
        return self._counted[column]

    @property
    def _is_shared(self) -> bool:
        return self.readers > 1 or self._table is not None or bool(self._preparations)

    def _rows(self) -> Iterable[pa.RecordBatch] | Table:
        self._store_distant_inputs()
        if self._kernel is None:
            return self._produce()
        kernels, source = [self._kernel], self._inputs[0]
        while source._kernel and not source._is_shared:
            kernels.insert(0, source._kernel)
            source = source._inputs[0]

        def fused(placed: tuple[int, pa.RecordBatch]) -> pa.RecordBatch:
            before, rows = placed
            try:
                for kernel in kernels:
                    rows = kernel(rows)
            except RowError as error:
                if len(rows) == len(placed[1]) and not source.first_with_these_rows()._inputs:
                    where = f"row {before + error.position + 1:,} of {source.origin.loaded.name}"
                    error.args = (f"{error} The first is {where}.",)
                raise
            return rows

        return self.engine.map(fused, _placed(source.batches()))

    def _store_distant_inputs(self) -> None:
        """A long job runs a stretch at a time, from its start, and so stays within Python's call stack."""
        unread, waiting = set(), list(self._inputs)
        while waiting:
            if (flow := waiting.pop()) not in unread and flow._table is None:
                unread.add(flow)
                waiting += flow._inputs
        depths: dict[Flow, int] = {}
        for flow in sorted(unread, key=lambda flow: flow._serial):
            depth = max((depths.get(each, 0) for each in flow._inputs), default=0)
            depths[flow] = depth + (flow._kernel is None or flow._is_shared)
            if depths[flow] >= _MOST_NESTED:
                flow.table()
                depths[flow] = 0


def _placed(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[int, pa.RecordBatch]]:
    """Each with the number of rows before it."""
    before = 0
    for batch in batches:
        yield before, batch
        before += len(batch)
