"""Gives cells new values. A cell keeps its style, and a formula is never replaced."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from assay.engine import Engine, Table
from assay.sources.model import Loaded
from assay.sources.places import WorkbookFile, cell_name
from assay.sources.stored import Stored
from assay.sources.workbook import writer
from assay.sources.workbook.copies import formulas, rich_text
from assay.sources.workbook.copies.areas import CellArea, Place, covering
from assay.sources.workbook.copies.elements import Node, parse
from assay.sources.workbook.copies.package import Package, explained
from assay.sources.workbook.copies.sheet import SheetPart
from assay.sources.workbook.copies.styles import Styles
from assay.values.buffers import as_numpy

_BUILT_IN_FORMATS = {writer.DATE: 14, writer.TIME: 21, writer.TIMESTAMP: 22, writer.DURATION: 46}
_DAYS_TO_1904 = 1462
_BEFORE_CALCULATION = ("sheets", "functionGroups", "externalReferences", "definedNames")
"""What ECMA-376 puts last before `calcPr`."""


class MendedBook:
    """Takes the changes of one sheet after another, and writes the workbook with them."""

    def __init__(self, file: WorkbookFile, engine: Engine) -> None:
        self._file, self._engine = file, engine
        self._sheets: list[tuple[str, dict[Place, writer.Cell]]] = []

    def mend(self, loaded: Loaded, changes: Table) -> Table:
        """Notes each `suggestion` for its `row` and `column`, and returns the changes that the sheet can take."""
        places = loaded.places
        assert places
        if not changes.rows:
            return changes
        cells = pa.concat_batches(list(changes.stream()))
        rows = places.rows[as_numpy(cells["row"]) - 1].tolist()
        wanted = list(zip(rows, map(places.columns.__getitem__, cells["column"].to_pylist()), strict=True))
        values = dict(zip(wanted, _typed(cells, loaded.log.stored), strict=True))
        with explained(self._file):
            package = Package(self._file.path)
            refused = _not_to_change(package, SheetPart(package, places.sheet), values)
        if refused:
            loaded.log.notes.append(
                f"Not mended: {len(refused):,} of the cells with a safe suggestion, such as "
                f"{cell_name(*min(refused))}. They are calculated, merged, or name the columns of an Excel table."
            )
        if taken := {place: value for place, value in values.items() if place not in refused}:
            self._sheets.append((places.sheet, taken))
        return self._engine.store(cells.schema, [cells.filter(pa.array([place in taken for place in wanted]))])

    def write(self, paths: Sequence[Path]) -> list[str]:
        """Writes it to each path, and returns notes for the user."""
        notes = []
        with explained(self._file):
            for path in paths:
                package = Package(self._file.path)
                styles = Styles(package)
                for name, values in self._sheets:
                    _write_cells(package, SheetPart(package, name), values, styles)
                styles.save()
                if self._sheets:
                    notes += _renew_results(package, dict(self._sheets))
                notes += package.write(path)
        return list(dict.fromkeys(notes))


def _write_cells(package: Package, sheet: SheetPart, values: Mapping[Place, writer.Cell], styles: Styles) -> None:
    """A merged cell keeps its value in its first place, so the others stay as they are."""
    merged = covering(sheet.merges(), values)
    cells = list(sheet.cells(place for place in values if place not in merged or merged[place].corner == place))
    runs = rich_text.shared_runs(package, {_shared_string(parse(old.xml)) for _, old in cells})
    for place, old in cells:
        cell, value = parse(old.xml), values[place]
        own_runs = cell.all("is", "r") or runs.get(_shared_string(cell), [])
        cell.content = []
        for attribute in ("t", "vm"):  # The old value's type, and its metadata.
            cell.attributes.pop(attribute, None)
        if isinstance(value, writer.SheetNumber):
            _set_number(cell, value, styles, is_from_1904=package.xlsx.is_from_1904)
        elif isinstance(value, bool):
            cell.attributes["t"] = "b"
            cell.add("v").content.append(str(int(value)))
        elif value:
            _set_text(cell, value, own_runs)
        sheet.replace(place, old, cell)
    sheet.save()


def _set_text(cell: Node, text: str, runs: list[Node]) -> None:
    """Text is written into the cell itself, since other cells may share its old string."""
    cell.attributes["t"] = "inlineStr"
    if runs:
        rich_text.add_reworded(cell.add("is"), runs, text)
    else:
        cell.add("is").add_text(text)


def _set_number(cell: Node, number: writer.SheetNumber, styles: Styles, *, is_from_1904: bool) -> None:
    """Only its format tells a date from a number, so the cell gets another if its own says the wrong thing."""
    style, built_in = cell.get("s") or "0", _BUILT_IN_FORMATS.get(number.display, 0)
    if styles.shows_dates(style) != bool(built_in):
        cell.attributes["s"] = styles.with_format(style, built_in)
    if is_from_1904 and number.display in (writer.DATE, writer.TIMESTAMP):
        number = writer.SheetNumber(number - _DAYS_TO_1904)
    cell.add("v").content.append(f"{number}")


def _renew_results(package: Package, mended: Mapping[str, Collection[Place]]) -> list[str]:
    """Sees to what was calculated from the old values, and returns notes for the user."""
    notes = []
    if address := formulas.first_reader(package, mended):
        if not package.xlsx.awaits_calculation:
            # With "1", which means the same to Excel, Assay would take results of 0 for XlsxWriter's stand-ins.
            package.edit(package.main).child("calcPr", after=_BEFORE_CALCULATION).attributes["fullCalcOnLoad"] = "true"
        notes.append(
            f"Formulas such as that in {address} may read mended cells, and still hold their old results. "
            "Excel calculates them when it opens the workbook; in LibreOffice, press Ctrl+Shift+F9. "
            "Until it is saved there, other programs, such as pandas, read the old results."
        )
    if package.read(package.main).first("pivotCaches"):
        notes.append("Pivot tables show the old values until they are refreshed.")
    return notes


def _not_to_change(package: Package, sheet: SheetPart, values: Mapping[Place, writer.Cell]) -> set[Place]:
    """Finds the cells that are calculated, that name a table's column, or whose merged cell has no one new value."""
    found, arrays = set(), []
    for formula in formulas.formulas_of(package, sheet.name):
        if formula.place in values:
            found.add(formula.place)
        if formula.area and not formula.is_shared:
            arrays.append(formula.area)
    for part in package.related(sheet.part, "pivotTable").values():
        arrays += [CellArea.named(each.get("ref")) for each in package.read(part).all("location")]
    tables = [package.read(part) for part in package.related(sheet.part, "table").values()]
    headers = []
    for table in tables:  # Excel calls the file damaged if these cells differ from what the table's part says.
        area = CellArea.named(table.get("ref"))
        if table.get("headerRowCount") != "0":
            headers.append(area._replace(bottom=area.top))
        if table.get("totalsRowCount", "0") != "0":
            headers.append(area._replace(top=area.bottom))
    found |= covering(arrays, values).keys() | covering(headers, values).keys()
    by_merge = defaultdict(list)
    for place, merge in covering(sheet.merges(), values).items():
        by_merge[merge].append(place)
    for merge, inside in by_merge.items():
        if merge.corner in found or merge.corner not in inside or len({values[place] for place in inside}) > 1:
            found.update(inside)
    return found


def _typed(changes: pa.RecordBatch, stored: Mapping[str, Stored]) -> list[writer.Cell]:
    """A new value is a number, a date or a boolean if its column holds such, and it is spelt as one."""
    values: list[writer.Cell] = [None] * len(changes)
    columns = changes["column"].dictionary_encode()
    for number, name in enumerate(columns.dictionary.to_pylist()):
        own = np.flatnonzero(as_numpy(columns.indices) == number)
        texts = changes["suggestion"].take(own)
        for at, value in zip(own.tolist(), writer.cells_of(texts, stored[name]), strict=True):
            values[at] = value
    return values


def _shared_string(cell: Node) -> int:
    value = cell.first("v")
    return int(value.text) if value and value.text and cell.get("t") == "s" else -1
