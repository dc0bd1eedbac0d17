"""Compares the published tables with their source. Each row is reduced to its key and a hash of its values."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator, Sequence

import pyarrow as pa

from assay.diffing.rows import match_whole, repeated_keys
from assay.engine import Engine, Table
from assay.ingest import comparison
from assay.ingest.capture.base import SourceReading, SourceSnapshot
from assay.ingest.columns import arrow_schema, changes_in_words, columns_of, united
from assay.ingest.cutoffs import unexpired
from assay.ingest.group import TableError, TableSpec, column_named
from assay.ingest.group_source import open_source
from assay.ingest.model import KEYS_LISTED, Copy, Difference, Log, TableVerdict, Verification
from assay.ingest.state import TableVersion
from assay.ingest.work import MOST_NOTES, GroupWork, closing, open_group
from assay.progress import Progress


def verify_group(copy: Copy, tables: Sequence[str], log: Log, progress: Progress) -> Verification:
    specs = copy.group.pick(tables)
    with (
        open_group(copy, log, progress) as work,
        open_source(copy, work.engine).snapshot(is_capturing=False) as snapshot,
    ):
        verdicts = work.each("Verifying", lambda spec: _verdict(work, snapshot, spec), specs, snapshot)
    for each in verdicts:
        counts = f"{each.source_rows:,} rows in the source and {each.copy_rows:,} in the copy."
        log(f"{each.name} {each.agreement}: {each.error or counts}")
    return Verification(copy.group.name, all(each.passed for each in verdicts), verdicts)


def _verdict(work: GroupWork, snapshot: SourceSnapshot, spec: TableSpec) -> TableVerdict:
    table = work.table(spec)
    try:
        if not table.published:
            raise TableError(f"It has not been published yet. {table.error or 'Run the group.'}")
        with contextlib.ExitStack() as opened:
            source = snapshot.read(spec, None)
            for part in source.parts:
                opened.enter_context(closing(part.batches))
            verdict = _compared(work, source, spec, table.published)
    except TableError as error:
        return TableVerdict(spec.name, passed=False, error=str(error))
    verdict.notes.extend(source.notes[:MOST_NOTES])
    if not verdict.passed and table.has_unpublished_changes:
        verdict.notes.append("Changes wait for a merge or a switch.")
    return verdict


def _compared(work: GroupWork, source: SourceReading, spec: TableSpec, version: TableVersion) -> TableVerdict:
    engine = work.engine
    stored = version.data.columns
    given = columns_of(source.schema, stored) or stored
    columns = {name: kind for name, kind in united(stored, given).items() if name in given or spec.mode == "files"}
    schema = arrow_schema(columns)
    key = [column_named(name, columns) for name in spec.key]
    expired = 0

    def unexpired_rows() -> Iterator[pa.RecordBatch]:
        nonlocal expired
        for batch in work.fetched(spec, source, source.parts, schema):
            kept = unexpired(batch, version.position.cutoff)
            expired += len(batch) - len(kept)
            yield kept

    in_source = comparison.hashed(engine, unexpired_rows(), schema, key)
    in_copy = comparison.hashed(engine, work.files.stream(version.data.files, schema), schema, key)
    if key and spec.mode == "files":  # A later file's row replaces an earlier one's.
        in_source = comparison.latest(engine, in_source.schema, in_source.batches(), key)
    verdict = TableVerdict(
        spec.name,
        passed=given.keys() <= stored.keys(),
        source_rows=in_source.rows,
        copy_rows=in_copy.rows,
        source_checksum=comparison.checksum(in_source),
        copy_checksum=comparison.checksum(in_copy),
        expired=expired,
        notes=[] if spec.mode == "files" else changes_in_words(version.position.source_columns, given),
    )
    if verdict.source_rows == verdict.copy_rows and verdict.source_checksum == verdict.copy_checksum:
        return verdict
    return _judged(_with_differences(verdict, engine, in_source, in_copy, key), spec, version)


def _with_differences(
    verdict: TableVerdict, engine: Engine, in_source: Table, in_copy: Table, key: Sequence[str]
) -> TableVerdict:
    rest = match_whole(engine, in_source, in_copy)
    if not key:
        return dataclasses.replace(verdict, missing=Difference(rest.left.rows), extra=Difference(rest.right.rows))

    def named(keys: Table) -> Difference:
        keys = comparison.sorted_keys(engine, keys)
        return Difference(keys.rows, comparison.first_as_text(keys, KEYS_LISTED))

    without = functools.partial(comparison.without, engine)
    source_keys, copy_keys = in_source.select(key), in_copy.select(key)
    lost, gained = engine.rows_at(source_keys, rest.left), engine.rows_at(copy_keys, rest.right)
    return dataclasses.replace(
        verdict,
        missing=named(without(lost, copy_keys)),
        extra=named(without(gained, source_keys)),
        changed=named(without(lost, without(lost, gained))),
        repeated=named(repeated_keys(engine, source_keys)),
    )


def _judged(verdict: TableVerdict, spec: TableSpec, version: TableVersion) -> TableVerdict:
    """Fails the table for its differences, except for those that its mode or its lost files explain."""
    passed = verdict.passed and not verdict.missing.count and not verdict.repeated.count
    if verdict.extra.count and spec.keeps_deleted_rows:
        verdict.notes.append("It keeps rows that have left the source, as its mode says.")
    elif verdict.extra.count:
        passed = False
        if not spec.follows_deletes:
            verdict.notes.append(
                "It has rows that were deleted from the source, or whose key has changed. Write `deletes: true` to "
                "remove such rows, or `deletes: false` to keep them."
            )
    if verdict.changed.count and version.position.has_lost_files:
        verdict.notes.append("Changed keys cannot be judged: their newest rows may be from files that have left.")
    elif verdict.changed.count:
        passed = False
    return dataclasses.replace(verdict, passed=passed)
