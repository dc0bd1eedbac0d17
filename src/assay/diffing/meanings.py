"""Spells each value in one way, so that two cells are equal by value just where these spellings are the same."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.values.buffers import Bools, are_digits, as_numpy, from_numpy, matches, text_buffers, trim, where
from assay.values.counted import as_text
from assay.values.moments import infinities, parse_moments
from assay.values.numbers import Numbers, parse_numbers, same_unit, units_of
from assay.values.types import Kind, Typing, parse_booleans

_NUMBER_PARTS = r"^(?:(?P<sign>-)|\+?)(?P<whole>\d*)\.?(?P<fraction>\d*)(?:[eE]\+?(?P<power>-?\d{1,9}))?$"
_NOT_FINITE = {"nan": "nan", "inf": "inf", "infinity": "inf", "+inf": "inf", "-inf": "-inf", "-infinity": "-inf"}
_SHEET_DIGITS, _FLOAT_DIGITS = 15, 17
_MOST_ZEROS = 400
"""A finite float has fewer zeros than this before its point."""


Precision = Literal["exact", "float", "sheet"]


@dataclass(frozen=True)
class Spelling:
    """Writes one side's cells as text, without what only its way of storing them adds."""

    has_null: bool
    """Whether both sides tell null from empty text."""
    is_padded: bool
    """The other side is a `char(n)`, which an export fills up with spaces."""
    is_hex: bool
    """The other side holds bytes, which an export writes as hexadecimal digits."""
    is_bytes: bool
    """It holds bytes, and the other side declares something else, which is not the same as their digits."""

    def __call__(self, cells: pa.Array) -> pa.Array:
        text = as_text(cells)
        if self.is_padded:
            text = pc.ascii_rtrim(text, " ")
        if self.is_hex:
            text = pc.replace_substring_regex(pc.ascii_lower(text), r"^[\\0]x", "")
        if self.is_bytes:
            text = pc.binary_join_element_wise("X'", text, "'", "")
        if self.has_null or pc.min(pc.binary_length(text)).as_py():
            return text
        return pc.if_else(pc.equal(text, ""), None, text)


