"""Decides which part each row goes to in a shuffle. Arrow and DuckDB do this, so the cluster compares no value."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa

from assay.engine.local import Engine
from assay.engine.sql import ordering
from assay.engine.table import Table, in_groups, joined, placed, size_of
from assay.engine.ties import hash_rows
from assay.values.buffers import Ints, as_numpy, from_numpy, mix

Route = Callable[[Engine, Table, int], Iterator[tuple[int, pa.RecordBatch]]]
"""Given a stretch of a table and the number of rows before it, a route yields batches, each with its target part.

The rows that go to one part keep their order.
"""
_PIECE_BYTES = 32 << 10
"""Batches are joined before they are dealt, so that each part gets pieces of about this size or more."""
_HASHED_ALIKE = [
    (pa.types.is_integer, pa.types.is_decimal, pa.types.is_float64),
    (pa.types.is_floating,),
    (pa.types.is_date, pa.types.is_timestamp),
    (pa.types.is_time,),
]
"""Within each of these families of types, `_widened` gives equal values the same hash."""


def to_each(parts: Sequence[int]) -> Route:
    return lambda _, table, before: ((part, batch) for batch in table.batches() for part in parts)


def by_position(starts: Sequence[int]) -> Route:
    """Sends each row to the part that covers its position. `starts` ends with the number of all rows."""
    return _dealing(len(starts) - 1, lambda _, batch, at: _within(starts, np.arange(at, at + len(batch))))


def by_row(starts: Sequence[int]) -> Route:
    """Sends each row to the part of another table that holds the row named in its column `row`, from 1."""
    return _dealing(len(starts) - 1, lambda _, batch, at: _within(starts, as_numpy(batch["row"]) - 1))


def _within(starts: Sequence[int], positions: Ints) -> Ints:
    return np.searchsorted(starts, positions, "right") - 1


def by_hash(keys: Mapping[str, Collection[pa.DataType]], parts: int) -> Route:
    """Sends rows with equal keys to the same part. Each key is given with the types of all columns that it meets.

    A key is left out if values that are equal in SQL could get different hashes.
    """
    usable = {key: set(kinds) for key, kinds in keys.items() if _can_hash(set(kinds))}

    def parts_of(engine: Engine, batch: pa.RecordBatch, before: int) -> Ints:
        hashes = hash_rows([_widened(engine, batch[key], kinds) for key, kinds in usable.items()])
        # Work on a part may divide its rows by the same hashes again, so these are scrambled to be independent.
        hashes = mix(hashes, hashes >> np.uint64(17))
        return (hashes % np.uint64(parts)).view(np.int64)

    return _dealing(parts, parts_of) if usable else to_each([0])


def _can_hash(kinds: set[pa.DataType]) -> bool:
    """Rules out what SQL finds equal and hashes do not: a month and 30 days, '01' and 1, a number and its float32."""
    if len(kinds) == 1:
        return not any(map(pa.types.is_interval, kinds))
    return any(all(any(test(kind) for test in family) for kind in kinds) for family in _HASHED_ALIKE)


def _widened(engine: Engine, keys: pa.Array, kinds: set[pa.DataType]) -> pa.Array:
    """Casts keys to a type in which those that SQL takes for equal, such as 1 and 1.00, are the same."""
    if len(kinds) == 1:
        return keys
    if pa.types.is_temporal(keys.type):
        return keys.cast(pa.time64("us") if pa.types.is_time(keys.type) else pa.timestamp("us"), safe=False)
    if pa.types.is_decimal(keys.type) and pa.float64() in kinds:  # DuckDB's cast may miss the nearest float
        return engine.query("SELECT k::DOUBLE FROM t", t=pa.table({"k": keys})).to_arrow()[0].combine_chunks()
    if pa.types.is_decimal(keys.type):
        keys = keys.cast(pa.string())  # the direct cast rounds differently for each scale
    return keys.cast(pa.float64(), safe=False)


def by_range(bounds: pa.Table, descending: Collection[str]) -> Route:
    """Routes rows by sorting each batch with the bounds, in the SQL that will sort each part, so that both agree."""
    names = [f"k{at}" for at in range(bounds.num_columns)]
    order = ordering(names, [new for new, old in zip(names, bounds.column_names, strict=True) if old in descending])

    def parts_of(engine: Engine, batch: pa.RecordBatch, before: int) -> Ints:
        keys = pa.concat_tables([bounds, pa.table(batch.select(bounds.column_names)).cast(bounds.schema)])
        keys = keys.rename_columns(names).append_column("place", from_numpy(np.arange(len(keys)) - len(bounds)))
        places = engine.query(f"SELECT place FROM t ORDER BY {order}, place", t=keys).to_arrow()[0].to_numpy()
        # The bounds have negative places. A row's part is the number of bounds that sort before it.
        is_bound = places < 0
        parts = np.empty(len(batch), np.int64)
        parts[places[~is_bound]] = is_bound.cumsum()[~is_bound]
        return parts

    return _dealing(len(bounds) + 1, parts_of)


def _dealing(parts: int, parts_of: Callable[[Engine, pa.RecordBatch, int], Ints]) -> Route:
    """Makes a route from a function that gives the target part of each row of a batch."""

    def route(engine: Engine, table: Table, before: int) -> Iterator[tuple[int, pa.RecordBatch]]:
        batches = map(joined, in_groups(table.batches(), parts * _PIECE_BYTES, size_of))
        for batch, at in placed(batches, before):
            targets = parts_of(engine, batch, at).astype(np.min_scalar_type(parts))
            counts = np.bincount(targets)
            if (targets[1:] < targets[:-1]).any():
                batch = batch.take(from_numpy(np.argsort(targets, kind="stable")))
            starts = counts.cumsum() - counts
            for part in np.flatnonzero(counts).tolist():
                yield part, batch.slice(starts[part], counts[part])

    return route
