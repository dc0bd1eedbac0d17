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
        work = functools.partial(_links_in_part, scorer, names[: number + 1], large)
        found.append(engine.in_parts(work, {"t": [key]}, t=keyed.select([*records.names, *names[: number + 1]])))
        large = np.concatenate([large, *engine.gather(found[-1], _large_keys)])
    return engine.query('SELECT DISTINCT * FROM t WHERE "right" > 0', {"t": ["left"]}, t=engine.chain(found))


def _links_in_part(scorer: Scorer, keys: Sequence[str], large: Hashes, engine: Engine, t: Table) -> Table:
    rows = engine.query(_in_new_buckets(keys), t=t, large=pa.table([from_numpy(large)], ["key"]))
    return engine.transform(engine.grouped(rows, keys[-1]), LINKS, functools.partial(_links_in, scorer, keys, large))


def _large_keys(links: pa.RecordBatch) -> Hashes:
    keys: Hashes = as_numpy(links["left"])[as_numpy(links["right"]) == 0].view(np.uint64)
    return keys


def _in_new_buckets(keys: Sequence[str]) -> str:
    """SQL for the rows that share the last key with a row that they have not plainly met before."""
    *earlier, key = map(quote_name, keys)
    have_met = (f"min({each}) = max({each}) AND min({each}) NOT IN (FROM large)" for each in earlier[:_KEYS_RECALLED])
    useful = " AND ".join(["count(*) > 1", *(f"NOT ({each})" for each in have_met)])
    return f"FROM t WHERE {key} IN (SELECT {key} FROM t WHERE {key} != 0 GROUP BY 1 HAVING {useful})"


def _links_in(scorer: Scorer, keys: Sequence[str], large: Hashes, batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
    """Then each large bucket's key, as a link to row 0. `large` holds those of earlier kinds, and zero."""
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

    skipped = own[sizes.cumsum()[sizes > LARGEST] - 1].view(np.int64)
    marks = pa.record_batch([from_numpy(each) for each in (skipped, skipped * 0, skipped * 0.0)], LINKS)
    return pa.concat_batches([links_among(scorer, batch, pairs()), marks])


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
