"""Jobs that move a cluster's tables or make new ones."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from assay.engine.cluster.backend import Frame, Piece
from assay.engine.cluster.driver import Driver, Stage
from assay.engine.cluster.routes import Route, by_hash
from assay.engine.cluster.spread import Spread
from assay.engine.cluster.tasks import Inbox, Made, Sent, kept
from assay.engine.local import Engine
from assay.engine.table import Table, in_groups, rebatched

_FETCH_BYTES = 64 << 20
"""Small tables are brought to the driver together, about this much at a time."""

Work = Callable[[Engine, int, list[Table]], tuple[Iterable[Table], Any]]
"""A function from a part's number and tables to new tables, and a note for the driver."""


def routed(driver: Driver, routes: Sequence[tuple[Spread, Route]], parts: int) -> Stage:
    """Plans a shuffle in which each table's rows go where its route says."""
    return driver.shuffled(_dealt(routes), parts, [table.schema for table, _ in routes])


def with_routed(driver: Driver, stage: Stage, routes: Sequence[tuple[Spread, Route]]) -> Stage:
    """Returns a stage whose tasks get their share of the routed tables, after the tables of `stage`."""
    frames = _dealt(routes)
    shuffled = driver.shuffled([stage.frame, *frames], stage.parts, [table.schema for table, _ in routes])
    open_own = stage.open
    open_routed = shuffled.open
    frame = shuffled.frame if frames else stage.frame
    return Stage(frame, stage.parts, lambda inbox: open_own(inbox) + open_routed(inbox))


def _dealt(routes: Sequence[tuple[Spread, Route]]) -> list[Frame]:
    def frame(lane: int, table: Spread, route: Route) -> Frame:
        def send(engine: Engine, part: Table, before: int) -> Iterator[Sent]:
            return (Sent(to, lane, batch.serialize()) for to, batch in route(engine, part, before))

        return table.sent(send)

    return [frame(lane, table, route) for lane, (table, route) in enumerate(routes) if table.rows]


def run(driver: Driver, stage: Stage, work: Work, *, fetch: bool = True) -> tuple[list[Table], list[Any]]:
    """Runs the work on each part that has pieces. Returns the new tables, and the notes of those parts.

    The tables stay on the cluster, except for empty ones and, with `fetch`, small ones.
    """
    first_lane = driver.new_lanes()
    opener = stage.open

    def body(engine: Engine, inbox: Inbox) -> Iterator[Sent]:
        tables, note = work(engine, inbox.part, opener(inbox))
        return kept(inbox.part, first_lane, tables, note)

    frame, reports = driver.keep(driver.apply(stage.frame, body))
    tables: list[Table] = []
    small: dict[Spread, int] = {}
    lane = first_lane
    for parts in zip(*(report.tables for report in reports.values()), strict=True):
        schema = parts[0].schema
        rows = {part: made.rows for part, made in zip(reports, parts, strict=True)}
        table = Spread.kept(driver, frame, lane, schema, [rows.get(part, 0) for part in range(stage.parts)])
        whole = Made(schema, table.rows, sum(made.size for made in parts))
        if not table.rows or (fetch and driver.limits.is_small(whole)):
            small[table] = whole.size
        tables.append(table)
        lane += len(schema)
    fetched: dict[Table, Table] = {}
    for group in in_groups(small, _FETCH_BYTES, lambda table: small[table]):
        fetched.update(zip(group, _fetched(driver, frame, group), strict=True))
    return [fetched.get(table, table) for table in tables], [report.note for report in reports.values()]


def run_for_table(driver: Driver, stage: Stage, work: Callable[[Engine, int, list[Table]], Table]) -> Table:
    """Works as `run` does, for work that makes one table and no note."""
    (table,), _ = run(driver, stage, lambda engine, part, tables: ([work(engine, part, tables)], None))
    return table


def _fetched(driver: Driver, frame: Frame, tables: Sequence[Spread]) -> Iterator[Table]:
    """Copies tables that are kept in one frame to the driver, in one request."""
    lanes = [lane for table in tables if table.rows for lane in table.plan(table.names).lanes]
    pieces: defaultdict[int, list[Piece]] = defaultdict(list)
    if lanes:
        for piece in driver.backend.collect(driver.backend.pick(frame, lanes)):
            pieces[piece.part].append(piece)
    inboxes = [Inbox(part, pieces[part]) for part in sorted(pieces)]
    for table in tables:
        plan = table.plan(table.names)
        yield driver.local.store(table.schema, (batch for inbox in inboxes for batch in plan.open(inbox).batches()))


def upload(driver: Driver, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Table:
    """Sends rows to the cluster. The driver holds only one part of them at a time."""
    first_lane = driver.new_lanes()
    frames = []
    sizes = []
    for part, table in enumerate(driver.limits.parts_of(rebatched(batches))):
        columns = enumerate(kept(part, first_lane, [table]))
        frames.append(driver.backend.upload([Piece(part, sent.lane, place, sent.data) for place, sent in columns]))
        sizes.append(table.rows)
    if not frames:
        return driver.local.store(schema, [])
    return Spread.kept(driver, driver.backend.union(frames), first_lane, schema, sizes)


def chained(driver: Driver, tables: Sequence[Spread]) -> Spread:
    """Returns a table with the parts of each table in turn. They are copied where they lie, without a shuffle."""
    first_lane = driver.new_lanes()

    def copied(table: Spread, first_part: int) -> Frame:
        stage = table.in_place()
        opener = stage.open
        return driver.apply(stage.frame, lambda _, inbox: kept(first_part + inbox.part, first_lane, opener(inbox)))

    frames = []
    sizes: list[int] = []
    for table in tables:
        frames.append(copied(table, len(sizes)))
        sizes += table.sizes
    frame, _ = driver.keep(driver.backend.union(frames))
    return Spread.kept(driver, frame, first_lane, tables[0].schema, sizes)


def combine(
    table: Table,
    schemas: Sequence[pa.Schema],
    begin: Callable[[Engine, Table], Iterable[Table]],
    finish: Callable[[Engine, Table], Table],
) -> list[Table]:
    """Computes several aggregations of a spread table in one shuffle.

    `begin` turns a part into one partial result for each of the schemas. Those are shuffled by their first columns,
    and `finish` merges the rows that meet.
    """
    assert isinstance(table, Spread)
    driver = table.driver
    parts = min(driver.limits.parts_to_shuffle([table]), max(len(table.sizes), driver.backend.slots))

    def send(engine: Engine, part: Table, before: int) -> Iterator[Sent]:
        for lane, partial in enumerate(begin(engine, part)):
            key = partial.schema[0]
            for to, batch in by_hash({key.name: [key.type]}, parts)(engine, partial, 0):
                yield Sent(to, lane, batch.serialize())

    def merge(engine: Engine, part: int, partials: list[Table]) -> tuple[Iterator[Table], None]:
        return (finish(engine, partial) for partial in partials), None

    results, _ = run(driver, driver.shuffled([table.sent(send)], parts, schemas), merge)
    return results
