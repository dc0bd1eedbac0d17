"""Joins the rows of a header into one name for each column."""

from collections.abc import Sequence

from assay.sources.layout.rows import TextRow

Merged = tuple[tuple[int, int], tuple[int, int]]
"""A sheet's merged cell: the row and column of its first place and of its last, from 0."""


def joined_names(rows: Sequence[TextRow], width: int, merged: Sequence[Merged]) -> list[str]:
    """`2023,,2024,` above `m,f,m,f` gives `2023 m`, `2023 f`, `2024 m` and `2024 f`."""
    grid = [(row.cells + [""] * width)[:width] for row in rows]
    parts: list[list[str]] = [[] for _ in range(width)]
    group_starts: set[int] = set()
    for level, row in enumerate(rows):
        cells = grid[level]
        if spans := [(left, right) for (top, left), (_, right) in merged if top == row.line - 1 and left < right]:
            spread = _spread_as_merged(cells, spans)
        else:
            has_name_below = [any(lower[at] for lower in grid[level + 1 :]) for at in range(width)]
            spread = _spread_over_gaps(cells, has_name_below, group_starts)
        group_starts |= {at for at, cell in enumerate(cells) if cell and (at == 0 or cell != cells[at - 1])}
        for own, cell in zip(parts, spread, strict=True):
            if cell and cell not in own[-1:]:
                own.append(cell)
    return [" ".join(own) for own in parts]


def unclear_columns(names: Sequence[str], body: Sequence[TextRow]) -> int:
    """Counts the columns that hold values but lack a name of their own."""
    used = [name for at, name in enumerate(names) if name or any(row.cells[at] for row in body)]
    return len(used) - len(set(used) - {""})


def _spread_as_merged(cells: Sequence[str], spans: Sequence[tuple[int, int]]) -> list[str]:
    spread = list(cells)
    for left, right in spans:
        for at in range(left + 1, min(right + 1, len(cells))):
            spread[at] = cells[left]
    return spread


def _spread_over_gaps(cells: Sequence[str], has_name_below: Sequence[bool], group_starts: set[int]) -> list[str]:
    """A group's name holds for the names below it and to its right, as far as the next group of any level."""
    spread, group = [], ""
    for at, cell in enumerate(cells):
        if not has_name_below[at]:
            group = ""
        elif cell or at in group_starts:
            group = cell
        spread.append(cell or group)
    return spread
