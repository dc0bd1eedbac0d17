"""Categories that stand in the wrong column, as they do when fields are swapped or shifted."""

import functools
import re
from collections.abc import Iterable, Iterator

from assay.quality.findings.column import Column
from assay.quality.findings.misspellings import PEOPLE
from assay.quality.findings.model import Reason, Suspects, suspect

_MOST_VALUES = 500
_FEWEST_CELLS = 100
_TIMES = 10
"""A value is at home in a column that has it this many times as often."""
_COMMON_SHARE, _COMMON_TOGETHER = 0.01, 0.8
_RARE_SHARE = 0.05
_MOST_OVERLAP = 0.1
_FEWEST_STRAYS = 3
"""Columns share a word or two, such as Other, by right."""


class Categories:
    """The columns of a table that keep to a few values."""

    def __init__(self, columns: Iterable[Column]) -> None:
        self._counts: dict[str, dict[str, int]] = {}
        self._topics: dict[str, set[str]] = {}
        self._homes: dict[str, tuple[int, str]] = {}
        for column in columns:
            if counts := _categories_of(column):
                self._counts[column.name] = counts
                self._topics[column.name] = _topics_of(column)
                for value, count in counts.items():
                    self._homes[value] = max(self._homes.get(value, (0, "")), (count, column.name))

    def find(self, column: Column) -> Iterator[Suspects]:
        counts = self._counts.get(column.name, {})
        rare = [value for value, count in counts.items() if count <= _RARE_SHARE * column.filled]
        is_unlike = functools.cache(functools.partial(self._are_unlike, column.name))
        homes = ((value, *self._homes[value]) for value in rare)
        strays = [value for value, count, home in homes if count >= _TIMES * counts[value] and is_unlike(home)]
        if len(strays) < _FEWEST_STRAYS:
            return
        if not any(re.search(r"\d", value) for value, count in counts.items() if column.filled * _COMMON_SHARE < count):
            strays += [value for value in rare if re.fullmatch(r"-?[\d.,]+", value)]
        yield Suspects(Reason("misplaced", "The value seems to belong in another column."), suspect(strays))

    def _are_unlike(self, one: str, other: str) -> bool:
        """Two columns of countries may each have their own favourites."""
        ours, theirs = self._counts[one], self._counts[other]
        shared = sum(min(count, theirs.get(value, 0)) for value, count in ours.items())
        cells = min(sum(ours.values()), sum(theirs.values()))
        return shared <= _MOST_OVERLAP * cells and self._topics[one].isdisjoint(self._topics[other])


def _categories_of(column: Column) -> dict[str, int]:
    is_named_freely = column.class_name in (*PEOPLE, "city")
    if column.type != "text" or is_named_freely or column.filled < _FEWEST_CELLS:
        return {}
    if column.profile.distinct > _MOST_VALUES or (values := column.values) is None:
        return {}
    common = values.counts[values.counts >= max(_COMMON_SHARE * column.filled, _TIMES)]
    return dict(values.pairs()) if common.sum() >= _COMMON_TOGETHER * column.filled else {}


def _topics_of(column: Column) -> set[str]:
    """Its class, and the words of its header."""
    words = re.findall(r"[^\W\d_]{3,}", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name).lower())
    return {*words, column.class_name} if column.class_name else set(words)
