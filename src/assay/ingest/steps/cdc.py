"""The steps that read the source: cdc, recrawl-metadata and the first part of recrawl-data.

Each reads all its tables from one snapshot, and commits their batches and cursors together.
"""

import contextlib
from collections.abc import Callable, Sequence

from assay.ingest.capture.base import Cursor, SourceSnapshot
from assay.ingest.delta_log import refuse_foreign
from assay.ingest.group import TableError, TableSpec
from assay.ingest.group_source import open_source
from assay.ingest.state import Batch, Position
from assay.ingest.steps.table_capture import TableCapture
from assay.ingest.work import GroupWork, now
from assay.phrases import counted

_Found = Batch | Position | TableError | None
"""What reading a table gave: changes, or only a newer position, or the fault that stops the table, or nothing."""


def capture(
    work: GroupWork, specs: Sequence[TableSpec], read: Callable[[TableCapture], _Found], *, is_capturing: bool = True
) -> None:
    """Reads each table with a method of `TableCapture`. Without `is_capturing`, the source keeps no log for it."""
    source = open_source(work.copy, work.engine)
    time = now()

    def read_one(snapshot: SourceSnapshot, spec: TableSpec) -> _Found:
        try:
            refuse_foreign(work, spec)
            with contextlib.ExitStack() as opened:
                return read(TableCapture(work, snapshot, spec, time, opened))
        except TableError as error:
            return error

    with source.snapshot(is_capturing=is_capturing) as snapshot:
        work.log(f"Reading {counted(len(specs), 'table')}. One that another session has locked is waited for.")
        found = work.each("Reading", lambda spec: read_one(snapshot, spec), specs, snapshot)
    for spec, each in zip(specs, found, strict=True):
        _record(work, spec, each, is_capturing=is_capturing)
    work.commit()
    # The source may forget its log only now that the changes are committed.
    if is_capturing and any(spec.mode == "log" for spec in work.copy.group.tables):
        source.confirm(_log_cursors(work))


def _log_cursors(work: GroupWork) -> dict[str, Cursor]:
    """Returns the cursor of each table that follows the source's log and is not stopped."""
    cursors = {}
    for spec in work.copy.group.tables:
        table = work.table(spec)
        if spec.mode == "log" and table.newest and not table.error:
            position = table.newest.position
            if position.cursor and position.settings.get("mode") == "log":
                cursors[spec.name] = position.cursor
    return cursors


def _record(work: GroupWork, spec: TableSpec, found: _Found, *, is_capturing: bool) -> None:
    table = work.table(spec)
    counts = work.counts(spec)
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
