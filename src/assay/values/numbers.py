"""Numbers as people write them: `1,234.5`, `1 234,5`, `$12`, `(7.50)`, `3%`, `2e-4`."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.values.buffers import (
    Bools,
    Floats,
    Ints,
    are_digits,
    as_numpy,
    holds,
    is_ascii,
    kept_bytes,
    matches,
    text_buffers,
    where,
)
from assay.values.counted import Counted

UNIT = r"%|(?:US|[ACRS]|NZ|HK)?\$|\p{Sc}|USD|EUR|GBP|CHF|JPY|CAD|AUD|CNY|INR|SEK|NOK|DKK|PLN|CZK|BRL|kr|zł|Kč"
_SAME_UNIT = {"US$": "$", "USD": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹", "C$": "CAD"}
_SAME_UNIT |= {"A$": "AUD", "R$": "BRL", "zł": "PLN", "Kč": "CZK"}
_MINUS = "[-−–]"
_SHORTEST_PHONE_NUMBER = 9
"""A plus sign and digits of at least this length are taken for a phone number, and not for a positive number."""


class Numbers(NamedTuple):
    """The numbers among some values. The marks cover all values; `plain` and `floats` hold only those that fit."""

    fits: Bools
    is_formatted: Bools
    """Marks the values that fit only once a separator, a unit or a bracket is taken off."""
    plain: pa.Array
    """The values that fit, with every digit, as programs write them."""
    floats: Floats

    @property
    def has_exponent(self) -> bool:
        return bool(text_buffers(self.plain)[1].max(initial=0) > ord("9"))

    @property
    def scales(self) -> Ints:
        """The number of characters after the point, for each value that fits."""
        if not holds(self.plain, "."):
            return np.zeros(len(self.plain), np.int64)
        points = as_numpy(pc.find_substring(self.plain, "."))
        return np.where(points < 0, 0, np.diff(text_buffers(self.plain)[0]) - 1 - points)


def parse_numbers(
    text: pa.Array, *, decimal_comma: bool = False, codes: bool = False, unit: str | None = None
) -> Numbers:
    """Reads numbers in any spelling. `text` must be trimmed and have no nulls.

    Codes such as `007` fit only with `codes`. With a `unit`, numbers that carry another unit do not fit.
    """
    all_plain = None if decimal_comma else _all_plain(text)
    numbers = all_plain or _in_any_spelling(text, decimal_comma)
    is_number = np.isfinite(numbers.floats)
    if not codes:
        is_number &= ~looks_like_code(text)[numbers.fits]
    if unit is not None and len(is_number):
        is_number &= _are_in_unit(text, numbers, unit)
    if is_number.all():
        return numbers
    fits = numbers.fits.copy()
    fits[numbers.fits] = is_number
    return Numbers(fits, numbers.is_formatted & fits, where(numbers.plain, is_number), numbers.floats[is_number])


def units_of(text: pa.Array) -> pa.DictionaryArray:
    """Returns the currency or `%` of each number as it is written, or an empty text for a bare number."""
    written = pc.extract_regex(text if is_ascii(text) else _without_width_variants(text), f"(?P<unit>{UNIT}|$)")
    return pc.struct_field(written, 0).dictionary_encode()


def same_unit(written: str) -> str:
    """Returns one spelling for all that mean the same unit, such as `€` for `EUR`."""
    return _SAME_UNIT.get(written, written)


def _are_in_unit(text: pa.Array, numbers: Numbers, unit: str) -> Bools:
    """Marks the numbers in this unit. A bare number may be in any currency, but is a percentage only if 0."""
    units = units_of(where(text, numbers.fits))
    meanings = np.array([same_unit(written) for written in units.dictionary.to_pylist()], str)
    is_same, is_bare = ((meanings == wanted)[as_numpy(units.indices)] for wanted in (unit, ""))
    in_unit: Bools = is_same | (is_bare & ((unit != "%") | (numbers.floats == 0)))
    return in_unit


def looks_like_code(text: pa.Array) -> Bools:
    """Marks digits with a leading zero, and digits with a plus sign that are as long as a phone number."""
    offsets, data = text_buffers(text)
    if not len(data):
        return np.zeros(len(text), bool)
    first = data.take(offsets[:-1], mode="clip")
    second = data.take(offsets[:-1] + 1, mode="clip")
    lengths = np.diff(offsets)
    is_code: Bools = (first == ord("0")) & (lengths > 1) & (second >= ord("0"))
    is_code |= (first == ord("+")) & (lengths >= _SHORTEST_PHONE_NUMBER)
    if is_code.any():
        is_code[is_code] = matches(where(text, is_code), r"\+?[\d ]+")
    return is_code


class MarkEvidence(NamedTuple):
    """Cells counted by the decimal mark that they can be read with."""

    need_point: int = 0
    need_comma: int = 0
    either_way_with_comma: int = 0
    """Cells such as `1,234`."""
    either_way_with_point: int = 0
    """Cells such as `1.234`."""

    @classmethod
    def joined(cls, parts: Iterable["MarkEvidence"]) -> "MarkEvidence":
        return cls(*(sum(counts) for counts in zip(*parts, strict=True)))

    @property
    def either_way(self) -> int:
        return self.either_way_with_comma + self.either_way_with_point

    @property
    def favours_comma(self) -> bool:
        return self.need_comma > self.need_point

    @property
    def example(self) -> str:
        """The commoner kind of cell that can be read with either mark."""
        return "1,234" if self.either_way_with_comma >= self.either_way_with_point else "1.234"


def mark_evidence(values: Counted) -> MarkEvidence:
    text = values.trimmed
    any_comma = holds(text, ",")
    if not any_comma and not holds(text, "."):
        return MarkEvidence()
    if not any_comma and (plain := _all_plain(text)):
        scales = plain.scales
        size = np.abs(plain.floats)
        by_point = scales > 0
        by_comma = (scales == 3) & (size >= 1) & (size < 1000)  # the point may be one between thousands
        has_comma = np.zeros(len(text), bool)
    else:
        has_comma = as_numpy(pc.match_substring(text, ","))
        has_mark = has_comma | as_numpy(pc.match_substring(text, "."))
        by_point = has_mark & _in_any_spelling(text, decimal_comma=False).fits
        by_comma = has_mark & _in_any_spelling(text, decimal_comma=True).fits
        if (by_comma & has_comma).any():  # people who put $ or £ first write $1,234 for thousands
            by_comma &= ~(by_point & has_comma & matches(text, r"[-(]?(?:US)?[$£].*"))

    def cells(chosen: Bools) -> int:
        return int(values.counts[chosen].sum())

    return MarkEvidence(
        need_point=cells(by_point & ~by_comma),
        need_comma=cells(by_comma & ~by_point),
        either_way_with_comma=cells(by_point & by_comma & has_comma),
        either_way_with_point=cells(by_point & by_comma & ~has_comma),
    )


def _all_plain(text: pa.Array) -> Numbers | None:
    """Reads values that are all written as programs write numbers, without a regular expression. Else None."""
    try:
        floats = as_numpy(text.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None
    letters = text_buffers(text)[1].max(initial=0) > ord("9")
    if letters and not (np.isfinite(floats).all() and floats.all()):  # inf, or an exponent that no float can hold
        return None
    return Numbers(np.ones(len(text), bool), np.zeros(len(text), bool), text, floats)


def _in_any_spelling(text: pa.Array, decimal_comma: bool) -> Numbers:
    if not is_ascii(text):
        text = _without_width_variants(text)
    point = "," if decimal_comma else r"\."
    is_plain = matches(text, rf"[-+]?(\d+({point}\d*)?|{point}\d+)([eE][-+]?0*\d{{1,3}})?")
    plain = pc.replace_substring(text, ",", ".") if decimal_comma else text
    is_formatted = ~is_plain
    if is_formatted.any():
        is_formatted[is_formatted] = matches(where(text, is_formatted), _formatted_pattern(decimal_comma))
    if is_formatted.any():
        plain = pc.replace_with_mask(plain, pa.array(is_formatted), _stripped(where(text, is_formatted), decimal_comma))
    fits = is_plain | is_formatted
    plain = where(plain, fits)
    return Numbers(fits, is_formatted, plain, as_numpy(plain.cast(pa.float64())))


def _without_width_variants(text: pa.Array) -> pa.Array:
    """Makes full-width digits and no-break spaces plain, but leaves a footnote's raised digit alone."""
    has_variants = pc.match_substring_regex(text, r"^[\x00-\x7f\xa0\x{2009}\x{202f}\x{ff01}-\x{ff5e}\p{Sc}\pL−–’]*$")
    return pc.if_else(has_variants, pc.utf8_normalize(text, "NFKC"), text)


