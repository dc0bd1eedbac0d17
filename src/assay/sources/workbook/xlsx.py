"""Surveys the sheets of an xlsx workbook."""

import functools
import html
import re
from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree import ElementTree

import numpy as np

from assay.sources.places import cell_name
from assay.sources.stored import NOT_CALCULATED
from assay.sources.workbook.archive import Archive
from assay.sources.workbook.codes import telling_formats
from assay.sources.workbook.markup import Markup, owners, pieces
from assay.sources.workbook.survey import SheetSurvey
from assay.values.buffers import Bools, Ints

_ROOT = re.compile(rb"<(\w+:)?\w+[\s>]")
_ROOT_BYTES = 4096
_ATTRIBUTE = re.compile(r"""(\w+)\s*=\s*(["'])(.*?)\2""", re.DOTALL)


@dataclass(frozen=True)
class CellTags:
    """The cell tags in a piece of a sheet, and where each cell stands."""

    markup: Markup
    prefix: bytes
    tags: Ints
    rows: Ints
    columns: Ints

    def holding(self, child: bytes) -> tuple[Ints, Ints]:
        """Returns the places of the cells that hold such a tag, and those tags."""
        return owners(self.tags, self.markup.tags(self.prefix + child))

    def places(self, chosen: Ints | Bools) -> tuple[Ints, Ints]:
        return self.rows[chosen], self.columns[chosen]

    def marked(self, *places: Ints) -> Bools:
        mask = np.zeros(len(self.tags), bool)
        mask[np.concatenate(places)] = True
        return mask


