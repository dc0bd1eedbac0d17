"""Surveys the sheets of an OpenDocument workbook."""

import html
import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.sources.stored import NOT_CALCULATED
from assay.sources.workbook.archive import Parts
from assay.sources.workbook.markup import Markup, owners, pieces
from assay.sources.workbook.survey import Survey
from assay.values.buffers import Bools, Ints, as_numpy, from_numpy, matches, text_buffers
from assay.values.numbers import UNIT

CONTENT = "content.xml"
_SHEET = re.compile(rb"""<table:table\s(?:[^<>]*?\s)?table:name=(["'])([^<]*?)\1""")
_BYTES_PER_CELL = 32
"""What calamine takes for a cell besides its text. One tag can stand for billions of cells."""


def survey_ods(parts: Parts, check_unpacked: Callable[[int], None]) -> dict[str, Survey]:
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


class _Sheet:
    def __init__(self, check_unpacked: Callable[[int], None]) -> None:
        self._check_unpacked = check_unpacked
        self._survey = Survey()
        self._next_row = 0
        self._whole_numbers: list[tuple[Ints, Ints, pa.Array]] = []
        """Their rows, their columns, and how they are shown, with 0 for each digit."""
        self._padded_shapes: set[str] = set()

    def add(self, markup: Markup) -> None:
        row_tags = markup.tags(b"table:table-row")
        cell_tags = np.concatenate([markup.tags(b"table:table-cell"), markup.tags(b"table:covered-table-cell")])
        row_of, tags = owners(row_tags, np.sort(cell_tags))

        def count(tags: Ints, name: bytes) -> Ints:
            return np.maximum(markup.number(markup.attribute(tags, b"table:number-" + name)), 1)

        row_heights, widths = count(row_tags, b"rows-repeated"), count(tags, b"columns-repeated")
        heights, tops = row_heights[row_of], (self._next_row + np.cumsum(row_heights) - row_heights)[row_of]
        lefts = np.cumsum(widths) - widths
        lefts -= lefts[np.searchsorted(row_of, row_of)]
        self._next_row += int(row_heights.sum())

        down, across = count(tags, b"rows-spanned") - 1, count(tags, b"columns-spanned") - 1
        corners = np.stack([tops, lefts, tops + down, lefts + across], 1)[down + across > 0].tolist()
        self._survey.merges += [((top, left), (bottom, right)) for top, left, bottom, right in corners]

        types = markup.attribute(tags, b"office:value-type")
        has_value, has_formula = markup.data[types] > 0, markup.data[markup.attribute(tags, b"table:formula")] > 0
        shown, paragraphs = owners(tags, markup.tags(b"text:p"))
        values = markup.attribute(tags, b"office:value")
        is_filled = has_value | has_formula | (markup.data[values] > 0)
        is_float = markup.spells(types, b"float")
        lengths = np.diff(markup.starts[tags], append=len(markup.data)) * ~is_float
        spaced, spaces = owners(tags, markup.tags(b"text:s"))
        lengths = lengths + np.bincount(spaced, markup.number(markup.attribute(spaces, b"text:c")), len(tags))
        self._survey.text_bytes += int((1.0 * heights * widths * (lengths + _BYTES_PER_CELL))[is_filled].sum())
        self._check_unpacked(self._survey.text_bytes)

        def repeated(places: Ints) -> tuple[Ints, Ints, Ints]:
            """The row and column of each cell that these tags stand for, and which of them stands for it."""
            sizes = heights[places] * widths[places]
            which = np.repeat(np.arange(len(places)), sizes)
            down, across = np.divmod(np.arange(len(which)) - (np.cumsum(sizes) - sizes)[which], widths[places][which])
            return tops[places][which] + down, lefts[places][which] + across, which

        def labelled(is_chosen: Bools, texts: pa.Array) -> tuple[Ints, Ints, pa.Array]:
            rows, columns, which = repeated(shown[is_chosen])
            return rows, columns, texts.take(from_numpy(which))

        self._survey.add_filled(*repeated(np.flatnonzero(is_filled))[:2])
        self._survey.errors.add(*repeated(np.flatnonzero(has_formula & ~has_value))[:2], NOT_CALCULATED)
        is_error = (is_filled & markup.spells(markup.attribute(tags, b"calcext:value-type"), b"error"))[shown]
        self._survey.errors.add(*labelled(is_error, markup.text(paragraphs[is_error])))

        # A number whose format has its sign as plain text is a float.
        is_amount = (is_float | markup.spells(types, b"currency"))[shown]
        texts = markup.text(paragraphs[is_amount])
        if text_buffers(texts)[1].tobytes().translate(None, b"0123456789.,-% "):
            units = pc.extract_regex(texts, f"(?P<unit>{UNIT})").flatten()[0]
            has_unit = pc.not_equal(units, "%").fill_null(False)
            is_chosen = is_amount.copy()
            is_chosen[is_amount] = as_numpy(has_unit)
            formats = pc.binary_join_element_wise("[$", units.filter(has_unit), "]", "")
            self._survey.formats.add(*labelled(is_chosen, formats))

        is_number = is_float[shown]
        texts = texts.filter(from_numpy(is_number[is_amount]))
        is_whole, shapes = self._shapes(texts, *markup.whole_number(values[shown[is_number]]))
        is_number[is_number.copy()] = is_whole
        self._whole_numbers.append(labelled(is_number, shapes))

    def _shapes(self, texts: pa.Array, numbers: Ints, is_whole: Bools) -> tuple[Bools, pa.Array]:
        """Which texts show more than a whole number's digits, and their shapes.

        A cell holds the text that it shows, which spares reading the styles.
        """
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

    def finished(self) -> Survey:
        """A shape is a code's format if some cell shows a leading zero in it."""
        padded = pa.array(sorted(self._padded_shapes), pa.string())
        for rows, columns, shapes in self._whole_numbers:
            is_code = as_numpy(pc.is_in(shapes, padded))
            formats = pc.replace_substring_regex(shapes.filter(from_numpy(is_code)), "[^0]+", r'"\0"')
            self._survey.formats.add(rows[is_code], columns[is_code], formats)
        return self._survey
