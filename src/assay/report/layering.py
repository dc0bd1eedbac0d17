"""Places the boxes of a graph in columns, parents to the left of their children, with lanes for long arrows."""

import itertools
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

_BOX_GAP, _LANE_GAP = 22, 12
_SWEEPS = 12


@dataclass(eq=False)
class Slot:
    """Room in a column: for a box, or, with no height, for the arrows that pass on their way to one."""

    column: int
    height: float = 0
    top: float = 0
    ties: list[tuple["Slot", float]] = field(default_factory=list)
    """Its neighbours, and how far below each its top would lie if the arrow between them ran straight."""


@dataclass(frozen=True)
class Arrow:
    child: int
    parent: int
    leaves: float
    arrives: float
    """How far below the top of its box each end lies."""


@dataclass(frozen=True)
class Layering:
    boxes: Mapping[int, Slot]
    lanes: Mapping[Arrow, Sequence[Slot]]
    """From the parent's side on. Arrows to one row of one box share their lanes."""


def components(count: int, arrows: Iterable[Arrow]) -> list[list[int]]:
    """The groups of boxes that arrows connect, the largest first."""
    group = {box: [box] for box in range(count)}
    for arrow in arrows:
        if (one := group[arrow.child]) is not (other := group[arrow.parent]):
            one += other
            group.update(dict.fromkeys(other, one))
    return sorted((sorted(members) for box, members in group.items() if box == members[0]), key=len, reverse=True)


def lay_out(heights: Mapping[int, float], arrows: Sequence[Arrow]) -> Layering:
    columns = _columns(list(heights), arrows)
    boxes = {box: Slot(columns[box], height) for box, height in heights.items()}
    shared: dict[tuple[int, float, int], Slot] = {}
    lanes: dict[Arrow, list[Slot]] = {}
    for arrow in arrows:
        between = _between(columns[arrow.parent], columns[arrow.child])
        lanes[arrow] = [shared.setdefault((arrow.parent, arrow.arrives, at), Slot(at)) for at in between]
        stops = [(boxes[arrow.parent], arrow.arrives), *((lane, 0.0) for lane in lanes[arrow])]
        for (one, depth), (other, other_depth) in zip(
            stops, [*stops[1:], (boxes[arrow.child], arrow.leaves)], strict=True
        ):
            if one is not other and (tie := (other, other_depth - depth)) not in one.ties:
                one.ties.append(tie)
                other.ties.append((one, depth - other_depth))
    _settle([*boxes.values(), *shared.values()])
    return Layering(boxes, lanes)


def _between(start: int, stop: int) -> range:
    return range(start + 1, stop) if start < stop else range(start - 1, stop, -1)


def _columns(boxes: Sequence[int], arrows: Sequence[Arrow]) -> dict[int, int]:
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
    for box in sorted(boxes, key=lambda box: -columns[box]):
        later = [columns[child] for child in children[box] if columns[child] > columns[box]]
        is_in_circle = any(columns[parent] > columns[box] for parent in parents[box])
        if len(later) > len(parents[box]) and not is_in_circle:
            columns[box] = min(later) - 1
    return columns


def _settle(slots: Sequence[Slot]) -> None:
    """Sweeps back and forth. Each slot moves level with its neighbours, as far as the others leave it room."""
    by_column: dict[int, list[Slot]] = defaultdict(list)
    for slot in slots:
        by_column[slot.column].append(slot)
    for sweep in range(_SWEEPS + 1):
        direction = -1 if sweep % 2 else 1
        for at in sorted(by_column, reverse=direction < 0):
            wishes = {slot: _wish(slot, direction if sweep < _SWEEPS - 3 else 0) for slot in by_column[at]}
            by_column[at].sort(key=lambda slot: wishes[slot] + slot.height / 2)
            for slot, top in zip(by_column[at], _spaced(by_column[at], wishes), strict=True):
                slot.top = top
    highest = min(slot.top for slot in slots)
    for slot in slots:
        slot.top = round(slot.top - highest)


def _wish(slot: Slot, direction: int) -> float:
    behind = [tie for tie in slot.ties if (slot.column - tie[0].column) * direction > 0] or slot.ties
    return statistics.fmean(other.top + offset for other, offset in behind) if behind else slot.top


def _spaced(slots: Sequence[Slot], wishes: Mapping[Slot, float]) -> Iterator[float]:
    """The tops nearest to those wished for, in this order and without overlap: crowded slots move as one block."""
    offsets = [0.0]
    for above, below in itertools.pairwise(slots):
        offsets.append(offsets[-1] + above.height + (_BOX_GAP if above.height and below.height else _LANE_GAP))
    blocks: list[tuple[float, int]] = []
    for slot, offset in zip(slots, offsets, strict=True):
        total, size = wishes[slot] - offset, 1
        while blocks and blocks[-1][0] / blocks[-1][1] > total / size:
            last_total, last_size = blocks.pop()
            total, size = total + last_total, size + last_size
        blocks.append((total, size))
    starts = (total / size for total, size in blocks for _ in range(size))
    return (start + offset for start, offset in zip(starts, offsets, strict=True))
