"""Surveys the sheets of an xls workbook. Records are named as in Microsoft's specification, [MS-XLS]."""

import bisect
import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from assay import reach
from assay.sources.workbook.records import BinaryRecords, formats_of_styles, shared_text_size
from assay.sources.workbook.survey import SheetSurvey
from assay.values.buffers import Floats, Ints, from_numpy

# The types of the records that describe the workbook.
_EOF = 10
_DATE_1904 = 34
_FILE_PASS = 47
_CONTINUE = 60
_BOUND_SHEET = 133
_XF = 224
_SST = 252
_FORMAT = 1054

# The types of those that hold cells.
_FORMULA = 6
_MUL_RK = 189
_RSTRING = 214
_LABEL_SST = 253
_NUMBER = 515
_LABEL = 516
_BOOL_ERR = 517
_RK = 638

# A cell's record starts with two bytes each for its row, its column and its style. These are the offsets.
_COLUMN, _STYLE, _VALUE = 2, 4, 6

# The flags of a shared string.
_IS_WIDE, _HAS_PHONETICS, _HAS_RUNS = 1, 4, 8

_BIFF8 = b"\x00\x06"
"""The version in the first record of a workbook from Excel 97 or later."""
_MUL_RK_CELL_BYTES = 6


def survey_xls(path: Path) -> list[SheetSurvey] | None:
    """Surveys each sheet, in order. It returns None if the workbook is encrypted, as an xlsx with a password is too."""
    import olefile

    with reach.open_file(path) as file, olefile.OleFileIO(file) as container:
        if container.exists("EncryptedPackage"):
            return None
        data = container.openstream("Workbook" if container.exists("Workbook") else "Book").read()
    book = _records(data, 0)
    if len(book.of(_FILE_PASS)):
        return None
    style_formats = formats_of_styles(dict(_formats(book)), book.numbers(book.of(_XF) + 2, 2))
    sheet_starts = book.numbers(book.of(_BOUND_SHEET), 4).tolist()
    if len(set(sheet_starts)) < len(sheet_starts):
        raise ValueError("two sheets start in one place")
    shared_lengths = np.fromiter(_shared_lengths(book), np.int64)
    is_from_1904 = bool(book.numbers(book.of(_DATE_1904), 2).any())
    surveys = []
    for start in sheet_starts:
        sheet = _records(data, start)
        strings = sheet.numbers(sheet.of(_LABEL_SST) + _VALUE, 4)
        survey = SheetSurvey(text_bytes=shared_text_size(shared_lengths, strings), is_from_1904=is_from_1904)
        _add_cells(survey, sheet, style_formats)
        _add_runs_of_numbers(survey, sheet, style_formats)
        _add_errors(survey, sheet)
        surveys.append(survey)
    return surveys


def _records(data: bytes, at: int) -> BinaryRecords:
    """Lists the records up to the next EOF record. Each starts with two bytes for its type and two for its size."""
    found = []
    while data[at] != _EOF or data[at + 1]:
        found.append(at)
        at += 4 + data[at + 2] + 256 * data[at + 3]
    headers = np.array(found, np.int64)
    octets = np.frombuffer(data, np.uint8)
    return BinaryRecords(data, octets[headers] + 256 * octets[headers + 1].astype(np.int64), headers + 4)


def _sizes(records: BinaryRecords, starts: Ints) -> Ints:
    return records.numbers(starts - 2, 2)


def _formats(book: BinaryRecords) -> Iterator[tuple[int, str]]:
    """Yields each number format with its id."""
    is_biff8 = book.data[4:6] == _BIFF8
    for at in book.of(_FORMAT).tolist():
        if is_biff8:
            number, length, is_wide = struct.unpack_from("<HH?", book.data, at)
            text = book.data[at + 5 : at + 5 + (2 * length if is_wide else length)]
            yield number, text.decode("utf-16-le" if is_wide else "latin-1", "replace")
        else:
            number, length = struct.unpack_from("<HB", book.data, at)
            yield number, book.data[at + 3 : at + 3 + length].decode("latin-1")


def _shared_lengths(book: BinaryRecords) -> Iterator[int]:
    """Yields the number of characters of each shared string.

    A string has its length, its flags, the sizes of its extras (formatting runs and phonetics), its characters, and
    then those extras. Its characters may run on into the next record, whose first byte then states their width anew.
    """
    data, record_ends = _shared_string_table(book)
    at = 8  # past two counts of the strings
    while at + 3 <= len(data):
        characters = data[at] + 256 * data[at + 1]
        flags = data[at + 2]
        at += 3
        yield characters
        extra_bytes = 0
        if flags & _HAS_RUNS:
            extra_bytes += 4 * struct.unpack_from("<H", data, at)[0]
            at += 2
        if flags & _HAS_PHONETICS:
            extra_bytes += struct.unpack_from("<I", data, at)[0]
            at += 4
        width = 2 if flags & _IS_WIDE else 1
        end = record_ends[bisect.bisect_left(record_ends, at)]
        while at + characters * width > end and end < len(data):
            characters -= (end - at) // width
            width = 2 if data[end] & _IS_WIDE else 1
            at = end + 1
            end = record_ends[bisect.bisect_right(record_ends, end)]
        at += characters * width + extra_bytes


