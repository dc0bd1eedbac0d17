"""From links to entities. Two clusters merge on the evidence of all their rows, so one link cannot chain them."""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from assay.matching.buckets import places_in, scrambled
from assay.matching.comparing import MISSING, differ
from assay.matching.links import DOUBT
from assay.matching.records import ROW
from assay.matching.scoring import CERTAIN, Scorer, Weights
from assay.values.buffers import Bools, Floats, Ints, as_numpy, from_numpy, mix

DOUBTS = pa.schema([("left", pa.int64()), ("right", pa.int64()), ("odds", pa.float64()), ("merged", pa.bool_())])
"""Two clusters' best link, and the odds of the clusters."""
DECIDED = 2 * CERTAIN
"""The odds of a link that a steward has made, which outrank the model's rules."""
_SPEAKERS = 8
"""How many of a cluster's rows speak for it."""
_PATIENCE = 20
"""Rounds. What is left after them is mostly stars, which would grow by one row a round."""
_MANY_OFFERS, _OFFERS_WEIGHED = 20, 2
_MERGES_AT_A_TIME = 10_000
_POWER = 0.4
"""Of the mean of likelihood ratios. At 1, one row's agreement would drown the others' dissent."""


@dataclass(frozen=True)
class Clusters:
    entities: Ints
    """For each record, the lowest row of its entity."""
    doubts: pa.RecordBatch


def cluster(scorer: Scorer, records: pa.RecordBatch, links: pa.RecordBatch, hurried: Ints | None = None) -> Clusters:
    """`records` is sorted by row, and holds both rows of every link. No pair has two links. One of `-DECIDED` odds
    keeps its rows apart, whatever joins them. The `hurried` rows do not weigh all their offers in each round.
    """
    rows = as_numpy(records[ROW])
    left, right = (rows.searchsorted(as_numpy(links[end])) for end in ("left", "right"))
    lowest, is_plain = _plain_entities(len(rows), left, right, as_numpy(links["odds"]) >= scorer.bar + DOUBT)
    rest = _Clustering(scorer, records.filter(from_numpy(~is_plain)), links.filter(from_numpy(~is_plain[left]))).result(
        np.isin(rows[~is_plain], () if hurried is None else hurried)
    )
    entities = rows[lowest]
    entities[~is_plain] = rest.entities
    return Clusters(entities, rest.doubts)


def _plain_entities(size: int, left: Ints, right: Ints, is_beyond_doubt: Bools) -> tuple[Ints, Bools]:
    """Most entities are rows that all match each other beyond doubt, and nothing else. These are each row's first
    partner, and whether it is in such an entity.
    """
    lowest = np.arange(size)
    np.minimum.at(lowest, right, left)
    members, inside = np.bincount(lowest, minlength=size), lowest[left]
    is_sure = (inside == lowest[right]) & is_beyond_doubt
    is_plain = np.bincount(inside[is_sure], minlength=size) == members * (members - 1) // 2
    is_plain[inside[~is_sure]] = is_plain[lowest[right[~is_sure]]] = False
    return lowest, is_plain[lowest]


