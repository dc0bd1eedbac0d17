"""Each operation of the engine as a job, whose tasks call the same operation of the local engine."""

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa

from assay.engine.cluster import routes
from assay.engine.cluster.backend import Backend
from assay.engine.cluster.jobs import Jobs, Stage
from assay.engine.cluster.limits import SMALL_BYTES, SMALL_ROWS, Limits
from assay.engine.cluster.packing import pack, unpack
from assay.engine.cluster.scans import Scanned, Stretch, in_equal_parts
from assay.engine.cluster.spread import Plan, Spread, side_by_side
from assay.engine.cluster.tasks import Held, Sent
from assay.engine.local import Engine, Result, Split
from assay.engine.table import Table, size_of

_SAMPLES_PER_PART = 64
_JOBS_AT_ONCE = 6
"""While one is being planned or is ending, the others keep the cluster busy."""


class ClusterEngine(Engine):
    """Work on tables that are all small stays on the driver."""

    name = "spark"

    def __init__(self, backend: Backend, memory: int | None = None, limits: Limits | None = None) -> None:
        super().__init__(memory)
        self._local, self._backend = Engine(memory), backend
        self.limits = limits or Limits(backend)
        self.jobs = Jobs(self, backend)
        self._tasks = ThreadPoolExecutor(_JOBS_AT_ONCE)

    def close(self) -> None:
        try:
            self._backend.close()  # first, since threads may be waiting for jobs
        finally:
            self._local.close()
            super().close()

    @property
    def local(self) -> Engine:
        return self._local

    @property
    def cluster(self) -> "ClusterEngine":
        return self

    def scan(self, schema: pa.Schema, stretches: Sequence[Stretch]) -> Table:
        if not (stretches := [each for each in stretches if each.rows]):
            return self._local.store(schema, [])
        parts = in_equal_parts(stretches, self.limits.parts_to_read(sum(each.size for each in stretches)))
        packed = list(map(pack, parts))  # so that a task unpacks only its own

        def plan(names: list[str]) -> Plan:
            return Plan({}, lambda inbox: Scanned(schema, unpack(packed[inbox.part])).select(names))

        return Spread(self, schema, [sum(each.rows for each in part) for part in parts], plan)

    def produce(self, parts: int, make: Callable[[Engine, int], tuple[Table, Result]]) -> tuple[Table, list[Result]]:
        """A table of which each task makes one part, and a note from each."""

        def work(local: Engine, part: int, _: list[Table]) -> tuple[list[Table], Result]:
            table, note = make(local, part)
            return [table], note

        (table,), notes = self.jobs.run(
            Stage(self._backend.start(range(parts)), parts, lambda _: []), work, fetch=False
        )
        return table, notes

    def store(self, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Table:
        batches, first, rows, size = iter(batches), [], 0, 0
        for batch in batches:
            first.append(batch)
            rows, size = rows + len(batch), size + size_of(batch)
            if rows > SMALL_ROWS or size > SMALL_BYTES:
                return self.load(schema, itertools.chain(first, batches))
        return self._local.store(schema, first)

    def load(self, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Table:
        return self.jobs.upload(schema, batches)

    def tally(
        self, table: Table, schema: pa.Schema, kernel: Callable[[pa.RecordBatch, int], tuple[pa.RecordBatch, Result]]
    ) -> tuple[Table, list[Result]]:
        if not isinstance(table, Spread):
            return super().tally(table, schema, kernel)
        starts = table.starts

        def work(local: Engine, part: int, tables: list[Table]) -> tuple[list[Table], list[Result]]:
            made, results = local.tally(tables[0], schema, lambda batch, at: kernel(batch, starts[part] + at))
            return [made], results

        (made,), results = self.jobs.run(self.jobs.in_place(table), work)
        return made, list(itertools.chain.from_iterable(results))

    def gather(
        self,
        table: Table,
        kernel: Callable[[pa.RecordBatch], Result],
        merge: Callable[[list[Result]], Result] | None = None,
    ) -> Iterator[Result]:
        if not isinstance(table, Spread):
            return super().gather(table, kernel)

        def work(local: Engine, part: Table, before: int) -> list[Result]:
            results = list(local.gather(part, kernel))
            return [merge(results)] if merge else results

        return itertools.chain.from_iterable(self.jobs.ask(table, work))

    def in_parts(self, work: Callable[..., Table], split: Split, /, **tables: Table) -> Table:
        if not any(table.is_spread for table in tables.values()):
            return self._adopted(work(self._local, **tables))
        stage, named = self._split(split, tables)
        return self.jobs.run(stage, lambda local, _, parts: ([work(local, **named(parts))], None))[0][0]

    def gather_parts(self, work: Callable[..., Result], split: Split, /, **tables: Table) -> list[Result]:
        if not any(table.is_spread for table in tables.values()):
            return [work(self._local, **tables)]
        stage, named = self._split(split, tables)
        return self.jobs.notes(stage, lambda local, _, parts: work(local, **named(parts)))

    def along(self, table: Table, work: Callable[..., Table], /, **marks: Table) -> Table:
        if not table.is_spread:
            return self.in_parts(lambda local, _, **marks: work(local, _, 0, **marks), {}, _=table, **marks)
        assert isinstance(table, Spread)
        starts, names = table.starts, list(marks)
        stage = self.jobs.in_place(table)
        stage = self.jobs.with_routed(stage, [(self._spread(each), routes.by_row(starts)) for each in marks.values()])

        def on_stretch(local: Engine, part: int, tables: list[Table]) -> tuple[list[Table], None]:
            return [work(local, tables[0], starts[part], **dict(zip(names, tables[1:], strict=True)))], None

        return self.jobs.run(stage, on_stretch)[0][0]

    def beside(self, tables: Sequence[Table]) -> Table:
        first = next((table for table in tables if isinstance(table, Spread)), None)
        if first is None:
            return super().beside(tables)
        return side_by_side([self._cut_like(first, table) for table in tables])

    def chain(self, tables: Sequence[Table]) -> Table:
        if not any(table.is_spread for table in tables):
            return self._adopted(super().chain(tables))
        return self.jobs.chained([self._spread(table) for table in tables if table.rows])

    def sort(self, table: Table, by: Sequence[str], descending: Collection[str] = ()) -> Table:
        if not isinstance(table, Spread):
            return self._local.sort(table, by, descending)
        route, parts = routes.to_each([0]), self.limits.parts_to_shuffle([table])
        if parts > 1:
            positions = np.unique(np.random.default_rng(0).integers(table.rows, size=_SAMPLES_PER_PART * parts))
            sample = self._local.store(table.fields(by), table.select(by).take(positions))
            keys = self._local.sort(sample, by, descending).to_arrow()
            route = routes.by_range(keys.take(np.arange(1, parts) * len(keys) // parts), descending)
        stage = self.jobs.routed([(table, route)], parts)
        return self.jobs.run(stage, lambda local, _, tables: ([local.sort(tables[0], by, descending)], None))[0][0]

    def grouped(self, table: Table, key: str) -> Table:
        if not table.is_spread:
            return self._local.grouped(table, key)
        return self.in_parts(lambda local, t: local.grouped(t, key), {"t": [key]}, t=table)

    def query(self, sql: str, split: Split | None = None, /, **tables: Table | pa.Table) -> Table:
        own = {name: t if isinstance(t, Table) else Held(t.schema, t.to_batches()) for name, t in tables.items()}
        return self.in_parts(lambda local, /, **parts: local.query(sql, **parts), split or {}, **own)

    def combine(
        self,
        table: Spread,
        schemas: Sequence[pa.Schema],
        begin: Callable[[Engine, Table], Iterable[Table]],
        finish: Callable[[Engine, Table], Table],
    ) -> list[Table]:
        """Several aggregations in one shuffle. `begin` gives a part's partial results, keyed by their first columns."""
        parts = min(self.limits.parts_to_shuffle([table]), max(len(table.sizes), self._backend.slots))

        def send(local: Engine, part: Table, before: int) -> Iterator[Sent]:
            for lane, partial in enumerate(begin(local, part)):
                key = partial.schema[0]
                for to, batch in routes.by_hash({key.name: [key.type]}, parts)(local, partial, 0):
                    yield to, lane, batch.serialize()

        stage = self.jobs.shuffled([self.jobs.sent(table, send)], parts, schemas)
        return self.jobs.run(stage, lambda local, _, partials: ((finish(local, each) for each in partials), None))[0]

    def _adopted(self, table: Table) -> Table:
        """Small tables may make a large one."""
        return table if table.rows <= SMALL_ROWS else self.load(table.schema, table.batches())

    def _spread(self, table: Table) -> Spread:
        table = table if table.is_spread else self._adopted(table)
        return table if isinstance(table, Spread) else Spread.carried(self, table, [table.rows])

    def _cut_like(self, model: Spread, table: Table) -> Spread:
        if table.rows != model.rows:
            raise ValueError("Tables side by side must have one length.")
        if not table.is_spread and table.rows <= SMALL_ROWS:
            return Spread.carried(self, table, model.sizes)
        if (table := self._spread(table)).sizes != model.sizes:
            stage = self.jobs.routed([(table, routes.by_position(model.starts))], len(model.sizes))
            (table,), _ = self.jobs.run(stage, lambda _, part, tables: (tables, None), fetch=False)
        assert isinstance(table, Spread)
        return table

    def _split(
        self, split: Split, tables: Mapping[str, Table]
    ) -> tuple[Stage, Callable[[list[Table]], dict[str, Table]]]:
        """A stage, and what names its tables in a task."""
        if not any(tables[name].is_spread for name in split):
            split = {}
        small = {
            name: Held(table.schema, table.batches())
            for name, table in tables.items()
            if name not in split and not table.is_spread
        }
        spread = {name: self._spread(tables[name]) for name in [*split, *tables] if name not in small}
        if len(split) == 1 and not any(split.values()):
            first, *others = spread.values()
            stage = self.jobs.in_place(first)
            filled = [part for part, size in enumerate(first.sizes) if size]
            stage = self.jobs.with_routed(stage, [(table, routes.to_each(filled)) for table in others])
        else:
            parts = self.limits.parts_to_shuffle(spread[name] for name in split) if split else 1
            stage = self.jobs.routed([(spread[name], _route(name, split, tables, parts)) for name in spread], parts)
        names = list(spread)
        return stage, lambda parts: {**small, **dict(zip(names, parts, strict=True))}


def _route(name: str, split: Split, tables: Mapping[str, Table], parts: int) -> routes.Route:
    if name not in split or parts == 1:
        return routes.to_each(range(parts))
    if not (keys := split[name]):
        return routes.by_position([tables[name].rows * part // parts for part in range(parts + 1)])
    types = [tables[other].fields(names).types for other, names in split.items() if names]
    return routes.by_hash({key: kinds for key, *kinds in zip(keys, *types, strict=True)}, parts)
