"""Finds the table in a grid of cells, be it a sheet or a table of a web page."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.errors import AssayError
from assay.sources.layout import grid
from assay.sources.layout.header import Header, find_header
from assay.sources.layout.header_names import Merged
from assay.sources.layout.rows import TextRow
from assay.sources.model import ReadLog, ReadOptions, Stream
from assay.sources.stored import NOT_CALCULATED
from assay.sources.workbook.cells import SheetColumn
from assay.sources.workbook.merges import merged_sources
from assay.values.buffers import Ints, is_blank

_HEAD_ROWS = 200


@dataclass(frozen=True)
class SheetCells:
    """A sheet as text, before its header is known."""

    columns: list[SheetColumn]
    rows: Ints
    """The places of the columns' cells in the sheet, from 0."""
    merges: list[Merged]
    """Their columns are positions in `columns`, and not places in the sheet."""

    def take(self, places: Ints) -> "SheetCells":
        return replace(self, columns=[column.take(places) for column in self.columns], rows=self.rows[places])

    def without_blank_rows(self) -> "SheetCells":
        is_empty = np.ones(len(self.rows), bool)
        for column in self.columns:  # in a table of one column, a cell of spaces is a row
            if is_empty.any():
                is_empty &= is_blank(column.text) if len(self.columns) > 1 else ~column.is_filled
        return self.take(np.flatnonzero(~is_empty)) if is_empty.any() else self


def table_in(
    name: str, cells: SheetCells, options: ReadOptions, log: ReadLog, check_size: Callable[[int], None]
) -> tuple[Stream, Ints]:
    """Returns the rows, and their places in the sheet, from 0, which go on into any footer.

    `check_size` may refuse the bytes of text that repeating the merged cells would take.
    """
    last_line = int(cells.rows.max(initial=0)) + 1
    cells = cells.without_blank_rows()
    header = _header(name, cells, options)
    schema = grid.text_schema(header)
    body = cells.take(np.flatnonzero(cells.rows + 1 >= header.first_body_line))

    sources, notes = merged_sources(schema.names, body.columns, body.rows, body.merges)
    check_size(sum(body.columns[at].size_of(rows) for at, rows in sources.items()))
    columns = [column.take(sources[at]) if at in sources else column for at, column in enumerate(body.columns)]

    lines = body.rows + 1
    block = grid.make_block(pa.record_batch([column.text for column in columns], schema=schema), lines, [], header)
    blank = np.setdiff1d(np.arange(header.first_body_line, last_line + 1), lines, assume_unique=True)
    stream = grid.stream_of(name, header, [replace(block, skipped=np.concatenate([block.skipped, blank]))], log)
    log.notes += notes
    for key, column in zip(schema.names, columns, strict=True):
        uncalculated = pc.equal(column.text, NOT_CALCULATED).true_count
        form = replace(log.stored[key], decimal_comma=bool(options.decimal_comma), has_uncalculated=uncalculated > 0)
        log.stored[key] = column.described(form)
    if names := [repr(key) for key in schema.names if log.stored[key].has_uncalculated]:
        log.notes.append(
            f"Formulas in {', '.join(names)} were never calculated. "
            "Open the workbook in a spreadsheet program and save it, to give them their values."
        )
    return stream, block.lines - 1


def _header(name: str, cells: SheetCells, options: ReadOptions) -> Header:
    top = cells.take(np.flatnonzero(cells.rows + 1 >= (options.header_row or 0))[:_HEAD_ROWS])
    texts = zip(*(column.text.to_pylist() for column in top.columns), strict=True)
    rows = (TextRow(at + 1, [cell.strip() for cell in row]) for at, row in zip(top.rows.tolist(), texts, strict=True))
    head = [row for row in rows if row.filled]
    header = find_header(head, options.header_row, exact=options.exact_layout, merged=cells.merges) if head else None
    if header is None and options.header_row:
        raise AssayError(f"{name} has nothing in row {options.header_row}. Check --header-row.")
    if header is None:
        raise AssayError(f"{name} has only blank cells.")
    return header
