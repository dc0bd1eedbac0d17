"""Counting equal values and equal rows, exactly. The method suits the number of distinct values."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from assay.engine.coding import estimated_distinct, has_few_values
from assay.engine.local import Engine
from assay.engine.sql import quote_name
from assay.engine.table import BATCH_ROWS, Table, placed, rebatched, size_of
from assay.engine.ties import Ties, possible_repeats
from assay.values.buffers import as_numpy, comparable, fingerprints, from_numpy

_BUCKET_BYTES = 1 << 20
_BYTES_PER_TASK = 8 << 20
_SAMPLE_ROWS = 16_384


def count_values(engine: Engine, table: Table, column: str, weights: str | None = None) -> Table:
    """The columns `value` and `count`, in no particular order. Null is a value, too."""
    if weights or table.counts is None:
        return _count(engine, table.select([column, weights] if weights else [column]))
    if column not in table.counts:
        table.counts[column] = _count(engine, table.select([column]))
    return table.counts[column]


def count_ahead(table: Table, columns: Sequence[str]) -> None:
    """Says that these columns will be counted. A cluster then counts them all in one pass and one shuffle."""
    if table.is_spread:
        table.counts = table.counts or {}
        if names := [name for name in dict.fromkeys(columns) if name not in table.counts]:
            table.counts.update(zip(names, _count_spread(table, [[name] for name in names]), strict=True))


def _count_spread(table: Table, selections: list[list[str]]) -> list[Table]:
    from assay.engine.cluster.spread import Spread

    def partial_counts(local: Engine, part: Table) -> Iterator[Table]:
        held = local.store(part.schema, part.batches())  # counting reads a column again and again
        return (_count(local, held.select(names)) for names in selections)

    assert isinstance(table, Spread)
    return table.engine.combine(
        table.select(list(dict.fromkeys(name for names in selections for name in names))),
        [_schema_of_counts(table.select(names)) for names in selections],
        partial_counts,
        _count,
    )


def _schema_of_counts(table: Table) -> pa.Schema:
    return pa.schema([("value", table.schema[0].type), ("count", pa.int64())])


def _count(engine: Engine, table: Table) -> Table:
    if table.is_spread:
        return _count_spread(table, [table.names])[0]
    engine, schema = engine.local, _schema_of_counts(table)
    if table.rows <= BATCH_ROWS:
        return engine.store(schema, _count_in_arrow(list(table.as_held())))
    first = next(table.as_held())[0]
    if pa.types.is_dictionary(first.type) or has_few_values(first):
        partial = engine.store(schema, itertools.chain.from_iterable(engine.map(_count_in_arrow, _tasks(table))))
        if partial.rows < table.rows // 2:
            return _count(engine, partial)
        table = partial
    elif any(estimated_distinct(sample) > table.rows // 2 for sample in (first[:_SAMPLE_ROWS], first)):
        return engine.store(schema, rebatched(_count_mostly_unique(engine, table)))
    return _count_many(engine, table)


def _tasks(table: Table) -> Iterator[list[pa.RecordBatch]]:
    task, size = [], 0
    for batch in table.as_held():
        task.append(batch)
        if (size := size + size_of(batch)) > _BYTES_PER_TASK:
            yield task
            task, size = [], 0
    yield task


def _counts(values: pa.Array, counts: pa.Array) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([values, counts], ["value", "count"])


def _count_in_arrow(batches: Sequence[pa.RecordBatch]) -> list[pa.RecordBatch]:
    if not batches:
        return []
    if pa.types.is_dictionary(batches[0][0].type):
        batches = [_count_codes(batch[0]) for batch in batches]
    values = comparable(batches[0][0] if len(batches) == 1 else pa.chunked_array([batch[0] for batch in batches]))
    if batches[0].num_columns == 1:
        return [_counts(*values.value_counts().flatten())]
    encoded = (values if len(batches) == 1 else values.combine_chunks()).dictionary_encode(null_encoding="encode")
    weights = np.concatenate([as_numpy(batch[1]) for batch in batches])
    return [_counts(encoded.dictionary, from_numpy(np.bincount(as_numpy(encoded.indices), weights).astype(np.int64)))]


def _count_codes(coded: pa.DictionaryArray) -> pa.RecordBatch:
    return _counts(coded.dictionary, from_numpy(np.bincount(as_numpy(coded.indices))))


def _count_many(engine: Engine, table: Table) -> Table:
    """A large hash table waits for memory at every row. So rows are dealt into buckets, whose tables fit the cache."""
    held, size = [], 0
    for batch, before in placed(table.batches()):
        held.append(batch)
        size += size_of(batch)
        if size / (before + len(batch)) * table.rows > engine.memory / 10:  # buckets cannot spill, and DuckDB can
            held.clear()
            return _count_in_sql(engine, table)
    buckets = min(1 + size // _BUCKET_BYTES, 256)

    def dealt(batch: pa.RecordBatch) -> list[pa.RecordBatch]:
        bucket = ((fingerprints(batch[0]) >> np.uint64(32)) * np.uint64(buckets) >> np.uint64(32)).astype(np.uint8)
        batch = batch.take(from_numpy(np.argsort(bucket, kind="stable")))
        ends = np.bincount(bucket, minlength=buckets).cumsum().tolist()
        return [batch.slice(start, end - start) for start, end in itertools.pairwise([0, *ends])]

    counts = engine.map(_count_in_arrow, zip(*engine.map(dealt, held), strict=True))
    return engine.store(_schema_of_counts(table), rebatched(itertools.chain.from_iterable(counts)))


def _count_in_sql(engine: Engine, table: Table) -> Table:
    value, *weights = map(quote_name, table.names)
    count = f"sum({weights[0]})::BIGINT" if weights else "count(*)"
    counted = engine.query(f"SELECT {value} AS value, {count} AS count FROM t GROUP BY 1", t=_for_sql(table))
    return counted.cast(counted.schema.set(0, pa.field("value", table.schema[0].type)))


def _for_sql(table: Table) -> Table:
    """DuckDB refuses the widest decimals, and rounds some times. Their text or their ticks group the same way."""

    def carrier(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_temporal(kind):
            return pa.int32() if kind.bit_width == 32 else pa.int64()
        return pa.string() if pa.types.is_decimal256(kind) else kind

    return table.cast(pa.schema([(field.name, carrier(field.type)) for field in table.schema]))


def _count_mostly_unique(engine: Engine, table: Table) -> Iterator[pa.RecordBatch]:
    ties = Ties(engine, table.select(table.names[:1]))
    ones = from_numpy(np.zeros(0, np.int64))
    for alone in ties.rows(table, tied=False):
        if alone.num_columns == 1 and len(ones) < len(alone):
            ones = from_numpy(np.ones(2 * len(alone), np.int64))  # all batches share these
        yield _counts(alone[0], alone[1] if alone.num_columns > 1 else ones[: len(alone)])
    yield from _count_many(engine, engine.store(table.schema, ties.rows(table, tied=True))).batches()


def count_duplicate_rows(engine: Engine, table: Table, selective: Sequence[str]) -> int:
    """Rows that repeat an earlier one. `selective` names a few columns that together tell most rows apart."""
    if table.rows > BATCH_ROWS or table.is_spread:
        table = possible_repeats(engine, table, selective)
    if table.is_spread:
        split = {"t": table.names}
        return sum(engine.gather_parts(lambda local, t: count_duplicate_rows(local, t, selective), split, t=table))
    if table.rows > BATCH_ROWS:
        distinct = engine.query("SELECT count(*) FROM (SELECT DISTINCT * FROM t)", t=_for_sql(table))
        return table.rows - int(distinct.to_arrow()[0][0].as_py())

    # Splits the rows into ever finer groups, a column at a time, until each stands alone.
    groups, distinct_rows = np.zeros(table.rows, np.int64), min(table.rows, 1)
    for column in [*selective, *table.names]:
        if distinct_rows == table.rows:
            break
        values = comparable(table.select([column]).to_arrow()[0]).combine_chunks()
        codes = as_numpy(values.dictionary_encode(null_encoding="encode").indices)
        encoded = from_numpy(groups * table.rows + codes).dictionary_encode()
        groups, distinct_rows = as_numpy(encoded.indices).astype(np.int64), len(encoded.dictionary)
    return table.rows - distinct_rows
