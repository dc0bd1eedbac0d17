"""Clusters some of a hub's members in memory, by the model and by the stewards' decisions."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.hub.matcher import Matcher
from assay.hub.members import LISTED, listed
from assay.hub.pairs import firsts_of, packed, seconds_of
from assay.hub.store import Hub
from assay.matching.buckets import LARGEST, WINDOW, later_rows, numbered_pairs, sizes_of
from assay.matching.clustering import DECIDED, Clusters, cluster
from assay.matching.links import LINKS, links_among
from assay.matching.records import ROW
from assay.matching.scoring import Scorer
from assay.values.buffers import Bools, Ints, as_numpy, from_numpy

_PAIRS_AT_A_TIME = 100_000


def regrouped(hub: Hub, matcher: Matcher, members: pa.RecordBatch) -> Clusters:
    """Clusters the members. If one of them is in a decision, the other member of that pair must be there too.

    A steward's link normally joins the two whole entities that the model has found. Where that would undo an unlink,
    the link is instead given to the clustering, which then puts the other members where they fit best.
    """
    scorer = matcher.scorer
    records = matcher.records(members)
    numbers = as_numpy(records[ROW])
    links = links_of(scorer, records, _pairs_in_buckets(scorer, records))
    query = f"SELECT one, other, is_same FROM decisions WHERE one IN {LISTED}"
    one, other, verdicts = np.array(hub.run(query, numbers=listed(numbers)).fetchall(), np.int64).reshape(-1, 3).T
    is_link = verdicts.astype(bool)
    odds = np.where(is_link, DECIDED, -DECIDED)
    left = numbers.searchsorted(one)
    right = numbers.searchsorted(other)
    is_given = ~is_link
    while True:
        given = pa.record_batch([from_numpy(each[is_given]) for each in (one, other, odds)], LINKS)
        kept = links.filter(from_numpy(~_are_among(links, one[is_given], other[is_given])))
        found = cluster(scorer, records, pa.concat_batches([kept, given]))
        entities = _joined(found.entities, left[is_link], right[is_link])
        is_undone = ~is_link & (entities[left] == entities[right])
        is_to_blame = ~is_given & np.isin(entities[left], entities[left[is_undone]])
        if not is_to_blame.any():
            break
        is_given |= is_to_blame

    def entities_at(end: str) -> Ints:
        return entities[numbers.searchsorted(as_numpy(found.doubts[end]))]

    # A pair is no longer in doubt if it was decided, or if a link has changed what became of it.
    is_as_clustered = (entities_at("left") == entities_at("right")) == as_numpy(found.doubts["merged"])
    is_open = is_as_clustered & ~_are_among(found.doubts, one, other)
    return Clusters(entities, found.doubts.filter(from_numpy(is_open)))


def links_of(scorer: Scorer, records: pa.RecordBatch, pairs: Iterable[tuple[Ints, Ints]]) -> pa.RecordBatch:
    """Scores pairs of positions in `records`, and returns those that are links. A pair that repeats is scored once."""
    ordered = [packed(np.minimum(left, right), np.maximum(left, right)) for left, right in pairs]
    every = np.sort(np.concatenate([np.zeros(0, np.int64), *ordered]))
    is_new = np.diff(every, prepend=-1) != 0
    every = every[is_new & (firsts_of(every) != seconds_of(every))]
    parts = (every[start : start + _PAIRS_AT_A_TIME] for start in range(0, len(every), _PAIRS_AT_A_TIME))
    return links_among(scorer, records, ((firsts_of(part), seconds_of(part)) for part in parts))


def keep_doubts(hub: Hub, scorer: Scorer, doubts: pa.RecordBatch) -> None:
    """Stores doubtful pairs. The closest calls get the lowest ids, and a pair that is there keeps its id."""
    doubts = doubts.take(np.abs(as_numpy(doubts["odds"]) - scorer.bar).argsort(kind="stable"))
    hub.database.executemany(
        "INSERT INTO doubts VALUES (NULL, ?, ?, ?) ON CONFLICT (one, other) DO UPDATE SET odds = excluded.odds",
        zip(*(doubts[name].to_pylist() for name in ("left", "right", "odds")), strict=True),
    )


def _pairs_in_buckets(scorer: Scorer, records: pa.RecordBatch) -> Iterator[tuple[Ints, Ints]]:
    """Yields the pairs that share a bucket. In a large one, each record meets only its next few by value."""
    by = [(name, "ascending") for name in (*(field.name for field in scorer.model.fields), ROW)]
    by_value = as_numpy(pc.sort_indices(records, by)).astype(np.int64)
    for keys in scorer.keys(records):
        order = by_value[keys[by_value] != 0]
        order = order[keys[order].argsort(kind="stable")]
        sizes = sizes_of(keys[order])
        partners = later_rows(sizes)
        partners = np.where(np.repeat(sizes > LARGEST, sizes), partners.clip(max=WINDOW), partners)
        left, right = numbered_pairs(partners, np.arange(partners.sum()))
        yield order[left], order[right]


def _are_among(pairs: pa.RecordBatch, one: Ints, other: Ints) -> Bools:
    return np.isin(packed(as_numpy(pairs["left"]), as_numpy(pairs["right"])), packed(one, other))


def _joined(entities: Ints, left: Ints, right: Ints) -> Ints:
    """Returns each record's entity after those at each `left` and `right` position are joined, under the lower name."""
    names, labels = np.unique(entities, return_inverse=True)
    while (labels[left] != labels[right]).any():
        lowest = np.arange(len(names))
        np.minimum.at(lowest, np.maximum(labels[left], labels[right]), np.minimum(labels[left], labels[right]))
        labels = lowest[labels]
    return names[labels]