@dataclass(frozen=True)
class Meaning:
    """How to read the text of one side's column.

    A number is spelt as `1500` or `15e-1`, a date or a time as its microseconds with any nanoseconds after a `+`, and
    a boolean as `1` or `0`.
    """

    kind: Kind
    typing: Typing
    is_declared: bool = False
    """Whether either source declares this kind. Then `$3` equals the number 3, and `yes` the boolean true."""
    precision: Precision = "exact"
    """The other side's precision, to which this side's long fractions are rounded before they are compared."""

    def values(self, text: pa.Array) -> pa.Array:
        """Gives null for a cell that is no value of this kind, which one with stray spaces or leading zeros is not."""
        if self.kind == "text" or text.null_count == len(text):
            return pa.nulls(len(text), pa.string())
        if self.kind == "number" and _are_plain_integers(text):
            return text
        encoded = text.dictionary_encode()
        distinct = encoded.dictionary
        trimmed = trim(distinct)
        read = {"number": self._numbers, "boolean": self._booleans}.get(self.kind, self._moments)
        return pc.if_else(pc.equal(trimmed, distinct), read(trimmed), None).take(encoded.indices)

    def comparable(self, text: pa.Array) -> pa.Array:
        """Gives the values, and for any other cell its text after a mark that no value has."""
        if self.kind == "text":
            return text
        values = self.values(text)
        if values.null_count == text.null_count:
            return values
        return pc.coalesce(values, pc.binary_join_element_wise("'", text, ""))

    def _numbers(self, text: pa.Array) -> pa.Array:
        numbers = parse_numbers(text, decimal_comma=self.typing.decimal_comma)
        values = pc.if_else(from_numpy(matches(numbers.plain, r"[-+]?0\d.*")), None, _shortest(self._rounded(numbers)))
        if numbers.is_formatted.any():
            units = units_of(where(text, numbers.fits))
            meant = map(same_unit, units.dictionary.to_pylist())
            kept = pa.array(["" if self.is_declared and unit != "%" else unit for unit in meant], pa.string())
            values = pc.binary_join_element_wise(values, kept.take(units.indices), "")
        words = pc.index_in(pc.ascii_lower(text), pa.array(list(_NOT_FINITE)))
        return pc.coalesce(_spread(values, numbers.fits), pa.array(list(_NOT_FINITE.values())).take(words))

    def _rounded(self, numbers: Numbers) -> pa.Array:
        """A file may print a float with 17 digits where fewer would do, and a sheet has only 15."""
        plain = numbers.plain
        if self.precision == "exact":
            return plain
        digits = pc.replace_substring_regex(plain, r"^[-+0.]*|\.|[eE].*", "")
        lengths = as_numpy(pc.binary_length(digits))
        is_printed = as_numpy(pc.match_substring(plain, ".")) & (lengths > _SHEET_DIGITS) & (lengths <= _FLOAT_DIGITS)
        is_printed &= np.abs(numbers.floats) < 10**_SHEET_DIGITS
        floats = numbers.floats[is_printed]
        if self.precision == "float":
            return pc.replace_with_mask(plain, from_numpy(is_printed), as_text(from_numpy(floats)))
        from assay.sources.workbook.cells import number_texts

        return pc.replace_with_mask(plain, from_numpy(is_printed), number_texts(floats))

    def _booleans(self, text: pa.Array) -> pa.Array:
        is_true, is_false = parse_booleans(text)
        fits = (is_true | is_false) & (self.is_declared | matches(text, "(?i)t|f|true|false"))
        words = from_numpy(is_true.astype(np.int8), fits).cast(pa.string())
        return pc.if_else(from_numpy(matches(text, r"[01](\.0+)?")), pc.utf8_slice_codeunits(text, 0, 1), words)

    def _moments(self, text: pa.Array) -> pa.Array:
        typing = self.typing
        found = parse_moments(
            text, day_first=typing.day_first, clock_only=self.kind == "time", latest_year=typing.latest_year
        )
        is_too_fine = matches(text, r".*[.,]\d{9}0*[1-9].*")
        values = from_numpy(found.micros, found.fits & ~is_too_fine).cast(pa.string())
        if found.nanos.any():
            nanos = from_numpy(found.nanos, found.nanos != 0).cast(pa.string())
            values = pc.coalesce(pc.binary_join_element_wise(values, nanos, "+"), values)
        signs = infinities(pc.ascii_lower(text))
        return pc.if_else(from_numpy(signs != 0), pc.if_else(from_numpy(signs > 0), "inf", "-inf"), values)


def _are_plain_integers(text: pa.Array) -> bool:
    offsets, data = text_buffers(text.drop_null() if text.null_count else text)
    lengths = np.diff(offsets)
    if not lengths.all() or not are_digits(data).all():
        return False
    return not ((data[offsets[:-1]] == ord("0")) & (lengths > 1)).any()


def _shortest(plain: pa.Array) -> pa.Array:
    """Keeps every digit that counts, however many there are. A whole number gets no exponent."""
    sign, whole, fraction, power = pc.extract_regex(plain, _NUMBER_PARTS).flatten()
    digits = pc.ascii_ltrim(pc.binary_join_element_wise(whole, fraction, ""), "0")
    counting = pc.ascii_rtrim(digits, "0")
    lengths = [as_numpy(pc.binary_length(part).fill_null(0)) for part in (digits, counting, fraction)]
    written = as_numpy(pc.if_else(pc.equal(power, ""), "0", power).cast(pa.int64()).fill_null(0))
    powers = written + lengths[0] - lengths[1] - lengths[2]
    zeros = pc.binary_repeat("0", from_numpy(powers.clip(0, _MOST_ZEROS)))
    exponent = pc.binary_join_element_wise("e", from_numpy(powers).cast(pa.string()), "")
    number = pc.binary_join_element_wise(sign, counting, pc.if_else(from_numpy(powers < 0), exponent, zeros), "")
    return pc.if_else(pc.equal(counting, ""), "0", number)


def _spread(values: pa.Array, fits: Bools) -> pa.Array:
    """Puts nulls between the values, where `fits` is false."""
    return values.take(from_numpy(fits.cumsum() - 1, valid=fits))
