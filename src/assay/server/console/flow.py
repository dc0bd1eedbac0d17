"""The geometry of a job's picture: its steps from top to bottom. The template draws it as SVG."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from assay.report.graph_layout import Arrow, lay_out
from assay.workspace.jobs.model import OutlineStep

WIDTH, HEIGHT = 156, 44
_PITCH, _MARGIN = 80, 16
_STRAIGHT_END = 14
"""A link runs straight for this long before it meets a step, to leave room for its arrowhead."""


@dataclass(frozen=True)
class StepBox:
    step: OutlineStep
    x: float
    y: float


@dataclass(frozen=True)
class Link:
    path: str
    outlet: str
    x: float
    y: float
    """`x` and `y` are where the link arrives."""


@dataclass(frozen=True)
class Picture:
    width: float
    height: float
    boxes: list[StepBox]
    links: list[Link]


def draw(steps: Sequence[OutlineStep]) -> Picture:
    """Places the steps and their links. The layout works in columns, which become the picture's rows."""
    arrows = []
    for position, step in enumerate(steps):
        for at, (source, outlet) in enumerate(step.inputs, 1):
            arrows.append((Arrow(position, source, WIDTH * at / (len(step.inputs) + 1), WIDTH / 2), outlet))
    layering = lay_out(dict.fromkeys(range(len(steps)), WIDTH), [arrow for arrow, _ in arrows])
    slots = list(itertools.chain(layering.boxes.values(), *layering.lanes.values()))
    sharing = Counter(slot.column for slot in slots)
    for arrow, _ in reversed(arrows):  # a chain of steps stands straight
        above, below = layering.boxes[arrow.parent], layering.boxes[arrow.child]
        if sharing[above.column] == sharing[below.column] == 1:
            above.top = below.top
    boxes = [
        StepBox(steps[at], _MARGIN + slot.top, _MARGIN + slot.column * _PITCH) for at, slot in layering.boxes.items()
    ]
    links = []
    for arrow, outlet in arrows:
        parent, child = boxes[arrow.parent], boxes[arrow.child]
        x, y = parent.x + arrow.arrives, parent.y + HEIGHT
        stops = [(_MARGIN + lane.top, _MARGIN + lane.column * _PITCH, HEIGHT) for lane in layering.lanes[arrow]]
        path = f"M{x:g} {y:g}"
        for across, down, length in [*stops, (child.x + arrow.leaves, child.y - _STRAIGHT_END, _STRAIGHT_END)]:
            middle = (y + down) / 2
            path += f"C{x:g} {middle:g} {across:g} {middle:g} {across:g} {down:g}v{length}"
            x, y = across, down + length
        links.append(Link(path, outlet, x, y))
    width = max(slot.top + slot.height for slot in slots) + 2 * _MARGIN
    return Picture(width, max(box.y for box in boxes) + HEIGHT + _MARGIN, boxes, links)
