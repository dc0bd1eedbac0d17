"""A field's distinct values in some rows, with what comparisons need to know of each."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from assay.matching.frequencies import Frequencies
from assay.values.buffers import Floats, Hashes, Ints, as_numpy, fingerprints, text_buffers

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


class Vocabulary:
    """Each property has an entry for each value, and is worked out when it is first needed."""

    def __init__(self, field: str, text: pa.Array, frequencies: Frequencies) -> None:
        self.field, self.text, self._frequencies = field, text, frequencies

    @functools.cached_property
    def counts(self) -> Floats:
        return self._frequencies.of_values(self.field, self.text)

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
        return fingerprints(sounds_of(self.text))

    @functools.cached_property
    def numbers(self) -> Floats:
        """NaN for what is no number."""
        is_number = pc.match_substring_regex(self.text, _NUMBER)
        return as_numpy(pc.if_else(is_number, self.text, "nan").cast(pa.float64()))

    @functools.cached_property
    def first_numbers(self) -> Hashes:
        """Zero where a value has no digit."""
        return fingerprints(pc.struct_field(pc.extract_regex(self.text, r"(?P<number>\d+)"), "number"))

    @functools.cached_property
    def users(self) -> Hashes:
        return fingerprints(user_of(self.text))

    @functools.cached_property
    def words(self) -> Words:
        split = pc.split_pattern(self.text, " ")
        encoded = split.flatten().dictionary_encode()
        entries = np.sort(as_numpy(split.value_parent_indices()) << 32 | as_numpy(encoded.indices))
        entries = entries[np.diff(entries, prepend=-1) != 0]
        owners, words = entries >> 32, entries & 0xFFFFFFFF
        counts = self._frequencies.of_words(self.field, encoded.dictionary)
        weights = np.log1p(max(self._frequencies.rows(self.field), _FEWEST_ROWS) / (counts + 4))[words] ** 2
        starts = owners.searchsorted(np.arange(len(self.text) + 1))
        return Words(entries, starts, weights, np.bincount(owners, weights, len(self.text)), _bits(words, starts))

    def each(self, test: Callable[[str, str], bool], left: Ints, right: Ints) -> NDArray[np.bool_]:
        """A test in Python, once for each two values."""
        pairs, back = np.unique(left << 32 | right, return_inverse=True)
        answers = map(test, self.strings[pairs >> 32], self.strings[pairs & 0xFFFFFFFF])
        return np.fromiter(answers, np.bool_, len(pairs))[back]


def sounds_of(text: pa.Array) -> pa.Array:
    """Metaphone, which knows only the Latin alphabet. Names in others stay as they are."""
    import jellyfish

    encoded = text.dictionary_encode()
    sounds = [jellyfish.metaphone(name) or name for name in encoded.dictionary.to_pylist()]
    return pa.array(sounds, pa.string()).take(encoded.indices)


def user_of(emails: pa.Array) -> pa.Array:
    return pc.list_element(pc.split_pattern(emails, "@", max_splits=1), 0)


def _bits(numbers: NDArray[Any], starts: NDArray[Any]) -> Hashes:
    """No stretch is empty."""
    bits: Hashes = np.bitwise_or.reduceat(_ONE << (numbers & 63).astype(np.uint64), starts[:-1])
    return bits
