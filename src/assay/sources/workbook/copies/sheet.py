"""Replaces single cells in a sheet's XML. The sheet is never held whole, and its other cells keep their bytes."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np

from assay.sources.limits import MAX_LINE_BYTES
from assay.sources.places import cell_name
from assay.sources.workbook.archive import BLOCK_BYTES
from assay.sources.workbook.copies.areas import CellArea, Place
from assay.sources.workbook.copies.elements import Node, parse
from assay.sources.workbook.copies.package import Package
from assay.sources.workbook.xlsx import CellTags

_ELEMENT = re.compile(rb"<([\w:]+)[^>]*?(?:/>|>.*?</\1\s*>)", re.DOTALL)
_START_TAG = re.compile(rb"<[^>]*?(?=/?>)")
_BEFORE_NOTES = (
    *("sheetCalcPr", "sheetProtection", "protectedRanges", "scenarios", "autoFilter", "sortState", "dataConsolidate"),
    *("customSheetViews", "mergeCells", "phoneticPr", "conditionalFormatting", "dataValidations", "hyperlinks"),
    *("printOptions", "pageMargins", "pageSetup", "headerFooter", "rowBreaks", "colBreaks", "customProperties"),
    *("cellWatches", "ignoredErrors", "smartTags", "drawing"),
)
"""What ECMA-376 puts between `sheetData` and `legacyDrawing`. Excel refuses a sheet with any other order."""


@dataclass(frozen=True, slots=True)
class StoredCell:
    """A cell's XML, and the bytes of the sheet that it takes. An empty cell that the sheet leaves out takes none."""

    start: int
    end: int
    xml: bytes


class SheetPart:
    """One sheet of a workbook that is being changed."""

    def __init__(self, package: Package, name: str) -> None:
        self._package, self.name = package, name
        self.part = package.xlsx.sheets[name]
        self._prefix = package.xlsx.prefix(self.part)
        self._replaced: list[tuple[int, int, Place, bytes]] = []
        head, self._tail_start, tail = self._ends()
        self._columns = [parse(tag + b"/>") for tag in re.findall(rb"<%bcol\s[^>]*?(?=/?>)" % self._prefix, head)]
        self.tail = parse(b"<%bworksheet>%b" % (self._prefix, tail))
        """The sheet's root, with only what follows its cells."""
        self._has_new_tail = False

    def merges(self) -> list[CellArea]:
        return [CellArea.named(each.get("ref")) for each in self.tail.all("mergeCells", "mergeCell")]

    def cells(self, places: Iterable[Place]) -> Iterator[tuple[Place, StoredCell]]:
        """Finds these cells in one pass. It passes over those in a row that has no cell at all."""
        wanted: defaultdict[int, list[int]] = defaultdict(list)
        for row, column in places:
            wanted[row].append(column)
        offset = 0
        for piece in self._package.xlsx.cells(self.name):
            if len(piece.markup.xml) > MAX_LINE_BYTES // 2:  # so that the piece may end inside a row
                raise ValueError("a row is too long")
            order = np.lexsort((piece.columns, piece.rows))
            rows, firsts, counts = np.unique(piece.rows[order], return_index=True, return_counts=True)
            for row, first, count in zip(rows.tolist(), firsts.tolist(), counts.tolist(), strict=True):
                for column in wanted.get(row, ()):
                    own = order[first : first + count]
                    nearest = own[max(int(piece.columns[own].searchsorted(column, "right")) - 1, 0)]
                    start, end, xml = self._cell(piece, int(nearest), row, column)
                    yield (row, column), StoredCell(offset + start, offset + end, xml)
            offset += len(piece.markup.xml)

    def replace(self, place: Place, old: StoredCell, new: Node) -> None:
        self._replaced.append((old.start, old.end, place, new.xml().encode()))

    def show_notes(self, key: str) -> None:
        """Refers to the drawing that holds the boxes of the notes."""
        drawing = self.tail.child("legacyDrawing", after=_BEFORE_NOTES)
        drawing.attributes = {"xmlns:r": self._package.relations_namespace, "r:id": key}
        self._has_new_tail = True

    def save(self) -> None:
        if self._replaced or self._has_new_tail:
            self._package.put(self.part, self._spliced())

    def _cell(self, piece: CellTags, nearest: int, row: int, column: int) -> tuple[int, int, bytes]:
        """`nearest` is the cell itself, or else the one beside which it belongs."""
        markup = piece.markup
        found = _ELEMENT.match(markup.xml, markup.starts[piece.tags[nearest]])
        if not found:
            raise ValueError("a cell does not end")
        if piece.columns[nearest] == column:
            return found.start(), found.end(), found[0]
        at = found.end() if piece.columns[nearest] < column else found.start()
        row_tag = _START_TAG.match(markup.xml, markup.xml.rfind(b"<%brow" % self._prefix, 0, found.start()))
        style = self._inherited_style(parse(row_tag[0] + b"/>") if row_tag else Node("row"), column)
        return at, at, b'<%bc r="%b" s="%d"/>' % (self._prefix, cell_name(row, column).encode(), int(style))

    def _inherited_style(self, row: Node, column: int) -> str:
        """A cell that is left out has the style of its row, or else that of its column."""
        if row.get("customFormat") in ("1", "true"):
            return row.get("s", "0")
        around = (each for each in self._columns if int(each.get("min")) <= column + 1 <= int(each.get("max")))
        return next((each.get("style", "0") for each in around), "0")

    def _ends(self) -> tuple[bytes, int, bytes]:
        """Returns what stands before the cells, and where and what follows them."""
        opening, closing = b"<%bsheetData" % self._prefix, re.compile(rb"</%bsheetData\s*>" % self._prefix)
        blocks = self._package.archive.blocks(self.part)
        head = last = b""
        offset = 0
        for block in blocks:
            if opening not in head:
                head += block
            if found := closing.search(last + block):
                tail = (last + block)[found.end() :] + b"".join(blocks)
                return head.partition(opening)[0], offset - len(last) + found.end(), tail
            offset, last = offset + len(block), block[-len(closing.pattern) :]
        raise ValueError(f"the sheet {self.name!r} does not end")

    def _spliced(self) -> Iterator[bytes]:
        with self._package.archive.open(self.part) as part:
            done = 0
            for start, end, _, xml in sorted(self._replaced):
                yield from _next_bytes(part, start - done)
                part.read(end - start)
                yield xml
                done = end
            yield from _next_bytes(part, self._tail_start - done)
            yield f"{self.tail.inner_xml()}</{self.tail.tag}>".encode() if self._has_new_tail else part.read()


def _next_bytes(part: IO[bytes], size: int) -> Iterator[bytes]:
    while size and (block := part.read(min(size, BLOCK_BYTES))):
        size -= len(block)
        yield block
