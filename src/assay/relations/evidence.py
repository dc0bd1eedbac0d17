"""How strongly values say that one column refers to another, as the logarithm of the odds against chance."""

import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine, Table
from assay.relations.columns import Column
from assay.relations.overlap import Overlap
from assay.values.buffers import as_numpy

DISTINCTIVE = 8.0
"""No more than this is credited, so that names can still choose between two parents that both fit."""
_MOST_TRACED_ROWS = 1_000_000


def of_values(overlap: Overlap) -> dict[str, float]:
    child, parent = overlap.child, overlap.parent
    if child.kind in ("date", "moment"):
        return {}  # any day fits a calendar
    found = np.flatnonzero(overlap.is_found).tolist()
    if parent.numbers and 10 * sum(at in child.numbers for at in found) >= 9 * len(found):
        return {"values": _of_gaps(overlap), "range": _of_range(overlap)}
    # A short code is easy to hit: a third of all pairs of letters name a country.
    each = (0.3 if (size := len(child.sample[at])) == 1 else 1 if size == 2 else 2 for at in found)
    return {"values": min(sum(each) + 2 * len(found) / parent.distinct - 2, DISTINCTIVE)}


def _of_gaps(overlap: Overlap) -> float:
    """A reference avoids the gaps between its parent's ids. Other numbers fall into them."""
    low, high = overlap.parent.span
    inside = [at for at, number in overlap.child.numbers.items() if low <= number < high]
    if not inside:
        return 0
    hits = int(np.count_nonzero(overlap.is_found[inside]))
    neighbours = int(np.count_nonzero(overlap.next_is_found[inside]))
    chance = max((neighbours + 1) / (len(inside) + 1), overlap.parent.density, 0.2)
    misses, expected = len(inside) - hits, (1 - chance) * len(inside)
    if misses >= 3 and misses > expected / 2 and expected > 0.03 * len(inside):
        return -4
    return min(hits * math.log(hits / len(inside) / chance), DISTINCTIVE) if misses <= expected / 4 and hits else 0


def _of_range(overlap: Overlap) -> float:
    """A reference reaches from its parent's first id to its last. Other numbers start and end anywhere."""
    child, (low, high) = overlap.child, overlap.parent.span
    numbers = [*child.numbers.values(), *child.span]
    inside = [number for number in numbers if low <= number <= high]
    if not inside or high <= 0:
        return 0
    width, least, greatest = high - low + 1, min(inside), max(inside)
    # Numbers that run on just past the last id belong to a wider range.
    beyond = [number - high for number in numbers if high < number <= high + width / 4 + 1]
    top = math.log(max(high / (max(beyond) + 1), 1)) - 2 if beyond else math.log(high / (high - greatest + 1))
    below = any(low - width / 4 - 1 <= number < low and number > 0 for number in numbers)
    bottom = math.log(max(low / (least - low + 1), 1)) if low > 0 and not below else 0
    # Among few values, one at the very end is luck.
    credit = min(top + bottom, 2 * math.log(child.distinct) + math.log(max(high / width, 1)), DISTINCTIVE)
    starts_late = least - low > width * max(5 / child.distinct, 0.05)
    huddles = greatest - low < width / 10
    return (min(credit, 0.5) if starts_late else credit) - 1.5 * huddles


def of_hierarchy(engine: Engine, child: Column, key: Column) -> float:
    """Followed from row to row, a hierarchy ends at a row with no parent. Other numbers nearly always go in circles."""
    table = child.loaded.table
    if not child.missing or table.rows > _MOST_TRACED_ROWS:
        return 0
    cells, missing = table.select([child.label, key.label]), child.missing
    return engine.gather_parts(lambda _, t: _traced(t, child, key, missing), {}, t=cells)[0]


def _traced(table: Table, child: Column, key: Column, missing: int) -> float:
    cells = table.to_arrow()
    parents, ids = (column.comparable_text(cells[column.label].combine_chunks()) for column in (child, key))
    end = table.rows
    step = np.append(as_numpy(pc.index_in(parents, ids, skip_nulls=True).cast(pa.int64()).fill_null(end)), end)
    targets = np.unique(step[step < end])
    roots = int(np.count_nonzero(step[targets] == end))
    for _ in range(end.bit_length()):
        step = step[step]
    return math.log(min(len(targets) / roots, end / missing)) + 1 if roots and (step == end).all() else 0
