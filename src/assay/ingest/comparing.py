"""Sets of rows compared exactly, in SQL that spills to disk. A null in a key equals another."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine, Table, quote_name
from assay.ingest.capture.base import DELETED
from assay.ingest.columns import as_bits, conformed
from assay.ingest.group import TableError
from assay.sources.columns import plain_batch, plain_schema
from assay.values.counted import as_text
from assay.values.masking import Mask

ORDER = "_assay_order"
_BUCKETS = 65_536
_ROWS_FOR_MASKS = 200


def query(engine: Engine, sql: str, schema: pa.Schema, /, **tables: Table) -> Table:
    """SQL sees floats, dates and timestamps as their bits. `schema` is the answer's."""
    return _Viewed(engine.query(sql, **{name: _Viewed(t, _bits(t.schema)) for name, t in tables.items()}), schema)


def listed(names: Iterable[str], table: str = "") -> str:
    return ", ".join(f"{table and table + '.'}{quote_name(name)}" for name in names)


def same(names: Iterable[str]) -> str:
    """Of the tables `n`, for new, and `o`, for old."""
    return " AND ".join(f"n.{name} IS NOT DISTINCT FROM o.{name}" for name in map(quote_name, names)) or "true"


def with_mark(schema: pa.Schema) -> pa.Schema:
    return schema.append(pa.field(DELETED, pa.bool_()))


def marked(batch: pa.RecordBatch, schema: pa.Schema, *, is_deleted: bool) -> pa.RecordBatch:
    return conformed(batch.append_column(DELETED, pa.repeat(is_deleted, len(batch))), with_mark(schema))


def remaining(changes: Table) -> Iterator[pa.RecordBatch]:
    """Those that are no deletions, without their mark."""
    return (batch.filter(pc.invert(batch[DELETED])).drop_columns(DELETED) for batch in changes.batches())


def latest(engine: Engine, schema: pa.Schema, changes: Iterable[pa.RecordBatch], key: Sequence[str]) -> Table:
    """Each key's last row, in the order of the keys."""
    rows = engine.store(schema, changes).numbered(ORDER)
    last = f"SELECT max({ORDER}) FROM t GROUP BY {listed(key)}"
    return query(
        engine, f"SELECT {listed(schema.names)} FROM t WHERE {ORDER} IN ({last}) ORDER BY {listed(key)}", schema, t=rows
    )


def overlaid(engine: Engine, old: Table, changes: Table, key: Sequence[str]) -> Table:
    """The rows after the changes, of which there is one for each key."""
    names = listed(old.names)
    kept = f"SELECT {listed(old.names, 'o')} FROM o ANTI JOIN n ON {same(key)}"
    return query(engine, f"{kept} UNION ALL SELECT {names} FROM n WHERE NOT {DELETED}", old.schema, o=old, n=changes)


def real_changes(engine: Engine, changes: Table, old: Table, key: Sequence[str], given: Sequence[str]) -> Table:
    """Without those that change nothing. Columns that are not `given` keep their old values."""
    if not changes.rows:
        return changes
    values = ", ".join(f"{'n' if name in given else 'o'}.{quote_name(name)}" for name in old.names)
    sql = f"""SELECT {values}, n.{DELETED} FROM n LEFT JOIN (SELECT *, true AS _assay_is_there FROM o) o ON {same(key)}
        WHERE if(_assay_is_there, n.{DELETED} OR NOT ({same(given)}), NOT n.{DELETED})"""
    return query(engine, sql, changes.schema, n=changes, o=old)


def without(engine: Engine, rows: Table, others: Table) -> Table:
    """The rows whose values, in the columns of `others`, are not there."""
    sql = f"SELECT n.* FROM n ANTI JOIN o ON {same(others.names)}"
    return query(engine, sql, rows.schema, n=rows, o=others) if rows.rows and others.rows else rows


