"""Numbers as people write them: `1,234.5`, `1 234,5`, `$12`, `(7.50)`, `3%`, `2e-4`."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.values.buffers import (
    Bools,
    Floats,
    Ints,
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


@dataclass(frozen=True)
class Numbers:
    fits: Bools
    is_formatted: Bools
    """Fits only after a separator, a unit or a bracket is taken off."""
    plain: pa.Array
    """The values that fit, with every digit, as programs write them."""
    floats: Floats

    @property
    def has_exponent(self) -> bool:
        return bool(text_buffers(self.plain)[1].max(initial=0) > ord("9"))

    @property
    def scales(self) -> Ints:
        """The number of characters after the point."""
        if not holds(self.plain, "."):
            return np.zeros(len(self.plain), np.int64)
        points = as_numpy(pc.find_substring(self.plain, "."))
        return np.where(points < 0, 0, np.diff(text_buffers(self.plain)[0]) - 1 - points)


def parse_numbers(
    text: pa.Array, *, decimal_comma: bool = False, codes: bool = False, unit: str | None = None
) -> Numbers:
    """`text` is trimmed and has no nulls. Codes such as `007` are no numbers, unless `codes` says so.

    With a `unit`, numbers that carry another do not fit.
    """
    numbers = _all_plain(text) if not decimal_comma else None
    numbers = numbers or _in_any_spelling(text, decimal_comma)
    is_number = np.isfinite(numbers.floats) & (codes or ~looks_like_code(text)[numbers.fits])
    if unit is not None and len(is_number):
        is_number &= _are_in_unit(text, numbers, unit)
    if is_number.all():
        return numbers
    fits = numbers.fits.copy()
    fits[numbers.fits] = is_number
    return Numbers(fits, numbers.is_formatted & fits, where(numbers.plain, is_number), numbers.floats[is_number])


def units_of(text: pa.Array) -> pa.DictionaryArray:
    """The currency or `%` of each number, as it is written. It is empty for a bare number."""
    written = pc.extract_regex(text if is_ascii(text) else _without_width_variants(text), f"(?P<unit>{UNIT}|$)")
    return pc.struct_field(written, 0).dictionary_encode()


def same_unit(written: str) -> str:
    """One spelling for `EUR` and `€`."""
    return _SAME_UNIT.get(written, written)


def _are_in_unit(text: pa.Array, numbers: Numbers, unit: str) -> Bools:
    """For each number that fits. A bare one may be an amount of any currency, but is a percentage only if it is 0."""
    units = units_of(where(text, numbers.fits))
    meanings = np.array([same_unit(written) for written in units.dictionary.to_pylist()], str)
    is_same, is_bare = ((meanings == wanted)[as_numpy(units.indices)] for wanted in (unit, ""))
    in_unit: Bools = is_same | (is_bare & ((unit != "%") | (numbers.floats == 0)))
    return in_unit


def looks_like_code(text: pa.Array) -> Bools:
    """Digits with a leading zero, or with a plus sign and the length of a phone number."""
    offsets, data = text_buffers(text)
    first, second = (data.take(offsets[:-1] + step, mode="clip") if len(data) else offsets[:-1] for step in (0, 1))
    lengths = np.diff(offsets)
    is_code: Bools = ((first == ord("0")) & (lengths > 1) & (second > ord("/"))) | ((first == ord("+")) & (lengths > 8))
    if is_code.any():
        is_code[is_code] = matches(where(text, is_code), r"\+?[\d ]+")
    return is_code


def mark_evidence(values: Counted) -> Counter[str]:
    """Cells that need a decimal `point` or a `comma`, and those that take either: `1,234` and `1.234`."""
    text = values.trimmed
    if not holds(text, ",") and not holds(text, "."):
        return Counter()
    if not holds(text, ",") and (plain := _all_plain(text)):
        scales, size = plain.scales, np.abs(plain.floats)
        by_point, by_comma = scales > 0, (scales == 3) & (size >= 1) & (size < 1000)
        has_comma = np.zeros(len(text), bool)
    else:
        has_comma, has_point = (as_numpy(pc.match_substring(text, mark)) for mark in ",.")
        by_point, by_comma = (_in_any_spelling(text, comma).fits & (has_comma | has_point) for comma in (False, True))
        if (by_comma & has_comma).any():  # those who put these signs first write $1,234 for thousands
            by_comma &= ~(by_point & has_comma & matches(text, r"[-(]?(?:US)?[$£].*"))
    cases = {
        "point": by_point & ~by_comma,
        "comma": by_comma & ~by_point,
        "1,234": by_point & by_comma & has_comma,
        "1.234": by_point & by_comma & ~has_comma,
    }
    return Counter({case: int(values.counts[chosen].sum()) for case, chosen in cases.items()})


def _all_plain(text: pa.Array) -> Numbers | None:
    """The usual case, which needs no regular expression."""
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
        plain = pc.replace_with_mask(plain, pa.array(is_formatted), _stripped(where(text, is_formatted), point[-1]))
    plain = where(plain, fits := is_plain | is_formatted)
    return Numbers(fits, is_formatted, plain, as_numpy(plain.cast(pa.float64())))


def _without_width_variants(text: pa.Array) -> pa.Array:
    """Full-width digits and no-break spaces become plain ones. A footnote's raised digit must not."""
    has_variants = pc.match_substring_regex(text, r"^[\x00-\x7f\xa0\x{2009}\x{202f}\x{ff01}-\x{ff5e}\p{Sc}\pL−–’]*$")
    return pc.if_else(has_variants, pc.utf8_normalize(text, "NFKC"), text)


def _formatted_pattern(decimal_comma: bool) -> str:
    point, group = (",", r"\.") if decimal_comma else (r"\.", ",")
    grouped = "|".join(rf"[1-9]\d{{0,2}}(?:{mark}\d{{3}})+" for mark in (group, " ", "['’]"))
    indian = rf"[1-9]\d?(?:{group}\d\d)+{group}\d{{3}}"
    number = rf"(?:(?:\d+|{grouped}|{indian})(?:{point}\d+)?|{point}\d+)"
    amount = rf"(?:(?:{UNIT}) ?{number}|{number} ?(?:{UNIT})|{number})"
    return rf"(?:\+|{_MINUS})?{amount}|(?:{UNIT}) ?(?:{_MINUS}{number}|\({number}\))|\({amount}\)|{amount}{_MINUS}"


def _stripped(formatted: pa.Array, point: str) -> pa.Array:
    offsets, data = text_buffers(formatted)
    is_point = data == ord(point)
    keep = (data - np.uint8(ord("0")) < 10) | is_point
    digits = kept_bytes(offsets, np.where(is_point, np.uint8(ord(".")), data), keep)
    signs = pc.if_else(pc.match_substring_regex(formatted, rf"{_MINUS}|\("), "-", "")
    return pc.binary_join_element_wise(signs, digits, "")
