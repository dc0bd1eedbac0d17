"""Tells a typing mistake from another real word, by wordfreq's lists for some forty languages."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from assay.values.word_lists import bands_of, word_lists

_WORD = re.compile(r"[^\W_]+")
_SWARM = 5
"""A real word has a neighbour or two. One with this many is being mistyped."""
_UNLISTED = 10_000
"""The rank of a word that a list lacks. Listed ones have ranks of up to 800, for once in 100 million words."""


def are_only_slips(pairs: Sequence[tuple[str, str]]) -> list[bool]:
    """Tells for each text and its correction whether the words that go are unknown, and those that come are known.

    `diabtes` is a slip for `diabetes`, but `nitrite` is none for `nitrate`. Where the lists lack the correction too,
    as with drugs, villages and codes, they say nothing about the text, which may then be right. It is taken
    for a slip only if many others surround the same correction, and no letter is replaced by another.
    """
    changes = [(_words(old) - _words(new), _words(new) - _words(old)) for old, new in pairs]
    words = {word for gone, added in changes for word in gone | added}
    common = {language: _ranks(words, path) for language, path in word_lists("small").items()}
    common_anywhere = set[str]().union(*common.values())

    def home_of(word: str) -> str:
        return min(sorted(common), key=lambda language: (common[language].get(word, _UNLISTED), language != "en"))

    # The long lists are slow to read, so each change is looked up only in English and in its own language.
    languages = [{"en", *map(home_of, added)} for _, added in changes]
    long_lists = word_lists("small") | word_lists("large")
    listed = {language: _ranks(words, long_lists[language]) for language in set[str]().union(*languages)}

    swarms = Counter(new for _, new in pairs)

    def is_slip(old: str, new: str, gone: set[str], added: set[str], own: set[str]) -> bool:
        known = {word for word in gone | added if word in common_anywhere or any(word in listed[at] for at in own)}
        is_in_swarm = swarms[new] >= _SWARM and (len(old) != len(new) or sorted(old) == sorted(new))
        return not gone & known and (is_in_swarm or all(word in known or word.isdigit() for word in added))

    return [is_slip(*pair, *change, own) for pair, change, own in zip(pairs, changes, languages, strict=True)]


def _words(text: str) -> set[str]:
    return set(_WORD.findall(unicodedata.normalize("NFC", text).casefold()))


def _ranks(words: set[str], path: Path) -> dict[str, int]:
    """Returns the ranks of those words that a list holds. The more frequent a word is, the lower its rank."""
    return {word: rank for rank, band in enumerate(bands_of(path)) for word in words.intersection(band)}
