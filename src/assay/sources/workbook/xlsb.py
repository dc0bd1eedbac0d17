"""Surveys the sheets of an xlsb workbook. Records are named after those in Microsoft's specification, [MS-XLSB]."""

import struct

import numpy as np

from assay.sources.workbook.archive import Archive
from assay.sources.workbook.records import BinaryRecords, formats_of_styles, shared_text_size
from assay.sources.workbook.survey import SheetSurvey
from assay.values.buffers import Ints

# The types of records.
_ROW = 0
_FILLED_CELLS = range(2, 12)
_CELL_ERROR = 3
_CELL_SHARED = 7
_FORMULA_ERROR = 11
_SHARED_STRING = 19
_FORMAT = 44
_XF = 47
_SHEET = 156
_MERGE = 176
_BEGIN_CELL_XFS = 617

# A cell's record starts with four bytes each for its column and its style. These are the offsets.
_STYLE, _VALUE = 4, 8

_LAST_SIZE_SHIFT = 21
"""A record's size has at most four bytes."""


def survey_xlsb(parts: Archive) -> dict[str, SheetSurvey]:
    style_formats = _style_formats(_records(parts.read(parts.beside_main("styles.bin"))))
    shared = _records(parts.read(parts.beside_main("sharedStrings.bin")))
    shared_lengths = shared.numbers(shared.of(_SHARED_STRING) + 1, 4)  # after a byte of flags
    book = _records(parts.read(parts.main()))
    related = parts.related(parts.main())
    surveys = {}
    for at in book.of(_SHEET).tolist():  # its state and its id take eight bytes, and then come two texts
        relation = _text(book.data, at + 8)
        if relation in related:
            name = _text(book.data, at + 8 + 4 + 2 * len(relation))
            surveys[name] = _survey(_records(parts.read(related[relation])), style_formats, shared_lengths)
    return surveys


def _records(data: bytes) -> BinaryRecords:
    """A record's type and its size take seven bits from each byte, and go on for as long as the eighth is set."""
    types, starts = [], []
    at = 0
    while at < len(data):
        kind = data[at]
        if kind > 0x7F:
            at += 1
            kind = (kind & 0x7F) + (data[at] << 7)
        at += 1
        size = data[at] & 0x7F
        shift = 0
        while data[at] > 0x7F and shift < _LAST_SIZE_SHIFT:
            at += 1
            shift += 7
            size += (data[at] & 0x7F) << shift
        types.append(kind)
        starts.append(at + 1)
        at += 1 + size
    return BinaryRecords(data, np.array(types, np.int64), np.array(starts, np.int64))


def _text(data: bytes, at: int) -> str:
    """Reads a length of four bytes, and then so many characters of UTF-16."""
    (length,) = struct.unpack_from("<I", data, at)
    return data[at + 4 : at + 4 + 2 * length].decode("utf-16-le", "replace")


def _style_formats(styles: BinaryRecords) -> list[str | None]:
    records = styles.of(_FORMAT)
    texts = (_text(styles.data, at + 2) for at in records.tolist())
    formats = dict(zip(styles.numbers(records, 2).tolist(), texts, strict=True))
    cell_styles = styles.of(_XF)
    cell_styles = cell_styles[cell_styles > styles.of(_BEGIN_CELL_XFS).max(initial=0)]  # named styles come first
    return formats_of_styles(formats, styles.numbers(cell_styles + 2, 2))


def _survey(sheet: BinaryRecords, style_formats: list[str | None], shared_lengths: Ints) -> SheetSurvey:
    row_starts = sheet.of(_ROW)
    row_numbers = np.concatenate([[0], sheet.numbers(row_starts, 4)])

    def places(cells: Ints) -> tuple[Ints, Ints]:
        """A cell stands in the row whose record came last before it."""
        return row_numbers[np.searchsorted(row_starts, cells)], sheet.numbers(cells, 4)

    strings = sheet.numbers(sheet.of(_CELL_SHARED) + _VALUE, 4)
    survey = SheetSurvey(text_bytes=shared_text_size(shared_lengths, strings))
    cells = sheet.of(*_FILLED_CELLS)
    rows, columns = places(cells)
    survey.add_filled(rows, columns)
    survey.add_styled(rows, columns, sheet.numbers(cells + _STYLE, 3), style_formats)
    errors = sheet.of(_CELL_ERROR, _FORMULA_ERROR)
    survey.errors.add(*places(errors), sheet.errors(errors + _VALUE))
    for at in sheet.of(_MERGE).tolist():
        top, bottom, left, right = struct.unpack_from("<4I", sheet.data, at)
        survey.merges.append(((top, left), (bottom, right)))
    return survey
