"""Values that are a slip of the hand away from others."""

import re
from collections.abc import Sequence
from functools import cache

import numpy as np

from assay.values.buffers import Ints
from assay.values.classes import CLASSES
from assay.values.classes.vocabulary import plain, words
from assay.values.date_masks import MONTH_NAMES

_SHORTEST_SAFE_WORD = 6
_SHORT_WORD = re.compile(r"(?<![^\W\d_])[^\W\d_]{1,3}(?![^\W\d_])")


def edit_distances(left: Sequence[str], right: Sequence[str], most: int) -> Ints:
    """Each of `left` to each of `right`, with two swapped neighbours as one edit. Beyond `most`, it is `most + 1`."""
    from rapidfuzz import distance, process

    found: Ints = process.cdist(left, right, scorer=distance.OSA.distance, score_cutoff=most, dtype=np.int8)
    return found


def is_slip_of(wrong: str, right: str) -> bool:
    """Whether no word is more than one edit off, and what differs could not be another number, code or name."""
    from rapidfuzz import distance

    ones, others = wrong.split(" "), right.split(" ")
    pairs = list(zip(ones, others, strict=True)) if len(ones) == len(others) else [(wrong, right)]
    # Endings tell genders and plurals apart.
    is_near = all(
        one == other or (distance.OSA.distance(one, other) == 1 and one.rstrip("aeos") != other.rstrip("aeos"))
        for one, other in pairs
    )
    digits = iter(filter(str.isdigit, right))
    has_no_other_digits = all(digit in digits for digit in filter(str.isdigit, wrong))
    could_be_real = differ_in_numbers(wrong, right) or differ_in_codes(wrong, right) or is_known_name(wrong)
    return is_near and has_no_other_digits and not could_be_real


def differ_in_numbers(one: str, other: str) -> bool:
    """Or in a lone letter or a Roman numeral, which number things too: Room 12 and Room 13, Type A and Type B."""
    return _without_numbers(one) == _without_numbers(other)


def _without_numbers(text: str) -> str:
    return re.sub(r"(?:[\d.,+-]|\b(?:[^\W\d]|[IVX]+)\b|(?<=\d)[^\W\d]\b|\s)+", "", text)


def differ_in_codes(one: str, other: str) -> bool:
    """Whether only runs of up to three letters differ, where any spelling may be real: Salem, MA and Salem, MO."""
    return _SHORT_WORD.sub("", one) == _SHORT_WORD.sub("", other)


def is_known_name(text: str) -> bool:
    """A country, state, city or person's name from the lists that classes use."""
    return plain(text) in _names() or CLASSES["country"].accepts(text)


def is_proper_noun(text: str) -> bool:
    """A known name, a month or a language: the words that a small first letter can turn into others."""
    return is_known_name(text) or text.title() in MONTH_NAMES or text.title() in _languages()


@cache
def _languages() -> frozenset[str]:
    import pycountry

    return frozenset(language.name for language in pycountry.languages if hasattr(language, "alpha_2"))


@cache
def _names() -> frozenset[str]:
    return frozenset().union(*map(words, ("given_names", "surnames", "cities", "us_states")))


def is_slip_inside_word(wrong: str, right: str) -> bool:
    """Whether they differ in one long word, and only between its ends. Real words differ there least often."""
    ones, others = wrong.split(" "), right.split(" ")
    if len(ones) != len(others):
        return False
    pairs = [pair for pair in zip(ones, others, strict=True) if pair[0] != pair[1]]
    if len(pairs) != 1:
        return False
    ((one, other),) = pairs
    is_word = len(other) >= _SHORTEST_SAFE_WORD and other.isalpha()
    return is_word and one[:1] == other[0] and one[-1:] == other[-1] and not is_known_name(one)
