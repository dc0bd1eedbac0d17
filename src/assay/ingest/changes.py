"""Changes by key. A change is a row with one more column, `DELETED`, its mark: true deletes the key, false upserts."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine, Table, quote_name
from assay.ingest.capture.base import DELETED
from assay.ingest.columns import conformed
from assay.ingest.comparison import listed, query, same


def with_mark(schema: pa.Schema) -> pa.Schema:
    return schema.append(pa.field(DELETED, pa.bool_()))


def marked(batch: pa.RecordBatch, schema: pa.Schema, *, is_deleted: bool) -> pa.RecordBatch:
    """Turns rows into changes. A deletion needs only the key, and gets nulls for the rest of `schema`."""
    return conformed(batch.append_column(DELETED, pa.repeat(is_deleted, len(batch))), with_mark(schema))


def upserts(changes: Table) -> Iterator[pa.RecordBatch]:
    """Yields the changes that are not deletions, without their mark."""
    return (batch.filter(pc.invert(batch[DELETED])).drop_columns(DELETED) for batch in changes.batches())


def applied(engine: Engine, old: Table, changes: Table, key: Sequence[str]) -> Table:
    """Returns the old rows with the changes applied. There must be at most one change for each key."""
    kept = f"SELECT {listed(old.names, 'o')} FROM o ANTI JOIN n ON {same(key)}"
    upserted = f"SELECT {listed(old.names)} FROM n WHERE NOT {DELETED}"
    return query(engine, f"{kept} UNION ALL {upserted}", old.schema, o=old, n=changes)


def real_changes(engine: Engine, changes: Table, old: Table, key: Sequence[str], given: Sequence[str]) -> Table:
    """Returns the changes that make a difference to the old rows. Columns that are not `given` keep old values."""
    if not changes.rows:
        return changes
    values = ", ".join(f"{'n' if name in given else 'o'}.{quote_name(name)}" for name in old.names)
    sql = f"""SELECT {values}, n.{DELETED} FROM n LEFT JOIN (SELECT *, true AS _assay_is_there FROM o) o ON {same(key)}
        WHERE if(_assay_is_there, n.{DELETED} OR NOT ({same(given)}), NOT n.{DELETED})"""
    return query(engine, sql, changes.schema, n=changes, o=old)
