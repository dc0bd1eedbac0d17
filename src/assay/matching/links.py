"""Comparing the rows that share a bucket, and keeping the pairs that may match."""

import functools
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine, Table, quote_name
from assay.matching.buckets import LARGEST, WINDOW, later_rows, numbered_pairs, sizes_of
from assay.matching.records import ROW
from assay.matching.scoring import Scorer
from assay.progress import Progress
from assay.values.buffers import Hashes, Ints, as_numpy, from_numpy

LINKS = pa.schema([("left", pa.int64()), ("right", pa.int64()), ("odds", pa.float64())])
"""`left` is the lower row."""
DOUBT = 4.0
"""A pair that falls this many bits short of merging is still a link: its clusters may have more to show."""
_PAIRS_AT_A_TIME = 100_000


def find_links(engine: Engine, records: Table, scorer: Scorer, progress: Progress) -> Table:
    """Each pair is compared once, in the first kind of bucket that it shares."""
    names = [f"#key{number}" for number in range(len(scorer.model.all_buckets))]
    schema = pa.schema([*records.schema, *((name, pa.uint64()) for name in names)])
    keyed = engine.transform(
        records,
        schema,
        lambda batch, _: pa.record_batch([*batch.columns, *map(from_numpy, scorer.keys(batch))], schema),
    )
    large: list[Hashes] = []
    found = {}
    for number, key in enumerate(names):
        progress("Comparing", number, len(names))
        columns = ", ".join(map(quote_name, [*records.names, *names[: number + 1]]))
        shared = f'SELECT "{key}" FROM t WHERE "{key}" != 0 GROUP BY 1 HAVING count(*) > 1'
        buckets = engine.grouped(
            engine.query(f'SELECT {columns} FROM t WHERE "{key}" IN ({shared})', {"t": [key]}, t=keyed), key
        )
        found[f"t{number}"] = engine.transform(
            buckets, LINKS, functools.partial(_links_in, scorer, names[: number + 1], list(large))
        )
        large.append(np.concatenate([np.zeros(1, np.uint64), *engine.gather(buckets.select([key]), _large_keys)]))
    if not found:
        return engine.store(LINKS, [])
    every = " UNION ALL ".join(f"FROM {name}" for name in found)
    return engine.query(f"SELECT DISTINCT * FROM ({every})", dict.fromkeys(found, ("left",)), **found)


def _large_keys(batch: pa.RecordBatch) -> Hashes:
    sizes = sizes_of(keys := as_numpy(batch[0]))
    return keys[sizes.cumsum()[sizes > LARGEST] - 1]


def _links_in(
    scorer: Scorer, keys: Sequence[str], large: Sequence[Hashes], batch: pa.RecordBatch, _: int
) -> pa.RecordBatch:
    sizes = sizes_of(as_numpy(batch[keys[-1]]))
    partners = later_rows(sizes)
    if (is_large := np.repeat(sizes > LARGEST, sizes)).any():
        places, order = np.flatnonzero(is_large), np.arange(len(batch))
        by = [
            ("#bucket", "ascending"),
            *((field.name, "ascending") for field in scorer.model.fields),
            (ROW, "ascending"),
        ]
        numbered = batch.append_column("#bucket", from_numpy(np.repeat(np.arange(len(sizes)), sizes)))
        order[places] = places[as_numpy(pc.sort_indices(numbered.take(places), by))]
        batch, partners = batch.take(order), np.where(is_large, np.minimum(partners, WINDOW), partners)
    earlier = [as_numpy(batch[key]) for key in keys[:-1]]
    covered = [(each, ~np.isin(each, skipped)) for each, skipped in zip(earlier, large, strict=True)]

    def pairs() -> Iterator[tuple[Ints, Ints]]:
        total = int(partners.sum())
        for start in range(0, total, _PAIRS_AT_A_TIME):
            left, right = numbered_pairs(partners, np.arange(start, min(start + _PAIRS_AT_A_TIME, total)))
            for hashes, is_whole in covered:
                is_new = (hashes[left] != hashes[right]) | ~is_whole[left]
                left, right = left[is_new], right[is_new]
            yield left, right

    return links_among(scorer, batch, pairs())


def links_among(scorer: Scorer, records: pa.RecordBatch, pairs: Iterator[tuple[Ints, Ints]]) -> pa.RecordBatch:
    """Of these pairs, which name records by their places."""
    comparer, rows = scorer.comparer(records), as_numpy(records[ROW])
    found = [pa.RecordBatch.from_pylist([], LINKS)]
    for left, right in pairs:
        # With the lower row first, a pair's odds do not depend on where it was met.
        left, right = np.where(rows[left] < rows[right], (left, right), (right, left))
        odds = scorer.odds(comparer.compare(left, right))
        is_link = odds >= scorer.bar - DOUBT
        found.append(pa.record_batch([from_numpy(each[is_link]) for each in (rows[left], rows[right], odds)], LINKS))
    return pa.concat_batches(found)
