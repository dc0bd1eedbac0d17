"""The geometry of lines over time, in a box of 100 by 100."""

import math
from collections.abc import Sequence


def span(values: Sequence[float], *, is_score: bool) -> tuple[int, int]:
    """Returns the ends of the axis. Counts start at zero. Scores span two points, so a tiny change looks tiny."""
    if not is_score:
        return min(math.floor(min(values)), 0), max(math.ceil(max(values)), 1)
    top = max(math.ceil(max(values)), 2)
    return min(math.floor(min(values)), top - 2), top


def points(values: Sequence[float], *, is_score: bool) -> list[tuple[float, float]]:
    bottom, top = span(values, is_score=is_score)
    last = len(values) - 1
    return [
        (round(100 * at / last, 1) if last else 100, round(100 * (top - value) / (top - bottom), 1))
        for at, value in enumerate(values)
    ]
