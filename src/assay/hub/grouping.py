"""Clustering some of a hub's members in memory, as the model and the stewards would have them."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.hub.matcher import Matcher
from assay.hub.members import LISTED, listed
from assay.hub.store import Hub
from assay.matching.buckets import LARGEST, WINDOW, later_rows, numbered_pairs, sizes_of
from assay.matching.clustering import DECIDED, Clusters, cluster
from assay.matching.links import LINKS, links_among
from assay.matching.records import ROW
from assay.matching.scoring import Scorer
from assay.values.buffers import Bools, Ints, as_numpy, from_numpy

_PAIRS_AT_A_TIME = 100_000


def regrouped(hub: Hub, matcher: Matcher, members: pa.RecordBatch) -> Clusters:
    """The members include both of every decision on any of them.

    A link joins two whole entities. Only where that would undo an unlink do its two members go ahead by themselves.
    """
    records, scorer = matcher.records(members), matcher.scorer
    rows, links = as_numpy(records[ROW]), links_of(scorer, records, _pairs_in_buckets(scorer, records))
    query = f"SELECT one, other, is_same FROM decisions WHERE one IN {LISTED}"
    one, other, is_same = np.array(hub.run(query, numbers=listed(rows)).fetchall(), np.int64).reshape(-1, 3).T
    left, right, is_same = rows.searchsorted(one), rows.searchsorted(other), is_same.astype(bool)
    goes_ahead = ~is_same
    while True:
        odds = np.where(is_same, DECIDED, -DECIDED)
        decided = pa.record_batch([from_numpy(each[goes_ahead]) for each in (one, other, odds)], LINKS)
        kept = links.filter(from_numpy(~_are_among(links, one[goes_ahead], other[goes_ahead])))
        found = cluster(scorer, records, pa.concat_batches([kept, decided]))
        entities = _joined(found.entities, left[is_same], right[is_same])
        undone = entities[left[~is_same & (entities[left] == entities[right])]]
        if not (more := ~goes_ahead & np.isin(entities[left], undone)).any():
            break
        goes_ahead |= more
    ends = [entities[rows.searchsorted(as_numpy(found.doubts[end]))] for end in ("left", "right")]
    is_open = ((ends[0] == ends[1]) == as_numpy(found.doubts["merged"])) & ~_are_among(found.doubts, one, other)
    return Clusters(entities, found.doubts.filter(from_numpy(is_open)))


def links_of(scorer: Scorer, records: pa.RecordBatch, pairs: Iterable[tuple[Ints, Ints]]) -> pa.RecordBatch:
    """The pairs name records by their places, and may repeat."""
    packed = [np.minimum(*pair) << 32 | np.maximum(*pair) for pair in pairs]
    every = np.sort(np.concatenate([np.zeros(0, np.int64), *packed]))
    every = every[(np.diff(every, prepend=-1) != 0) & (every >> 32 != every & 0xFFFFFFFF)]
    parts = (every[start : start + _PAIRS_AT_A_TIME] for start in range(0, len(every), _PAIRS_AT_A_TIME))
    return links_among(scorer, records, ((part >> 32, part & 0xFFFFFFFF) for part in parts))


def keep_doubts(hub: Hub, scorer: Scorer, doubts: pa.RecordBatch) -> None:
    """The closest calls get the lowest ids. One that was there before keeps its id."""
    doubts = doubts.take(np.abs(as_numpy(doubts["odds"]) - scorer.bar).argsort(kind="stable"))
    hub.database.executemany(
        "INSERT INTO doubts VALUES (NULL, ?, ?, ?) ON CONFLICT (one, other) DO UPDATE SET odds = excluded.odds",
        zip(*(doubts[name].to_pylist() for name in ("left", "right", "odds")), strict=True),
    )


def _pairs_in_buckets(scorer: Scorer, records: pa.RecordBatch) -> Iterator[tuple[Ints, Ints]]:
    by = [(name, "ascending") for name in (*(field.name for field in scorer.model.fields), ROW)]
    by_value = as_numpy(pc.sort_indices(records, by)).astype(np.int64)
    for keys in scorer.keys(records):
        order = by_value[keys[by_value] != 0]
        order = order[keys[order].argsort(kind="stable")]
        partners = later_rows(sizes := sizes_of(keys[order]))
        partners = np.where(np.repeat(sizes > LARGEST, sizes), partners.clip(max=WINDOW), partners)
        left, right = numbered_pairs(partners, np.arange(partners.sum()))
        yield order[left], order[right]


def _are_among(pairs: pa.RecordBatch, one: Ints, other: Ints) -> Bools:
    return np.isin(as_numpy(pairs["left"]) << 32 | as_numpy(pairs["right"]), one << 32 | other)


def _joined(entities: Ints, left: Ints, right: Ints) -> Ints:
    """With the entities at each two places made one, under the lower name."""
    names, labels = np.unique(entities, return_inverse=True)
    while (labels[left] != labels[right]).any():
        lowest = np.arange(len(names))
        np.minimum.at(lowest, np.maximum(labels[left], labels[right]), np.minimum(labels[left], labels[right]))
        labels = lowest[labels]
    return names[labels]
