"""How near a value's words are to more frequent words of the column, and to common words of English."""

import functools
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.quality.findings.evidence.lineup import FEWEST_CELLS, Lineup, Observations, Sign, spread
from assay.quality.findings.evidence.neighbours import TIMES, edits
from assay.quality.findings.model import Reason
from assay.values.buffers import Bools, Floats, Ints, as_numpy, from_numpy, is_ascii, where
from assay.values.english import COMMON, KNOWN, english
from assay.values.near_misses import Spellings

NEAR_WORD = Reason("misspelling", "A word is nearly the same as a more common one in the column.", "word")
NEAR_ENGLISH = Reason("misspelling", "A rare or unknown word is nearly the same as a common English one.", "english")
_SHORTEST, _LONGEST = 3, 30
_SHORTEST_ENGLISH = 4
"""Any shorter run of letters is one edit from some word."""
_LONGEST_ACRONYM = 4
_ENGLISH_SHARE = 0.5
"""English is held against a column only if this share of its words are common English ones."""
_LONG_WORD, _TIMES_TO_PROVE = 7, 10
"""A word this long is a slip for a near one that is this much more frequent, or that has the same letters."""
_RARER = 2
"""A misspelling of an English word is rarer than that word by this many powers of ten."""


class _Words:
    """The distinct words of a lineup, by falling count, and where each is used."""

    def __init__(self, lineup: Lineup) -> None:
        lists = pc.split_pattern_regex(lineup.folded, r"[^a-z]+" if is_ascii(lineup.folded) else r"[^\pL\pM]+")
        lengths = as_numpy(pc.utf8_length(lists.flatten()))
        is_word = (lengths >= _SHORTEST) & (lengths <= _LONGEST)
        encoded = where(lists.flatten(), is_word).dictionary_encode()
        self.owners: Ints = as_numpy(pc.list_parent_indices(lists))[is_word]
        cells = np.bincount(as_numpy(encoded.indices), lineup.weights[self.owners])
        zipf = english().frequency(encoded.dictionary) if len(cells) else cells
        order = np.lexsort((-zipf, -cells))
        self.zipf = zipf[order]
        self.text, self.cells = encoded.dictionary.take(from_numpy(order)), cells[order]
        self.uses: Ints = np.argsort(order)[as_numpy(encoded.indices)]
        self._values = len(lineup)

    def worst(self, suspicion: Floats) -> Ints:
        """Returns for each value the position of its most suspicious word, or -1 if it has none."""
        order = np.lexsort((-suspicion[self.uses], self.owners))
        owners, firsts = np.unique(self.owners[order], return_index=True)
        picked = np.full(self._values, -1)
        picked[owners] = self.uses[order[firsts]]
        return picked

    def share(self, marked: Bools, among: Bools) -> float:
        """Returns the share of some of the peers' words that are marked."""
        among = among & (self.cells > 0)
        return np.count_nonzero(marked & among) / (np.count_nonzero(among) + 1)


