"""The geometry of the diagram of tables and their foreign keys, in pixels. The template draws it as SVG."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

from rich.cells import cell_len

from assay.relations.model import ForeignKey, Keys, TableKeys
from assay.report.graph_layout import Arrow, Layering, components, lay_out
from assay.report.text import clip, visible

HEAD = 28
LINE = 20
"""These two are the heights of a box's title, and of each line below it."""
_PADDING = 4
_CHARACTER = 7.3
"""The width of one character. The boxes' text is monospaced, so that their widths can be known here."""
_LONGEST_NAME = 28
_MARK_CHARACTERS = 5
_SIDE_PADDING = 22
_COLUMN_GAP = 56
_GROUP_GAP = 28
_MARGIN = 24
_PAGE_WIDTH = 1_080


@dataclass(frozen=True)
class Line:
    text: str
    mark: str
    """This is "key" for a column of the key, "near" for one of a near key, and otherwise empty."""


@dataclass
class TableBox:
    """A table's box, which lists the columns of its likeliest key and of its links."""

    table: TableKeys
    title: str
    lines: dict[str, Line]
    x: float = 0
    y: float = 0
    width: float = 0
    paths: list[str] = field(default_factory=list)

    @property
    def height(self) -> float:
        return HEAD + LINE * (len(self.lines) + 1) + _PADDING

    @property
    def least_width(self) -> float:
        lengths = [cell_len(self.title), len(f"{self.table.rows:,} rows")]
        lengths += [cell_len(line.text) + (_MARK_CHARACTERS if line.mark else 0) for line in self.lines.values()]
        return round(max(lengths) * _CHARACTER) + _SIDE_PADDING

    def depth(self, columns: Sequence[str]) -> float:
        """Returns how far below the top an arrow ends. One to several columns ends clear of one to the first alone."""
        first = min(map(list(self.lines).index, columns))
        return HEAD + _PADDING + LINE * (first + (0.5 if len(columns) == 1 else 1))


@dataclass(frozen=True)
class Diagram:
    width: float
    height: float
    boxes: list[TableBox]
    links: list[tuple[ForeignKey, str]]
    """Each foreign key with its SVG path, which runs from the child to the parent."""


def draw(keys: Keys) -> Diagram:
    """Lays out each group of linked tables by itself, and sets the groups in rows, like words on a page."""
    links = keys.foreign_keys
    boxes = [_box(table, links) for table in keys.tables]
    index = {table.name: position for position, table in enumerate(keys.tables)}
    arrows = []
    for link in links:
        child, parent = index[link.table], index[link.references]
        arrows.append(Arrow(child, parent, boxes[child].depth(link.columns), boxes[parent].depth(link.to)))
    paths: dict[Arrow, str] = {}
    x = y = bottom = width = 0.0
    for members in components(len(boxes), arrows):
        inside = [arrow for arrow in arrows if arrow.child in members]
        layering = lay_out({member: boxes[member].height for member in members}, inside)
        widths = _column_widths(layering, boxes)
        slots = [*layering.boxes.values(), *itertools.chain(*layering.lanes.values())]
        height = max(slot.top + slot.height for slot in slots)
        gap = min(max(height // 16, _COLUMN_GAP), 2 * _COLUMN_GAP)  # Steep arrows need room to fan out.
        extent = sum(widths) + gap * (len(widths) - 1)
        if x and x + extent > max(width, _PAGE_WIDTH):
            x, y = 0, bottom + _GROUP_GAP
        lefts = list(itertools.accumulate((each + gap for each in widths), initial=x + _MARGIN))
        sides = [(left, left + each) for left, each in zip(lefts, widths, strict=False)]
        for member, slot in layering.boxes.items():
            box = boxes[member]
            box.x, box.y = lefts[slot.column], y + _MARGIN + slot.top
            box.width = widths[slot.column]
        paths |= {arrow: _path(arrow, boxes, layering, sides, y + _MARGIN) for arrow in inside}
        bottom = max(bottom, y + height)
        width = max(width, x + extent)
        x += extent + _GROUP_GAP + (_MARGIN if inside else 0)
    for arrow in arrows:
        for end in {arrow.child, arrow.parent}:
            boxes[end].paths.append(paths[arrow])
    drawn = [(link, paths[arrow]) for link, arrow in zip(links, arrows, strict=True)]
    return Diagram(width + 2 * _MARGIN + _PADDING, bottom + 2 * _MARGIN, boxes, drawn)


def _column_widths(layering: Layering, boxes: Sequence[TableBox]) -> list[float]:
    widths = [0.0] * (1 + max(slot.column for slot in layering.boxes.values()))
    for member, slot in layering.boxes.items():
        widths[slot.column] = max(widths[slot.column], boxes[member].least_width)
    return widths


def _box(table: TableKeys, links: Sequence[ForeignKey]) -> TableBox:
    marks = dict.fromkeys((column for link in links if link.table == table.name for column in link.columns), "")
    marks |= dict.fromkeys((column for link in links if link.references == table.name for column in link.to), "")
    marks |= dict.fromkeys(table.near_keys[0].columns if table.near_keys else (), "near")
    marks |= dict.fromkeys(table.all_keys[0] if table.all_keys else (), "key")
    lines = {name: Line(clip(visible(name), _LONGEST_NAME), marks[name]) for name in table.columns if name in marks}
    return TableBox(table, clip(visible(table.name), _LONGEST_NAME), lines)


def _path(
    arrow: Arrow, boxes: Sequence[TableBox], layering: Layering, sides: Sequence[tuple[float, float]], top: float
) -> str:
    """Returns an arrow's SVG path. It crosses each column along its lane, and curves in the gaps between them."""
    child, parent = boxes[arrow.child], boxes[arrow.parent]
    start, end = child.y + arrow.leaves, parent.y + arrow.arrives
    if child is parent:  # The arrow makes a loop at the box's right edge.
        edge = child.x + child.width
        return f"M{edge:g} {start:g}h8C{edge + 28:g} {start:g} {edge + 28:g} {end:g} {edge + 10:g} {end:g}H{edge:g}"
    if child.x < parent.x:
        step = 1
        x, side = child.x + child.width, parent.x
    else:
        step = -1
        x, side = child.x, parent.x + parent.width
    y = start
    path = f"M{x:g} {y:g}"
    stops = [(sides[lane.column][::step], top + lane.top) for lane in reversed(layering.lanes[arrow])]
    for (enters, leaves), level in [*stops, ((side - 8 * step, side), end)]:
        middle = (x + enters) / 2
        path += f"C{middle:g} {y:g} {middle:g} {level:g} {enters:g} {level:g}H{leaves:g}"
        x, y = leaves, level
    return path
