"""The ways in which two different values can be alike. Each test answers for many pairs at once."""

import functools
from collections.abc import Callable

import numpy as np

from assay.matching.vocabulary import Vocabulary, nicknames_by_name
from assay.values.buffers import Bools, Floats, Hashes, Ints


class Pairs:
    """Pairs of different values, by their numbers in a vocabulary."""

    def __init__(self, values: Vocabulary, left: Ints, right: Ints) -> None:
        self.values, self.left, self.right = values, left, right

    def agree_in(self, hashes: Hashes) -> Bools:
        same: Bools = hashes[self.left] == hashes[self.right]
        return same

    @functools.cached_property
    def lengths(self) -> tuple[Ints, Ints]:
        """The shorter and the longer."""
        left, right = self.values.lengths[self.left], self.values.lengths[self.right]
        return np.minimum(left, right), np.maximum(left, right)

    @functools.cached_property
    def allowed_edits(self) -> Ints:
        return np.maximum(2, self.lengths[1] // 5)

    @functools.cached_property
    def edits(self) -> Ints:
        """Letters added, dropped, changed or swapped. It is exact up to `allowed_edits`, and a lower bound above."""
        from rapidfuzz.distance import OSA
        from rapidfuzz.process import cpdist

        values, left, right = self.values, self.left, self.right
        by_bytes = np.maximum(self._lacking(values.letters), (self._lacking(values.neighbours) + 2) // 3)
        if not values.is_ascii.all():
            by_bytes *= values.is_ascii[left] & values.is_ascii[right]
        edits: Ints = np.maximum(self.lengths[1] - self.lengths[0], by_bytes)
        if len(near := np.flatnonzero(edits <= self.allowed_edits)):
            edits[near] = cpdist(values.strings[left[near]], values.strings[right[near]], scorer=OSA.distance)
        return edits

    def _lacking(self, bits: Hashes) -> Ints:
        left, right = bits[self.left], bits[self.right]
        lacking: Ints = np.maximum(np.bitwise_count(left & ~right), np.bitwise_count(right & ~left))
        return lacking

    @functools.cached_property
    def shared_words(self) -> tuple[Floats, Floats]:
        """Their weight, as a share of both values (the cosine), and of the lighter one."""
        words, shared = self.values.words, np.zeros(len(self.left))
        some = np.flatnonzero(words.marks[self.left] & words.marks[self.right])
        starts = words.starts[self.left[some]]
        sizes = words.starts[self.left[some] + 1] - starts
        places = np.repeat(starts - sizes.cumsum() + sizes, sizes) + np.arange(sizes.sum())
        sought = np.repeat(self.right[some] << 32, sizes) | words.entries[places] & 0xFFFFFFFF
        is_found = words.entries.take(words.entries.searchsorted(sought), mode="clip") == sought
        shared[some] = np.bincount(np.repeat(np.arange(len(some)), sizes), words.weights[places] * is_found, len(some))
        left, right = words.totals[self.left], words.totals[self.right]
        return shared / np.sqrt(left * right), shared / np.minimum(left, right)

    @functools.cached_property
    def are_parts(self) -> Bools:
        """One starts or ends the other, as in double names and cut-off cells."""
        left, right = self.values.letters[self.left], self.values.letters[self.right]
        may_be = ((left & right == left) | (left & right == right)) & (self.lengths[0] >= 3)
        may_be &= self.lengths[0] < self.lengths[1]
        return self.each(_is_part, may_be)

    def each(self, test: Callable[[str, str], bool], among: Bools) -> Bools:
        found = np.zeros(len(among), bool)
        found[among] = self.values.each(test, self.left[among], self.right[among])
        return found


Test = Callable[[Pairs], Bools]


def typo(pairs: Pairs) -> Bools:
    return (pairs.edits <= np.maximum(1, pairs.lengths[1] // 12)) & (pairs.lengths[1] >= 4)


def close(pairs: Pairs) -> Bools:
    return (pairs.edits <= pairs.allowed_edits) & (pairs.lengths[1] >= 5)


def sounds_alike(pairs: Pairs) -> Bools:
    return pairs.agree_in(pairs.values.sounds) & (pairs.lengths[0] >= 3)


def other_generation(pairs: Pairs) -> Bools:
    left, right = pairs.values.generations[pairs.left], pairs.values.generations[pairs.right]
    found: Bools = (left != right) & (left >= 0) & (right >= 0)
    return found


def similar_name(pairs: Pairs) -> Bools:
    """A typo that may well be another name: both are known names (Maria, Mario), or they rhyme (Jayden, Kayden)."""
    rhyme = ~pairs.agree_in(pairs.values.initials) & (pairs.lengths[0] == pairs.lengths[1])
    found: Bools = typo(pairs) & (rhyme | _are_given_names(pairs))
    return found


def longer_name(pairs: Pairs) -> Bools:
    """Two known names, of which one holds the other (Daniel, Danielle)."""
    return pairs.are_parts & _are_given_names(pairs) & ~typo(pairs)


def _are_given_names(pairs: Pairs) -> Bools:
    both: Bools = pairs.values.is_given_name[pairs.left] & pairs.values.is_given_name[pairs.right]
    return both


def initial(pairs: Pairs) -> Bools:
    return pairs.each(lambda left, right: left[0] == right[0], pairs.lengths[0] == 1)


def part(pairs: Pairs) -> Bools:
    return pairs.are_parts


def _is_part(left: str, right: str) -> bool:
    return left.startswith(right) or right.startswith(left) or left.endswith(right) or right.endswith(left)


def nickname(pairs: Pairs) -> Bools:
    names, is_listed = nicknames_by_name(), pairs.values.has_nicknames
    return pairs.each(lambda left, right: right in names[left], is_listed[pairs.left] & is_listed[pairs.right])


def same_user(pairs: Pairs) -> Bools:
    return pairs.agree_in(pairs.values.users)


def same_start(pairs: Pairs) -> Bools:
    return pairs.agree_in(pairs.values.starts)


def other_number(pairs: Pairs) -> Bools:
    """Alike but for a number, as neighbours' addresses and the parts of a series are."""
    words, left, right = pairs.values.words, pairs.left, pairs.right
    one, other = words.first_number[left], words.first_number[right]
    is_other = (one != 0) & (other != 0) & ((one & words.numbers[right] | other & words.numbers[left]) == 0)
    found: Bools = is_other & (close(pairs) | (pairs.shared_words[0] >= 0.4))
    return found


def words(least: float) -> Test:
    return lambda pairs: pairs.shared_words[0] >= least


def within(pairs: Pairs) -> Bools:
    return (pairs.shared_words[1] >= 0.95) & (pairs.shared_words[0] >= 0.4)


def swapped_day(pairs: Pairs) -> Bools:
    swapped: Bools = pairs.values.dates[1][pairs.left] == pairs.values.numbers[pairs.right]
    return swapped


def years_apart(most: float) -> Test:
    return lambda pairs: abs(pairs.values.dates[0][pairs.left] - pairs.values.dates[0][pairs.right]) <= most


def near(share: float) -> Test:
    def test(pairs: Pairs) -> Bools:
        left, right = pairs.values.numbers[pairs.left], pairs.values.numbers[pairs.right]
        return abs(left - right) <= share * abs(left + right) / 2

    return test