class Xlsx:
    """Reads the XML of an xlsx workbook. In a cell, `v` is the value, `is` an inline string and `f` a formula."""

    def __init__(self, parts: Archive) -> None:
        self._parts = parts
        workbook = ElementTree.fromstring(parts.read(parts.main()))
        related = parts.related(parts.main())
        self.sheets = {
            sheet.attrib["name"]: related[value]
            for sheet in workbook.iterfind(".//{*}sheet")
            for key, value in sheet.items()
            if key.endswith("}id") and value
        }
        """The part that holds each sheet."""
        asked = {each.get("fullCalcOnLoad") for each in workbook.iterfind("{*}calcPr")}
        self.awaits_calculation = not asked.isdisjoint(("1", "true"))
        """Whether the program that saved it left its formulas to be calculated on opening."""
        self._may_fake_results = "1" in asked
        self.is_from_1904 = any(each.get("date1904") in ("1", "true") for each in workbook.iterfind("{*}workbookPr"))

    def has_cells(self, sheet: str) -> bool:
        return any(len(cells.holding(child)[0]) for cells in self.cells(sheet) for child in (b"v", b"is", b"f"))

    def survey(self, sheet: str) -> SheetSurvey:
        survey = SheetSurvey(is_from_1904=self.is_from_1904)
        zeros = []
        has_results = False
        for cells in self.cells(sheet):
            markup, rows, columns = cells.markup, cells.rows, cells.columns
            valued, values = cells.holding(b"v")
            inline, _ = cells.holding(b"is")
            formulas, _ = cells.holding(b"f")
            is_filled = cells.marked(valued, inline, formulas)
            survey.add_filled(rows[is_filled], columns[is_filled])

            types = markup.attribute(cells.tags[valued], b"t")
            contents = markup.content(values)
            is_text = markup.spells(types, b"str")
            shared = markup.number(contents[markup.spells(types, b"s") & ~is_text])
            survey.text_bytes += int(self._shared_lengths.take(shared, mode="clip").sum())
            is_error = markup.spells(types, b"e")
            survey.errors.add(*cells.places(valued[is_error]), markup.text(values[is_error]))
            is_negative = markup.spells(contents, b"-")
            survey.negatives.add(*cells.places(valued[is_negative]), markup.text(values[is_negative]))
            if any(self._style_formats):
                styles = markup.number(markup.attribute(cells.tags[valued], b"s"))
                survey.add_styled(*cells.places(valued), styles, self._style_formats)

            if len(formulas):
                is_formula = cells.marked(formulas)
                has_result = cells.marked(valued[is_text | ~markup.spells(contents, b"<")], inline)
                survey.errors.add(*cells.places(is_formula & ~has_result), NOT_CALCULATED)
                is_zero = is_formula & cells.marked(valued[markup.spells(contents, b"0<")])
                zeros.append(cells.places(is_zero))
                has_results |= bool((is_formula & has_result & ~is_zero).any())
        # XlsxWriter stores 0 as every formula's result, and asks the spreadsheet to calculate them all on opening.
        if self._may_fake_results and not has_results:
            for rows, columns in zeros:
                survey.errors.add(rows, columns, NOT_CALCULATED)
        else:
            survey.may_be_stale = self.awaits_calculation and (has_results or any(len(rows) for rows, _ in zeros))
        return survey

    def closed_up(self, sheet: str, rows: Ints, columns: Ints) -> Iterator[bytes]:
        """Yields the sheet's XML with these rows and columns moved next to each other, from A1."""
        for cells in self.cells(sheet):
            places = np.searchsorted(rows, cells.rows).tolist(), np.searchsorted(columns, cells.columns).tolist()
            yield _with_references(cells, map(cell_name, *places))

    def cells(self, sheet: str) -> Iterator[CellTags]:
        """Yields all of the sheet's XML, in pieces of whole rows."""
        last_row = 0
        prefix = self.prefix(self.sheets[sheet])
        with self._parts.open(self.sheets[sheet]) as part:
            for xml in pieces(part, prefix + b"row"):
                markup = Markup(xml)
                row_tags, tags = markup.tags(prefix + b"row"), markup.tags(prefix + b"c")
                rows, columns = markup.reference(markup.attribute(tags, b"r"))
                # A row or cell that does not state its place follows the one before it.
                numbers = _counted_on(np.concatenate([[last_row], markup.number(markup.attribute(row_tags, b"r"))]))
                if not rows.all():
                    row_of = np.searchsorted(row_tags, tags)
                    columns = _counted_on(np.where((np.diff(row_of, prepend=-1) > 0) & (columns == 0), 1, columns))
                    rows = np.where(rows == 0, numbers[row_of], rows)
                last_row = int(numbers[-1])
                yield CellTags(markup, prefix, tags, rows - 1, columns - 1)

    def prefix(self, name: str) -> bytes:
        """Returns the prefix of a part's tags, since some programs write `<x:row>` for `<row>`."""
        with self._parts.open(name) as part:
            root = _ROOT.search(part.read(_ROOT_BYTES))
        return (root and root[1]) or b""

    @functools.cached_property
    def _shared_lengths(self) -> Ints:
        """The bytes of each shared string, with its markup."""
        name = self._parts.beside_main("sharedStrings.xml")
        starts = []
        offset = 0
        tag = self.prefix(name) + b"si"
        with self._parts.open(name) as part:
            for xml in pieces(part, tag):
                markup = Markup(xml)
                starts.append(offset + markup.starts[markup.tags(tag)])
                offset += len(xml)
        return np.diff(np.concatenate([*starts, [offset, offset]]))

    @functools.cached_property
    def _style_formats(self) -> list[str | None]:
        """The number format of each style, if it may change a cell's text. No built-in format does."""
        styles = self._parts.read(self._parts.beside_main("styles.xml")).decode(errors="replace")
        listed = _listed(styles, "numFmts", "numFmt")
        formats = telling_formats({int(each.get("numFmtId", 0)): each.get("formatCode", "") for each in listed})
        cell_styles = _listed(styles, "cellXfs", "xf") if formats else ()
        return [formats.get(int(style.get("numFmtId", 0))) for style in cell_styles]


def _listed(xml: str, parent: str, child: str) -> Iterator[dict[str, str]]:
    """Yields the attributes of each child. A whole tree of a workbook's styles can take hundreds of megabytes."""
    listing = xml[xml.find(parent) : xml.rfind(parent)]
    for tag in re.finditer(rf"<(?:\w+:)?{child}\b([^<]*)", listing):
        yield {name: html.unescape(value) for name, _, value in _ATTRIBUTE.findall(tag[1])}


def _counted_on(numbers: Ints) -> Ints:
    """Each 0 becomes one more than the number before it."""
    places = np.arange(len(numbers))
    stated = np.maximum.accumulate(np.where(numbers > 0, places, 0))
    counted: Ints = numbers[stated] + places - stated
    return counted


def _with_references(cells: CellTags, references: Iterator[str]) -> bytes:
    def placed(tag: re.Match[bytes]) -> bytes:
        return b'<%bc r="%b"%b' % (cells.prefix, next(references).encode(), tag[1] or b"")

    return re.sub(rb"""<%bc(?=[\s/>])(?:([^<>]*?)\sr=["']\w*["'])?""" % cells.prefix, placed, cells.markup.xml)
