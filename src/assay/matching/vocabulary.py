"""A field's distinct values in some rows, with what comparisons need to know of each."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from assay.matching import standard
from assay.matching.frequencies import Frequencies
from assay.values.buffers import Floats, Hashes, Ints, as_numpy, fingerprints, from_numpy, text_buffers
from assay.values.classes.vocabulary import words

_ONE = np.uint64(1)
_NUMBER = r"^-?\d{1,15}(\.\d{1,15})?$"
_FEWEST_ROWS = 1_000
"""In fewer rows, a word's count says little of how common it is."""


@dataclass(frozen=True)
class Words:
    """The different words of each value, as sorted entries that hold the value's number and the word's."""

    entries: Ints
    starts: Ints
    """Of each value's entries, and the end of the last."""
    weights: Floats
    """Of each entry: the rarer its word, the more."""
    totals: Floats
    marks: Hashes
    """A bit for each word of a value. Values with no bit in common have no word in common."""
    numbers: Hashes
    """A bit for each word that starts with a digit."""
    first_number: Hashes


class Vocabulary:
    """Each property has an entry for each value, and is worked out when it is first needed."""

    def __init__(self, field: str, text: pa.Array, frequencies: Frequencies) -> None:
        self.field, self.text, self._frequencies = field, text, frequencies
        self._counts = np.full(len(text), -1.0)

    def counts(self, numbers: Ints) -> Floats:
        """Of just these values."""
        fresh = np.zeros(len(self.text), bool)
        fresh[numbers] = True
        fresh &= self._counts < 0
        self._counts[fresh] = self._frequencies.of_values(self.field, self.text.filter(from_numpy(fresh)))
        return self._counts[numbers]

    @functools.cached_property
    def strings(self) -> NDArray[Any]:
        return as_numpy(self.text)

    @functools.cached_property
    def lengths(self) -> Ints:
        return as_numpy(pc.utf8_length(self.text)).astype(np.int64)

    @functools.cached_property
    def is_ascii(self) -> NDArray[np.bool_]:
        same: NDArray[np.bool_] = self.lengths == np.diff(text_buffers(self.text)[0])
        return same

    @functools.cached_property
    def letters(self) -> Hashes:
        """A bit for each byte that a value holds."""
        offsets, data = text_buffers(self.text)
        return _bits(np.where(data < 64, data - np.uint8(16), data - np.uint8(96)), offsets)

    @functools.cached_property
    def neighbours(self) -> Hashes:
        """A bit for each two bytes that follow each other."""
        offsets, data = text_buffers(self.text)
        following = np.roll(data, -1)
        following[offsets[1:] - 1] = 0
        return _bits(data * np.uint8(11) + following, offsets)

    @functools.cached_property
    def sounds(self) -> Hashes:
        return fingerprints(standard.sound(self.text))

    @functools.cached_property
    def numbers(self) -> Floats:
        """NaN for what is no number."""
        is_number = pc.match_substring_regex(self.text, _NUMBER)
        return as_numpy(pc.if_else(is_number, self.text, "nan").cast(pa.float64()))

    @functools.cached_property
    def dates(self) -> tuple[Floats, Floats]:
        """In years, and as YYYYDDMM."""
        digits = np.nan_to_num(self.numbers).astype(np.int64)
        year, month, day, unknown = digits // 10_000, digits // 100 % 100, digits % 100, self.numbers * 0
        return year + month / 12 + day / 372 + unknown, year * 10_000 + day * 100 + month + unknown

    @functools.cached_property
    def has_nicknames(self) -> NDArray[np.bool_]:
        return as_numpy(pc.is_in(self.text, _nicknames()))

    @functools.cached_property
    def is_given_name(self) -> NDArray[np.bool_]:
        return as_numpy(pc.is_in(self.text, _given_names()))

    @functools.cached_property
    def initials(self) -> Hashes:
        return fingerprints(pc.utf8_slice_codeunits(self.text, 0, 1))

    @functools.cached_property
    def starts(self) -> Hashes:
        return fingerprints(pc.utf8_slice_codeunits(self.text, 0, 3))

    @functools.cached_property
    def generations(self) -> Ints:
        return generations_of(self.text)

    @functools.cached_property
    def users(self) -> Hashes:
        return fingerprints(user_of(self.text))

    @functools.cached_property
    def words(self) -> Words:
        split = pc.split_pattern(self.text, " ")
        encoded, places = split.flatten().dictionary_encode(), as_numpy(split.offsets)
        spelt = as_numpy(encoded.indices)
        entries = np.sort(as_numpy(split.value_parent_indices()) << 32 | spelt)
        entries = entries[np.diff(entries, prepend=-1) != 0]
        owners, words = entries >> 32, entries & 0xFFFFFFFF
        counts = self._frequencies.of_words(self.field, encoded.dictionary)
        weights = (np.log1p(max(self._frequencies.rows(self.field), _FEWEST_ROWS) / (counts + 4)) ** 2)[words]
        starts = owners.searchsorted(np.arange(len(self.text) + 1))
        # Bits come from hashes, so that an answer does not depend on which other values are at hand.
        bits = _ONE << (fingerprints(encoded.dictionary) >> np.uint64(58))
        offsets, data = text_buffers(encoded.dictionary)
        numbers = (bits * (data[offsets[:-1]] <= ord("9")))[spelt]
        first = np.minimum.reduceat(np.where(numbers, np.arange(len(spelt)), len(spelt)), places[:-1])
        marks, all_numbers = (np.bitwise_or.reduceat(each, places[:-1]) for each in (bits[spelt], numbers))
        totals = np.add.reduceat(weights, starts[:-1])
        return Words(entries, starts, weights, totals, marks, all_numbers, np.append(numbers, _ONE - _ONE)[first])

    def each(self, test: Callable[[str, str], bool], left: Ints, right: Ints) -> NDArray[np.bool_]:
        """A test in Python, once for each two values."""
        pairs, back = np.unique(left << 32 | right, return_inverse=True)
        answers = map(test, self.strings[pairs >> 32], self.strings[pairs & 0xFFFFFFFF])
        return np.fromiter(answers, np.bool_, len(pairs))[back]


@functools.cache
def nicknames_by_name() -> dict[str, set[str]]:
    """Both ways round."""
    import nicknames

    names: dict[str, set[str]] = {}
    for name, others in nicknames.NickNamer().nickname_lookup.items():
        for other in others:
            names.setdefault(name, set()).add(other)
            names.setdefault(other, set()).add(name)
    return names


@functools.cache
def _nicknames() -> pa.Array:
    return pa.array(list(nicknames_by_name()))


@functools.cache
def _given_names() -> pa.Array:
    return pa.array([*nicknames_by_name(), *words("given_names")])


def generations_of(names: pa.Array) -> Ints:
    """Places in `standard.GENERATIONS`, or -1 for a name that gives none."""
    places = pc.index_in(standard.generation_in(names), pa.array(standard.GENERATIONS))
    return as_numpy(places.fill_null(-1)).astype(np.int64)


def user_of(emails: pa.Array) -> pa.Array:
    return pc.list_element(pc.split_pattern(emails, "@", max_splits=1), 0)


def _bits(numbers: NDArray[Any], starts: NDArray[Any]) -> Hashes:
    """No stretch is empty."""
    bits: Hashes = np.bitwise_or.reduceat(_ONE << (numbers & 63).astype(np.uint64), starts[:-1])
    return bits
