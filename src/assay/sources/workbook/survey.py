"""What must be known of a sheet besides its cells' values, which are all that calamine gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from assay.errors import AssayError
from assay.sources import limits
from assay.sources.layout.header_names import Merged
from assay.values.buffers import Ints, as_numpy, from_numpy


@dataclass
class CellTexts:
    _parts: list[pa.RecordBatch] = field(default_factory=list)

    def add(self, rows: Ints, columns: Ints, texts: pa.Array | str) -> None:
        if len(rows):
            texts = pa.repeat(texts, len(rows)) if isinstance(texts, str) else texts
            self._parts.append(pa.record_batch({"row": from_numpy(rows), "column": from_numpy(columns), "text": texts}))

    def by_column(self) -> dict[int, tuple[Ints, pa.Array]]:
        """Returns the rows of each column's cells, and their texts."""
        if not self._parts:
            return {}
        cells = pa.concat_batches(self._parts).sort_by("column")
        columns, starts, counts = np.unique(as_numpy(cells["column"]), return_index=True, return_counts=True)
        parts = map(cells.slice, starts.tolist(), counts.tolist())
        return {at: (as_numpy(part["row"]), part["text"]) for at, part in zip(columns.tolist(), parts, strict=True)}


@dataclass
class SheetSurvey:
    """What a look at a sheet's own XML or records has found. Rows and columns count from 0."""

    cells: int = 0
    """How many cells hold a value."""
    text_bytes: int = 0
    """The size of their texts, where the file stores a text once for many cells."""
    may_be_stale: bool = False
    """It has formulas with stored results, and the workbook asks for them to be calculated again."""
    errors: CellTexts = field(default_factory=CellTexts)
    """Errors such as `#DIV/0!`, and formulas without a result. calamine leaves these cells empty."""
    formats: CellTexts = field(default_factory=CellTexts)
    """The number formats of codes and currencies."""
    negatives: CellTexts = field(default_factory=CellTexts)
    """The stored numbers that are below zero. Under a date's format, calamine reads each as midnight."""
    is_from_1904: bool = False
    """Whether its dates count from that year, and not from 1900."""
    merges: list[Merged] = field(default_factory=list)
    """The merged cells, in the formats in which calamine does not find them."""
    _rows: list[Ints] = field(default_factory=lambda: [np.empty(0, np.int64)])
    _columns: list[Ints] = field(default_factory=lambda: [np.empty(0, np.int64)])

    def add_filled(self, rows: Ints, columns: Ints) -> None:
        self.cells += len(rows)
        self._rows.append(union(rows))
        self._columns.append(as_numpy(from_numpy(columns).unique()))

    def add_styled(self, rows: Ints, columns: Ints, styles: Ints, style_formats: Sequence[str | None]) -> None:
        """`style_formats` has an entry for each of the workbook's styles: None, if its format tells nothing."""
        if any(style_formats):
            formats = pa.array([*style_formats, None], pa.string())
            styles = np.minimum(styles, len(style_formats))
            is_telling = as_numpy(formats.is_valid())[styles]
            self.formats.add(rows[is_telling], columns[is_telling], formats.take(from_numpy(styles[is_telling])))

    def filled(self) -> tuple[Ints, Ints]:
        """Returns the rows and the columns that hold a value, in order."""
        return union(*self._rows), union(*self._columns)


def union(*places: Ints) -> Ints:
    """Returns the distinct numbers, sorted. If they are nearly sorted already, it is far faster than `np.unique`."""
    ordered: Ints = np.sort(np.concatenate(places), kind="stable")
    return ordered.compress(np.diff(ordered, prepend=-2) != 0)


def span(places: Ints) -> int:
    return int(places[-1] - places[0]) + 1 if len(places) else 0


def check_area(name: str, height: int, width: int, cells: int) -> None:
    """Refuses a sheet that spans too much, since calamine takes memory for the whole rectangle around its cells."""
    if height * width > limits.MAX_SHEET_CELLS:
        raise AssayError(
            f"{name} spans {height:,} rows and {width:,} columns, and the limit is {limits.MAX_SHEET_CELLS:,} cells. "
            "Clear any stray cells far from the table, or save it as CSV."
        )
    if limits.is_too_sparse(cells=height * width, filled=cells):
        raise AssayError(
            f"{name} spans {height:,} rows and {width:,} columns, but fewer than one in {limits.MAX_SPARSENESS} "
            "of those cells holds a value. Clear any stray cells far from the table, or save it as CSV."
        )
