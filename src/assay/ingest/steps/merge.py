"""The step merge: folds each table's waiting batches into the version that the next switch publishes."""

import itertools
from collections.abc import Sequence

import pyarrow.compute as pc

from assay.ingest import history, rewrites
from assay.ingest.capture.base import DELETED
from assay.ingest.changes import upserts, with_mark
from assay.ingest.columns import arrow_schema
from assay.ingest.comparison import latest
from assay.ingest.group import TableSpec, column_named
from assay.ingest.known_rows import files_after
from assay.ingest.state import Batch, Content, TableVersion
from assay.ingest.work import GroupWork
from assay.phrases import counted


def merge(work: GroupWork) -> None:
    specs = [spec for spec in work.copy.group.tables if work.table(spec).batches]
    versions = work.each("Merging", lambda spec: _merged(work, spec), specs)
    for spec, version in zip(specs, versions, strict=True):
        table = work.table(spec)
        counts = work.counts(spec)
        work.log(
            f"{spec.name}: merged {len(table.batches)} {'batch' if len(table.batches) == 1 else 'batches'}: "
            f"{counted(counts.inserted, 'row')} inserted, {counts.updated:,} updated and {counts.deleted:,} deleted."
        )
        table.merged = version
        table.batches = []
    if specs:
        work.commit()


def _merged(work: GroupWork, spec: TableSpec) -> TableVersion:
    table = work.table(spec)
    base = table.merged or table.published or TableVersion(Content({}, []), table.batches[0].position)
    data = base.data
    past = base.history
    is_history_current = base.is_history_current
    # A batch of the kind "whole" replaces those before it, for which only a history has any use.
    last_whole = max((at for at, batch in enumerate(table.batches) if batch.kind == "whole"), default=0)
    for batches in _folds(table.batches if spec.history else table.batches[last_whole:]):
        last = batches[-1]
        key = [column_named(name, last.data.columns) for name in last.position.settings["key"]]
        if last.kind != "whole":
            data = rewrites.retyped(work.files, spec.folder, data, last.data.columns)
        if last.kind == "changed":
            data = _with_changes(work, spec, data, batches, key)
        else:
            data = _with_files(work, spec, data, last)
        keeps_history = last.position.settings["history"]
        if keeps_history and past and is_history_current and last.kind == "changed":
            past = history.extended(work.files, spec, past, batches, key)
        elif keeps_history:
            past = history.caught_up(work.files, spec, past, data, key, last.time)
        is_history_current = keeps_history
    data = rewrites.compacted(work.files, spec.folder, data)
    return TableVersion(data, table.batches[-1].position, past, is_history_current)


def _folds(batches: Sequence[Batch]) -> list[list[Batch]]:
    """Groups the batches that can be merged in one pass, so that a file is rewritten once however many wait."""
    folds: list[list[Batch]] = []
    previous = None
    for batch in batches:
        if previous and _fold_together(previous, batch):
            folds[-1].append(batch)
        else:
            folds.append([batch])
        previous = batch
    return folds


def _fold_together(one: Batch, other: Batch) -> bool:
    is_alike = one.data.columns == other.data.columns and one.position.settings == other.position.settings
    return is_alike and one.kind == other.kind == "changed"


def _with_files(work: GroupWork, spec: TableSpec, data: Content, batch: Batch) -> Content:
    """Applies a batch of the kind "whole" or "added", whose files become the table's as they are."""
    joined = Content(batch.data.columns, files_after(data.files, batch))
    counts = work.counts(spec)
    counts.inserted += batch.data.rows
    counts.deleted += data.rows + batch.data.rows - joined.rows
    return joined


def _with_changes(
    work: GroupWork, spec: TableSpec, data: Content, batches: Sequence[Batch], key: Sequence[str]
) -> Content:
    """Applies changes by key: the files that have a changed key are rewritten without it, and the upserts added."""
    files = work.files
    waiting = [file for batch in batches for file in batch.data.files]
    if not waiting:
        return data
    schema = with_mark(arrow_schema(data.columns))
    changes = latest(work.engine, schema, files.stream(waiting, schema), key)
    found = rewrites.hits(files, data, changes, key, [DELETED])
    kept = rewrites.rewritten(files, data, found, lambda rows, is_hit, _: rows.filter(pc.invert(is_hit)))
    written = files.write(spec.folder, itertools.chain(kept, upserts(changes)))
    changed = Content(data.columns, rewrites.untouched(data, found) + written)
    deleted = sum(batch[DELETED].true_count for batch in found.batches([DELETED]))
    counts = work.counts(spec)
    counts.deleted += deleted
    counts.updated += found.rows - deleted
    counts.inserted += changed.rows - data.rows + deleted
    return changed
