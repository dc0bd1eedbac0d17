"""Runs each operation of the engine as a job, whose tasks call the same operation of the local engine."""

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa

from assay.engine.cluster import jobs, routes
from assay.engine.cluster.backend import Backend
from assay.engine.cluster.driver import Driver, Stage
from assay.engine.cluster.limits import SMALL_BYTES, SMALL_ROWS, PartLimits
from assay.engine.cluster.pickles import pack, unpack
from assay.engine.cluster.scans import Scanned, in_equal_parts
from assay.engine.cluster.spread import ReadPlan, Spread, side_by_side
from assay.engine.local import Engine, Result, Split
from assay.engine.table import Held, Stretch, Table, size_of

_SAMPLES_PER_PART = 64


class ClusterEngine(Engine):
    """The engine whose large tables lie on a cluster. Work on tables that are all small stays on the driver."""

    name = "spark"
    _tasks_at_once = 6  # while one job is being planned or is ending, the others keep the cluster busy

    def __init__(self, backend: Backend, memory: int | None = None, limits: PartLimits | None = None) -> None:
        super().__init__(memory)
        self._local = Engine(memory)
        self.limits = limits or PartLimits(backend)
        self._driver = Driver(backend, self._local, self.limits)

    def close(self) -> None:
        try:
            self._driver.backend.close()  # first, since threads may be waiting for jobs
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
        stretches = [each for each in stretches if each.rows]
        if not stretches:
            return self._local.store(schema, [])
        parts = in_equal_parts(stretches, self.limits.parts_to_read(sum(each.size for each in stretches)))
        packed = list(map(pack, parts))  # so that a task unpacks only its own

        def plan(names: list[str]) -> ReadPlan:
            return ReadPlan({}, lambda inbox: Scanned(schema, unpack(packed[inbox.part])).select(names))

        return Spread(self._driver, schema, [sum(each.rows for each in part) for part in parts], plan)

    def produce(self, parts: int, make: Callable[[Engine, int], tuple[Table, Result]]) -> tuple[Table, list[Result]]:
        def work(local: Engine, part: int, _: list[Table]) -> tuple[list[Table], Result]:
            table, note = make(local, part)
            return [table], note

        stage = Stage(self._driver.backend.start(range(parts)), parts, lambda _: [])
        (table,), notes = jobs.run(self._driver, stage, work, fetch=False)
        return table, notes

    def store(self, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Table:
        batches = iter(batches)
        first = []
        rows = size = 0
        for batch in batches:
            first.append(batch)
            rows += len(batch)
            size += size_of(batch)
            if rows > SMALL_ROWS or size > SMALL_BYTES:
                return self.load(schema, itertools.chain(first, batches))
        return self._local.store(schema, first)

    def load(self, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Table:
        return jobs.upload(self._driver, schema, batches)

    def tally(
        self, table: Table, schema: pa.Schema, kernel: Callable[[pa.RecordBatch, int], tuple[pa.RecordBatch, Result]]
    ) -> tuple[Table, list[Result]]:
        if not isinstance(table, Spread):
            return super().tally(table, schema, kernel)
        starts = table.starts

        def work(local: Engine, part: int, tables: list[Table]) -> tuple[list[Table], list[Result]]:
            made, results = local.tally(tables[0], schema, lambda batch, at: kernel(batch, starts[part] + at))
            return [made], results

        (made,), results = jobs.run(self._driver, table.in_place(), work)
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

        return itertools.chain.from_iterable(table.ask(work))

    def in_parts(self, work: Callable[..., Table], split: Split, /, **tables: Table) -> Table:
        if not any(table.is_spread for table in tables.values()):
            return self._adopted(work(self._local, **tables))
        stage, named = self._split(split, tables)
        return jobs.run_for_table(self._driver, stage, lambda local, _, parts: work(local, **named(parts)))

    def gather_parts(self, work: Callable[..., Result], split: Split, /, **tables: Table) -> list[Result]:
        if not any(table.is_spread for table in tables.values()):
            return [work(self._local, **tables)]
        stage, named = self._split(split, tables)
        return self._driver.gather(stage, lambda local, _, parts: work(local, **named(parts)))

    def along(self, table: Table, work: Callable[..., Table], /, **marks: Table) -> Table:
        def on_whole(local: Engine, /, _whole: Table, **marks: Table) -> Table:
            return work(local, _whole, 0, **marks)

        if not isinstance(table, Spread):
            return self.in_parts(on_whole, {}, _whole=table, **marks)
        starts = table.starts
        names = list(marks)

        def on_stretch(local: Engine, part: int, tables: list[Table]) -> Table:
            stretch, *own_marks = tables
            return work(local, stretch, starts[part], **dict(zip(names, own_marks, strict=True)))

        routed_marks = [(self._spread(each), routes.by_row(starts)) for each in marks.values()]
        stage = jobs.with_routed(self._driver, table.in_place(), routed_marks)
        return jobs.run_for_table(self._driver, stage, on_stretch)

    def beside(self, tables: Sequence[Table]) -> Table:
        first = next((table for table in tables if isinstance(table, Spread)), None)
        if first is None:
            return super().beside(tables)
        return side_by_side([self._cut_like(first, table) for table in tables])

    def chain(self, tables: Sequence[Table]) -> Table:
        if not any(table.is_spread for table in tables):
            return self._adopted(super().chain(tables))
        return jobs.chained(self._driver, [self._spread(table) for table in tables if table.rows])

    def sort(self, table: Table, by: Sequence[str], descending: Collection[str] = ()) -> Table:
        if not isinstance(table, Spread):
            return self._local.sort(table, by, descending)
        parts = self.limits.parts_to_shuffle([table])
        route = routes.to_each([0])
        if parts > 1:
            route = routes.by_range(self._bounds(table.select(by), descending, parts), descending)
        stage = jobs.routed(self._driver, [(table, route)], parts)
        return jobs.run_for_table(self._driver, stage, lambda local, _, tables: local.sort(tables[0], by, descending))

    def _bounds(self, keys: Table, descending: Collection[str], parts: int) -> pa.Table:
        """Returns the keys that cut the sorted table into parts of about equal size, judged by a sample."""
        positions = np.unique(np.random.default_rng(0).integers(keys.rows, size=_SAMPLES_PER_PART * parts))
        sample = self._local.store(keys.schema, keys.take(positions))
        ordered = self._local.sort(sample, keys.names, descending).to_arrow()
        return ordered.take(np.arange(1, parts) * len(ordered) // parts)

    def grouped(self, table: Table, key: str) -> Table:
        if not table.is_spread:
            return self._local.grouped(table, key)
        return self.in_parts(lambda local, t: local.grouped(t, key), {"t": [key]}, t=table)

    def query(self, sql: str, split: Split | None = None, /, **tables: Table | pa.Table) -> Table:
        own = {name: t if isinstance(t, Table) else Held(t.schema, t.to_batches()) for name, t in tables.items()}
        return self.in_parts(lambda local, /, **parts: local.query(sql, **parts), split or {}, **own)

    def _adopted(self, table: Table) -> Table:
        """Moves a table that was made on the driver to the cluster, if it has turned out large."""
        return table if table.rows <= SMALL_ROWS else self.load(table.schema, table.batches())

    def _spread(self, table: Table) -> Spread:
        table = table if table.is_spread else self._adopted(table)
        return table if isinstance(table, Spread) else Spread.carried(self._driver, table, [table.rows])

    def _cut_like(self, model: Spread, table: Table) -> Spread:
        """Returns the table in parts of the same sizes as the model's."""
        if table.rows != model.rows:
            raise ValueError("Tables side by side must have one length.")
        if not table.is_spread and table.rows <= SMALL_ROWS:
            return Spread.carried(self._driver, table, model.sizes)
        spread = self._spread(table)
        if spread.sizes == model.sizes:
            return spread
        stage = jobs.routed(self._driver, [(spread, routes.by_position(model.starts))], len(model.sizes))
        (moved,), _ = jobs.run(self._driver, stage, lambda _, part, tables: (tables, None), fetch=False)
        assert isinstance(moved, Spread)
        return moved

    def _split(
        self, split: Split, tables: Mapping[str, Table]
    ) -> tuple[Stage, Callable[[list[Table]], dict[str, Table]]]:
        """Plans the stage that a split asks for. Also returns the function that names a task's tables.

        Small tables that are not split travel with that function, and not through the stage.
        """
        if not any(tables[name].is_spread for name in split):
            split = {}
        small = {
            name: Held(table.schema, table.batches())
            for name, table in tables.items()
            if name not in split and not table.is_spread
        }
        spread = {name: self._spread(tables[name]) for name in [*split, *tables] if name not in small}
        if len(split) == 1 and not any(split.values()):  # any parts will do, so that table stays where it is
            first, *others = spread.values()
            copies = [(table, routes.to_each(first.filled_parts)) for table in others]
            stage = jobs.with_routed(self._driver, first.in_place(), copies)
        else:
            parts = self.limits.parts_to_shuffle(spread[name] for name in split) if split else 1
            routed = [(table, _route(name, split, tables, parts)) for name, table in spread.items()]
            stage = jobs.routed(self._driver, routed, parts)
        names = list(spread)
        return stage, lambda parts: {**small, **dict(zip(names, parts, strict=True))}


def _route(name: str, split: Split, tables: Mapping[str, Table], parts: int) -> routes.Route:
    if name not in split or parts == 1:
        return routes.to_each(range(parts))
    keys = split[name]
    if not keys:
        return routes.by_position([tables[name].rows * part // parts for part in range(parts + 1)])
    types = [tables[other].fields(names).types for other, names in split.items() if names]
    return routes.by_hash({key: kinds for key, *kinds in zip(keys, *types, strict=True)}, parts)
