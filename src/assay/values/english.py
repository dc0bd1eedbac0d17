"""How common a word is in English, and which common word it is nearly, by the list of wordfreq."""

import functools

import numpy as np
import pyarrow as pa

from assay.values.buffers import Floats, Ints, as_numpy, fingerprints, matches, where
from assay.values.letters import Letters
from assay.values.near_misses import Spellings
from assay.values.word_lists import bands_of, word_lists

COMMON = 3.0
"""The Zipf frequency of a word that occurs once in a million. Listed words have at least 1, and others have 0."""
KNOWN = 2.0
"""Words from this frequency on are offered for a misspelling. They include small towns and many surnames."""
_BAND = np.uint64(2**10 - 1)
"""The bits that hold a word's band of frequency, of which there are 800."""
_ALPHABET = 28
"""The letters a to z, a word's edge, and one sign for all other letters."""


class English:
    """Words are given in small letters."""

    def __init__(self) -> None:
        bands = pa.array(bands_of(word_lists("large")["en"]), pa.list_(pa.string()))
        words, band = bands.flatten(), as_numpy(bands.value_parent_indices())
        # With the band in a hash's lowest bits, one plain sort orders both.
        self._entries = np.sort(fingerprints(words) & ~_BAND | band.astype(np.uint64))
        known = words[: np.count_nonzero(_zipf(band) >= KNOWN)]
        self.known = where(known, matches(known, "[a-z]{3,}"))
        """The words that may be offered for a misspelling, the commonest first."""
        triples = np.bincount(_triples(Letters(self.known)), minlength=_ALPHABET**3).reshape(-1, _ALPHABET)
        self._chances = np.log((triples + 0.1) / (triples.sum(axis=1, keepdims=True) + 0.1 * _ALPHABET**2)).ravel()

    def nearest(self, words: pa.Array) -> Ints:
        """Returns for each word the position in `known` of the commonest that is one edit away, or -1."""
        return self._spellings.nearest(words)[0] if len(words) else np.zeros(0, np.int64)

    @functools.cached_property
    def _spellings(self) -> Spellings:
        return Spellings(self.known)

    def frequency(self, words: pa.Array) -> Floats:
        """Returns the Zipf frequency: the decimal logarithm of the times that a word occurs in a billion."""
        hashes = fingerprints(words)
        entries = self._entries.take(np.searchsorted(self._entries, hashes & ~_BAND), mode="clip")
        return np.where(entries ^ hashes <= _BAND, _zipf((entries & _BAND).astype(np.int64)), 0.0)

    def fluency(self, words: pa.Array) -> Floats:
        """Returns the logarithm of the chance of each word's least likely letter, given the two before it."""
        letters = Letters(words)
        return letters.least(self._chances[_triples(letters)])


@functools.cache
def english() -> English:
    return English()


def _zipf(bands: Ints) -> Floats:
    return 9 - bands / 100


def _triples(letters: Letters) -> Ints:
    is_plain = (letters.points >= ord("a")) & (letters.points <= ord("z"))
    codes = np.where(is_plain, letters.points.astype(np.int16) - (ord("a") - 1), _ALPHABET - 1)
    last = np.roll(codes, 1)
    last[letters.starts] = 0
    earlier = np.roll(last, 1)
    earlier[letters.starts] = 0
    triples: Ints = ((earlier * _ALPHABET + last) * _ALPHABET + codes).astype(np.int64)
    return triples
