"""How much more common a value is in another column, as it is when fields are swapped or shifted."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np

from assay.quality.findings.column import Column
from assay.quality.findings.evidence.lineup import Lineup, Observations, Sign, spread
from assay.quality.findings.model import Reason

MISPLACED = Reason("misplaced", "The value is rare here, and common in another column.")
_MOST_VALUES = 500
"""A column with more values than this is no list of categories, and so no home."""
_TIMES = 5
"""A value is at home in a column that has it this many times as often."""
_MOST_SHARED = 0.25
"""Columns that share more of their cells' values hold the same kind of thing."""
_FEWEST_FELLOWS = 3
"""Two columns may both have `Other` and `None`. This many stray values from one home are no accident."""


class Homes:
    """For each category of a table, the column that has it most often."""

    def __init__(self, columns: Iterable[Column]) -> None:
        self._counts: dict[str, dict[str, int]] = {}
        self._topics: dict[str, set[str]] = {}
        self._homes: dict[str, tuple[int, str]] = {}
        for column in columns:
            if column.type == "text" and column.profile.distinct <= _MOST_VALUES and column.values is not None:
                self._counts[column.name] = dict(column.values.pairs())
                self._topics[column.name] = _topics_of(column)
                for value, count in self._counts[column.name].items():
                    self._homes[value] = max(self._homes.get(value, (0, "")), (count, column.name))

    def measure(self, lineup: Lineup) -> Observations:
        if lineup.column.type != "text" or not self._homes:
            return Observations()
        pairs = lineup.values.pairs()
        found = ((at, count, *self._homes.get(value, (0, ""))) for at, (value, count) in enumerate(pairs))
        # Two columns of countries may each have their own favourites.
        topics = _topics_of(lineup.column)
        strays = [
            (at, there / here, home)
            for at, here, there, home in found
            if there >= _TIMES * here and topics.isdisjoint(self._topics[home])
        ]
        if not strays:
            return Observations()
        positions, times, homes = zip(*strays, strict=True)
        shared = {
            home: sum(min(count, self._counts[home].get(value, 0)) for value, count in pairs) / lineup.cells
            for home in set(homes)
        }
        fellows = Counter(home for at, _, home in strays if at < lineup.peers)
        measured = {
            "home_times": times,
            "home_shared": [shared[home] for home in homes],
            "home_fellows": [fellows[home] for home in homes],
        }
        figures = {name: spread(np.array(each), np.array(positions), len(lineup)) for name, each in measured.items()}
        is_misplaced = (figures["home_times"] > 0) & (figures["home_shared"] <= _MOST_SHARED)
        are_swapped = is_misplaced & lineup.is_stray & (figures["home_fellows"] >= _FEWEST_FELLOWS)
        return Observations(figures, [Sign(MISPLACED, is_misplaced, proven=are_swapped)])


def _topics_of(column: Column) -> set[str]:
    """Its class, and the words of its header."""
    words = re.findall(r"[^\W\d_]{3,}", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name).lower())
    return {*words, column.class_name} if column.class_name else set(words)
