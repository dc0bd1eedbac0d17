"""How strongly values say that one column refers to another, as the logarithm of the odds against chance."""

import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine, Table
from assay.relations.columns import KeyColumn
from assay.relations.overlap import SampleOverlap
from assay.values.buffers import as_numpy

DISTINCTIVE = 8.0
"""No more than this is credited, so that names can still choose between two parents that both fit."""
_MOST_TRACED_ROWS = 1_000_000
_SHARE_OF_NUMBERS = 0.9
"""Where this share of the values that were found are whole numbers, the link is judged as one between ids."""

_CREDIT_BY_LENGTH = {1: 0.3, 2: 1}
"""A short code is easy to hit: a third of all pairs of letters name a country."""
_CREDIT_OF_LONG_CODE = 2

_LEAST_CHANCE_OF_A_HIT = 0.2
_FEWEST_TELLING_MISSES = 3
_LEAST_TELLING_GAPS = 0.03
_FALLS_INTO_GAPS = -4

_NEAR_THE_SPAN = 0.25
"""Numbers that lie outside the parent's span by at most this share of its width show that the range is another."""
_RUNS_PAST_THE_END = 2
_LATE_START_SHARE, _LATE_START_STEPS = 0.05, 5
_MOST_AFTER_A_LATE_START = 0.5
_HUDDLE_SHARE, _HUDDLES = 0.1, 1.5


def of_values(overlap: SampleOverlap) -> dict[str, float]:
    """Weighs the values that the parent holds, by the names that results give each kind of evidence."""
    child, parent = overlap.child, overlap.parent
    if child.kind in ("date", "moment"):
        return {}  # Any day fits a calendar.
    found = np.flatnonzero(overlap.is_found).tolist()
    if parent.numbers and sum(at in child.numbers for at in found) / len(found) >= _SHARE_OF_NUMBERS:
        return {"values": _of_gaps(overlap), "range": _of_range(overlap)}
    credit = sum(_CREDIT_BY_LENGTH.get(len(child.sample[at]), _CREDIT_OF_LONG_CODE) for at in found)
    # One code's worth is held back, and given in proportion to how much of the parent is used.
    credit = credit + _CREDIT_OF_LONG_CODE * len(found) / parent.distinct - _CREDIT_OF_LONG_CODE
    return {"values": min(credit, DISTINCTIVE)}


def avoids_chance(misses: float, by_chance: float) -> bool:
    """Tells whether there are so few misses, against those that chance would make, that the hits count as evidence."""
    return misses <= by_chance / 4


def _of_gaps(overlap: SampleOverlap) -> float:
    """A reference avoids the gaps between its parent's ids. Other numbers fall into them."""
    low, high = overlap.parent.span
    inside = [at for at, number in overlap.child.numbers.items() if low <= number < high]
    if not inside:
        return 0
    hits = int(np.count_nonzero(overlap.is_found[inside]))
    neighbours = int(np.count_nonzero(overlap.next_is_found[inside]))
    chance = max((neighbours + 1) / (len(inside) + 1), overlap.parent.density, _LEAST_CHANCE_OF_A_HIT)
    misses, expected = len(inside) - hits, (1 - chance) * len(inside)
    if misses >= _FEWEST_TELLING_MISSES and misses > expected / 2 and expected > _LEAST_TELLING_GAPS * len(inside):
        return _FALLS_INTO_GAPS
    if not hits or not avoids_chance(misses, expected):
        return 0
    return min(hits * math.log(hits / len(inside) / chance), DISTINCTIVE)


def _of_range(overlap: SampleOverlap) -> float:
    """A reference reaches from its parent's first id to its last. Other numbers start and end anywhere."""
    child = overlap.child
    low, high = overlap.parent.span
    numbers = [*child.numbers.values(), *child.span]
    inside = [number for number in numbers if low <= number <= high]
    if not inside or high <= 0:
        return 0
    width, least, greatest = high - low + 1, min(inside), max(inside)
    margin = _NEAR_THE_SPAN * width
    beyond = [number - high for number in numbers if high < number <= high + margin + 1]
    if beyond:
        top = math.log(max(high / (max(beyond) + 1), 1)) - _RUNS_PAST_THE_END
    else:
        top = math.log(high / (high - greatest + 1))
    starts_before = any(low - margin - 1 <= number < low and number > 0 for number in numbers)
    bottom = math.log(max(low / (least - low + 1), 1)) if low > 0 and not starts_before else 0
    # Among few values, one at the very end is luck.
    credit = min(top + bottom, 2 * math.log(child.distinct) + math.log(max(high / width, 1)), DISTINCTIVE)
    if least - low > width * max(_LATE_START_STEPS / child.distinct, _LATE_START_SHARE):
        credit = min(credit, _MOST_AFTER_A_LATE_START)
    if (greatest - low) / width < _HUDDLE_SHARE:  # They all lie at the low end, as counts and ratings do.
        credit -= _HUDDLES
    return credit


def of_hierarchy(engine: Engine, child: KeyColumn, key: KeyColumn) -> float:
    """Followed from row to row, a hierarchy ends at a row with no parent. Other numbers nearly always go in circles."""
    table = child.loaded.table
    if not child.missing or table.rows > _MOST_TRACED_ROWS:
        return 0
    cells, missing = table.select([child.label, key.label]), child.missing
    return engine.gather_parts(lambda _, t: _traced(t, child, key, missing), {}, t=cells)[0]


def _traced(table: Table, child: KeyColumn, key: KeyColumn, missing: int) -> float:
    cells = table.to_arrow()
    parents, ids = (column.comparable_text(cells[column.label].combine_chunks()) for column in (child, key))
    end = table.rows  # A row with no parent leads to this extra row, which leads to itself.
    step = np.append(as_numpy(pc.index_in(parents, ids, skip_nulls=True).cast(pa.int64()).fill_null(end)), end)
    targets = np.unique(step[step < end])
    roots = int(np.count_nonzero(step[targets] == end))
    for _ in range(end.bit_length()):  # Each round doubles the number of links that were followed.
        step = step[step]
    if not roots or (step != end).any():
        return 0
    return math.log(min(len(targets) / roots, end / missing)) + 1
