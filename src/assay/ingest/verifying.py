"""Compares the published tables with their source. Each row is reduced to its key and a hash of its values."""

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa

from assay.engine import Engine, Table
from assay.ingest import comparing
from assay.ingest.api import Log
from assay.ingest.capture.base import Reading, Snapshot
from assay.ingest.columns import arrow_schema, changes_in_words, columns_of, united
from assay.ingest.comparing import listed, query, same
from assay.ingest.cutoffs import unexpired
from assay.ingest.group import TableError, TableSpec, column_named
from assay.ingest.model import KEYS_LISTED, Copy, Difference, TableVerdict, Verification
from assay.ingest.sourcing import open_source
from assay.ingest.state import Version
from assay.ingest.work import MOST_NOTES, Work, closing, reading
from assay.progress import Progress

_HASH = "_assay_hash"


def verify_group(copy: Copy, tables: Sequence[str], log: Log, progress: Progress) -> Verification:
    specs = copy.group.pick(tables)
    with reading(copy, log, progress) as work, open_source(copy, work.engine).snapshot(is_capturing=False) as snapshot:
        verdicts = work.each("Verifying", lambda spec: _verdict(work, snapshot, spec), specs)
    for each in verdicts:
        counts = f"{each.source_rows:,} rows in the source and {each.copy_rows:,} in the copy."
        verdict = "keeps more" if each.extra.count or each.changed.count else "agrees"
        log(f"{each.name} {verdict if each.passed else 'differs'}: {each.error or counts}")
    return Verification(copy.group.name, all(each.passed for each in verdicts), verdicts)


def _verdict(work: Work, snapshot: Snapshot, spec: TableSpec) -> TableVerdict:
    table = work.table(spec)
    try:
        if not table.published:
            raise TableError(f"It has not been published yet. {table.error or 'Run the group.'}")
        with contextlib.ExitStack() as opened:
            for part in (source := snapshot.read(spec, None)).parts:
                opened.enter_context(closing(part.batches))
            verdict = _compared(work, source, spec, table.published)
    except TableError as error:
        return TableVerdict(spec.name, passed=False, error=str(error))
    verdict.notes.extend(source.notes[:MOST_NOTES])
    if not verdict.passed and (table.batches or table.merged):
        verdict.notes.append("Changes wait for a merge or a switch.")
    return verdict


def _compared(work: Work, source: Reading, spec: TableSpec, version: Version) -> TableVerdict:
    engine, stored = work.engine, version.data.columns
    given = columns_of(source.schema, stored) or stored
    columns = {name: kind for name, kind in united(stored, given).items() if name in given or spec.mode == "files"}
    schema, key = arrow_schema(columns), [column_named(name, columns) for name in spec.key]
    expired = 0

    def live() -> Iterator[pa.RecordBatch]:
        nonlocal expired
        for batch in work.fetched(spec, source, source.parts, schema):
            kept = unexpired(batch, version.position.cutoff)
            expired += len(batch) - len(kept)
            yield kept

    theirs, ours = (
        _hashed(engine, rows, schema, key) for rows in (live(), work.files.stream(version.data.files, schema))
    )
    if key and spec.mode == "files":
        theirs = comparing.latest(engine, theirs.schema, theirs.batches(), key)
    has_all_columns = given.keys() <= stored.keys()
    verdict = TableVerdict(
        spec.name,
        has_all_columns,
        source_rows=theirs.rows,
        copy_rows=ours.rows,
        source_checksum=_checksum(theirs),
        copy_checksum=_checksum(ours),
        expired=expired,
        notes=[] if spec.mode == "files" else changes_in_words(version.position.source_columns, given),
    )
    if (verdict.source_rows, verdict.source_checksum) == (verdict.copy_rows, verdict.copy_checksum):
        return verdict
    found = _by_key(engine, theirs, ours, key) if key else _by_row(engine, theirs, ours)
    excuses = {}
    if spec.keeps_deleted_rows:
        excuses["extra"] = "It keeps rows that have left the source, as its mode says."
    elif found["extra"].count and not spec.follows_deletes:
        verdict.notes.append(
            "It has rows that were deleted from the source, or whose key has changed. Write `deletes: true` to remove "
            "such rows, or `deletes: false` to keep them."
        )
    if version.position.has_lost_files:
        excuses["changed"] = "Changed keys cannot be judged: their newest rows may be from files that have left."
    differing = {name for name, each in found.items() if each.count}
    verdict.notes.extend(excuse for name, excuse in excuses.items() if name in differing)
    is_alike = differing.issubset(excuses)
    return dataclasses.replace(verdict, passed=has_all_columns and is_alike, **found)  # type: ignore[arg-type]


def _hashed(engine: Engine, batches: Iterable[pa.RecordBatch], schema: pa.Schema, key: Sequence[str]) -> Table:
    sql = f"SELECT {listed(key)}{',' * bool(key)} {comparing.hashed(schema)} AS {_HASH} FROM t"
    narrow = pa.schema([*map(schema.field, key), (_HASH, pa.uint64())])
    parts = (query(engine, sql, narrow, t=engine.store(schema, [batch])) for batch in batches)
    return engine.store(narrow, (batch for part in parts for batch in part.batches()))


def _checksum(rows: Table) -> str:
    return f"{sum(int(batch[0].to_numpy().sum()) for batch in rows.batches([_HASH])) % 2**64:016x}"


def _by_row(engine: Engine, theirs: Table, ours: Table) -> dict[str, Difference]:
    return {
        "missing": Difference(comparing.surplus(engine, theirs, ours).rows),
        "extra": Difference(comparing.surplus(engine, ours, theirs).rows),
    }


def _by_key(engine: Engine, theirs: Table, ours: Table, key: Sequence[str]) -> dict[str, Difference]:
    def named(joined: str) -> Difference:
        sql = f"SELECT DISTINCT {listed(key, 'n')} FROM {joined} ORDER BY ALL"
        return _difference(query(engine, sql, ours.fields(key), theirs=only_theirs, ours=only_ours, copy_=ours))

    only_theirs, only_ours = comparing.without(engine, theirs, ours), comparing.without(engine, ours, theirs)
    return {
        "missing": named(f"theirs n ANTI JOIN copy_ o ON {same(key)}"),
        "changed": named(f"theirs n SEMI JOIN ours o ON {same(key)}"),
        "extra": named(f"ours n ANTI JOIN theirs o ON {same(key)}"),
        "repeated": _difference(comparing.repeats(engine, theirs.select(key))),
    }


def _difference(keys: Table) -> Difference:
    return Difference(keys.rows, comparing.first_as_text(keys, KEYS_LISTED))
