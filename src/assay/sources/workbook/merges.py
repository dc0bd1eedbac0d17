"""Reads cells that are merged down several rows. A label belongs to each row, but an amount counts only once."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from assay.sources.layout.header_names import Merged
from assay.sources.workbook.cells import DURATION, NUMBER, TEXT, SheetColumn
from assay.values.buffers import Bools, Ints, from_numpy, matches

_AMOUNT_AS_TEXT = r"\s*[-+−(]?\p{Sc}?\s?(?:0|[1-9][\d,.' \xa0]*|0?[.,]\d+)\s?[\p{Sc}%)]?\s*"
_NAME_OF_LABELS = re.compile(
    r"(?i:(^|[\W_])(id|no|nr|num|number|code|key|ref|sku|zip)\W*$)|[a-z](Id|ID)$|\w\W*#$"
    r"|(?i:^((fiscal|financial|calendar|tax)[\W_]?)?(year|quarter|month|week)\W*$)"
)
"""After another word, a period is often an amount's: `Cost per year`, `Hours/week`."""
_NAME_OF_AMOUNTS = re.compile(
    r"(?i)amount|total|price|cost|budget|qty|quantity|(?<![a-z])(sum|fees?|count|per)(?![a-z])"
)


def merged_sources(
    names: Sequence[str], columns: Sequence[SheetColumn], rows: Ints, merges: Iterable[Merged]
) -> tuple[dict[int, Ints], list[str]]:
    """Returns the row whose cell each row takes, for each column in which labels are merged down, and notes on that.

    `rows` are the places of the columns' cells in the sheet. Each of them holds something besides what a merge gives
    it, so a footnote that is merged over several rows is not repeated.
    """
    stretches: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
    for (top, left), (bottom, _) in merges:
        if bottom > top and left < len(columns):
            stretches[left].append((top, bottom))
    if not stretches:
        return {}, []
    first = next((at for at, column in enumerate(columns) if column.is_filled.any()), 0)
    sources = {}
    repeated, kept = [], []
    for at in sorted(stretches):
        column = columns[at]
        tops = _tops(rows, np.array(sorted(stretches[at])))
        is_covered = column.is_filled[tops] & ~column.is_filled
        is_key = at == first and not _NAME_OF_AMOUNTS.search(names[at])
        is_named_by_numbers = is_key or _NAME_OF_LABELS.search(names[at]) is not None
        is_amount = np.zeros(len(rows), bool)
        is_amount[is_covered] = _are_amounts(column.take(tops[is_covered]), is_named_by_numbers=is_named_by_numbers)
        if is_amount.any():
            kept.append(names[at])
        is_label = is_covered & ~is_amount
        if is_label.any():
            sources[at] = np.where(is_label, tops, np.arange(len(rows)))
            repeated.append(names[at])
    notes = []
    if repeated:
        notes.append(f"In {_listed(repeated)}, a cell that is merged down several rows was read into each of them.")
    if kept:
        notes.append(
            f"In {_listed(kept)}, a number that is merged down several rows was read into the first of them only, "
            "so that a sum counts it once."
        )
    return sources, notes


def _tops(rows: Ints, stretches: Ints) -> Ints:
    """Returns the row at the top of each row's merged cell, or else the row itself. A stretch is (top, bottom)."""
    stretches = stretches[np.isin(stretches[:, 0], rows)]
    if not len(stretches):
        return np.arange(len(rows))
    top, bottom = stretches[np.maximum(np.searchsorted(stretches[:, 0], rows, "right") - 1, 0)].T
    return np.searchsorted(rows, np.where((top <= rows) & (rows <= bottom), top, rows))


def _are_amounts(cells: SheetColumn, *, is_named_by_numbers: bool) -> Bools:
    """Whole numbers are labels in the table's first column, and under a name such as `order_id` or `Year`."""
    is_amount: Bools = np.isin(cells.types, [NUMBER, DURATION]) | (
        (cells.types == TEXT) & matches(cells.text, _AMOUNT_AS_TEXT)
    )
    if is_named_by_numbers and matches(cells.text.filter(from_numpy(is_amount)), r"\d+").all():
        return np.zeros(len(is_amount), bool)
    return is_amount


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names))
