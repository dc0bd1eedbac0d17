"""Surveys the sheets of xls and xlsb workbooks, which are series of records. See [MS-XLS] and [MS-XLSB]."""

import bisect
import itertools
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from assay.sources.workbook.archive import Parts
from assay.sources.workbook.codes import telling_formats
from assay.sources.workbook.survey import Survey
from assay.values.buffers import Floats, Ints, from_numpy

_ERRORS = {0: "#NULL!", 7: "#DIV/0!", 15: "#VALUE!", 23: "#REF!", 29: "#NAME?", 36: "#NUM!", 42: "#N/A"}

_FORMULA, _EOF, _FILE_PASS, _BOUND_SHEET, _MUL_RK, _XF, _BOOL_ERR, _FORMAT = 6, 10, 47, 133, 189, 224, 517, 1054
_DATE_1904, _CONTINUE, _SST, _LABEL_SST, _NUMBER, _RK = 34, 60, 252, 253, 515, 638
_XLS_CELLS = (_FORMULA, _BOOL_ERR, _LABEL_SST, _NUMBER, _RK, 214, 516)
"""The others are RString and Label."""
_IS_WIDE, _HAS_PHONETICS, _HAS_RUNS = 1, 4, 8
_BIFF8 = b"\x00\x06"

_ROW, _CELL_ERROR, _CELL_SHARED, _FORMULA_ERROR, _SHARED_STRING, _FMT, _CELL_XF = 0, 3, 7, 11, 19, 44, 47
_SHEET, _MERGE, _BEGIN_CELL_XFS = 156, 176, 617
_XLSB_CELLS = range(2, 12)


@dataclass(frozen=True)
class _Records:
    """The type of each record, and where its data starts."""

    data: bytes
    types: Ints
    starts: Ints

    def of(self, *types: int) -> Ints:
        return self.starts[np.isin(self.types, types)]

    def numbers(self, positions: Ints, size: int) -> Ints:
        data, numbers = np.frombuffer(self.data, np.uint8), np.zeros(len(positions), np.int64)
        for byte in range(size):
            numbers |= data[positions + byte].astype(np.int64) << 8 * byte
        return numbers

    def short_floats(self, positions: Ints) -> Floats:
        """An RkNumber is 30 bits of an integer or a float. Its last two bits say which, and whether it is in cents."""
        bits = self.numbers(positions, 4)
        floats = np.where(bits & 2, bits.astype(np.int32) >> 2, (bits >> 2 << 34).view(np.float64))
        with np.errstate(invalid="ignore"):
            return np.where(bits & 1, floats / 100, floats)

    def errors(self, positions: Ints) -> pa.Array:
        texts = pa.array([_ERRORS.get(code, "#N/A") for code in range(256)])
        return texts.take(from_numpy(self.numbers(positions, 1)))


def _style_formats(formats: dict[int, str], styles: Ints) -> list[str | None]:
    return list(map(telling_formats(formats).get, styles.tolist()))


def survey_xls(path: Path) -> list[Survey] | None:
    """A survey of each sheet, in order. None if the workbook is encrypted, as an xlsx with a password also is."""
    import olefile

    with path.open("rb") as file, olefile.OleFileIO(file) as container:
        if container.exists("EncryptedPackage"):
            return None
        data = container.openstream("Workbook" if container.exists("Workbook") else "Book").read()
    book = _xls_records(data, 0)
    if len(book.of(_FILE_PASS)):
        return None
    formats = dict(_xls_formats(book))
    by_style = _style_formats(formats, book.numbers(book.of(_XF) + 2, 2))
    starts = book.numbers(book.of(_BOUND_SHEET), 4).tolist()
    if len(set(starts)) < len(starts):
        raise ValueError("two sheets start in one place")
    lengths = np.fromiter(itertools.chain(_xls_shared_lengths(book), [0]), np.int64)
    is_from_1904 = bool(book.numbers(book.of(_DATE_1904), 2).any())
    surveys = (_xls_sheet(_xls_records(data, start), by_style, lengths) for start in starts)
    return [replace(survey, is_from_1904=is_from_1904) for survey in surveys]


