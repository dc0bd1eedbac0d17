"""Which part each row goes to in a shuffle. Arrow and DuckDB decide, so the cluster never compares a value."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa

from assay.engine.local import Engine
from assay.engine.sql import ordering
from assay.engine.table import Table, placed, size_of
from assay.engine.ties import hash_rows
from assay.values.buffers import Ints, as_numpy, from_numpy, mix

Route = Callable[[Engine, Table, int], Iterator[tuple[int, pa.RecordBatch]]]
"""From a stretch of a table, and the number of rows before it, to batches and their parts. Rows keep their order."""
_PIECE_BYTES = 32 << 10


def to_each(parts: Sequence[int]) -> Route:
    return lambda _, table, before: ((part, batch) for batch in table.batches() for part in parts)


def by_position(starts: Sequence[int]) -> Route:
    return _dealing(len(starts) - 1, lambda _, batch, at: _within(starts, np.arange(at, at + len(batch))))


def by_row(starts: Sequence[int]) -> Route:
    return _dealing(len(starts) - 1, lambda _, batch, at: _within(starts, as_numpy(batch["row"]) - 1))


def _within(starts: Sequence[int], positions: Ints) -> Ints:
    return np.searchsorted(starts, positions, "right") - 1


def by_hash(keys: Mapping[str, Collection[pa.DataType]], parts: int) -> Route:
    """Each key comes with the types of all that it meets. One that cannot be hashed as SQL compares it is left out."""
    usable = {key: set(kinds) for key, kinds in keys.items() if _can_hash(set(kinds))}

    def parts_of(engine: Engine, batch: pa.RecordBatch, before: int) -> Ints:
        hashes = hash_rows([_widened(engine, batch[key], kinds) for key, kinds in usable.items()])
        hashes = mix(hashes, hashes >> np.uint64(17))  # work on a part may go by the same hashes
        return (hashes % np.uint64(parts)).view(np.int64)

    return _dealing(parts, parts_of) if usable else to_each([0])


def _can_hash(kinds: set[pa.DataType]) -> bool:
    """To SQL, a month equals 30 days, the text 01 equals 1, and a number equals the float32 that it rounds to."""
    if len(kinds) == 1:
        return not any(map(pa.types.is_interval, kinds))
    families = [
        (pa.types.is_integer, pa.types.is_decimal, pa.types.is_float64),
        (pa.types.is_floating,),
        (pa.types.is_date, pa.types.is_timestamp),
        (pa.types.is_time,),
    ]
    return any(all(any(test(kind) for test in family) for kind in kinds) for family in families)


def _widened(engine: Engine, keys: pa.Array, kinds: set[pa.DataType]) -> pa.Array:
    """Keys that SQL takes for equal, such as 1 and 1.00, become the same."""
    if len(kinds) == 1:
        return keys
    if pa.types.is_temporal(keys.type):
        return keys.cast(pa.time64("us") if pa.types.is_time(keys.type) else pa.timestamp("us"), safe=False)
    if pa.types.is_decimal(keys.type) and pa.float64() in kinds:  # DuckDB's is not always the nearest float
        return engine.query("SELECT k::DOUBLE FROM t", t=pa.table({"k": keys})).to_arrow()[0].combine_chunks()
    if pa.types.is_decimal(keys.type):
        keys = keys.cast(pa.string())  # the direct cast rounds differently for each scale
    return keys.cast(pa.float64(), safe=False)


def by_range(bounds: pa.Table, descending: Collection[str]) -> Route:
    """Each batch is sorted together with the bounds, by the very SQL that will sort each part."""
    names = [f"k{at}" for at in range(bounds.num_columns)]
    order = ordering(names, [new for new, old in zip(names, bounds.column_names, strict=True) if old in descending])

    def parts_of(engine: Engine, batch: pa.RecordBatch, before: int) -> Ints:
        keys = pa.concat_tables([bounds, pa.table(batch.select(bounds.column_names)).cast(bounds.schema)])
        keys = keys.rename_columns(names).append_column("place", from_numpy(np.arange(len(keys)) - len(bounds)))
        places = engine.query(f"SELECT place FROM t ORDER BY {order}, place", t=keys).to_arrow()[0].to_numpy()
        parts = np.empty(len(batch), np.int64)
        parts[places[places >= 0]] = (places < 0).cumsum()[places >= 0]
        return parts

    return _dealing(len(bounds) + 1, parts_of)


def _dealing(parts: int, parts_of: Callable[[Engine, pa.RecordBatch, int], Ints]) -> Route:
    def route(engine: Engine, table: Table, before: int) -> Iterator[tuple[int, pa.RecordBatch]]:
        for batch, at in placed(_joined(table, parts * _PIECE_BYTES), before):
            targets = parts_of(engine, batch, at).astype(np.min_scalar_type(parts))
            counts = np.bincount(targets)
            if (targets[1:] < targets[:-1]).any():
                batch = batch.take(from_numpy(np.argsort(targets, kind="stable")))
            starts = counts.cumsum() - counts
            yield from ((part, batch.slice(starts[part], counts[part])) for part in np.flatnonzero(counts).tolist())

    return route


def _joined(table: Table, size: int) -> Iterator[pa.RecordBatch]:
    """Batches large enough to be worth cutting into so many pieces."""
    waiting, held = [], 0
    for batch in table.batches():
        waiting.append(batch)
        if (held := held + size_of(batch)) >= size:
            yield pa.concat_batches(waiting) if len(waiting) > 1 else batch
            waiting, held = [], 0
    if waiting:
        yield pa.concat_batches(waiting)
