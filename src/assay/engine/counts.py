"""Counts equal values and equal rows, exactly, by a method that suits the number of distinct values."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from assay.engine.codes import estimated_distinct, has_few_values
from assay.engine.local import Engine
from assay.engine.sql import quote_name
from assay.engine.table import BATCH_ROWS, Table, in_groups, placed, rebatched, size_of
from assay.engine.ties import Ties, possible_repeats
from assay.values.buffers import as_numpy, comparable, fingerprints, from_numpy

_BUCKET_BYTES = 1 << 20
"""The hash table for this much data fits the processor's cache."""
_MOST_BUCKETS = 256
"""A row's bucket is held in one byte."""
_MEMORY_SHARE_OF_BUCKETS = 0.1
_BYTES_PER_TASK = 8 << 20
_SAMPLE_ROWS = 16_384


def count_values(engine: Engine, table: Table, column: str, weights: str | None = None) -> Table:
    """Returns the columns `value` and `count`, in no particular order. Null is counted as a value.

    If `weights` names a column, each row counts as many times as that column says.
    """
    if weights or table.counts is None:
        return _count(engine, table.select([column, weights] if weights else [column]))
    if column not in table.counts:
        table.counts[column] = _count(engine, table.select([column]))
    return table.counts[column]


def count_ahead(table: Table, columns: Sequence[str]) -> None:
    """Announces that these columns will be counted, so that a cluster can count them in one pass and one shuffle."""
    if not table.is_spread:
        return
    table.counts = table.counts or {}
    if names := [name for name in dict.fromkeys(columns) if name not in table.counts]:
        table.counts.update(zip(names, _count_spread(table, [[name] for name in names]), strict=True))


def _count_spread(table: Table, selections: list[list[str]]) -> list[Table]:
    """Counts on a cluster. Each selection names a column, and perhaps the column of its weights."""
    from assay.engine.cluster.jobs import combine

    def partial_counts(local: Engine, part: Table) -> Iterator[Table]:
        held = local.store(part.schema, part.batches())  # counting reads a column again and again
        return (_count(local, held.select(names)) for names in selections)

    return combine(
        table.select(list(dict.fromkeys(name for names in selections for name in names))),
        [_schema_of_counts(table.select(names)) for names in selections],
        partial_counts,
        _count,
    )


def _schema_of_counts(table: Table) -> pa.Schema:
    return pa.schema([("value", table.schema[0].type), ("count", pa.int64())])


