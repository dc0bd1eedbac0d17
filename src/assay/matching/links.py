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
_KEYS_RECALLED = 3


def find_links(engine: Engine, records: Table, scorer: Scorer, progress: Progress) -> Table:
    """Each pair is compared once, in the first kind of bucket that it shares. Large buckets may compare it again."""
    names = [f"#key{number}" for number in range(len(scorer.model.all_buckets))]
    schema = pa.schema([*records.schema, *((name, pa.uint64()) for name in names)])
    keyed = engine.transform(
        records,
        schema,
        lambda batch, _: pa.record_batch([*batch.columns, *map(from_numpy, scorer.keys(batch))], schema),
    )
    large, found = np.zeros(1, np.uint64), [engine.store(LINKS, [])]
    for number, key in enumerate(names):
        progress("Comparing", number, len(names))
        rows, large_keys = keyed.select([*records.names, *names[: number + 1]]), pa.table([from_numpy(large)], ["key"])
        buckets = engine.grouped(
            engine.query(_in_new_buckets(names[: number + 1]), {"t": [key]}, t=rows, large=large_keys), key
        )
        links, more = engine.tally(buckets, LINKS, functools.partial(_links_in, scorer, names[: number + 1], large))
        large = np.concatenate([large, *more])
        found.append(links)
    return engine.query("SELECT DISTINCT * FROM t", {"t": ["left"]}, t=engine.chain(found))


def _in_new_buckets(keys: Sequence[str]) -> str:
    """SQL for the rows that share the last key with a row that they have not plainly met before."""
    *earlier, key = map(quote_name, keys)
    have_met = (f"min({each}) = max({each}) AND min({each}) NOT IN (FROM large)" for each in earlier[:_KEYS_RECALLED])
    useful = " AND ".join(["count(*) > 1", *(f"NOT ({each})" for each in have_met)])
    return f"FROM t WHERE {key} IN (SELECT {key} FROM t WHERE {key} != 0 GROUP BY 1 HAVING {useful})"


def _links_in(
    scorer: Scorer, keys: Sequence[str], large: Hashes, batch: pa.RecordBatch, _: int
) -> tuple[pa.RecordBatch, Hashes]:
    """With the keys of the large buckets. `large` holds those of earlier kinds, and zero."""
    sizes = sizes_of(own := as_numpy(batch[keys[-1]]))
    partners = later_rows(sizes)
    if (is_large := np.repeat(sizes > LARGEST, sizes)).any():
        places, order = np.flatnonzero(is_large), np.arange(len(batch))
        names = [*scorer.model.rules.never_merge_if_different, *(field.name for field in scorer.model.fields)]
        by = [
            ("#bucket", "ascending"),
            *((name, "ascending") for name in dict.fromkeys(names)),
            (ROW, "ascending"),
        ]
        numbered = batch.append_column("#bucket", from_numpy(np.repeat(np.arange(len(sizes)), sizes)))
        order[places] = places[as_numpy(pc.sort_indices(numbered.take(places), by))]
        batch, partners = batch.take(order), np.where(is_large, np.minimum(partners, WINDOW), partners)
    earlier = [as_numpy(batch[key]) for key in keys[:-1]]
    covered = [(each, ~np.isin(each, large)) for each in earlier]

    def pairs() -> Iterator[tuple[Ints, Ints]]:
        total = int(partners.sum())
        for start in range(0, total, _PAIRS_AT_A_TIME):
            left, right = numbered_pairs(partners, np.arange(start, min(start + _PAIRS_AT_A_TIME, total)))
            for hashes, is_whole in covered:
                is_new = (hashes[left] != hashes[right]) | ~is_whole[left]
                left, right = left[is_new], right[is_new]
            yield left, right

    return links_among(scorer, batch, pairs()), own[sizes.cumsum()[sizes > LARGEST] - 1]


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
