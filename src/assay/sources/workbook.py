"""Spreadsheets. Each sheet is a table, with its cells written as text."""

import datetime
import functools
import itertools
import posixpath
import re
import zipfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa

from assay.errors import AssayError
from assay.sources import grid, limits
from assay.sources.header import find_header
from assay.sources.model import Found, ReadContext, ReadLog, Stream
from assay.sources.names import table_name
from assay.sources.rows import Row
from assay.sources.stored import Kind, Stored, spelling

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook

_HEAD_ROWS = 200
_KINDS: dict[type, Kind] = {
    int: "float",
    float: "float",
    bool: "boolean",
    datetime.date: "moment",
    datetime.datetime: "moment",
    datetime.time: "time",
    datetime.timedelta: "duration",
}
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c (?:[^>]*? )?r="([A-Z]{1,3})(\d+)"[^>/]*>(?!</)')
_ERROR_CELL = re.compile(
    rb'<(?:\w+:)?c (?=[^>]*\bt="e")[^>]*?\br="([A-Z]{1,3})(\d+)"[^>/]*>.*?<(?:\w+:)?v>([^<]*)<', re.DOTALL
)
_NO_RESULT = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")
_UNCALCULATED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d+)"(?![^>]*t="str")[^>/]*><f[^<]*' + _NO_RESULT.pattern)
"""A formula that a program wrote, and that no spreadsheet has opened since."""


def find(path: Path, context: ReadContext) -> list[Found]:
    from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetTypeEnum

    try:
        errors = _inspect(path) if zipfile.is_zipfile(path) else {}
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        sheets = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        sheets = [name for name in sheets if errors.get(name) or book.get_sheet_by_name(name).height]
    except PasswordError:
        raise AssayError(f"{path.name} is protected by a password. Save a copy without one.") from None
    except (CalamineError, zipfile.BadZipFile, ElementTree.ParseError, KeyError, EOFError) as error:
        raise AssayError(f"{path.name} is not a workbook, or it is damaged ({error}).") from None
    if not sheets:
        raise AssayError(f"{path.name} is not a table: all its sheets are empty.")
    read = functools.partial(_read, path, book, context)
    return [
        Found(
            table_name(path) if len(sheets) == 1 else sheet,
            str(path),
            functools.partial(read, sheet, errors.get(sheet, {})),
            alias=sheet,
        )
        for sheet in sheets
    ]


def _inspect(path: Path) -> dict[str, dict[tuple[int, int], str]]:
    """Checks the limits before anything is loaded, and finds each sheet's error cells, which calamine blanks."""
    errors = {}
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(entry.file_size for entry in archive.infolist())
        limits.check_unpacked(path.name, packed=path.stat().st_size, unpacked=unpacked)
        if "xl/workbook.xml" not in archive.namelist():
            return {}
        relations = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        targets = {relation.get("Id"): relation.get("Target", "") for relation in relations}
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
            target = next((targets[value] for key, value in sheet.items() if key.endswith("}id") and value), None)
            if target:
                xml = archive.read(posixpath.normpath(posixpath.join("/xl", target)).lstrip("/"))
                _check_extent(f"Sheet {sheet.get('name')!r} of {path.name}", xml)
                cells = _ERROR_CELL.findall(xml) if b't="e"' in xml else []
                if _NO_RESULT.search(xml):
                    cells += [(at, row, b"#NOT-CALCULATED") for at, row in _UNCALCULATED_CELL.findall(xml)]
                errors[sheet.attrib["name"]] = {(int(row) - 1, _column(at)): text.decode() for at, row, text in cells}
    return errors


