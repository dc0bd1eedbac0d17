"""Places the boxes of a graph in columns, parents to the left of their children, with lanes for long arrows."""

import itertools
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

_BOX_GAP = 22
_LANE_GAP = 12
_ONE_SIDED_SWEEPS = 9
_SWEEPS = 13
"""The first sweeps align each slot with its neighbours on one side, which untangles arrows. The rest go by both."""


@dataclass(eq=False)
class GraphSlot:
    """The room that a box takes in a column. A slot without height is a lane, where arrows cross the column."""

    column: int
    height: float = 0
    top: float = 0
    ties: list[tuple["GraphSlot", float]] = field(default_factory=list)
    """Its neighbours, each with how far below that one this slot's top would lie if their arrow ran straight."""


@dataclass(frozen=True)
class Arrow:
    child: int
    parent: int
    leaves: float
    arrives: float
    """`leaves` and `arrives` are how far below the top of its box each end lies."""


@dataclass(frozen=True)
class Layering:
    boxes: Mapping[int, GraphSlot]
    lanes: Mapping[Arrow, Sequence[GraphSlot]]
    """Each arrow's lanes, from the parent's side on. Arrows to the same line of a box share their lanes."""


def components(count: int, arrows: Iterable[Arrow]) -> list[list[int]]:
    """Returns the groups of boxes that arrows connect, the largest first."""
    group = {box: [box] for box in range(count)}
    for arrow in arrows:
        one, other = group[arrow.child], group[arrow.parent]
        if one is not other:
            one += other
            group.update(dict.fromkeys(other, one))
    return sorted((sorted(members) for box, members in group.items() if box == members[0]), key=len, reverse=True)


def lay_out(heights: Mapping[int, float], arrows: Sequence[Arrow]) -> Layering:
    columns = _columns(list(heights), arrows)
    boxes = {box: GraphSlot(columns[box], height) for box, height in heights.items()}
    shared: dict[tuple[int, float, int], GraphSlot] = {}
    lanes: dict[Arrow, list[GraphSlot]] = {}
    for arrow in arrows:
        between = _between(columns[arrow.parent], columns[arrow.child])
        lanes[arrow] = [shared.setdefault((arrow.parent, arrow.arrives, at), GraphSlot(at)) for at in between]
        stops = [(boxes[arrow.parent], arrow.arrives), *((lane, 0.0) for lane in lanes[arrow])]
        stops.append((boxes[arrow.child], arrow.leaves))
        for (one, depth), (other, other_depth) in itertools.pairwise(stops):
            if one is not other and (tie := (other, other_depth - depth)) not in one.ties:
                one.ties.append(tie)
                other.ties.append((one, depth - other_depth))
    _settle([*boxes.values(), *shared.values()])
    return Layering(boxes, lanes)


def _between(start: int, stop: int) -> range:
    return range(start + 1, stop) if start < stop else range(start - 1, stop, -1)


def _columns(boxes: Sequence[int], arrows: Sequence[Arrow]) -> dict[int, int]:
    """Gives each box a column to the right of its parents'."""
    parents: dict[int, set[int]] = {box: set() for box in boxes}
    children: dict[int, set[int]] = {box: set() for box in boxes}
    for arrow in arrows:
        if arrow.child != arrow.parent:
            parents[arrow.child].add(arrow.parent)
            children[arrow.parent].add(arrow.child)
    columns: dict[int, int] = {}
    while waiting := [box for box in boxes if box not in columns]:
        # In a circle of links, the table that most others refer to goes first.
        box = min(waiting, key=lambda box: (len(parents[box] - columns.keys()), -len(children[box])))
        columns[box] = 1 + max((columns[parent] for parent in parents[box] & columns.keys()), default=-1)
    # A box with more children than parents then moves up to its children, which shortens its arrows.
    for box in sorted(boxes, key=lambda box: -columns[box]):
        later = [columns[child] for child in children[box] if columns[child] > columns[box]]
        is_in_circle = any(columns[parent] > columns[box] for parent in parents[box])
        if len(later) > len(parents[box]) and not is_in_circle:
            columns[box] = min(later) - 1
    return columns


def _settle(slots: Sequence[GraphSlot]) -> None:
    """Sets the slots' tops. In sweeps back and forth, each moves level with its neighbours as far as it has room."""
    by_column: dict[int, list[GraphSlot]] = defaultdict(list)
    for slot in slots:
        by_column[slot.column].append(slot)
    for sweep in range(_SWEEPS):
        direction = -1 if sweep % 2 else 1
        for at in sorted(by_column, reverse=direction < 0):
            wishes = {slot: _wish(slot, direction if sweep < _ONE_SIDED_SWEEPS else 0) for slot in by_column[at]}
            by_column[at].sort(key=lambda slot: wishes[slot] + slot.height / 2)
            for slot, top in zip(by_column[at], _spaced(by_column[at], wishes), strict=True):
                slot.top = top
    highest = min(slot.top for slot in slots)
    for slot in slots:
        slot.top = round(slot.top - highest)


def _wish(slot: GraphSlot, direction: int) -> float:
    """Returns the top that would straighten a slot's arrows to the columns that the sweep has passed, or to all."""
    behind = [(other, offset) for other, offset in slot.ties if (slot.column - other.column) * direction > 0]
    ties = behind or slot.ties
    return statistics.fmean(other.top + offset for other, offset in ties) if ties else slot.top


def _spaced(slots: Sequence[GraphSlot], wishes: Mapping[GraphSlot, float]) -> Iterator[float]:
    """Yields the tops nearest to those wished for, in this order and without overlap.

    Slots that would overlap move as one block, to the mean of their wishes (the pool-adjacent-violators algorithm).
    """
    offsets = [0.0]
    for above, below in itertools.pairwise(slots):
        offsets.append(offsets[-1] + above.height + (_BOX_GAP if above.height and below.height else _LANE_GAP))
    totals: list[float] = []
    sizes: list[int] = []
    for slot, offset in zip(slots, offsets, strict=True):
        total, size = wishes[slot] - offset, 1
        while totals and totals[-1] / sizes[-1] > total / size:
            total += totals.pop()
            size += sizes.pop()
        totals.append(total)
        sizes.append(size)
    starts = (total / size for total, size in zip(totals, sizes, strict=True) for _ in range(size))
    return (start + offset for start, offset in zip(starts, offsets, strict=True))
