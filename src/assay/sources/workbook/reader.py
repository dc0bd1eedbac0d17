"""Each sheet of a workbook is a table, with its cells written as text."""

import functools
import operator
from pathlib import Path

import numpy as np

from assay.errors import AssayError
from assay.sources import limits
from assay.sources.model import Found, ReadContext, ReadLog, Stream
from assay.sources.names import table_name
from assay.sources.workbook.cells import Column
from assay.sources.workbook.file import Sheet, Workbook
from assay.sources.workbook.survey import union
from assay.sources.workbook.table import Cells, table_in

_MOST_EMPTY_COLUMNS = 1_000


def find(path: Path, context: ReadContext) -> list[Found]:
    book = Workbook(path, context.engine)
    if not book.sheets:
        raise AssayError(f"{path.name} is not a table: all its sheets are empty.")
    return [
        Found(
            table_name(path) if len(book.sheets) == 1 else sheet,
            str(path),
            functools.partial(_read, path, book, sheet, context),
            alias=sheet,
        )
        for sheet in book.sheets
    ]


def _read(path: Path, book: Workbook, sheet: str, context: ReadContext, log: ReadLog) -> Stream:
    context.progress(f"Reading {path.name}", 0, None)
    log.reading.format = "xlsx"
    cells = _as_text(book.read(sheet), "," if context.options.decimal_comma else ".")
    return table_in(book.describe(sheet), cells, context.options, log, book.check_unpacked)


def _as_text(sheet: Sheet, point: str) -> Cells:
    surveyed_rows, surveyed_columns = sheet.survey.filled()
    # A formula without a result may lie outside calamine's range, to which it is an empty cell.
    rows, values = union(sheet.rows, surveyed_rows), sheet.cells
    if len(rows) != len(sheet.rows) or len(rows) != len(surveyed_rows):
        filled = {at: row for at, row in zip(sheet.rows.tolist(), values, strict=True) if row.count("") < len(row)}
        rows, blank_row = union(np.fromiter(filled, np.int64), surveyed_rows), [""] * len(sheet.columns)
        values = [filled.get(at, blank_row) for at in rows.tolist()]
    columns = {
        at: Column.of(list(map(operator.itemgetter(position), values)), point)
        for position, at in enumerate(sheet.columns.tolist())
    }

    places = union(sheet.columns, surveyed_columns)
    width = int(places.max(initial=-1)) + 1
    is_sparse = limits.is_too_sparse(cells=width * len(rows), filled=sheet.survey.cells)
    if width - len(places) <= _MOST_EMPTY_COLUMNS and not is_sparse:
        places = np.arange(width)  # with the empty columns, so that `column_3` is the sheet's third
    blank = Column.of([""] * len(rows), point)
    for at, (formatted, formats) in sheet.survey.formats.by_column().items():
        own = np.searchsorted(rows, formatted)
        columns[at] = columns.get(at, blank).with_codes(own, formats).with_currencies(own, formats)
    for at, (early, days) in sheet.survey.negatives.by_column().items():
        is_from_1904 = sheet.survey.is_from_1904
        columns[at] = columns.get(at, blank).with_early_dates(
            np.searchsorted(rows, early), days, is_from_1904=is_from_1904
        )
    for at, (failed, texts) in sheet.survey.errors.by_column().items():
        columns[at] = columns.get(at, blank).with_texts(np.searchsorted(rows, failed), texts)

    position = {place: at for at, place in enumerate(places.tolist())}
    merges = [
        ((top, position[left]), (bottom, int(np.searchsorted(places, right, "right")) - 1))
        for (top, left), (bottom, right) in sheet.merges
        if left in position
    ]
    return Cells([columns.get(at, blank) for at in position], rows, merges)
