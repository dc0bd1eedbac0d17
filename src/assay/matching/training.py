"""A sample of pairs that stands for all the pairs of a table.

Matches are too rare to turn up among random pairs, and pairs from buckets are biased. So pairs are drawn in many ways,
and each is weighted by one over its chance of being drawn in any.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from assay.matching.buckets import later_rows, numbered_pairs, scrambled, sizes_of
from assay.values.buffers import Bools, Floats, Hashes, Ints


@dataclass(frozen=True)
class Drawn:
    left: Ints
    right: Ints
    stands_for: Floats


def draw_pairs(strata: Iterable[tuple[Hashes, int]]) -> Drawn:
    """Each stratum is the rows' keys, and how many of the pairs that share a key to draw."""
    random, pairs, rates = np.random.default_rng(0), [], []
    for keys, most in strata:
        order = np.flatnonzero(keys)
        order = order[keys[order].argsort(kind="stable")]
        partners = later_rows(sizes_of(keys[order]))
        if total := int(partners.sum()):
            numbers = np.arange(total) if total <= most else np.sort(random.choice(total, most, replace=False))
            left, right = numbered_pairs(partners, numbers)
            pairs.append(order[left] << 32 | order[right])
            rates.append((keys, len(numbers) / total))
    distinct = np.sort(np.concatenate([np.zeros(0, np.int64), *pairs]))
    distinct = distinct[np.diff(distinct, prepend=-1) != 0]
    left, right, missed = distinct >> 32, distinct & 0xFFFFFFFF, np.zeros(len(distinct))
    for keys, rate in rates:
        own = keys[left]
        missed[(own == keys[right]) & (own != 0)] += np.log1p(-min(rate, 1 - 1e-9))
    return Drawn(left, right, -1 / np.expm1(missed))


def are_picked(keys: Sequence[Hashes], rate: float) -> Bools:
    """A sample of rows that keeps duplicates together: each key is picked at this rate, with all its rows."""
    bar = np.uint64(min(rate, 1) * (2**53 - 1))
    picks = [(scrambled(each, number) >> np.uint64(11) <= bar) & (each != 0) for number, each in enumerate(keys)]
    picked: Bools = np.logical_or.reduce(picks)
    return picked


def chance_of_both(keys: Sequence[Hashes], rate: float, left: Ints, right: Ints) -> Floats:
    """That `are_picked` picks both rows of a pair."""
    shared = np.sum([(each[left] == each[right]) & (each[left] != 0) for each in keys], axis=0)
    held = np.sum([each != 0 for each in keys], axis=0)

    def any_of(count: Ints) -> Floats:
        chance: Floats = 1 - (1 - min(rate, 1)) ** count.astype(float)
        return chance

    return any_of(shared) + (1 - any_of(shared)) * any_of(held[left] - shared) * any_of(held[right] - shared)
