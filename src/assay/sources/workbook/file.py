"""Opens a workbook of any format within the limits, and gives the cells of its sheets."""

import contextlib
import errno
import struct
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from assay import reach
from assay.engine import Engine
from assay.errors import AssayError
from assay.shortages import spilling
from assay.sources import limits
from assay.sources.layout.header_names import Merged
from assay.sources.paths import first_bytes
from assay.sources.workbook.archive import Archive
from assay.sources.workbook.ods import CONTENT, survey_ods
from assay.sources.workbook.survey import SheetSurvey, check_area, span
from assay.sources.workbook.xls import survey_xls
from assay.sources.workbook.xlsb import survey_xlsb
from assay.sources.workbook.xlsx import Xlsx
from assay.values.buffers import Ints

_LAST_ROW = 1 << 20
_LAST_COLUMN = 1 << 14
_CLOSED_UP_AREA = 1_000_000
_CLOSED_UP_SPARSENESS = 10
"""An xlsx sheet that is larger and emptier than this is read without its empty rows and columns."""
_DAMAGE = (
    *(CalamineError, zipfile.BadZipFile, zlib.error, ElementTree.ParseError, struct.error),
    *(EOFError, LookupError, NotImplementedError, OSError, OverflowError, ValueError),
)


@dataclass(frozen=True)
class Sheet:
    """A sheet's values, as calamine gives them, with what the survey adds."""

    cells: Sequence[Sequence[object]]
    rows: Ints
    columns: Ints
    """Where the rows and columns of `cells` stand in the sheet."""
    merges: list[Merged]
    survey: SheetSurvey


class Workbook:
    """calamine reads the values. Each sheet is surveyed first, since calamine aborts when it runs out of memory."""

    def __init__(self, path: Path, engine: Engine) -> None:
        self._path, self._engine = path, engine
        self._xlsx: Xlsx | None = None
        self._surveys: dict[str, SheetSurvey] = {}
        with self._explained():
            self._book = self._open_zip() if first_bytes(path, 2) == b"PK" else self._open_xls()
            sheets = (sheet.name for sheet in self._book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet)
            self.sheets = list(filter(self._has_cells, sheets))
            """The names of those that are not empty."""

    def read(self, name: str) -> Sheet:
        with self._explained():
            survey = self._xlsx.survey(name) if self._xlsx else self._surveys.get(name, SheetSurvey())
            self.check_unpacked(survey.text_bytes)
            rows, columns = survey.filled()
            if survey.cells and (rows[-1] >= _LAST_ROW + survey.cells or columns[-1] >= _LAST_COLUMN + survey.cells):
                raise ValueError("a cell lies far outside any sheet")
            is_sparse = span(rows) * span(columns) > max(_CLOSED_UP_AREA, _CLOSED_UP_SPARSENESS * survey.cells)
            is_closed_up = self._xlsx is not None and is_sparse
            if is_closed_up:
                check_area(self.describe(name), len(rows), len(columns), survey.cells)
                sheet = self._closed_up(name, rows, columns).get_sheet_by_name(name)
            else:
                check_area(self.describe(name), span(rows), span(columns), survey.cells)
                sheet = self._book.get_sheet_by_name(name)
            top, left = sheet.start or (0, 0)
            own_rows, own_columns = top + np.arange(sheet.height), left + np.arange(sheet.width)
            if is_closed_up:
                own_rows, own_columns = rows[own_rows], columns[own_columns]
            return Sheet(sheet.to_python(), own_rows, own_columns, sheet.merged_cell_ranges or survey.merges, survey)

    @property
    def is_xlsx(self) -> bool:
        return self._xlsx is not None

    def describe(self, sheet: str) -> str:
        return f"Sheet {sheet!r} of {self._path.name}"

    def check_unpacked(self, size: int) -> None:
        advice = "If you trust it, save it as CSV."
        limits.check_unpacked(self._path.name, packed=self._path.stat().st_size, unpacked=size, advice=advice)

    def _open_xls(self) -> CalamineWorkbook:
        if (surveys := survey_xls(self._path)) is None:
            raise self._locked()
        self._check_together(surveys)
        book = _opened(self._path)
        self._surveys = dict(zip(book.sheet_names, surveys, strict=False))
        return book

    def _open_zip(self) -> CalamineWorkbook:
        self._parts = parts = Archive(self._path)
        self.check_unpacked(parts.unpacked_bytes)
        if parts.is_encrypted or b"encryption-data" in parts.read("META-INF/manifest.xml"):
            raise self._locked()
        if parts.main().endswith(".xml"):
            self._xlsx = Xlsx(parts)
        elif parts.main().endswith(".bin"):
            self._surveys = survey_xlsb(parts)
        elif CONTENT in parts:
            self._surveys = survey_ods(parts, self.check_unpacked)
            self._check_together(self._surveys.values())
        else:
            raise ValueError("it is a zip archive of other files")
        # Some exporters stamp a part's two headers at different moments. Spreadsheets allow that, but not calamine.
        return _opened(self._path) if parts.headers_agree() else self._repacked({})

    def _repacked(self, replaced: Mapping[str, Iterable[bytes]]) -> CalamineWorkbook:
        copy = self._engine.scratch_path()
        with spilling(), copy.open("w+b") as file:
            self._parts.repack(file, replaced)
            file.seek(0)
            book = CalamineWorkbook.from_filelike(file)
        copy.unlink()
        return book

    def _check_together(self, surveys: Iterable[SheetSurvey]) -> None:
        """calamine loads all the sheets of an xls or ods workbook when it opens it."""
        height = cells = text_bytes = area = 0
        for survey in surveys:
            rows, columns = map(span, survey.filled())
            check_area(f"A sheet of {self._path.name}", rows, columns, survey.cells)
            height += rows
            cells += survey.cells
            area += rows * columns
            text_bytes += survey.text_bytes
        self.check_unpacked(text_bytes)
        check_area(self._path.name, height, area // max(height, 1), cells)

    def _has_cells(self, sheet: str) -> bool:
        is_filled = self._xlsx.has_cells(sheet) if self._xlsx else self._surveys.get(sheet, SheetSurvey()).cells > 0
        return is_filled or self._book.get_sheet_by_name(sheet).height > 0

    def _closed_up(self, sheet: str, rows: Ints, columns: Ints) -> CalamineWorkbook:
        """Opens a copy that has only this sheet's cells, without the empty rows and columns between them."""
        assert self._xlsx
        replaced: dict[str, Iterable[bytes]] = dict.fromkeys(self._xlsx.sheets.values(), ())
        replaced[self._xlsx.sheets[sheet]] = self._xlsx.closed_up(sheet, rows, columns)
        return self._repacked(replaced)

    def _locked(self) -> AssayError:
        return AssayError(f"{self._path.name} is protected by a password. Save a copy without one.")

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            # A damaged archive can lead to a seek before the file's start, which is EINVAL.
            is_of_machine = isinstance(error, OSError) and error.errno not in (None, errno.EINVAL)
            is_panic = type(error).__name__ == "PanicException"  # calamine's, whose class cannot be imported
            if is_of_machine or not (is_panic or isinstance(error, _DAMAGE)):
                raise
            raise AssayError(f"{self._path.name} is not a workbook, or it is damaged ({error}).") from None


def _opened(path: Path) -> CalamineWorkbook:
    """Opens the workbook from its bytes, so that the content decides the format, and not the name."""
    with reach.open_file(path) as file:
        return CalamineWorkbook.from_filelike(file)
