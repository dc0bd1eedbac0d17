"""Each sheet of a workbook is a table, with its cells written as text."""

import functools
import operator
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from assay.errors import AssayError
from assay.sources import limits
from assay.sources.model import Found, ReadContext, ReadLog, Stream
from assay.sources.names import table_name
from assay.sources.places import SheetPlaces, WorkbookFile
from assay.sources.workbook.cells import SheetColumn
from assay.sources.workbook.file import Sheet, Workbook
from assay.sources.workbook.findings_sheet import findings_sheet
from assay.sources.workbook.survey import union
from assay.sources.workbook.table import SheetCells, table_in
from assay.values.buffers import Ints

_MOST_EMPTY_COLUMNS = 1_000
_STALE = (
    "The results of this sheet's formulas may be out of date: a program saved the workbook without calculating them. "
    "Open it in Excel, or press Ctrl+Shift+F9 in LibreOffice, and save it."
)


def find(path: Path, context: ReadContext) -> list[Found]:
    modified = path.stat().st_mtime_ns
    book = Workbook(path, context.engine)
    findings = findings_sheet(book)
    xlsx = WorkbookFile(path, modified, findings) if book.is_xlsx else None
    sheets = [sheet for sheet in book.sheets if sheet != findings]
    if not sheets:
        raise AssayError(f"{path.name} is not a table: all its sheets are empty.")
    return [
        Found(
            table_name(path) if len(sheets) == 1 else sheet,
            str(path),
            functools.partial(_read, path, book, sheet, context),
            alias=sheet,
            xlsx=xlsx,
        )
        for sheet in sheets
    ]


def _read(path: Path, book: Workbook, sheet: str, context: ReadContext, log: ReadLog) -> Stream:
    context.progress(f"Reading {path.name}", 0, None)
    log.reading.format = "xlsx"
    cells, columns = _as_text(book.read(sheet), "," if context.options.decimal_comma else ".", log)
    stream, rows = table_in(book.describe(sheet), cells, context.options, log, book.check_unpacked)
    log.places = SheetPlaces(sheet, rows, dict(zip(stream.schema.names, columns, strict=True)))
    return stream


def _as_text(sheet: Sheet, point: str, log: ReadLog) -> tuple[SheetCells, list[int]]:
    """Spells a sheet's values as text, and mends them with what the survey found. `point` is the decimal mark.

    It returns the places of the columns too.
    """
    survey = sheet.survey
    if survey.may_be_stale:
        log.notes.append(_STALE)
    surveyed_rows, surveyed_columns = survey.filled()
    rows, values = _filled_rows(sheet, surveyed_rows)
    columns = {
        at: SheetColumn.of(list(map(operator.itemgetter(position), values)), point)
        for position, at in enumerate(sheet.columns.tolist())
    }
    blank = SheetColumn.of([""] * len(rows), point)
    for at, (formatted, formats) in survey.formats.by_column().items():
        own = np.searchsorted(rows, formatted)
        columns[at] = columns.get(at, blank).with_codes(own, formats).with_currencies(own, formats)
    for at, (early, days) in survey.negatives.by_column().items():
        own = np.searchsorted(rows, early)
        columns[at] = columns.get(at, blank).with_early_dates(own, days, is_from_1904=survey.is_from_1904)
    for at, (failed, texts) in survey.errors.by_column().items():
        columns[at] = columns.get(at, blank).with_texts(np.searchsorted(rows, failed), texts)

    places = _with_empty_columns(union(sheet.columns, surveyed_columns), len(rows), survey.cells)
    position = {place: at for at, place in enumerate(places.tolist())}
    merges = [
        ((top, position[left]), (bottom, int(np.searchsorted(places, right, "right")) - 1))
        for (top, left), (bottom, right) in sheet.merges
        if left in position
    ]
    return SheetCells([columns.get(at, blank) for at in position], rows, merges), list(position)


def _filled_rows(sheet: Sheet, surveyed_rows: Ints) -> tuple[Ints, Sequence[Sequence[object]]]:
    """Returns the places and the values of the rows that hold anything.

    A formula without a result may lie outside calamine's range, to which it is an empty cell.
    """
    if np.array_equal(sheet.rows, surveyed_rows):
        return sheet.rows, sheet.cells
    filled = {at: row for at, row in zip(sheet.rows.tolist(), sheet.cells, strict=True) if row.count("") < len(row)}
    rows = union(np.fromiter(filled, np.int64), surveyed_rows)
    blank_row = [""] * len(sheet.columns)
    return rows, [filled.get(at, blank_row) for at in rows.tolist()]


def _with_empty_columns(places: Ints, rows: int, filled_cells: int) -> Ints:
    """Adds the empty columns, so that `column_3` is the sheet's third, unless they are too many."""
    width = int(places.max(initial=-1)) + 1
    if width - len(places) > _MOST_EMPTY_COLUMNS or limits.is_too_sparse(cells=width * rows, filled=filled_cells):
        return places
    return np.arange(width)
