"""Surveys the sheets of an OpenDocument workbook."""

import html
import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.sources.layout.header_names import Merged
from assay.sources.stored import NOT_CALCULATED
from assay.sources.workbook.archive import Archive
from assay.sources.workbook.markup import Markup, owners, pieces
from assay.sources.workbook.survey import SheetSurvey
from assay.values.buffers import Bools, Ints, as_numpy, from_numpy, matches, text_buffers
from assay.values.numbers import UNIT

CONTENT = "content.xml"
_SHEET = re.compile(rb"""<table:table\s(?:[^<>]*?\s)?table:name=(["'])([^<]*?)\1""")
_BYTES_PER_CELL = 32
"""What calamine takes for a cell besides its text. One tag can stand for billions of cells."""


def survey_ods(parts: Archive, check_unpacked: Callable[[int], None]) -> dict[str, SheetSurvey]:
    sheets: dict[str, _Sheet] = {}
    sheet = _Sheet(check_unpacked)
    with parts.open(CONTENT) as part:
        for piece in pieces(part, b"table:table-row"):
            xml, *others = _SHEET.split(piece) if b"table:name" in piece else [piece]
            sheet.add(Markup(xml))
            for name, xml in zip(others[1::3], others[2::3], strict=True):
                sheet = sheets.setdefault(html.unescape(name.decode()), _Sheet(check_unpacked))
                sheet.add(Markup(xml))
    return {name: sheet.finished() for name, sheet in sheets.items()}


class _Cells:
    """The cell tags in a piece of a sheet. A tag stands for a rectangle of cells, since rows and cells can repeat."""

    def __init__(self, markup: Markup, first_row: int) -> None:
        self.markup = markup
        row_tags = markup.tags(b"table:table-row")
        cell_tags = np.concatenate([markup.tags(b"table:table-cell"), markup.tags(b"table:covered-table-cell")])
        row_of, self.tags = owners(row_tags, np.sort(cell_tags))
        row_heights = self._count(row_tags, b"rows-repeated")
        self.next_row = first_row + int(row_heights.sum())
        self.heights = row_heights[row_of]
        self.widths = self._count(self.tags, b"columns-repeated")
        self._tops = (first_row + np.cumsum(row_heights) - row_heights)[row_of]
        cells_before = np.cumsum(self.widths) - self.widths
        self._lefts = cells_before - cells_before[np.searchsorted(row_of, row_of)]

    def merges(self) -> list[Merged]:
        down = self._count(self.tags, b"rows-spanned") - 1
        across = self._count(self.tags, b"columns-spanned") - 1
        corners = np.stack([self._tops, self._lefts, self._tops + down, self._lefts + across], 1)
        return [((top, left), (bottom, right)) for top, left, bottom, right in corners[down + across > 0].tolist()]

    def places(self, chosen: Ints) -> tuple[Ints, Ints]:
        """Returns the row and the column of every cell that the chosen tags stand for."""
        sizes = self.heights[chosen] * self.widths[chosen]
        tags = np.repeat(chosen, sizes)
        down, across = np.divmod(np.arange(len(tags)) - np.repeat(np.cumsum(sizes) - sizes, sizes), self.widths[tags])
        return self._tops[tags] + down, self._lefts[tags] + across

    def with_texts(self, chosen: Ints, texts: pa.Array) -> tuple[Ints, Ints, pa.Array]:
        """Like `places`, and it repeats each tag's text for its cells."""
        which = np.repeat(np.arange(len(chosen)), self.heights[chosen] * self.widths[chosen])
        return *self.places(chosen), texts.take(from_numpy(which))

    def _count(self, tags: Ints, name: bytes) -> Ints:
        return np.maximum(self.markup.number(self.markup.attribute(tags, b"table:number-" + name)), 1)


