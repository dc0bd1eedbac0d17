"""A table's history: every version of each row (SCD type 2), in a Delta table of its own.

A version is valid from `_valid_from` until `_valid_to`. While that is null, the version is open: it is the current row.
"""

import itertools
from collections.abc import Iterable, Sequence
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from assay.ingest import rewrites
from assay.ingest.capture.base import DELETED
from assay.ingest.changes import marked, real_changes, with_mark
from assay.ingest.columns import arrow_schema, conformed, united
from assay.ingest.comparison import ORDER, latest, listed, query, without
from assay.ingest.datafiles import Files
from assay.ingest.group import TableError, TableSpec, column_named
from assay.ingest.state import Batch, Columns, Content

FROM = "_valid_from"
TO = "_valid_to"
_INSTANT = pa.timestamp("us", "UTC")


def check_names(columns: Columns) -> None:
    for name in columns:
        if name.casefold() in (FROM, TO):
            raise TableError(f"Its history needs the name {name!r}. Ingest a view that renames this column.")


def extended(files: Files, spec: TableSpec, past: Content, batches: Sequence[Batch], key: Sequence[str]) -> Content:
    """Returns the history with these batches of changes by key added."""
    past, schema = _widened(files, spec, past, batches[-1].data.columns)
    changes = (_at(rows, batch.time) for batch in batches for rows in files.stream(batch.data.files, with_mark(schema)))
    return _recorded(files, spec, past, schema, changes, key)


def caught_up(
    files: Files, spec: TableSpec, past: Content | None, data: Content, key: Sequence[str], time: str
) -> Content:
    """Returns the history with its open versions made equal to `data`, for when the changes themselves are unknown."""
    engine = files.engine
    past, schema = _widened(files, spec, past or Content({}, []), data.columns)
    current = files.stream(data.files, schema)
    if not past.files:
        opened = (conformed(_at(rows, time), arrow_schema(past.columns)) for rows in current)
        return Content(past.columns, files.write(spec.history_folder, opened))
    key = [column_named(name, schema.names) for name in key]
    versions = files.stream(past.files, schema.append(pa.field(TO, _INSTANT)))
    old = engine.store(schema, (rows.filter(rows[TO].is_null()).drop_columns(TO) for rows in versions))
    new = engine.store(with_mark(schema), (marked(rows, schema, is_deleted=False) for rows in current))
    gone = without(engine, old.select(key), new.select(key))
    changes = itertools.chain(
        real_changes(engine, new, old, key, schema.names).batches(),
        (marked(rows, schema, is_deleted=True) for rows in gone.batches()),
    )
    # If the table's `key` was changed, several open versions may have the same key, and give a change each.
    once = latest(engine, with_mark(schema), changes, key)
    return _recorded(files, spec, past, schema, (_at(rows, time) for rows in once.batches()), key)


def _widened(files: Files, spec: TableSpec, past: Content, columns: Columns) -> tuple[Content, pa.Schema]:
    """Adds columns to a history, which keeps all that it ever had. Also returns its schema without `FROM` and `TO`."""
    own = united({name: kind for name, kind in past.columns.items() if name not in (FROM, TO)}, columns)
    widened = rewrites.retyped(files, spec.history_folder, past, own | {FROM: "timestamp", TO: "timestamp"})
    return widened, arrow_schema(own)


def _at(rows: pa.RecordBatch, time: str) -> pa.RecordBatch:
    return rows.append_column(FROM, pa.repeat(pa.scalar(datetime.fromisoformat(time), _INSTANT), len(rows)))


def _recorded(
    files: Files, spec: TableSpec, past: Content, own: pa.Schema, changes: Iterable[pa.RecordBatch], key: Sequence[str]
) -> Content:
    """Adds timed changes to a history. Each closes its key's open version, and each upsert opens a new one."""
    engine = files.engine
    key = [column_named(name, own.names) for name in key]
    rows = engine.store(with_mark(own).append(pa.field(FROM, _INSTANT)), changes).numbered(ORDER)
    if not rows.rows:
        return past
    ends = f"lead({FROM}) OVER (PARTITION BY {listed(key)} ORDER BY {ORDER}) AS {TO}"
    sql = f"SELECT {listed(own.names)}, {FROM}, {ends} FROM t QUALIFY NOT {DELETED} ORDER BY {listed(key)}, {ORDER}"
    new_versions = query(engine, sql, arrow_schema(past.columns), t=rows)
    sql = f"SELECT {listed(key)}, arg_min({FROM}, {ORDER}) AS {FROM} FROM t GROUP BY {listed(key)}"
    first_changes = query(engine, sql, rows.fields([*key, FROM]), t=rows.select([*key, FROM, ORDER]))
    found = rewrites.hits(files, past, first_changes, key, [FROM], if_null=[TO])
    closed = rewrites.rewritten(files, past, found, _closed)
    written = files.write(spec.history_folder, itertools.chain(closed, new_versions.batches()))
    content = Content(past.columns, rewrites.untouched(past, found) + written)
    return rewrites.compacted(files, spec.history_folder, content)


def _closed(rows: pa.RecordBatch, is_hit: pa.Array, hits: pa.RecordBatch) -> pa.RecordBatch:
    return rows.set_column(rows.schema.get_field_index(TO), TO, pc.replace_with_mask(rows[TO], is_hit, hits[FROM]))