def measure(lineup: Lineup) -> Observations:
    # To read the list of English words takes longer than to check a small table.
    are_all_common = lineup.is_common.all() and lineup.typical >= FEWEST_CELLS
    if lineup.column.type != "text" or lineup.has_codes or are_all_common or not len((words := _Words(lineup)).text):
        return Observations()
    language, cells = english(), np.maximum(words.cells, 1)
    zipf, lengths = words.zipf, as_numpy(pc.utf8_length(words.text))
    is_rare = words.cells <= 2

    nearest, _ = Spellings(words.text[: np.count_nonzero(words.cells)]).nearest(words.text)
    times = np.where(nearest >= 0, cells[nearest] / cells, 0)
    is_near = (times >= TIMES) & ((zipf < COMMON) | (zipf + 1 < zipf[nearest]))
    is_near |= (times >= 1) & (zipf[nearest] - zipf >= _RARER) & (zipf < COMMON) & (lengths >= _SHORTEST_ENGLISH)
    near = words.worst(np.where(is_near, times * lengths, 0))

    uncommon = np.flatnonzero((zipf < COMMON) & (lengths >= _SHORTEST_ENGLISH))
    meant, meant_zipf = np.full(len(zipf), -1), np.zeros(len(zipf))
    meant[uncommon] = language.nearest(words.text.take(from_numpy(uncommon)))
    meant_zipf[meant >= 0] = language.frequency(language.known.take(from_numpy(meant[meant >= 0])))
    is_unknown = (meant_zipf - zipf >= _RARER) & (meant >= 0)
    odd = words.worst(meant_zipf - 2 * zipf + lengths / _LONGEST - np.log(cells))
    unlisted = words.share(zipf == 0, is_rare)
    in_english = np.sqrt(words.cells[zipf >= COMMON]).sum() / max(np.sqrt(words.cells).sum(), 1)

    def of(picked: Ints, figure: Floats | Ints | Bools) -> Floats:
        return np.append(figure, -1.0)[picked]

    def edited(is_paired: Bools, listed: pa.Array, partners: Ints) -> dict[str, Floats]:
        paired = np.flatnonzero(is_paired)
        found = edits(words.text.take(from_numpy(paired)), listed.take(from_numpy(partners[paired])))
        return {name: spread(each, paired, len(zipf)) for name, each in found.items()}

    to_near, to_meant = edited(is_near, words.text, nearest), edited(meant >= 0, language.known, meant)
    figures = {
        **{f"word_{name}": of(near, each) for name, each in to_near.items()},
        **{f"odd_{name}": of(odd, each) for name, each in to_meant.items()},
        "word_swapped": words.share(to_near["edit_swaps"] > 0, zipf < KNOWN),
        "odd_swapped": words.share(to_meant["edit_swaps"] > 0, zipf < KNOWN),
        "word_times": of(near, times * is_near),
        "word_length": of(near, lengths * is_near),
        "word_zipf": of(near, np.where(is_near, zipf, -1)),
        "word_meant_zipf": of(near, np.where(is_near, zipf[nearest], -1)),
        "odd_zipf": of(odd, zipf),
        "odd_meant_zipf": of(odd, meant_zipf),
        "odd_length": of(odd, lengths),
        "odd_cells": of(odd, cells) / lineup.values.counts,
        "odd_fluency": -of(odd, language.fluency(words.text)),
        "odd_weight": of(odd, is_unknown * (zipf == 0) * lengths * (1 - unlisted) ** 2),
        "word_weight": of(near, is_near * (zipf == 0) * lengths * np.log1p(times)),
        "words": np.bincount(words.owners, minlength=len(lineup)),
        "words_english": in_english,
        "rare_words_near": words.share(is_near, is_rare),
        "rare_words_unlisted": unlisted,
        "common_words_unlisted": words.share(zipf == 0, ~is_rare),
        "rare_words_unknown": words.share(is_unknown & (zipf == 0), is_rare),
        "unlisted_words_near_english": words.share(meant >= 0, zipf == 0),
    }
    # A listed word may be another town, and a very short one another firm. Such a word gets no suggestion.
    may_be_meant = (zipf >= KNOWN) | (lengths <= _LONGEST_ACRONYM)

    def sign(reason: Reason, picked: Ints, is_shown: Bools, better: pa.Array, partners: Ints, is_slip: Bools) -> Sign:
        suggest = functools.partial(_reworded, lineup, words.text, picked, better, partners, may_be_meant)
        is_proven = is_shown & is_slip & ~may_be_meant & (lengths >= _LONG_WORD)
        return Sign(reason, of(picked, is_shown) > 0, suggest, of(picked, is_proven) > 0)

    # Another first or last letter often makes a brand, or a word of another language.
    is_inside = (to_near["edit_at_start"] == 0) & (to_near["edit_at_end"] == 0)
    is_outnumbered = is_inside & (times >= _TIMES_TO_PROVE) & (zipf[nearest] >= COMMON)
    is_outnumbered &= (zipf == 0) | (to_near["edit_replaces"] == 0)
    is_shuffled = (to_meant["edit_swaps"] > 0) & (meant_zipf >= COMMON)
    signs = [
        sign(NEAR_WORD, near, is_near, words.text, nearest, is_outnumbered),
        sign(NEAR_ENGLISH, odd, is_unknown & (in_english >= _ENGLISH_SHARE), language.known, meant, is_shuffled),
    ]
    return Observations(figures, signs)


def _reworded(
    lineup: Lineup, words: pa.Array, picked: Ints, better: pa.Array, nearest: Ints, may_be_meant: Bools, at: Ints
) -> tuple[pa.Array, Bools]:
    """Puts the better word in the place of the picked one. A value may have other slips, so that is never safe."""
    texts = lineup.values.take(at).trimmed, words.take(picked[at]), better.take(nearest[picked[at]])
    reworded = list(map(_with_word, *(each.to_pylist() for each in texts)))
    return pa.array(reworded, pa.string(), mask=may_be_meant[picked[at]]), np.zeros(len(at), bool)


def _with_word(text: str, old: str, new: str) -> str:
    def in_its_capitals(found: re.Match[str]) -> str:
        word, capitals = found[0], sum(map(str.isupper, found[0]))
        if word.lower() != old:
            return word
        return new.upper() if 2 * capitals > len(word) else new.capitalize() if capitals else new

    return re.sub(r"[^\W\d_]+", in_its_capitals, text)
