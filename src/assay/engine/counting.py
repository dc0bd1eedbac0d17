"""Counting equal values and equal rows, exactly. The method suits the number of distinct values."""

import itertools
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine.local import Engine
from assay.engine.sql import quote_name
from assay.engine.table import BATCH_ROWS, Table, rebatched
from assay.values.buffers import Bools, Hashes, as_numpy, fingerprints

_FEW_VALUES = 16_000
"""Up to here a hash table stays in the processor's cache."""
_ROWS_PER_TASK = 8 * BATCH_ROWS
_BITS_OF_FILTER = 24


def count_values(engine: Engine, table: Table, column: str, weights: str | None = None) -> Table:
    """The columns `value` and `count`, in no particular order. Null is a value, too."""
    table = table.select([column, weights] if weights else [column])
    schema = pa.schema([("value", table.schema[0].type), ("count", pa.int64())])
    if table.rows <= BATCH_ROWS:
        return engine.store(schema, _count_in_arrow(list(table.batches())))
    first = next(table.batches())[0]
    distinct = len(first.unique())
    if distinct <= min(_FEW_VALUES, len(first) // 3):
        partial = engine.store(schema, itertools.chain.from_iterable(engine.map(_count_in_arrow, _tasks(table))))
        if partial.rows < table.rows // 2:
            return count_values(engine, partial, "value", "count")
        return _count_in_sql(engine, partial)
    if distinct > 0.995 * len(first) and 32 * table.rows < engine.memory // 2:
        return engine.store(schema, rebatched(_count_mostly_unique(engine, table)))
    return _count_in_sql(engine, table)


def _tasks(table: Table) -> Iterator[list[pa.RecordBatch]]:
    task: list[pa.RecordBatch] = []
    for batch in table.batches():
        task.append(batch)
        if sum(map(len, task)) >= _ROWS_PER_TASK or sum(part.nbytes for part in task) > 8 << 20:
            yield task
            task = []
    yield task


def _counts(values: pa.Array, counts: pa.Array | np.typing.NDArray[np.int64]) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([values, counts], ["value", "count"])


def _count_in_arrow(batches: list[pa.RecordBatch]) -> list[pa.RecordBatch]:
    if not batches:
        return []
    values = _without_signed_zero(pa.chunked_array([batch[0] for batch in batches]))
    if batches[0].num_columns == 1:
        return [_counts(*values.value_counts().flatten())]
    encoded = values.combine_chunks().dictionary_encode(null_encoding="encode")
    weights = np.concatenate([as_numpy(batch[1]) for batch in batches])
    return [_counts(encoded.dictionary, np.bincount(as_numpy(encoded.indices), weights).astype(np.int64))]


def _without_signed_zero(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """SQL takes -0.0 and 0.0 for one value; Arrow compares their bits."""
    return pc.add(values, pa.scalar(0, values.type)) if pa.types.is_floating(values.type) else values


def _count_in_sql(engine: Engine, table: Table) -> Table:
    names = [quote_name(name) for name in table.names]
    count = f"sum({names[1]})::BIGINT" if len(names) > 1 else "count(*)"
    kind = table.schema[0].type
    if pa.types.is_temporal(kind) or pa.types.is_decimal256(kind):  # DuckDB would change or refuse these
        carrier = pa.string() if pa.types.is_decimal(kind) else pa.int32() if kind.bit_width == 32 else pa.int64()
        return _cast(engine, _count_in_sql(engine, _cast(engine, table, carrier)), kind)
    return engine.query(f"SELECT {names[0]} AS value, {count} AS count FROM t GROUP BY 1", t=table)


def _cast(engine: Engine, table: Table, kind: pa.DataType) -> Table:
    schema = table.schema.set(0, pa.field(table.names[0], kind))
    return engine.store(schema, (batch.cast(schema) for batch in table.batches()))


def _count_mostly_unique(engine: Engine, table: Table) -> Iterator[pa.RecordBatch]:
    """Sorting hashes is several times faster than a hash table this large. Only rows whose hashes tie are grouped."""
    hashed = list(engine.map(lambda batch: fingerprints(_without_signed_zero(batch[0])), table.batches()))
    ordered = np.concatenate(hashed)
    ordered.sort()
    ties = ordered[1:][ordered[1:] == ordered[:-1]]
    del ordered
    may_repeat = _filter_of(ties)
    for batch, hashes in zip(table.batches(), hashed, strict=True):
        alone = batch.filter(pa.array(~may_repeat(hashes))) if len(ties) else batch
        yield _counts(alone[0], alone[1] if alone.num_columns > 1 else np.ones(len(alone), np.int64))
    if len(ties):
        batches = zip(table.batches(), hashed, strict=True)
        tied = engine.store(table.schema, (batch.filter(pa.array(may_repeat(hashes))) for batch, hashes in batches))
        small = tied.rows <= 4 * BATCH_ROWS
        yield from _count_in_arrow(list(tied.batches())) if small else _count_in_sql(engine, tied).batches()


def _filter_of(members: Hashes) -> Callable[[Hashes], Bools]:
    """True for every member, and for about one in 64 other hashes."""
    bits = min((64 * len(members)).bit_length() + 4, _BITS_OF_FILTER)
    shift, seen = np.uint64(64 - bits), np.zeros(1 << bits, bool)
    seen[members >> shift] = True
    return lambda hashes: seen[(hashes >> shift).view(np.int64)]


def count_duplicate_rows(engine: Engine, table: Table, selective: Sequence[str]) -> int:
    """Rows that repeat an earlier one. `selective` names a few columns that together tell most rows apart."""
    if table.rows <= BATCH_ROWS:
        return _count_duplicates_in_arrow(table, [*selective, *table.names])
    key = f"hash({', '.join(map(quote_name, selective))})"
    ties = engine.query(f"SELECT {key} AS h FROM t GROUP BY 1 HAVING count(*) > 1", t=table.select(selective))
    if not ties.rows:
        return 0
    columns = ", ".join(map(quote_name, table.names))
    groups = f"SELECT count(*) AS n FROM t WHERE {key} IN (FROM ties) GROUP BY {columns}"
    total = engine.query(f"SELECT sum(n - 1)::BIGINT FROM ({groups})", t=table, ties=ties)
    return int(total.to_arrow()[0][0].as_py())


def _count_duplicates_in_arrow(table: Table, columns: Sequence[str]) -> int:
    """Splits the rows into ever finer groups, a column at a time, until each stands alone."""
    groups, distinct = np.zeros(table.rows, np.int64), min(table.rows, 1)
    for column in columns:
        if distinct == table.rows:
            break
        values = _without_signed_zero(table.select([column]).to_arrow()[0]).combine_chunks()
        codes = as_numpy(values.dictionary_encode(null_encoding="encode").indices)
        keys, groups = np.unique(groups * table.rows + codes, return_inverse=True)
        distinct = len(keys)
    return table.rows - distinct
