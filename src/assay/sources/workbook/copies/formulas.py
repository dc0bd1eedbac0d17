"""Finds the formulas that read certain cells. Where a formula does not say what it reads, it is taken to read them."""

import bisect
import html
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from assay.sources.places import cell_name, quoted_sheet
from assay.sources.workbook.copies.areas import CellArea, Place
from assay.sources.workbook.copies.package import Package

_TEXT_OR_REFERENCE = re.compile(
    r"""
    "[^"]*"
    | (?<![\w.$]) (?: (?P<sheet> '(?:[^']|'')+' | [\w.]+ (?::[\w.]+)? ) ! )?
      (?P<area> \$?[A-Z]{1,3}\$?\d+ (?: :\$?[A-Z]{1,3}\$?\d+ )? | \$?[A-Z]{1,3}:\$?[A-Z]{1,3} | \$?\d+:\$?\d+ )
      (?![\w(])
    """,
    re.VERBOSE | re.IGNORECASE,
)
_COMPUTED_REFERENCE = re.compile(r"\[|\b(INDIRECT|OFFSET)\(|\):|:\w+\(|:('|[\w.]+!)", re.IGNORECASE)
_ATTRIBUTE = re.compile(rb"""\s(t|ref)\s*=\s*["']([^"']*)""")


class SheetFormula(NamedTuple):
    place: Place
    text: str
    area: CellArea | None
    """The cells that share it, or that its array of results fills."""
    is_shared: bool


def formulas_of(package: Package, sheet: str) -> Iterator[SheetFormula]:
    for piece in package.xlsx.cells(sheet):
        cells, tags = piece.holding(b"f")
        markup = piece.markup
        rows, columns = piece.places(cells)
        bounds = markup.starts[tags].tolist(), markup.content(tags).tolist()
        for row, column, start, end, text in zip(
            rows.tolist(), columns.tolist(), *bounds, markup.text(tags).to_pylist(), strict=True
        ):
            attributes = dict(_ATTRIBUTE.findall(markup.xml, start, end))
            area = CellArea.named(attributes[b"ref"].decode()) if b"ref" in attributes else None
            yield SheetFormula((row, column), html.unescape(text), area, attributes.get(b"t") == b"shared")


def first_reader(package: Package, cells: Mapping[str, Collection[Place]]) -> str | None:
    """Gives the address of the first formula that may read one of these cells, which are given by sheet."""
    rows: dict[str, defaultdict[int, list[int]]] = {sheet.casefold(): defaultdict(list) for sheet in cells}
    for sheet, places in cells.items():
        for row, column in sorted(places):
            rows[sheet.casefold()][column].append(row)
    names = {each.get("name").casefold() for each in package.read(package.main).all("definedNames", "definedName")}
    for part in package.xlsx.sheets.values():
        names |= {
            package.read(table).get("displayName").casefold() for table in package.related(part, "table").values()
        }
    for sheet in package.xlsx.sheets:
        for formula in formulas_of(package, sheet):
            has_name = not names.isdisjoint(re.findall(r"[\w.\\]+", formula.text.casefold()))
            if has_name or _COMPUTED_REFERENCE.search(formula.text) or _reads(formula, sheet, rows):
                return f"{quoted_sheet(sheet)}!{cell_name(*formula.place)}"
    return None


def _reads(formula: SheetFormula, own_sheet: str, rows: Mapping[str, Mapping[int, list[int]]]) -> bool:
    """`rows` has the sorted rows of the cells, by sheet and column."""
    shared = formula.area if formula.is_shared and formula.area else CellArea(*formula.place, *formula.place)
    for found in _TEXT_OR_REFERENCE.finditer(formula.text):
        if not found["area"]:
            continue
        sheet = (found["sheet"] or own_sheet).strip("'").replace("''", "'").casefold()
        if ":" in sheet:  # It reads a series of sheets.
            return True
        area = CellArea.named(found["area"])
        # The references of a shared formula move with each cell that shares it.
        left, right = area.left + shared.left - formula.place[1], area.right + shared.right - formula.place[1]
        bottom = area.bottom + shared.bottom - formula.place[0]
        for column, own in rows.get(sheet, {}).items():
            if left <= column <= right and bisect.bisect_left(own, area.top) < bisect.bisect_right(own, bottom):
                return True
    return False