def _xls_records(data: bytes, at: int) -> _Records:
    """Up to the next EOF record. Each starts with two bytes for its type and two for its size."""
    found = []
    while data[at] != _EOF or data[at + 1]:
        found.append(at)
        at += 4 + data[at + 2] + 256 * data[at + 3]
    headers, octets = np.array(found, np.int64), np.frombuffer(data, np.uint8)
    return _Records(data, octets[headers] + 256 * octets[headers + 1].astype(np.int64), headers + 4)


def _xls_formats(book: _Records) -> Iterator[tuple[int, str]]:
    for at in book.of(_FORMAT).tolist():
        if book.data[4:6] == _BIFF8:
            number, length, is_wide = struct.unpack_from("<HH?", book.data, at)
            text = book.data[at + 5 : at + 5 + (length << is_wide)]
            yield number, text.decode("utf-16-le" if is_wide else "latin-1", "replace")
        else:
            number, length = struct.unpack_from("<HB", book.data, at)
            yield number, book.data[at + 3 : at + 3 + length].decode("latin-1")


def _xls_shared_lengths(book: _Records) -> Iterator[int]:
    """The characters of each shared string. They run on through Continue records, where a byte restates their width."""
    following = np.flatnonzero(np.cumsum(book.types == _SST))
    records = following[np.cumsum(book.types[following] != _CONTINUE) == 1]
    starts = book.starts[records]
    sizes = book.numbers(starts - 2, 2)
    data = b"".join(book.data[start : start + size] for start, size in zip(starts, sizes, strict=True))
    ends, at = np.cumsum(sizes).tolist(), 8
    while at + 3 <= len(data):
        left, flags = data[at] + 256 * data[at + 1], data[at + 2]
        yield left
        at, extra = at + 3, 0
        if flags & _HAS_RUNS:
            at, extra = at + 2, 4 * struct.unpack_from("<H", data, at)[0]
        if flags & _HAS_PHONETICS:
            at, extra = at + 4, extra + struct.unpack_from("<I", data, at)[0]
        end = ends[bisect.bisect_left(ends, at)]
        while at + (left << (flags & _IS_WIDE)) > end and end < len(data):
            left -= (end - at) >> (flags & _IS_WIDE)
            at, flags, end = end + 1, data[end], ends[bisect.bisect_right(ends, end)]
        at += (left << (flags & _IS_WIDE)) + extra


