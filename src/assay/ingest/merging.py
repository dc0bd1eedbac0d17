"""The step merge: folds each table's waiting batches into the version that the next switch publishes."""

import itertools
from collections.abc import Sequence

from assay.ingest import history, rewriting
from assay.ingest.capture.base import DELETED
from assay.ingest.columns import arrow_schema
from assay.ingest.comparing import latest, remaining, with_mark
from assay.ingest.group import TableSpec, column_named
from assay.ingest.state import Batch, Content, Version
from assay.ingest.stored import files_after
from assay.ingest.work import Work, counted


def merge(work: Work) -> None:
    specs = [spec for spec in work.copy.group.tables if work.table(spec).batches]
    for spec, version in zip(specs, work.each("Merging", lambda spec: _merged(work, spec), specs), strict=True):
        table, counts = work.table(spec), work.counts(spec)
        work.log(
            f"{spec.name}: merged {len(table.batches)} {'batch' if len(table.batches) == 1 else 'batches'}: "
            f"{counted(counts.inserted, 'row')} inserted, {counts.updated:,} updated and {counts.deleted:,} deleted."
        )
        table.merged, table.batches = version, []
    if specs:
        work.commit()


def _merged(work: Work, spec: TableSpec) -> Version:
    table, files = work.table(spec), work.files
    version = table.merged or table.published or Version(Content({}, []), table.batches[0].position)
    data, past, is_current = version.data, version.history, version.is_history_current
    whole = max((at for at, batch in enumerate(table.batches) if batch.kind == "whole"), default=0)
    for batches in _runs(table.batches[0 if spec.history else whole :]):
        last = batches[-1]
        key = [column_named(name, last.data.columns) for name in last.position.settings["key"]]
        is_kept = last.position.settings["history"]
        if last.kind == "changed":
            data = _changed(work, spec, rewriting.retyped(files, spec.folder, data, last.data.columns), batches, key)
        else:
            data = _joined(work, spec, data, last)
        if is_kept and past and is_current and last.kind == "changed":
            past = history.extended(files, spec, past, batches, key)
        elif is_kept:
            past = history.caught_up(files, spec, past, data, key, last.time)
        is_current = is_kept
    return Version(rewriting.compacted(files, spec.folder, data), table.batches[-1].position, past, is_current)


def _runs(batches: Sequence[Batch]) -> list[list[Batch]]:
    """Changes by key are folded together, so that a file is rewritten once however many wait."""
    runs: list[list[Batch]] = []
    for batch in batches:
        last = runs[-1][-1] if runs else None
        is_alike = last and (last.data.columns, last.position.settings) == (batch.data.columns, batch.position.settings)
        if last and is_alike and last.kind == batch.kind == "changed":
            runs[-1].append(batch)
        else:
            runs.append([batch])
    return runs


def _joined(work: Work, spec: TableSpec, data: Content, batch: Batch) -> Content:
    if batch.kind == "added":
        data = rewriting.retyped(work.files, spec.folder, data, batch.data.columns)
    joined, counts = Content(batch.data.columns, files_after(data.files, batch)), work.counts(spec)
    counts.inserted += batch.data.rows
    counts.deleted += data.rows + batch.data.rows - joined.rows
    return joined


def _changed(work: Work, spec: TableSpec, data: Content, batches: Sequence[Batch], key: Sequence[str]) -> Content:
    files, schema = work.files, arrow_schema(data.columns)
    if not (waiting := [file for batch in batches for file in batch.data.files]):
        return data
    changes = latest(work.engine, with_mark(schema), files.stream(waiting, with_mark(schema)), key)
    found = rewriting.hits(files, rewriting.located(files, data, changes.select(key)), changes, key, [DELETED])
    kept = work.engine.map(
        lambda hit: files.read(file := data.files[hit[0]], schema).filter(
            rewriting.mask(file.rows, hit[1][rewriting.PLACE], is_set=False)
        ),
        rewriting.by_file(found),
    )
    changed = Content(
        data.columns,
        [*rewriting.untouched(data, found), *files.write(spec.folder, itertools.chain(kept, remaining(changes)))],
    )
    counts, deleted = work.counts(spec), sum(batch[0].true_count for batch in found.batches([DELETED]))
    counts.deleted += deleted
    counts.updated += found.rows - deleted
    counts.inserted += changed.rows - data.rows + deleted
    return changed
