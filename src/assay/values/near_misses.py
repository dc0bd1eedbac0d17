"""Tells whether one value is likely a typing mistake for another."""

import re
from functools import cache

import numpy as np
import pyarrow as pa

from assay.values.buffers import Floats, Ints, from_numpy
from assay.values.classes import CLASSES
from assay.values.classes.vocabulary import plain, words
from assay.values.date_masks import MONTH_NAMES
from assay.values.letters import Letters

_OWNER = np.uint64(2**20 - 1)
"""The bits that hold a position in a list of spellings. The longest list, of English words, needs 17."""
_SHORT_WORD = re.compile(r"(?<![^\W\d_])[^\W\d_]{1,3}(?![^\W\d_])")
_STRAY_LETTER = re.compile(r"(?<=\d)[a-df-wyz](?=\d)|(?<=[A-Z])[a-z](?=[A-Z])")
"""A small letter within a number or between capitals. Between digits, e is an exponent and x a product."""


class Spellings:
    """Finds, for any value, those of a list that are one edit away. Swapping two neighbouring characters is one edit.

    Two such values become equal when at most one character is taken from each. So an index of shortened values finds
    them, in a time that grows with the text and not with the number of pairs.
    """

    def __init__(self, listed: pa.Array) -> None:
        """The list starts with the values that are to be preferred. None may be empty."""
        self.listed = listed
        hashes, owners = Letters(listed).shortened()
        # With the owner in a hash's lowest bits, one plain sort orders both.
        entries = np.sort(hashes & ~_OWNER | owners.astype(np.uint64))
        self._entries = np.append(entries[:1], entries[1:][entries[1:] != entries[:-1]])

    def nearest(self, text: pa.Array) -> tuple[Ints, Ints]:
        """Returns for each value the positions of the first two listed ones that are one edit away, or -1."""
        first, second = np.full((2, len(text)), -1)
        if not len(text) or not len(self.listed):
            return first, second
        values, listed = self._pairs(text)
        is_near = edit_distances(text.take(from_numpy(values)), self.listed.take(from_numpy(listed))) == 1
        values, listed = values[is_near], listed[is_near]
        rank = np.arange(len(values)) - np.searchsorted(values, values)
        first[values[rank == 0]] = listed[rank == 0]
        second[values[rank == 1]] = listed[rank == 1]
        return first, second

    def _pairs(self, text: pa.Array) -> tuple[Ints, Ints]:
        """Returns the sorted pairs of a value and a listed one that share a hash, with at most two for each hash."""
        hashes, owners = Letters(text).shortened()
        starts, pairs = np.searchsorted(self._entries, hashes & ~_OWNER), []
        for step in (0, 1):
            entries = self._entries.take(starts + step, mode="clip")
            is_shared = (entries ^ hashes) <= _OWNER
            pairs.append(owners[is_shared] * len(self.listed) + (entries[is_shared] & _OWNER).astype(np.int64))
        return np.divmod(np.unique(np.concatenate(pairs)), len(self.listed))


def edit_distances(left: pa.Array, right: pa.Array) -> Ints:
    """Returns the number of edits from each value of `left` to the one beside it in `right`."""
    from rapidfuzz import distance, process

    found: Ints = process.cpdist(left.to_pylist(), right.to_pylist(), scorer=distance.OSA.distance, dtype=np.int64)
    return found


def likest(text: pa.Array, listed: pa.Array) -> tuple[Ints, Floats]:
    """Compares each value with each of a short list. Returns the position of the likest, and a likeness of 0 to 1."""
    from rapidfuzz import distance, process

    likeness = process.cdist(text.to_pylist(), listed.to_pylist(), scorer=distance.OSA.normalized_similarity)
    return likeness.argmax(axis=1), likeness.max(axis=1).astype(float)


def is_slip_of(wrong: str, right: str) -> bool:
    """Tells whether no word is more than one edit off, and what differs could not be another number, code or name."""
    from rapidfuzz import distance

    if len(wrong) == len(right) + 1 and _STRAY_LETTER.sub("", wrong) == right:
        return True
    ones, others = wrong.split(" "), right.split(" ")
    pairs = list(zip(ones, others, strict=True)) if len(ones) == len(others) else [(wrong, right)]
    # Endings tell genders and plurals apart.
    is_near = all(
        one == other or (distance.OSA.distance(one, other) == 1 and one.rstrip("aeos") != other.rstrip("aeos"))
        for one, other in pairs
    )
    # `in` uses an iterator up, so this asks whether the wrong digits are some of the right ones, in their order.
    digits = filter(str.isdigit, right)
    has_no_other_digits = all(digit in digits for digit in filter(str.isdigit, wrong))
    could_be_real = differ_in_numbers(wrong, right) or differ_in_codes(wrong, right) or is_known_name(wrong)
    return is_near and has_no_other_digits and not could_be_real


def differ_in_numbers(one: str, other: str) -> bool:
    """Tells whether only numbers, lone letters or Roman numerals differ: Room 12 and 13, Type A and B."""
    return _without_numbers(one) == _without_numbers(other)


def _without_numbers(text: str) -> str:
    return re.sub(r"(?:[\d.,+-]|\b(?:[^\W\d]|[IVX]+)\b|(?<=\d)[^\W\d]\b|\s)+", "", text)


def differ_in_codes(one: str, other: str) -> bool:
    """Tells whether only words of up to three letters differ, which may all be real: Salem, MA and Salem, MO."""
    return _SHORT_WORD.sub("", one) == _SHORT_WORD.sub("", other)


def is_known_name(text: str) -> bool:
    """Tells whether the text is a country, state, city or person's name in the lists that classes use."""
    return plain(text) in _names() or CLASSES["country"].accepts(text)


def is_proper_noun(text: str) -> bool:
    """Tells whether the text is a known name, month or language. In lower case, it may be another word."""
    return is_known_name(text) or text.title() in MONTH_NAMES or text.title() in _languages()


@cache
def _languages() -> frozenset[str]:
    import pycountry

    return frozenset(language.name for language in pycountry.languages if hasattr(language, "alpha_2"))


@cache
def _names() -> frozenset[str]:
    return frozenset().union(*map(words, ("given_names", "surnames", "cities", "us_states")))