def _xls_sheet(sheet: _Records, style_formats: list[str | None], shared_lengths: Ints) -> Survey:
    survey = Survey()
    survey.text_bytes = int(shared_lengths.take(sheet.numbers(sheet.of(_LABEL_SST) + 6, 4), mode="clip").sum())

    def add(rows: Ints, columns: Ints, style_positions: Ints) -> None:
        survey.add_filled(rows, columns)
        survey.add_styled(rows, columns, sheet.numbers(style_positions, 2), style_formats)

    def add_errors(cells: Ints, code_offset: int) -> None:
        survey.errors.add(sheet.numbers(cells, 2), sheet.numbers(cells + 2, 2), sheet.errors(cells + code_offset))

    def add_negatives(rows: Ints, columns: Ints, numbers: Floats) -> None:
        survey.negatives.add(
            rows[numbers < 0], columns[numbers < 0], from_numpy(numbers[numbers < 0]).cast(pa.string())
        )

    cells = sheet.of(_NUMBER, _FORMULA)
    cells = cells[sheet.numbers(cells + 13, 1) >= 128]  # the sign
    add_negatives(sheet.numbers(cells, 2), sheet.numbers(cells + 2, 2), sheet.numbers(cells + 6, 8).view(np.float64))
    cells = sheet.of(_RK)
    add_negatives(sheet.numbers(cells, 2), sheet.numbers(cells + 2, 2), sheet.short_floats(cells + 6))

    cells = sheet.of(*_XLS_CELLS)
    add(sheet.numbers(cells, 2), sheet.numbers(cells + 2, 2), cells + 4)

    # MulRk has a row, a first column, six bytes for each of several numbers, and a last column.
    runs = sheet.of(_MUL_RK)
    counts = np.maximum(sheet.numbers(runs - 2, 2) // 6 - 1, 0)
    steps = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    cells = np.repeat(runs, counts)
    rows, columns = sheet.numbers(cells, 2), sheet.numbers(cells + 2, 2) + steps
    add(rows, columns, cells + 4 + 6 * steps)
    add_negatives(rows, columns, sheet.short_floats(cells + 6 + 6 * steps))

    cells = sheet.of(_BOOL_ERR)
    add_errors(cells[sheet.numbers(cells + 7, 1) == 1], 6)
    cells = sheet.of(_FORMULA)  # a result that ends in FFFF is no number, and one that starts with 2 is an error
    add_errors(cells[(sheet.numbers(cells + 12, 2) == 0xFFFF) & (sheet.numbers(cells + 6, 1) == 2)], 8)
    return survey


def survey_xlsb(parts: Parts) -> dict[str, Survey]:
    styles = _xlsb_records(parts.read(parts.beside_main("styles.bin")))
    formats = {
        struct.unpack_from("<H", styles.data, at)[0]: _wide_text(styles.data, at + 2) for at in styles.of(_FMT).tolist()
    }
    cell_styles = styles.of(_CELL_XF)
    cell_styles = cell_styles[cell_styles > styles.of(_BEGIN_CELL_XFS).max(initial=0)]
    by_style = _style_formats(formats, styles.numbers(cell_styles + 2, 2))
    shared = _xlsb_records(parts.read(parts.beside_main("sharedStrings.bin")))
    lengths = np.concatenate([shared.numbers(shared.of(_SHARED_STRING) + 1, 4), [0]])

    book, related, surveys = _xlsb_records(parts.read(parts.main())), parts.related(parts.main()), {}
    for at in book.of(_SHEET).tolist():
        if (key := _wide_text(book.data, at + 8)) in related:
            name = _wide_text(book.data, at + 12 + 2 * len(key))
            surveys[name] = _xlsb_sheet(_xlsb_records(parts.read(related[key])), by_style, lengths)
    return surveys


def _xlsb_records(data: bytes) -> _Records:
    """A record's type and its size take seven bits from each byte, while the eighth is set."""
    types, starts, at = [], [], 0
    while at < len(data):
        if (kind := data[at]) > 127:
            at += 1
            kind += (data[at] << 7) - 128
        at += 1
        size, shift = data[at] & 127, 0
        while data[at] > 127 and shift < 21:
            at, shift = at + 1, shift + 7
            size += (data[at] & 127) << shift
        types.append(kind)
        starts.append(at + 1)
        at += 1 + size
    return _Records(data, np.array(types, np.int64), np.array(starts, np.int64))


def _wide_text(data: bytes, at: int) -> str:
    return data[at + 4 : at + 4 + 2 * struct.unpack_from("<I", data, at)[0]].decode("utf-16-le", "replace")


def _xlsb_sheet(sheet: _Records, style_formats: list[str | None], shared_lengths: Ints) -> Survey:
    survey, row_starts = Survey(), sheet.of(_ROW)
    row_numbers = np.concatenate([[0], sheet.numbers(row_starts, 4)])

    def places(cells: Ints) -> tuple[Ints, Ints]:
        return row_numbers[np.searchsorted(row_starts, cells)], sheet.numbers(cells, 4)

    cells, errors = sheet.of(*_XLSB_CELLS), sheet.of(_CELL_ERROR, _FORMULA_ERROR)
    survey.add_filled(*places(cells))
    survey.add_styled(*places(cells), sheet.numbers(cells + 4, 3), style_formats)
    survey.errors.add(*places(errors), sheet.errors(errors + 8))
    survey.text_bytes = int(shared_lengths.take(sheet.numbers(sheet.of(_CELL_SHARED) + 8, 4), mode="clip").sum())
    corners = (struct.unpack_from("<4I", sheet.data, at) for at in sheet.of(_MERGE).tolist())
    survey.merges = [((top, left), (bottom, right)) for top, bottom, left, right in corners]
    return survey
