"""Each row's versions (SCD type 2), in a Delta table of their own."""

import itertools
from collections.abc import Iterable, Sequence
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from assay.ingest import comparing, rewriting
from assay.ingest.capture.base import DELETED
from assay.ingest.columns import arrow_schema, conformed, united
from assay.ingest.comparing import listed, marked, query, with_mark
from assay.ingest.datafiles import Files
from assay.ingest.group import HISTORY_SUFFIX, TableError, TableSpec, column_named
from assay.ingest.state import Batch, Columns, Content

FROM, TO = "_valid_from", "_valid_to"
_INSTANT = pa.timestamp("us", "UTC")


def check_names(columns: Columns) -> None:
    if taken := next((name for name in columns if name.casefold() in (FROM, TO)), None):
        raise TableError(f"Its history needs the name {taken!r}. Ingest a view that renames this column.")


def extended(files: Files, spec: TableSpec, past: Content, batches: Sequence[Batch], key: Sequence[str]) -> Content:
    past, schema = _widened(files, spec, past, batches[-1].data.columns)
    changes = (_at(rows, batch.time) for batch in batches for rows in files.stream(batch.data.files, with_mark(schema)))
    return _applied(files, spec, past, schema, changes, key)


def caught_up(
    files: Files, spec: TableSpec, past: Content | None, data: Content, key: Sequence[str], time: str
) -> Content:
    """Brings the open versions in line with rows that came whole."""
    engine = files.engine
    past, schema = _widened(files, spec, past or Content({}, []), data.columns)
    if not past.files:
        opened = (conformed(_at(rows, time), arrow_schema(past.columns)) for rows in files.stream(data.files, schema))
        return Content(past.columns, files.write(spec.folder + HISTORY_SUFFIX, opened))
    key = [column_named(name, schema.names) for name in key]
    versions = files.stream(past.files, schema.append(pa.field(TO, _INSTANT)))
    old = engine.store(schema, (rows.filter(rows[TO].is_null()).drop_columns(TO) for rows in versions))
    new = engine.store(
        with_mark(schema), (marked(r, schema, is_deleted=False) for r in files.stream(data.files, schema))
    )
    gone = comparing.without(engine, old.select(key), new.select(key))
    changes = itertools.chain(
        comparing.real_changes(engine, new, old, key, schema.names).batches(),
        (marked(rows, schema, is_deleted=True) for rows in gone.batches()),
    )
    # Under a key that has been changed, several open versions may share one.
    once = comparing.latest(engine, with_mark(schema), changes, key)
    return _applied(files, spec, past, schema, (_at(rows, time) for rows in once.batches()), key)


def _widened(files: Files, spec: TableSpec, past: Content, columns: Columns) -> tuple[Content, pa.Schema]:
    """A history keeps every column that it ever had. The schema is without its own two."""
    own = united({name: kind for name, kind in past.columns.items() if name not in (FROM, TO)}, columns)
    folder = spec.folder + HISTORY_SUFFIX
    return rewriting.retyped(files, folder, past, own | {FROM: "timestamp", TO: "timestamp"}), arrow_schema(own)


def _at(rows: pa.RecordBatch, time: str) -> pa.RecordBatch:
    return rows.append_column(FROM, pa.repeat(pa.scalar(datetime.fromisoformat(time), _INSTANT), len(rows)))


def _applied(
    files: Files, spec: TableSpec, past: Content, own: pa.Schema, changes: Iterable[pa.RecordBatch], key: Sequence[str]
) -> Content:
    engine, schema, key = files.engine, arrow_schema(past.columns), [column_named(name, own.names) for name in key]
    rows = engine.store(with_mark(own).append(pa.field(FROM, _INSTANT)), changes).numbered(comparing.ORDER)
    if not rows.rows:
        return past
    order = comparing.ORDER
    ends = f"lead({FROM}) OVER (PARTITION BY {listed(key)} ORDER BY {order}) AS {TO}"
    sql = f"SELECT {listed(own.names)}, {FROM}, {ends} FROM t QUALIFY NOT {DELETED} ORDER BY {listed(key)}, {order}"
    versions = query(engine, sql, schema, t=rows)
    sql = f"SELECT {listed(key)}, arg_min({FROM}, {order}) AS {FROM} FROM t GROUP BY {listed(key)}"
    firsts = query(engine, sql, rows.fields([*key, FROM]), t=rows.select([*key, FROM, order]))
    old = rewriting.located(files, past, firsts.select(key), [TO])
    found = rewriting.hits(files, old, firsts, key, [FROM], f"{TO} IS NULL")

    def closed(hit: tuple[int, pa.RecordBatch]) -> pa.RecordBatch:
        batch = files.read(past.files[hit[0]], schema)
        is_closed = rewriting.mask(len(batch), hit[1][rewriting.PLACE], is_set=True)
        return batch.set_column(len(schema) - 1, TO, pc.replace_with_mask(batch[TO], is_closed, hit[1][FROM]))

    folder = spec.folder + HISTORY_SUFFIX
    written = files.write(folder, itertools.chain(engine.map(closed, rewriting.by_file(found)), versions.batches()))
    return rewriting.compacted(files, folder, Content(past.columns, [*rewriting.untouched(past, found), *written]))
