"""Each sheet of a workbook is a table, with its cells written as text."""

import functools
import operator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.errors import AssayError
from assay.sources import grid, limits
from assay.sources.header import Header, find_header
from assay.sources.header_names import Merged
from assay.sources.model import Found, ReadContext, ReadLog, ReadOptions, Stream
from assay.sources.names import table_name
from assay.sources.rows import Row
from assay.sources.stored import NOT_CALCULATED
from assay.sources.workbook.cells import Column
from assay.sources.workbook.file import Sheet, Workbook
from assay.sources.workbook.merges import merged_sources
from assay.sources.workbook.survey import union
from assay.values.buffers import Ints, is_blank

_HEAD_ROWS = 200
_MOST_EMPTY_COLUMNS = 1_000


@dataclass(frozen=True)
class _Cells:
    """The rows of a sheet that are not blank."""

    columns: list[Column]
    rows: Ints
    """Their places in the sheet, from 0."""
    last_row: int
    merges: list[Merged]
    """With positions in `columns` for the sheet's columns."""

    def starting_at(self, line: int) -> "_Cells":
        return self.take(np.flatnonzero(self.rows + 1 >= line))

    def take(self, places: Ints) -> "_Cells":
        return replace(self, columns=[column.take(places) for column in self.columns], rows=self.rows[places])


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
    decimal_comma = bool(context.options.decimal_comma)
    cells = _as_text(book.read(sheet), "," if decimal_comma else ".")
    header = _header(book.describe(sheet), cells, context.options)
    schema, body = grid.text_schema(header), cells.starting_at(header.first_body_line)

    sources, notes = merged_sources(schema.names, body.columns, body.rows, body.merges)
    book.check_unpacked(sum(body.columns[at].size_of(rows) for at, rows in sources.items()))
    columns = [column.take(sources[at]) if at in sources else column for at, column in enumerate(body.columns)]

    lines = body.rows + 1
    block = grid.make_block(pa.record_batch([column.text for column in columns], schema=schema), lines, [], header)
    blank = np.setdiff1d(np.arange(header.first_body_line, cells.last_row + 2), lines, assume_unique=True)
    stream = grid.stream_of(path.name, header, [replace(block, skipped=np.concatenate([block.skipped, blank]))], log)
    log.notes += notes
    for name, column in zip(schema.names, columns, strict=True):
        uncalculated = pc.equal(column.text, NOT_CALCULATED).true_count
        form = replace(log.stored[name], decimal_comma=decimal_comma, has_uncalculated=uncalculated > 0)
        log.stored[name] = column.described(form)
    if names := [repr(name) for name in schema.names if log.stored[name].has_uncalculated]:
        log.notes.append(
            f"Formulas in {', '.join(names)} were never calculated. "
            "Open the workbook in a spreadsheet program and save it, to give them their values."
        )
    return stream


def _as_text(sheet: Sheet, point: str) -> _Cells:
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
        ((top, position[left]), (bottom, position.get(right) or int(np.searchsorted(places, right, "right")) - 1))
        for (top, left), (bottom, right) in sheet.merges
        if left in position
    ]
    cells = _Cells([columns.get(at, blank) for at in position], rows, int(rows.max(initial=0)), merges)
    is_empty = np.ones(len(rows), bool)
    for column in columns.values():  # in a table of one column, a cell of spaces is a row
        is_empty &= is_blank(column.text) if len(places) > 1 else ~column.is_filled
    return cells.take(np.flatnonzero(~is_empty)) if is_empty.any() else cells


def _header(name: str, cells: _Cells, options: ReadOptions) -> Header:
    top = cells.take(np.flatnonzero(cells.rows + 1 >= (options.header_row or 0))[:_HEAD_ROWS])
    texts = zip(*(column.text.to_pylist() for column in top.columns), strict=True)
    rows = (Row(at + 1, [cell.strip() for cell in row]) for at, row in zip(top.rows.tolist(), texts, strict=True))
    head = [row for row in rows if row.filled]
    header = find_header(head, options.header_row, exact=options.exact_layout, merged=cells.merges) if head else None
    if header is None:
        missing = (
            f"nothing in row {options.header_row}. Check --header-row" if options.header_row else "only blank cells"
        )
        raise AssayError(f"{name} has {missing}.")
    return header
