"""Rectangles of cells, such as `B2:D9`. Rows and columns count from 0."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

LAST_ROW, LAST_COLUMN = (1 << 20) - 1, (1 << 14) - 1
_CORNER = re.compile(r"\$?([A-Z]*)\$?(\d*)")

Place = tuple[int, int]
"""A cell's row and column."""


class CellArea(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def named(cls, reference: str) -> "CellArea":
        """Reads `B2`, `$B$2:$D$9`, `B:D` or `2:9`."""
        corners = [_CORNER.fullmatch(corner) for corner in reference.upper().split(":")]
        rows = [int(corner[2]) - 1 for corner in corners if corner and corner[2]] or [0, LAST_ROW]
        columns = [_column(corner[1]) for corner in corners if corner and corner[1]] or [0, LAST_COLUMN]
        return cls(min(rows), min(columns), max(rows), max(columns))

    @property
    def corner(self) -> Place:
        return self.top, self.left


def covering(areas: Iterable[CellArea], places: Collection[Place]) -> dict[Place, CellArea]:
    """Gives the area around each of the places that lies in one. The areas must not overlap."""
    ordered = sorted(areas)
    if not ordered or not places:
        return {}
    tops, lefts, bottoms, rights = np.array(ordered).T
    rows, columns = np.array(list(places)).T
    found = {}
    for column in np.unique(columns).tolist():
        if len(crossing := np.flatnonzero((lefts <= column) & (column <= rights))):
            own = rows[columns == column]
            nearest = crossing[np.maximum(np.searchsorted(tops[crossing], own, "right") - 1, 0)]
            is_inside = (tops[nearest] <= own) & (own <= bottoms[nearest])
            for row, at in zip(own[is_inside].tolist(), nearest[is_inside].tolist(), strict=True):
                found[row, column] = ordered[at]
    return found


def _column(letters: str) -> int:
    number = 0
    for letter in letters:
        number = number * 26 + ord(letter) - ord("A") + 1
    return number - 1
