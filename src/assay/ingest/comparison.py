"""Exact comparisons of two tables, in SQL that spills to disk. A null in a key equals another null.

In the SQL, `n` is the new table and `o` the old one. Nothing here knows about groups.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.diffing.rows import match_whole
from assay.engine import Engine, Table, quote_name
from assay.engine.bits import in_bits, viewed
from assay.quality.key_words import key_list
from assay.sources.columns import plain_batch, plain_schema
from assay.values.counted import as_text
from assay.values.masking import Mask

ORDER = "_assay_order"
_HASH = "_assay_hash"
_IS_OLD = "_assay_is_old"
_BUCKETS = 65_536
"""Large tables are compared by the checksums of this many buckets first, since few rows differ."""
_ROWS_FOR_MASKS = 200
"""A column's mask is chosen from this many of its values, even if fewer are shown."""
_KEYS_NAMED = 3


def query(engine: Engine, sql: str, schema: pa.Schema, /, **tables: Table) -> Table:
    """Runs SQL that sees the tables' values `as_bits`, and returns its rows in the types of `schema`."""
    return viewed(engine.query(sql, **{name: in_bits(table) for name, table in tables.items()}), schema)


def listed(names: Iterable[str], table: str = "") -> str:
    """Returns SQL that lists columns, such as `n."id", n."name"`."""
    prefix = f"{table}." if table else ""
    return ", ".join(prefix + quote_name(name) for name in names)


def same(names: Iterable[str]) -> str:
    """Returns the SQL condition that `n` and `o` agree in these columns."""
    return " AND ".join(f"n.{name} IS NOT DISTINCT FROM o.{name}" for name in map(quote_name, names)) or "true"


def latest(engine: Engine, schema: pa.Schema, batches: Iterable[pa.RecordBatch], key: Sequence[str]) -> Table:
    """Returns the last row of each key, in key order."""
    rows = engine.store(schema, batches).numbered(ORDER)
    last = f"SELECT max({ORDER}) FROM t GROUP BY {listed(key)}"
    sql = f"SELECT {listed(schema.names)} FROM t WHERE {ORDER} IN ({last}) ORDER BY {listed(key)}"
    return query(engine, sql, schema, t=rows)


def without(engine: Engine, rows: Table, others: Table) -> Table:
    """Returns the rows that equal no row of `others`, in the columns that `others` has."""
    sql = f"SELECT n.* FROM n ANTI JOIN o ON {same(others.names)}"
    return query(engine, sql, rows.schema, n=rows, o=others) if rows.rows and others.rows else rows


def apart(engine: Engine, old: Table, new: Table) -> tuple[Table, Table]:
    """Returns the rows that only `old` has, and those that only `new` has. Neither table may have a row twice."""
    both = f"SELECT *, false AS {_IS_OLD} FROM n UNION ALL SELECT *, true FROM o"
    tables = {"n": new, "o": old}
    where = "true"
    if old.rows > _BUCKETS:
        row_hash = _row_hash(old.schema)
        bucket = f"({row_hash} % {_BUCKETS})::INTEGER"
        # A row that both tables have adds and subtracts the same weight, so a bucket without differences sums to 0.
        weight = f"if({_IS_OLD}, 1, -1) * (({row_hash} >> 16)::BIGINT + 1)"
        sql = f"SELECT {bucket} AS b FROM ({both}) GROUP BY 1 HAVING sum({weight}) <> 0"
        tables["uneven"] = query(engine, sql, pa.schema([("b", pa.int32())]), **tables)
        if not tables["uneven"].rows:
            return engine.store(old.schema, []), engine.store(old.schema, [])
        where = f"{bucket} IN (FROM uneven)"
    names = listed(old.names)
    sql = f"SELECT {names}, bool_and({_IS_OLD}) FROM ({both}) WHERE {where} GROUP BY {names} HAVING count(*) = 1"
    lone = query(engine, sql, old.schema.append(pa.field(_IS_OLD, pa.bool_())), **tables)
    only_old = (batch.filter(batch[_IS_OLD]).drop_columns(_IS_OLD) for batch in lone.batches())
    only_new = (batch.filter(pc.invert(batch[_IS_OLD])).drop_columns(_IS_OLD) for batch in lone.batches())
    return engine.store(old.schema, only_old), engine.store(old.schema, only_new)