def _count(engine: Engine, table: Table) -> Table:
    """Counts the values in the first column. A second column holds weights, so partial counts can be counted again."""
    if table.is_spread:
        return _count_spread(table, [table.names])[0]
    engine = engine.local
    schema = _schema_of_counts(table)
    if table.rows <= BATCH_ROWS:
        return engine.store(schema, _count_in_arrow(list(table.as_held())))
    first = next(table.as_held()).column(0)
    if pa.types.is_dictionary(first.type) or has_few_values(first):
        tasks = in_groups(table.as_held(), _BYTES_PER_TASK, size_of)
        partial = engine.store(schema, itertools.chain.from_iterable(engine.map(_count_in_arrow, tasks)))
        if partial.rows < table.rows // 2:
            return _count(engine, partial)
        return _count_many(engine, partial)
    if any(estimated_distinct(sample) > table.rows // 2 for sample in (first[:_SAMPLE_ROWS], first)):
        return engine.store(schema, rebatched(_count_mostly_unique(engine, table)))
    return _count_many(engine, table)


def _counts(values: pa.Array, counts: pa.Array) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([values, counts], ["value", "count"])


def _count_in_arrow(batches: Sequence[pa.RecordBatch]) -> list[pa.RecordBatch]:
    """Counts in one hash table. Returns one batch of counts, or none if there is no input."""
    if not batches:
        return []
    if pa.types.is_dictionary(batches[0].column(0).type):
        batches = [_count_codes(batch.column(0)) for batch in batches]
    chunks = [batch.column(0) for batch in batches]
    values = comparable(chunks[0] if len(chunks) == 1 else pa.chunked_array(chunks))
    if batches[0].num_columns == 1:
        return [_counts(*values.value_counts().flatten())]
    if len(chunks) > 1:
        values = values.combine_chunks()
    encoded = values.dictionary_encode(null_encoding="encode")
    weights = np.concatenate([as_numpy(batch.column(1)) for batch in batches])
    totals = np.bincount(as_numpy(encoded.indices), weights).astype(np.int64)
    return [_counts(encoded.dictionary, from_numpy(totals))]


def _count_codes(coded: pa.DictionaryArray) -> pa.RecordBatch:
    return _counts(coded.dictionary, from_numpy(np.bincount(as_numpy(coded.indices))))


def _count_many(engine: Engine, table: Table) -> Table:
    """Deals the rows into buckets by hash and counts each bucket, since one large hash table would miss the cache."""
    held = []
    size = 0
    for batch, before in placed(table.batches()):
        held.append(batch)
        size += size_of(batch)
        expected_size = size / (before + len(batch)) * table.rows
        if expected_size > engine.memory * _MEMORY_SHARE_OF_BUCKETS:  # buckets cannot spill, and DuckDB can
            held.clear()
            return _count_in_sql(engine, table)
    buckets = min(1 + size // _BUCKET_BYTES, _MOST_BUCKETS)

    def dealt(batch: pa.RecordBatch) -> list[pa.RecordBatch]:
        # Scaling the upper half of each hash to the number of buckets is faster than taking a remainder.
        upper_halves = fingerprints(batch.column(0)) >> np.uint64(32)
        bucket = (upper_halves * np.uint64(buckets) >> np.uint64(32)).astype(np.uint8)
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
    """Casts the widest decimals, which DuckDB refuses, to text; and times, which it may round, to integers."""

    def carrier(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_temporal(kind):
            return pa.int32() if kind.bit_width == 32 else pa.int64()
        return pa.string() if pa.types.is_decimal256(kind) else kind

    return table.cast(pa.schema([(field.name, carrier(field.type)) for field in table.schema]))


def _count_mostly_unique(engine: Engine, table: Table) -> Iterator[pa.RecordBatch]:
    """Groups only the rows whose hashes tie. Each of the other rows holds a value that occurs once."""
    ties = Ties(engine, table.select(table.names[:1]))
    ones = from_numpy(np.zeros(0, np.int64))
    for alone in ties.rows(table, tied=False):
        if alone.num_columns > 1:
            yield _counts(*alone.columns)
            continue
        if len(ones) < len(alone):
            ones = from_numpy(np.ones(2 * len(alone), np.int64))  # all batches share this array
        yield _counts(alone.column(0), ones[: len(alone)])
    yield from _count_many(engine, engine.store(table.schema, ties.rows(table, tied=True))).batches()


def count_duplicate_rows(engine: Engine, table: Table, selective: Sequence[str]) -> int:
    """Counts the rows that repeat an earlier one. `selective` names columns that tell most rows apart."""
    if table.rows > BATCH_ROWS or table.is_spread:
        table = possible_repeats(engine, table, selective)
    if table.is_spread:
        split = {"t": table.names}
        return sum(engine.gather_parts(lambda local, t: count_duplicate_rows(local, t, selective), split, t=table))
    if table.rows > BATCH_ROWS:
        distinct = engine.query("SELECT count(*) FROM (SELECT DISTINCT * FROM t)", t=_for_sql(table))
        return table.rows - int(distinct.to_arrow()[0][0].as_py())
    return table.rows - _count_distinct_rows(table, [*selective, *table.names])


def _count_distinct_rows(table: Table, columns: Sequence[str]) -> int:
    """Splits a small table's rows into ever finer groups, a column at a time, and stops once each stands alone."""
    groups = np.zeros(table.rows, np.int64)
    distinct_rows = min(table.rows, 1)
    for column in columns:
        if distinct_rows == table.rows:
            break
        values = comparable(table.select([column]).to_arrow()[0]).combine_chunks()
        codes = as_numpy(values.dictionary_encode(null_encoding="encode").indices)
        encoded = from_numpy(groups * table.rows + codes).dictionary_encode()
        groups = as_numpy(encoded.indices).astype(np.int64)
        distinct_rows = len(encoded.dictionary)
    return distinct_rows
