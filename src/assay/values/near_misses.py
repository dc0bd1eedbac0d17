"""Tells whether one value is likely a typing mistake for another."""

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
    """Returns the distance from each of `left` to each of `right`. One beyond `most` is given as `most + 1`.

    Swapping two neighbouring characters counts as one edit.
    """
    from rapidfuzz import distance, process

    found: Ints = process.cdist(left, right, scorer=distance.OSA.distance, score_cutoff=most, dtype=np.int8)
    return found


def is_slip_of(wrong: str, right: str) -> bool:
    """Tells whether no word is more than one edit off, and what differs could not be another number, code or name."""
    from rapidfuzz import distance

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


def is_slip_inside_word(wrong: str, right: str) -> bool:
    """Tells whether the texts differ only inside one long word, where real words differ least often."""
    ones, others = wrong.split(" "), right.split(" ")
    if len(ones) != len(others):
        return False
    pairs = [(one, other) for one, other in zip(ones, others, strict=True) if one != other]
    if len(pairs) != 1:
        return False
    ((one, other),) = pairs
    is_word = len(other) >= _SHORTEST_SAFE_WORD and other.isalpha()
    return is_word and one[:1] == other[0] and one[-1:] == other[-1] and not is_known_name(one)