def apart(engine: Engine, old: Table, new: Table) -> tuple[Table, Table]:
    """The rows that only `old` has, and those that only `new` has. Neither has any twice."""
    names, both = listed(old.names), f"SELECT *, false AS {DELETED} FROM n UNION ALL SELECT *, true FROM o"
    tables, where = {"n": new, "o": old}, "true"
    if old.rows > _BUCKETS:  # few rows differ, so only buckets whose checksums do are searched
        bucket, signed = f"({hashed(old.schema)} % {_BUCKETS})::INTEGER", f"({hashed(old.schema)} >> 16)::BIGINT + 1"
        uneven = f"SELECT {bucket} AS b FROM ({both}) GROUP BY 1 HAVING sum(if({DELETED}, 1, -1) * ({signed})) <> 0"
        tables["uneven"] = query(engine, uneven, pa.schema([("b", pa.int32())]), **tables)
        if not tables["uneven"].rows:
            return engine.store(old.schema, []), engine.store(old.schema, [])
        where = f"{bucket} IN (FROM uneven)"
    sql = f"SELECT {names}, bool_and({DELETED}) FROM ({both}) WHERE {where} GROUP BY {names} HAVING count(*) = 1"
    lone = query(engine, sql, with_mark(old.schema), **tables)
    gone = (batch.filter(batch[DELETED]).drop_columns(DELETED) for batch in lone.batches())
    return engine.store(old.schema, gone), engine.store(old.schema, remaining(lone))


def hashed(schema: pa.Schema) -> str:
    """SQL for a hash of each row. DuckDB would give the wide decimals 0 and -0.01 the same."""
    return f"hash({', '.join(quote_name(f.name) + '::VARCHAR' * pa.types.is_decimal(f.type) for f in schema)})"


def surplus(engine: Engine, new: Table, old: Table) -> Table:
    """Of equal rows, as many as `new` has more."""
    return query(engine, "FROM n EXCEPT ALL FROM o", new.schema, n=new, o=old) if new.rows and old.rows else new


def paired(engine: Engine, new: Table, old: Table, common: Sequence[str], given: Sequence[str]) -> Table:
    """The rows of both, where a new one that equals an old one in `common` lends it the columns that are `given`."""
    counted = f"SELECT *, row_number() OVER (PARTITION BY {listed(common) or 'true'}) AS {ORDER}"
    values = ", ".join(
        f"if(n.{ORDER} IS NULL, o.{name}, n.{name}) AS {name}" if plain in given else f"o.{name}"
        for plain, name in zip(old.names, map(quote_name, old.names), strict=True)
    )
    sql = f"SELECT {values} FROM ({counted} FROM n) n FULL JOIN ({counted} FROM o) o ON {same([*common, ORDER])}"
    return query(engine, sql, old.schema, n=new, o=old)


def repeats(engine: Engine, keys: Table) -> Table:
    names = listed(keys.names)
    return query(
        engine, f"FROM (SELECT {names} FROM t GROUP BY {names} HAVING count(*) > 1) ORDER BY ALL", keys.schema, t=keys
    )


def refuse_repeats(engine: Engine, keys: Table, where: str = "the source") -> None:
    if keys.rows > 1 and (repeated := repeats(engine, keys)).rows:
        raise TableError(
            f"{repeated.rows:,} {'key repeats' if repeated.rows == 1 else 'keys repeat'} in {where}: "
            f"{named_keys(repeated)} Remove the repeats, or name a `key` that is unique."
        )


def named_keys(keys: Table) -> str:
    """The first few, as the end of a sentence."""
    named = "; ".join(
        ", ".join(f"{name} = {'null' if text is None else repr(text[:80])}" for name, text in key.items())
        for key in first_as_text(keys, 3)
    )
    return named + ("; ..." if keys.rows > 3 else ".")


def first_as_text(rows: Table, count: int) -> list[dict[str, str | None]]:
    """The first rows as a message or report shows them: as text, and masked. More rows help to choose the masks."""
    parts = rows.take(np.arange(min(max(count, _ROWS_FOR_MASKS), rows.rows)))
    plain = (plain_batch(part, plain_schema(part.schema)) for part in parts)
    columns = zip(*(map(as_text, part.columns) for part in plain), strict=True)
    texts = dict(zip(rows.names, map(pa.concat_arrays, columns), strict=False))
    masked = {name: Mask.of_cells(name, cells).cells(cells[:count]) for name, cells in texts.items()}
    return list(pa.table(masked).to_pylist())


def _bits(schema: pa.Schema) -> pa.Schema:
    return pa.schema([(field.name, as_bits(field.type)) for field in schema])


class _Viewed(Table):
    """Its columns are the table's, by position."""

    def __init__(self, table: Table, schema: pa.Schema) -> None:
        self._table, self.schema, self.rows = table, schema, table.rows
        self._own = dict(zip(schema.names, table.names, strict=True))

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        schema = self.fields(columns)
        for batch in self._table.batches([self._own[name] for name in schema.names]):
            pairs = zip(batch.columns, schema.types, strict=True)
            yield pa.record_batch([values.view(kind) for values, kind in pairs], schema=schema)