class _Clustering:
    """In each round, clusters that are each other's best offer merge. A cluster is named by its first place."""

    def __init__(self, scorer: Scorer, records: pa.RecordBatch, links: pa.RecordBatch) -> None:
        self._scorer, self._comparer, self._rows = scorer, scorer.comparer(records), as_numpy(records[ROW])
        left, right = (self._rows.searchsorted(as_numpy(links[end])) for end in ("left", "right"))
        order = np.lexsort((right, left, -as_numpy(links["odds"])))
        self._left, self._right, self._odds = left[order], right[order], as_numpy(links["odds"])[order]
        self._labels = np.arange(len(records))
        self._ranks = scrambled(self._rows)

    def result(self, is_hurried: Bools) -> Clusters:
        doubts, known = [], (np.zeros(0, np.int64), np.zeros(0))
        for rounds in itertools.count():
            one, other = self._labels[self._left], self._labels[self._right]
            apart = np.flatnonzero(one != other)
            self._left, self._right, self._odds = self._left[apart], self._right[apart], self._odds[apart]
            offers, best, owners = np.unique(
                np.minimum(one, other)[apart] << 32 | np.maximum(one, other)[apart],
                return_index=True,
                return_inverse=True,
            )
            one, other, odds = offers >> 32, offers & 0xFFFFFFFF, self._odds[best]
            sizes = np.bincount(self._labels, minlength=len(self._rows))
            is_known = np.isin(offers, known[0])
            odds[is_known] = known[1][known[0].searchsorted(offers[is_known])]
            is_fresh = ~is_known & (sizes[one] + sizes[other] > 2) & (odds < CERTAIN)
            waits = _can_wait(one, other, best, is_fresh & is_hurried[one])
            weighed = np.flatnonzero(is_fresh & ~waits)
            odds[weighed], odds[waits] = self._evidence(one[weighed], other[weighed], sizes), -CERTAIN
            odds[owners[self._odds <= -CERTAIN]] = -CERTAIN
            for values, outranking in self._exclusive_values():
                odds[differ(values[one], values[other]) & (odds < outranking)] = -CERTAIN
            merges = self._mutually_best(one, other, odds, sizes if rounds > _PATIENCE else None)
            is_last = not merges.any() and not waits.any()
            is_listed = (odds < self._scorer.bar if is_last else merges) & (abs(odds - self._scorer.bar) < DOUBT)
            doubts.append(self._doubts(best[is_listed], odds[is_listed], merges[is_listed]))
            if is_last:
                break
            renamed, has_changed = np.arange(len(self._rows)), np.zeros(len(self._rows), bool)
            has_changed[one[merges]] = has_changed[other[merges]] = True
            large, small = np.where(sizes[one] >= sizes[other], (one, other), (other, one))[:, merges]
            np.minimum.at(renamed, large, small)
            renamed[small] = renamed[large]
            self._labels = renamed[self._labels]
            stands = ~has_changed[one] & ~has_changed[other] & ~waits
            known = offers[stands], odds[stands]
        return Clusters(self._rows[self._labels], pa.concat_batches(doubts))

    def _evidence(self, one: Ints, other: Ints, sizes: Ints) -> Floats:
        """Each field's mean weight over the pairs that have it, so one row fills in what another lacks."""
        members, starts, speakers = (
            np.lexsort((self._ranks, self._labels)),
            sizes.cumsum() - sizes,
            sizes.clip(max=_SPEAKERS),
        )
        odds = np.empty(len(one))
        for start in range(0, len(one), _MERGES_AT_A_TIME):
            part = slice(start, start + _MERGES_AT_A_TIME)
            counts = speakers[one[part]] * speakers[other[part]]
            owners, firsts = np.repeat(np.arange(len(counts)), counts), counts.cumsum() - counts
            down, across = np.divmod(np.arange(counts.sum()) - firsts[owners], speakers[other[part]][owners])
            left, right = members[starts[one[part]][owners] + down], members[starts[other[part]][owners] + across]
            comparison = self._comparer.compare(np.minimum(left, right), np.maximum(left, right))
            pool = functools.partial(_means, firsts=firsts)
            weights = pool(self._scorer.weights(comparison), comparison.levels != MISSING)
            priors = np.add.reduceat(self._scorer.priors(comparison), firsts) / counts
            odds[part] = self._scorer.against_relatives(weights.sum(axis=0) + priors, comparison, pool)
        return odds

    def _exclusive_values(self) -> Iterator[tuple[Ints, float]]:
        """For all that may not differ within an entity: each cluster's value or -1, and the odds that overrule it.

        Only a steward overrules `never_merge_if_different`. A rule that forces a merge overrules generations too.
        """
        ruled = self._scorer.places(self._scorer.model.rules.never_merge_if_different)
        exclusive = [(self._comparer.codes[place], DECIDED) for place in ruled]
        for by_row, outranking in (*exclusive, (self._comparer.generations, CERTAIN)):
            values = np.full(len(self._rows), -1)
            np.maximum.at(values, self._labels, by_row)
            yield values, outranking

    def _mutually_best(self, one: Ints, other: Ints, odds: Floats, sizes: Ints | None) -> Bools:
        """Given the sizes, a cluster also takes all the much smaller ones whose best offer it is, if no rule minds."""
        ranks = np.empty(len(odds), np.int64)
        # Ties are broken by hash, or a row of equal offers would merge one at a time.
        ranks[np.lexsort((mix(self._ranks[one], self._ranks[other]), odds.round(4)))] = np.arange(len(odds))
        highest = np.full(len(self._rows), -1)
        np.maximum.at(highest, one, ranks)
        np.maximum.at(highest, other, ranks)
        merges: Bools = (highest[one] == ranks) & (highest[other] == ranks) & (odds >= self._scorer.bar)
        if sizes is not None:
            large, small = np.where(sizes[one] >= sizes[other], (one, other), (other, one))
            joins = (highest[small] == ranks) & (odds >= self._scorer.bar) & (sizes[large] >= _SPEAKERS * sizes[small])
            kept_apart = self._odds <= -CERTAIN
            joins &= ~np.isin(small, self._labels[np.concatenate([self._left[kept_apart], self._right[kept_apart]])])
            for values, _ in self._exclusive_values():
                joins &= (values[small] < 0) | (values[small] == values[large])
            merges |= joins & ~np.isin(large, small[merges | joins])
        return merges

    def _doubts(self, links: Ints, odds: Floats, merged: Bools) -> pa.RecordBatch:
        columns = (self._rows[self._left[links]], self._rows[self._right[links]], odds, merged)
        return pa.record_batch(list(map(from_numpy, columns)), DOUBTS)


def _can_wait(one: Ints, other: Ints, ranks: Ints, is_fresh: Bools) -> Bools:
    """Which of these fresh offers a later round may weigh. `ranks` is lowest for the offer with the strongest link.

    In a crowd, each cluster has dozens of offers and takes one, so only its strongest few are worth weighing.
    """
    offers = np.bincount(np.concatenate([one, other]))
    waits: Bools = is_fresh & (np.minimum(offers[one], offers[other]) > _MANY_OFFERS)
    crowded = np.flatnonzero(waits)
    crowded = crowded[ranks[crowded].argsort()]
    places = places_in(np.column_stack([one[crowded], other[crowded]]).ravel())
    waits[crowded] = places.reshape(-1, 2).min(axis=1) >= _OFFERS_WEIGHED
    return waits


def _means(weights: Weights, is_present: Bools, firsts: Ints) -> Floats:
    """For each field, over each stretch of pairs."""
    total = np.add.reduceat(np.exp2(_POWER * weights.astype(np.float64)) * is_present, firsts, axis=1)
    present = np.add.reduceat(is_present, firsts, axis=1, dtype=np.int64)
    means: Floats = np.log2(np.where(present > 0, total / present.clip(min=1), 1)) / _POWER
    return means