def _formatted_pattern(decimal_comma: bool) -> str:
    point, group = (",", r"\.") if decimal_comma else (r"\.", ",")
    grouped = "|".join(rf"[1-9]\d{{0,2}}(?:{mark}\d{{3}})+" for mark in (group, " ", "['’]"))
    indian = rf"[1-9]\d?(?:{group}\d\d)+{group}\d{{3}}"
    number = rf"(?:(?:\d+|{grouped}|{indian})(?:{point}\d+)?|{point}\d+)"
    amount = rf"(?:(?:{UNIT}) ?{number}|{number} ?(?:{UNIT})|{number})"
    return rf"(?:\+|{_MINUS})?{amount}|(?:{UNIT}) ?(?:{_MINUS}{number}|\({number}\))|\({amount}\)|{amount}{_MINUS}"


def _stripped(formatted: pa.Array, decimal_comma: bool) -> pa.Array:
    """Keeps only the sign, the digits and the decimal mark: `($1,234.50)` becomes `-1234.50`."""
    offsets, data = text_buffers(formatted)
    is_point = data == ord("," if decimal_comma else ".")
    keep = are_digits(data) | is_point
    digits = kept_bytes(offsets, np.where(is_point, np.uint8(ord(".")), data), keep)
    signs = pc.if_else(pc.match_substring_regex(formatted, rf"{_MINUS}|\("), "-", "")
    return pc.binary_join_element_wise(signs, digits, "")
