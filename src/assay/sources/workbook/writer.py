"""Writes rows to a sheet. A cell is a number, a date or a boolean only if it was one, and the sheet can hold it."""

import datetime
import io
import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import xlsxwriter

from assay.engine import Engine
from assay.errors import AssayError
from assay.shortages import spilling
from assay.sources.model import Output, Stream
from assay.sources.stored import Kind, Stored, ambiguity_notes
from assay.values.counted import as_text

_ROWS = 1_048_576
_COLUMNS = 16_384
_CELL_CHARACTERS = 32_767
_SHORT_NUMBER = re.compile(r"-?(\d{1,15}|(?=.*\.)[\d.]{1,16})([eE][-+]?\d{1,2})?")
"""A number that a sheet's 15 digits hold exactly."""
_SECONDS_PER_DAY = 86_400
_FIRST_OF_MARCH_1900 = 61
DATE, TIMESTAMP, TIME, DURATION = "yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss", "hh:mm:ss", "[h]:mm:ss"


class SheetNumber(float):
    """A cell's number, with the format that shows it as what it stands for."""

    display = "General"

    def __format__(self, spec: str) -> str:
        """XlsxWriter asks for 16 digits, and a float may need 17."""
        return repr(self).removesuffix(".0").upper()


Cell = str | bool | SheetNumber | None


class NewWorkbook:
    """A workbook that is written from nothing, a sheet at a time."""

    def __init__(self, engine: Engine) -> None:
        # XlsxWriter leaves its archive open when a write to it fails, so the archive is made in memory.
        self._packed = io.BytesIO()
        with spilling():
            scratch = engine.scratch_path()
            scratch.mkdir()
        self._book = xlsxwriter.Workbook(self._packed, {"constant_memory": True, "use_zip64": True, "tmpdir": scratch})

    def add_sheet(self, name: str | None, rows: Stream, forms: Sequence[Stored], header: Sequence[str] | None) -> None:
        if len(rows.schema) > _COLUMNS:
            raise AssayError(f"A sheet holds {_COLUMNS:,} columns at most. Write .csv or .parquet instead.")
        with spilling():
            _write_sheet(self._book, name, rows, forms, header)

    def save(self, path: Path) -> None:
        with spilling():
            try:
                self._book.close()
            except xlsxwriter.exceptions.FileCreateError as error:
                raise error.args[0] from None
        path.write_bytes(self._packed.getbuffer())


def write(output: Output, engine: Engine) -> list[str]:
    book = NewWorkbook(engine)
    book.add_sheet(None, output.rows, output.forms, output.header)
    book.save(output.path)
    return ambiguity_notes(output.rows.schema.names, output.forms)


def _write_sheet(
    book: Any, title: str | None, rows: Stream, forms: Sequence[Stored], header: Sequence[str] | None
) -> None:
    sheet = book.add_worksheet(title)
    formats = {name: book.add_format({"num_format": name}) for name in (DATE, TIMESTAMP, TIME, DURATION)}
    for at, form in enumerate(forms):
        if "moment" in form.kinds:  # a date that does not fit shows as ####
            sheet.set_column(at, at, len(TIMESTAMP))
    if header:
        sheet.freeze_panes(1, 0)
        _write_row(sheet, 0, header, formats)
    written = 1 if header else 0
    for batch in rows.batches:
        if written + len(batch) > _ROWS:
            raise AssayError(f"A sheet holds {_ROWS - 1:,} rows at most. Write .csv or .parquet instead.")
        for row, cells in enumerate(zip(*map(cells_of, batch.columns, forms), strict=True), written):
            _write_row(sheet, row, cells, formats)
        written += len(batch)


def _write_row(sheet: Any, row: int, cells: Sequence[Cell], formats: dict[str, Any]) -> None:
    for at, cell in enumerate(cells):
        if isinstance(cell, SheetNumber):
            sheet.write_number(row, at, cell, formats.get(cell.display))
        elif isinstance(cell, bool):
            sheet.write_boolean(row, at, cell)
        elif cell and len(cell) > _CELL_CHARACTERS // 2 and len(cell.encode("utf-16-le")) // 2 > _CELL_CHARACTERS:
            raise AssayError(
                f"A sheet's cell holds {_CELL_CHARACTERS:,} characters at most, and an emoji counts as two. "
                f"Column {at + 1:,} of row {row + 1:,} has more. Write .csv or .parquet instead."
            )
        elif cell and cell.startswith("<r>"):  # XlsxWriter would take it for its own markup
            sheet.write_rich_string(row, at, "<", "r", cell[2:])
        elif cell:
            sheet.write_string(row, at, cell)


def cells_of(column: pa.Array, form: Stored) -> list[Cell]:
    text = as_text(column)
    texts = text.to_pylist()
    cells: list[Cell] = texts.copy()
    for kind, convert in _CONVERSIONS.items():
        for at in np.flatnonzero(form.spelt(text, [kind])).tolist():
            cells[at] = convert(texts[at])
    return cells


def _float(text: str) -> Cell:
    return number if math.isfinite(number := SheetNumber(text.replace(",", "."))) else text


def _shown(number: float, display: str) -> SheetNumber:
    cell = SheetNumber(number)
    cell.display = display
    return cell


def _moment(text: str) -> Cell:
    try:
        moment = datetime.datetime.fromisoformat(text)
    except ValueError:
        return text
    if moment.year < 1900:  # which is where sheets start
        return text
    days = (moment - datetime.datetime(1899, 12, 30)).total_seconds() / _SECONDS_PER_DAY
    if days < _FIRST_OF_MARCH_1900:  # sheets count a 29th of February in that year
        days -= 1
    return _shown(days, TIMESTAMP if " " in text else DATE)


def _days(clock: str) -> float:
    hours, minutes, seconds = map(float, clock.removeprefix("-").split(":"))
    days = ((hours * 60 + minutes) * 60 + seconds) / _SECONDS_PER_DAY
    return -days if clock.startswith("-") else days


_CONVERSIONS: dict[Kind, Callable[[str], Cell]] = {
    "number": lambda text: SheetNumber(text) if _SHORT_NUMBER.fullmatch(text) else text,
    "float": _float,
    "boolean": lambda text: text.lower() == "true",
    "moment": _moment,
    "time": lambda text: _shown(_days(text), TIME),
    "duration": lambda text: _shown(_days(text), DURATION),
}