def _shared_string_table(book: BinaryRecords) -> tuple[bytes, list[int]]:
    """Joins the data of the SST record and the Continue records after it, and says where each of them ends in that."""
    from_table_on = np.flatnonzero(np.cumsum(book.types == _SST))
    before_any_other = np.cumsum(book.types[from_table_on] != _CONTINUE) == 1
    starts = book.starts[from_table_on[before_any_other]]
    sizes = _sizes(book, starts)
    data = b"".join(book.data[start : start + size] for start, size in zip(starts, sizes, strict=True))
    return data, np.cumsum(sizes).tolist()


def _places(sheet: BinaryRecords, cells: Ints) -> tuple[Ints, Ints]:
    return sheet.numbers(cells, 2), sheet.numbers(cells + _COLUMN, 2)


def _add_cells(survey: SheetSurvey, sheet: BinaryRecords, style_formats: list[str | None]) -> None:
    """Adds the cells that have a record each."""
    cells = sheet.of(_FORMULA, _BOOL_ERR, _LABEL_SST, _NUMBER, _RK, _RSTRING, _LABEL)
    rows, columns = _places(sheet, cells)
    survey.add_filled(rows, columns)
    survey.add_styled(rows, columns, sheet.numbers(cells + _STYLE, 2), style_formats)

    floats = sheet.of(_NUMBER, _FORMULA)
    floats = floats[sheet.numbers(floats + _VALUE + 7, 1) >= 0x80]  # those whose sign bit is set
    _add_negatives(survey, *_places(sheet, floats), sheet.numbers(floats + _VALUE, 8).view(np.float64))
    short = sheet.of(_RK)
    _add_negatives(survey, *_places(sheet, short), _rk_numbers(sheet, short + _VALUE))


def _add_runs_of_numbers(survey: SheetSurvey, sheet: BinaryRecords, style_formats: list[str | None]) -> None:
    """A MulRk record has a row, a first column, a style and a number for each of several cells, and a last column."""
    runs = sheet.of(_MUL_RK)
    counts = np.maximum(_sizes(sheet, runs) // _MUL_RK_CELL_BYTES - 1, 0)
    run_of_cell = np.repeat(runs, counts)
    place_in_run = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    rows, first_columns = _places(sheet, run_of_cell)
    columns = first_columns + place_in_run
    cells = run_of_cell + _MUL_RK_CELL_BYTES * place_in_run
    survey.add_filled(rows, columns)
    survey.add_styled(rows, columns, sheet.numbers(cells + _STYLE, 2), style_formats)
    _add_negatives(survey, rows, columns, _rk_numbers(sheet, cells + _VALUE))


def _rk_numbers(sheet: BinaryRecords, positions: Ints) -> Floats:
    """An RkNumber is 30 bits of an integer or a float. Its last two bits say which, and whether it is in hundredths."""
    bits = sheet.numbers(positions, 4)
    integers = bits.astype(np.int32) >> 2
    floats = (bits >> 2 << 34).view(np.float64)
    numbers = np.where(bits & 2, integers, floats)
    with np.errstate(invalid="ignore"):
        return np.where(bits & 1, numbers / 100, numbers)


def _add_negatives(survey: SheetSurvey, rows: Ints, columns: Ints, numbers: Floats) -> None:
    is_negative = numbers < 0
    survey.negatives.add(rows[is_negative], columns[is_negative], from_numpy(numbers[is_negative]).cast(pa.string()))


def _add_errors(survey: SheetSurvey, sheet: BinaryRecords) -> None:
    # The value of a BoolErr is a code, and then a byte that is 1 for an error.
    cells = sheet.of(_BOOL_ERR)
    cells = cells[sheet.numbers(cells + _VALUE + 1, 1) == 1]
    survey.errors.add(*_places(sheet, cells), sheet.errors(cells + _VALUE))
    # A formula's result is no number if it ends in FFFF. An error starts with 2, and its code is the third byte.
    cells = sheet.of(_FORMULA)
    cells = cells[(sheet.numbers(cells + _VALUE + 6, 2) == 0xFFFF) & (sheet.numbers(cells + _VALUE, 1) == 2)]
    survey.errors.add(*_places(sheet, cells), sheet.errors(cells + _VALUE + 2))