def hashed(engine: Engine, batches: Iterable[pa.RecordBatch], schema: pa.Schema, key: Sequence[str]) -> Table:
    """Reduces each row to its key and a hash of all its values, so that wide tables take little room to compare."""
    columns = [*map(quote_name, key), f"{_row_hash(schema)} AS {_HASH}"]
    sql = f"SELECT {', '.join(columns)} FROM t"
    narrow = pa.schema([*map(schema.field, key), (_HASH, pa.uint64())])
    parts = (query(engine, sql, narrow, t=engine.store(schema, [batch])) for batch in batches)
    return engine.store(narrow, (batch for part in parts for batch in part.batches()))


def checksum(rows: Table) -> str:
    """Returns a checksum of `hashed` rows, which does not depend on their order."""
    total = sum(int(batch[_HASH].to_numpy().sum()) for batch in rows.batches([_HASH]))
    return f"{total % 2**64:016x}"


def surplus(engine: Engine, new: Table, old: Table) -> Table:
    """Subtracts `old` from `new` as multisets: a row that `new` has three times and `old` once comes twice."""
    return engine.rows_at(new, match_whole(engine, new, old).left) if new.rows and old.rows else new


def paired(engine: Engine, new: Table, old: Table, common: Sequence[str], given: Sequence[str]) -> Table:
    """Returns the rows of two tables without a key, pairing off those that are equal in the `common` columns.

    A pair becomes one row, with the new row's values in the `given` columns and the old row's in the others.
    """
    numbered = f"SELECT *, row_number() OVER (PARTITION BY {listed(common) or 'true'}) AS {ORDER}"

    def value(name: str) -> str:
        quoted = quote_name(name)
        return f"if(n.{ORDER} IS NULL, o.{quoted}, n.{quoted}) AS {quoted}" if name in given else f"o.{quoted}"

    values = ", ".join(map(value, old.names))
    sql = f"SELECT {values} FROM ({numbered} FROM n) n FULL JOIN ({numbered} FROM o) o ON {same([*common, ORDER])}"
    return query(engine, sql, old.schema, n=new, o=old)


def sorted_keys(engine: Engine, keys: Table) -> Table:
    return query(engine, "SELECT DISTINCT * FROM t ORDER BY ALL", keys.schema, t=keys) if keys.rows else keys


def named_keys(engine: Engine, keys: Table) -> str:
    return key_list(first_as_text(sorted_keys(engine, keys), _KEYS_NAMED), keys.rows, _KEYS_NAMED)


def first_as_text(rows: Table, count: int) -> list[dict[str, str | None]]:
    """Returns the first rows as a message or report shows them: as text, with sensitive values masked."""
    parts = rows.take(np.arange(min(max(count, _ROWS_FOR_MASKS), rows.rows)))
    plain = (plain_batch(part, plain_schema(part.schema)) for part in parts)
    columns = zip(*(map(as_text, part.columns) for part in plain), strict=True)
    texts = dict(zip(rows.names, map(pa.concat_arrays, columns), strict=False))
    masked = {name: Mask.of_cells(name, cells).cells(cells[:count]) for name, cells in texts.items()}
    return list(pa.table(masked).to_pylist())


def _row_hash(schema: pa.Schema) -> str:
    """Returns SQL for a hash of a row. Decimals go as text, since DuckDB hashes the wide decimals 0 and -0.01 alike."""
    values = (
        f"{quote_name(field.name)}::VARCHAR" if pa.types.is_decimal(field.type) else quote_name(field.name)
        for field in schema
    )
    return f"hash({', '.join(values)})"
