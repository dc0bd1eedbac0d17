"""Rows on their way through a job.

A flow knows its columns at once, and reads no row until a step asks for them. Consecutive maps fuse: each batch passes
through all of them in one task. Rows are stored only where a flow forks, or where a step needs all of them.
"""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import pyarrow as pa

from assay.engine import Table
from assay.errors import AssayError, unknown_name
from assay.profiling.counted import CountedColumn
from assay.sources import Loaded, ReadContext
from assay.sources.model import Stream
from assay.sources.stored import Stored, renamed
from assay.values.buffers import Bools, from_numpy

Kernel = Callable[[pa.RecordBatch], pa.RecordBatch]
"""Runs on any thread, once for each batch, and once for an empty batch to learn its columns."""
Producer = Callable[[], Iterable[pa.RecordBatch] | Table]


class Flow:
    def __init__(
        self, context: ReadContext, origin: Loaded, schema: pa.Schema, produce: Producer, inputs: Sequence["Flow"]
    ) -> None:
        self.context, self.engine, self.schema = context, context.engine, schema
        self.origin = origin
        """The source that the rows came from, which knows how its numbers and dates are written."""
        self.stored: Mapping[str, Stored] = inputs[0].stored if inputs else origin.log.stored
        """The form that each column had in its source, by its name here."""
        self.readers = 0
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
            raise unknown_name("column", name, self.names)
        return found

    def columns(self, names: Sequence[str] | None) -> list[str]:
        """None means all."""
        return self.names if names is None else [self.column(name) for name in names]

    def stored_as(self, columns: Sequence[str], names: Sequence[str]) -> dict[str, Stored]:
        """The forms of some columns, under names that may be new."""
        kept = (old for old, new in zip(columns, names, strict=True) if old == new and old in self.stored)
        return renamed(self.stored, columns, names) | {name: self.stored[name] for name in kept}

    def select(self, columns: Sequence[str], names: Sequence[str]) -> "Flow":
        flow = self.map(lambda batch: batch.select(columns).rename_columns(names))
        flow.stored = self.stored_as(columns, names)
        return flow

    def map(self, kernel: Kernel) -> "Flow":
        flow = self.then(kernel(pa.RecordBatch.from_pylist([], self.schema)).schema, self.batches)
        flow._kernel = kernel
        return flow

    def in_order(self, kernel: Callable[[pa.RecordBatch, int], pa.RecordBatch]) -> "Flow":
        """A map that sees one batch after the other, each with the number of rows before it."""

        def produce() -> Iterator[pa.RecordBatch]:
            before = 0
            for batch in self.batches():
                yield kernel(batch, before)
                before += len(batch)

        return self.then(kernel(pa.RecordBatch.from_pylist([], self.schema), 0).schema, produce)

    def where(self, key: str, test: Callable[[pa.RecordBatch], Bools]) -> "Flow":
        """Some of the rows. Callers that give the same key get the same flow, and so share its scan."""
        if key not in self._subsets:
            self._subsets[key] = self.map(lambda batch: batch.filter(from_numpy(test(batch))))
        return self._subsets[key]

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
        return dataclasses.replace(self.origin, table=self.table())

    def counted(self, column: str) -> CountedColumn:
        """Counted once, however many analysers read it."""
        if column not in self._counted:
            self._counted[column] = CountedColumn(self.engine, self.table(), column)
        return self._counted[column]

    @property
    def _is_shared(self) -> bool:
        return self.readers > 1 or self._table is not None or bool(self._preparations)

    def _rows(self) -> Iterable[pa.RecordBatch] | Table:
        if self._kernel is None:
            return self._produce()
        kernels, source = [self._kernel], self._inputs[0]
        while source._kernel and not source._is_shared:
            kernels.insert(0, source._kernel)
            source = source._inputs[0]
        return self.engine.map(
            lambda batch: functools.reduce(lambda rows, kernel: kernel(rows), kernels, batch), source.batches()
        )