def _check_extent(name: str, xml: bytes) -> None:
    """calamine allocates the whole rectangle, so one cell in a far corner could use up all memory."""
    rows = re.findall(rb'row [^>]*?\br="(\d+)"', xml[-(1 << 20) :])
    widest = 16_384 if re.search(rb'r="[A-Z]{2}', xml) else 26
    if rows and int(rows[-1]) * widest <= limits.MAX_SHEET_CELLS:
        return
    height = width = 0
    for cell in _FILLED_CELL.finditer(xml):
        height, width = max(height, int(cell[2])), max(width, _column(cell[1]) + 1)
    if height * width > limits.MAX_SHEET_CELLS:
        raise AssayError(
            f"{name} spans {height:,} rows and {width:,} columns, and the limit is {limits.MAX_SHEET_CELLS:,} cells. "
            "Clear any stray cells far from the table, or save it as CSV."
        )


@functools.cache
def _column(letters: bytes) -> int:
    return functools.reduce(lambda number, letter: number * 26 + letter - 64, letters, 0) - 1


def _read(
    path: Path,
    book: "CalamineWorkbook",
    context: ReadContext,
    sheet: str,
    errors: dict[tuple[int, int], str],
    log: ReadLog,
) -> Stream:
    context.progress(f"Reading {path.name}", 0, None)
    log.reading.format = "xlsx"
    cells = book.get_sheet_by_name(sheet).to_python(skip_empty_area=False)
    if errors:  # the sheet's range may end before a cell that calamine saw as empty
        width = max(len(cells[0]) if cells else 0, *(column + 1 for _, column in errors))
        cells = [row + [""] * (width - len(row)) for row in cells + [[]] * (max(errors)[0] + 1 - len(cells))]
    for (row, column), text in errors.items():
        cells[row][column] = text
    point = "," if context.options.decimal_comma else "."
    columns = [
        [cell if type(cell) is str else _text(cell, point) for cell in column] for column in zip(*cells, strict=True)
    ]

    header_row = context.options.header_row
    rows = (Row(line, [cell.strip() for cell in row]) for line, row in enumerate(zip(*columns, strict=True), 1))
    head = list(itertools.islice((row for row in rows if row.filled and row.line >= (header_row or 0)), _HEAD_ROWS))
    header = find_header(head, header_row, exact=context.options.exact_layout) if head else None
    if header is None:
        missing = f"nothing in row {header_row}. Check --header-row" if header_row else "only blank cells"
        raise AssayError(f"Sheet {sheet!r} of {path.name} has {missing}.")
    first = header.first_body_line
    if len(columns) == 1:
        columns = [[cell or None for cell in columns[0]]]  # type: ignore[misc]
    body = pa.record_batch([column[first - 1 :] for column in columns], schema=grid.text_schema(header))
    block = grid.make_block(body, np.arange(body.num_rows) + first, [], header)
    stream = grid.stream_of(path.name, header, [block], log)
    for name, values, texts in zip(stream.schema.names, zip(*cells, strict=True), columns, strict=True):
        form = replace(log.stored[name], decimal_comma=point == ",")
        log.stored[name] = _with_kinds(form, values[first - 1 :], texts[first - 1 :])
    return stream


def _with_kinds(form: Stored, cells: Sequence[object], texts: Sequence[str]) -> Stored:
    kinds = frozenset(_KINDS[kind] for kind in set(map(type, cells)) - {str})
    if not kinds:
        return form
    pattern = re.compile(spelling(kinds, decimal_comma=form.decimal_comma))
    strings = Counter(cell for cell in cells if type(cell) is str)
    alike = {text: count for text, count in strings.items() if pattern.fullmatch(text)}
    totals = Counter(texts if alike else ())
    return replace(
        form,
        kinds=kinds,
        look_alikes=pa.array([text for text, count in alike.items() if 2 * count >= totals[text]], pa.string()),
        is_ambiguous=any(count < totals[text] for text, count in alike.items()),
    )


def _text(cell: object, point: str) -> str:
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e16 else repr(cell).replace(".", point)
    if isinstance(cell, bool):
        return "TRUE" if cell else "FALSE"
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(round(abs(cell.total_seconds())), 60)
        return f"{'-' if cell.days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(cell)