class _Sheet:
    """Surveys one sheet, a piece of its XML at a time."""

    def __init__(self, check_unpacked: Callable[[int], None]) -> None:
        self._check_unpacked = check_unpacked
        self._survey = SheetSurvey()
        self._next_row = 0
        self._whole_numbers: list[tuple[Ints, Ints, pa.Array]] = []
        """Their rows, their columns, and their shapes: how they are shown, with 0 for each digit."""
        self._padded_shapes: set[str] = set()

    def add(self, markup: Markup) -> None:
        cells = _Cells(markup, self._next_row)
        self._next_row = cells.next_row
        self._survey.merges += cells.merges()

        types = markup.attribute(cells.tags, b"office:value-type")
        values = markup.attribute(cells.tags, b"office:value")
        has_type = markup.data[types] > 0
        has_formula = markup.data[markup.attribute(cells.tags, b"table:formula")] > 0
        is_filled = has_type | has_formula | (markup.data[values] > 0)
        is_float = markup.spells(types, b"float")
        self._add_size(cells, is_filled, is_float)  # which may refuse the sheet, so it comes before cells are repeated
        self._survey.add_filled(*cells.places(np.flatnonzero(is_filled)))
        self._survey.errors.add(*cells.places(np.flatnonzero(has_formula & ~has_type)), NOT_CALCULATED)

        # A cell's paragraph holds the text that it shows, which spares reading the styles.
        shown, paragraphs = owners(cells.tags, markup.tags(b"text:p"))
        is_error = (is_filled & markup.spells(markup.attribute(cells.tags, b"calcext:value-type"), b"error"))[shown]
        self._survey.errors.add(*cells.with_texts(shown[is_error], markup.text(paragraphs[is_error])))

        # A number whose format has its currency as plain text is a float.
        is_amount = (is_float | markup.spells(types, b"currency"))[shown]
        amounts = shown[is_amount]
        texts = markup.text(paragraphs[is_amount])
        self._add_currencies(cells, amounts, texts)
        floats = amounts[is_float[amounts]]
        is_whole, shapes = self._shapes(
            texts.filter(from_numpy(is_float[amounts])), *markup.whole_number(values[floats])
        )
        self._whole_numbers.append(cells.with_texts(floats[is_whole], shapes))

    def _add_size(self, cells: _Cells, is_filled: Bools, is_float: Bools) -> None:
        """A text is at most as long as its cell's XML, but for runs of spaces, which a tag `text:s` stands for."""
        markup = cells.markup
        lengths = np.where(is_float, 0, np.diff(markup.starts[cells.tags], append=len(markup.data)))
        spaced, space_tags = owners(cells.tags, markup.tags(b"text:s"))
        spaces = np.bincount(spaced, markup.number(markup.attribute(space_tags, b"text:c")), len(cells.tags))
        sizes = cells.heights.astype(float) * cells.widths * (lengths + spaces + _BYTES_PER_CELL)
        self._survey.text_bytes += int(sizes[is_filled].sum())
        self._check_unpacked(self._survey.text_bytes)

    def _add_currencies(self, cells: _Cells, amounts: Ints, texts: pa.Array) -> None:
        """Gives each amount that shows a currency a number format that names it."""
        if not text_buffers(texts)[1].tobytes().translate(None, b"0123456789.,-% "):
            return
        units = pc.extract_regex(texts, f"(?P<unit>{UNIT})").flatten()[0]
        is_currency = pc.not_equal(units, "%").fill_null(False)
        formats = pc.binary_join_element_wise("[$", units.filter(is_currency), "]", "")
        self._survey.formats.add(*cells.with_texts(amounts[as_numpy(is_currency)], formats))

    def _shapes(self, texts: pa.Array, numbers: Ints, is_whole: Bools) -> tuple[Bools, pa.Array]:
        """Marks the texts that show a whole number with more than its digits, as `007` does, and gives their shapes."""
        is_whole = is_whole & ~as_numpy(pc.equal(texts, from_numpy(numbers).cast(pa.string())))
        is_whole[is_whole.copy()] = matches(texts.filter(from_numpy(is_whole)), r'[^"&]*\d[^"&]*')
        texts, numbers = texts.filter(from_numpy(is_whole)), numbers[is_whole]
        digits = pc.replace_substring_regex(texts, r"\D+", "")
        is_same = pc.equal(pc.utf8_ltrim(digits, "0"), pc.utf8_ltrim(from_numpy(numbers).cast(pa.string()), "0"))
        is_whole[is_whole.copy()] = as_numpy(is_same)
        shapes = pc.replace_substring_regex(texts.filter(is_same), r"\d", "0")
        is_padded = as_numpy(pc.starts_with(digits.filter(is_same), "0")) & (numbers[as_numpy(is_same)] > 0)
        self._padded_shapes.update(shapes.filter(from_numpy(is_padded)).unique().to_pylist())
        return is_whole, shapes

    def finished(self) -> SheetSurvey:
        """A shape is a code's format if some cell shows a leading zero in it."""
        padded = pa.array(sorted(self._padded_shapes), pa.string())
        for rows, columns, shapes in self._whole_numbers:
            is_code = as_numpy(pc.is_in(shapes, padded))
            formats = pc.replace_substring_regex(shapes.filter(from_numpy(is_code)), "[^0]+", r'"\0"')
            self._survey.formats.add(rows[is_code], columns[is_code], formats)
        return self._survey
