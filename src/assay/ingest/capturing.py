"""The step cdc: reads every table from one snapshot, and commits all their batches and cursors together."""

import contextlib
from collections.abc import Callable, Sequence

from assay.ingest.capture.base import Cursor, Snapshot
from assay.ingest.group import TableError, TableSpec
from assay.ingest.publishing import refuse_foreign
from assay.ingest.sourcing import open_source
from assay.ingest.state import Batch, Position, TableState
from assay.ingest.table_capture import TableCapture
from assay.ingest.work import Work, counted, now

Take = Callable[[TableCapture], Batch | Position | None]


def capture(work: Work, specs: Sequence[TableSpec], take: Take, *, is_capturing: bool = True) -> None:
    """`take` gives a batch, or only a new position if nothing has changed."""
    source, time = open_source(work.copy, work.engine), now()

    def take_one(snapshot: Snapshot, spec: TableSpec) -> Batch | Position | TableError | None:
        try:
            refuse_foreign(work, spec)
            with contextlib.ExitStack() as opened:
                return take(TableCapture(work, snapshot, spec, time, opened))
        except TableError as error:
            return error

    with source.snapshot(is_capturing=is_capturing) as snapshot:
        work.log(f"Reading {counted(len(specs), 'table')}. One that another session has locked is waited for.")
        found = work.each("Reading", lambda spec: take_one(snapshot, spec), specs)
    for spec, each in zip(specs, found, strict=True):
        _note(work, spec, each, is_capturing=is_capturing)
    work.commit()
    if is_capturing and any(spec.mode == "log" for spec in work.copy.group.tables):
        source.confirm(_log_cursors(work))


def _log_cursors(work: Work) -> dict[str, Cursor]:
    tables = {spec.name: work.table(spec) for spec in work.copy.group.tables if spec.mode == "log"}
    return {name: cursor for name, table in tables.items() if not table.error and (cursor := _log_cursor(table))}


def _log_cursor(table: TableState) -> Cursor | None:
    position = table.newest.position if table.newest else None
    return position.cursor if position and position.settings.get("mode") == "log" else None


def _note(work: Work, spec: TableSpec, found: Batch | Position | TableError | None, *, is_capturing: bool) -> None:
    table, counts = work.table(spec), work.counts(spec)
    if isinstance(found, TableError):
        table.error = counts.error = str(found)
        work.log(f"{spec.name} is stopped. {found}")
        return
    if isinstance(found, Batch):
        table.batches.append(found)
        counts.captured += found.data.rows
    elif found and table.newest:
        table.newest.position = found
    if is_capturing:
        table.error = None
        outcome = f"stored {found.data.rows:,}" if isinstance(found, Batch) else "found no change"
        work.log(f"{spec.name}: read {counted(counts.read, 'row')}, and {outcome}.")
