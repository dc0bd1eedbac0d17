"""Fills the cells at fault, gives each a note, and lists them on a sheet of their own."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from assay.sources.places import cell_name, quoted_sheet
from assay.sources.workbook.copies import notes
from assay.sources.workbook.copies.areas import Place, covering
from assay.sources.workbook.copies.elements import DECLARATION, attribute_value, coded, escaped, parse
from assay.sources.workbook.copies.package import Package
from assay.sources.workbook.copies.sheet import SheetPart
from assay.sources.workbook.copies.styles import Styles
from assay.sources.workbook.findings_sheet import NAME, TITLE

MOST_MARKS = 1_000_000
"""The list must fit into a sheet's 1,048,576 rows."""
MOST_NOTES = 5_000
"""For each sheet. Every note is a drawn shape, and spreadsheets take minutes to open tens of thousands."""
MOST_LINKS = 65_530
"""Excel's limit for a sheet."""
_MARKS_IN_NOTE = 10
_AMBER, _RED = "FFFFE49B", "FFFFC4C9"
"""The fills of findings and of broken rules. No palette has just these, so they tell an earlier check's marks."""
_MOST_FROZEN_ROWS = 10
"""More would leave no room on a screen for the rows that scroll."""
_LINK_BLUE = "FF0563C1"
_WIDTHS = {"Cell": 20, "Column": 20, "Value": 26, "Fault": 24, "Suggestion": 26, "Reason": 90}
_KEY_WIDTH = 26


class CellMark(NamedTuple):
    """One fault of one cell. Its texts are fit to be shown: masked, and short."""

    row: int
    column: int
    address: str
    heading: str
    value: str
    fault: str
    suggestion: str
    reason: str
    breaks_rule: bool
    key: str = ""


def mark(
    package: Package, marks: Mapping[str, Sequence[CellMark]], remarks: Sequence[str], earlier: str | None
) -> None:
    """Marks the cells of each sheet, and takes away the marks of an earlier check, whose list is the sheet `earlier`.

    The list starts with the `remarks`.
    """
    styles, blocks = Styles(package), notes.free_blocks(package)
    styles.clear([_AMBER, _RED])
    for name in package.xlsx.sheets:
        if name != earlier and (marks.get(name) or notes.has_own_notes(package, name)):
            _mark_sheet(package, SheetPart(package, name), marks.get(name, ()), styles, blocks)
    part = package.xlsx.sheets[earlier] if earlier else _add_sheet(package)
    if (
        earlier
    ):  # Excel calls the file damaged if the chain names a formula that went with the list. It makes a new one.
        package.remove(package.main, "calcChain")
        package.detach(part)
    bold, link = styles.with_font("b"), styles.with_font("u", colour=_LINK_BLUE)
    package.put(part, (xml.encode() for xml in _list(package.namespace, marks, remarks, bold, link)))
    styles.save()


def _mark_sheet(
    package: Package, sheet: SheetPart, marks: Sequence[CellMark], styles: Styles, blocks: Iterator[int]
) -> None:
    merged = covering(sheet.merges(), {(each.row, each.column) for each in marks})
    by_place: defaultdict[Place, list[CellMark]] = defaultdict(list)
    for each in marks:
        place = each.row, each.column
        by_place[merged[place].corner if place in merged else place].append(each)
    for place, stored in sheet.cells(by_place):
        cell = parse(stored.xml)
        colour = _RED if any(each.breaks_rule for each in by_place[place]) else _AMBER
        cell.attributes["s"] = styles.filled(cell.get("s") or "0", colour)
        sheet.replace(place, stored, cell)
    texts = {place: _note(own) for place, own in itertools.islice(by_place.items(), MOST_NOTES)}
    notes.write_notes(package, sheet, texts, blocks)
    sheet.save()


def _note(marks: Sequence[CellMark]) -> str:
    paragraphs = []
    for each in marks:
        fault = each.reason if each.reason.startswith(each.fault) else f"{each.fault}. {each.reason}"
        paragraphs.append(f"{fault}\nSuggestion: {each.suggestion}" if each.suggestion else fault)
    return "\n".join(list(dict.fromkeys(paragraphs))[:_MARKS_IN_NOTE])


def _add_sheet(package: Package) -> str:
    """Adds the list as the last sheet, since defined names and views know the others by their positions."""
    sheets = package.edit(package.main).child("sheets")
    taken = {sheet.get("name").casefold() for sheet in sheets.all("sheet")}
    names = itertools.chain([NAME], (f"{NAME} {number}" for number in itertools.count(2)))
    key, part = package.add(package.main, "worksheet", "worksheets/sheet{}.xml")
    sheets.add(
        "sheet",
        name=next(name for name in names if name.casefold() not in taken),
        sheetId=1 + max(int(sheet.get("sheetId", "0")) for sheet in sheets.all("sheet")),
        **{"xmlns:r": package.relations_namespace, "r:id": key},
    )
    return part


def _list(
    namespace: str, marks: Mapping[str, Sequence[CellMark]], remarks: Sequence[str], bold: str, link: str
) -> Iterator[str]:
    """Every cell is an inline string, so that no value can become a formula."""
    listed = [(sheet, each) for sheet, own in marks.items() for each in own]
    header = len(remarks) + 2
    columns = _WIDTHS | {"Key": _KEY_WIDTH} if any(each.key for _, each in listed) else _WIDTHS
    widths = (
        f'<col min="{at}" max="{at}" width="{size}" customWidth="1"/>' for at, size in enumerate(columns.values(), 1)
    )
    frozen = f'<pane ySplit="{header + 1}" topLeftCell="A{header + 2}" activePane="bottomLeft" state="frozen"/>'
    yield (
        f'{DECLARATION}<worksheet xmlns="{namespace}"><sheetPr><pageSetUpPr fitToPage="1"/></sheetPr>'
        f'<dimension ref="A1:{cell_name(header + len(listed), len(columns) - 1)}"/><sheetViews>'
        f'<sheetView workbookViewId="0">{frozen if header < _MOST_FROZEN_ROWS else ""}</sheetView></sheetViews>'
        f"<cols>{''.join(widths)}</cols><sheetData>"
    )
    yield _row(0, [(TITLE, bold)])
    for row, remark in enumerate(remarks, 1):
        yield _row(row, [(remark, "0")])
    yield _row(header, [(heading, bold) for heading in columns])
    for at, (_, each) in enumerate(listed):
        texts = [(text, "0") for text in (each.heading, each.value, each.fault, each.suggestion, each.reason, each.key)]
        yield _row(header + 1 + at, [(each.address, link if at < MOST_LINKS else "0"), *texts])
    yield "</sheetData>"
    if listed:
        yield f'<autoFilter ref="A{header + 1}:{cell_name(header + len(listed), len(columns) - 1)}"/><hyperlinks>'
        for row, (sheet, each) in enumerate(listed[:MOST_LINKS], header + 1):
            target = attribute_value(f"{quoted_sheet(sheet)}!{cell_name(each.row, each.column)}")
            yield f'<hyperlink ref="A{row + 1}" location="{target}"/>'
        yield "</hyperlinks>"
    yield '<pageSetup orientation="landscape" fitToHeight="0"/></worksheet>'


def _row(row: int, cells: Sequence[tuple[str, str]]) -> str:
    written = (
        f'<c r="{cell_name(row, column)}" s="{style}" t="inlineStr">'
        f'<is><t xml:space="preserve">{escaped(coded(text))}</t></is></c>'
        for column, (text, style) in enumerate(cells)
        if text
    )
    return f'<row r="{row + 1}">{"".join(written)}</row>'
