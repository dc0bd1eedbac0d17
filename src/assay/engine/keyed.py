"""Joins and groups rows by key. Small tables stay in Arrow, since DuckDB takes a tenth of a second to start."""

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine.local import Engine, join_split
from assay.engine.sql import quote_name
from assay.engine.table import BATCH_ROWS, Table, in_one_batch, rebatched
from assay.engine.ties import hash_rows
from assay.values.buffers import Ints, as_numpy, from_numpy

Join = Literal["inner", "left", "anti"]
_HASH = pa.field("#hash", pa.uint64())


def look_up(engine: Engine, table: Table, known: Table, keys: Sequence[str], join: Join = "inner") -> Table:
    """Joins the table to `known`, whose other columns it gains. The rows come in any order.

    Keys are text or integers, and never null. Unless the join is an anti join, `known` must have each only once.
    """
    added = [] if join == "anti" else [name for name in known.names if name not in keys]
    schema = pa.schema([*table.schema, *known.fields(added)])
    if not table.rows or (join == "inner" and not known.rows):
        return engine.store(schema, [])
    if join == "anti" and not known.rows:
        return table

    def work(local: Engine, table: Table, known: Table) -> Table:
        if known.rows > BATCH_ROWS or (listed := in_one_batch(known)) is None:
            columns, using = (", ".join(map(quote_name, names)) for names in (schema.names, keys))
            sql = f"SELECT {columns} FROM t {join} JOIN known USING ({using})"
            return local.query(sql, t=table, known=known).cast(schema)

        def joined(batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
            positions = _positions(batch, listed, keys)
            if join != "left":
                is_kept = positions.is_null() if join == "anti" else positions.is_valid()
                batch, positions = batch.filter(is_kept), positions.filter(is_kept)
            return pa.record_batch([*batch.columns, *(listed[name].take(positions) for name in added)], schema)

        return local.transform(table, schema, joined)

    split = join_split({"table": keys, "known": keys}, known)
    return engine.in_parts(work, split, table=table, known=known.select([*keys, *added]))


def transform_groups(
    engine: Engine,
    table: Table,
    keys: Sequence[str],
    schema: pa.Schema,
    kernel: Callable[[pa.RecordBatch], pa.RecordBatch],
) -> Table:
    """Stores what the kernel makes of batches that each hold all rows of their keys, in any order.

    So no key may have very many rows. A kernel that merges rows ensures that by a first pass over the plain batches.
    """

    def work(local: Engine, table: Table) -> Table:
        if not table.rows:
            return local.store(schema, [])
        if (whole := in_one_batch(table)) is not None:
            return local.store(schema, rebatched([kernel(whole)]))

        def hashed(batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
            return batch.append_column(_HASH, from_numpy(hash_rows(batch.select(keys).columns)))

        grouped = local.grouped(table.derive(table.schema.append(_HASH), hashed), _HASH.name)
        return local.transform(grouped.select(table.names), schema, lambda batch, _: kernel(batch))

    return engine.in_parts(work, {"table": keys}, table=table)


def key_codes(batch: pa.RecordBatch, keys: Sequence[str]) -> Ints:
    """Numbers the different keys of a batch from 0, in the order in which they first occur."""
    codes = np.zeros(len(batch), np.int64)
    for position, key in enumerate(keys):
        own = as_numpy(batch[key].dictionary_encode(null_encoding="encode").indices)
        codes[:] = as_numpy(from_numpy(codes << 32 | own).dictionary_encode().indices) if position else own
    return codes


def least_per_key(batch: pa.RecordBatch, keys: Sequence[str], by: str) -> pa.RecordBatch:
    """Keeps, of the rows with each key, the one with the least integer in the column `by`."""
    codes = key_codes(batch, keys)
    order = np.lexsort([as_numpy(batch[by]), codes])
    return batch.take(from_numpy(order[np.diff(codes[order], prepend=-1) > 0]))


def _positions(batch: pa.RecordBatch, listed: pa.RecordBatch, keys: Sequence[str]) -> pa.Array:
    """Gives for each row the position of the first listed one with the same keys, or null."""
    first, *others = keys
    if not others:
        return pc.index_in(batch[first], listed[first])

    def paired(rows: pa.RecordBatch) -> pa.Array:
        by_first, by_others = (_positions(rows, listed, some).cast(pa.int64()) for some in ([first], others))
        return pc.add(pc.multiply(by_first, len(listed)), by_others)

    return pc.index_in(paired(batch), paired(listed))
