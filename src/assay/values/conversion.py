"""The typed view of a column: its cells as the values that its profile read."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.values.buffers import Bools, as_numpy, from_numpy, is_blank, text_buffers, trim, where
from assay.values.counted import as_text
from assay.values.moments import DAY, NANOSECOND_REACH, infinities, parse_moments
from assay.values.numbers import looks_like_code, parse_numbers
from assay.values.types import Typing, parse_booleans, stored_type

_INT64_DIGITS, _MOST_DIGITS = 18, 38
_FIRST_CELLS = 16
_FIRST_DAY = -719_162
"""0001-01-01. Arrow also reads the year 0."""


@dataclass(frozen=True)
class Converted:
    values: pa.Array
    """Null where a cell is missing, a placeholder or unreadable."""
    unreadable: Bools
    """Cells that hold something, which is no value of this type."""


def typed(stored: pa.Array, typing: Typing) -> pa.Array:
    """Every batch of a column gets the same Arrow type. Null where a cell is missing, a placeholder or invalid."""
    return convert(stored, typing).values


def convert(stored: pa.Array, typing: Typing) -> Converted:
    if (kept := _as_stored(stored, typing)) is not None:
        if not pa.types.is_floating(kept.type):
            return Converted(kept, np.zeros(len(kept), bool))
        return Converted(pc.if_else(pc.is_finite(kept), kept, None), as_numpy(pc.is_inf(kept).fill_null(False)))
    text = filled_text(stored)
    if typing.type in ("text", "empty"):
        values = pc.if_else(are_placeholders(text, typing), None, text) if typing.placeholders else text
    elif (values := plain_cast(text, typing)) is None:
        encoded = text.dictionary_encode()
        distinct = _parsed(trim(encoded.dictionary), typing)
        unreadable = pc.and_not(distinct.is_null(), are_placeholders(encoded.dictionary, typing))
        return Converted(distinct.take(encoded.indices), as_numpy(unreadable.take(encoded.indices).fill_null(False)))
    return Converted(values, np.zeros(len(values), bool))


def filled_text(stored: pa.Array) -> pa.Array:
    """Cells as a file would hold them, with null for the missing ones."""
    text = as_text(stored)
    offsets, data = text_buffers(text)
    is_missing = offsets[1:] == offsets[:-1]
    if len(data) and (data.min() <= ord(" ") or data.max() >= 128):
        first, last = (data.take(at, mode="clip") - np.uint8(33) > 94 for at in (offsets[:-1], offsets[1:] - 1))
        if (may_be_blank := first & last & ~is_missing).any():
            is_missing[may_be_blank] = is_blank(where(text, may_be_blank).fill_null(""))
    return pc.if_else(from_numpy(is_missing), None, text) if is_missing.any() else text


def are_placeholders(text: pa.Array, typing: Typing) -> pa.Array:
    return pc.is_in(pc.utf8_trim_whitespace(text), pa.array(list(typing.placeholders), pa.string()))


def arrow_type(typing: Typing) -> pa.DataType:
    """What text becomes. Numbers are exact wherever their digits allow."""
    if typing.type in ("integer", "decimal"):
        if typing.digits is None or typing.digits > _MOST_DIGITS:
            return pa.float64()
        if typing.digits > _INT64_DIGITS:
            return pa.decimal128(_MOST_DIGITS, typing.scale)
        return pa.decimal64(_INT64_DIGITS, typing.scale) if typing.scale else pa.int64()
    kinds = {
        "boolean": pa.bool_(),
        "date": pa.date32(),
        "time": pa.time64("us"),
        "timestamp": pa.timestamp("us", "UTC" if typing.in_utc else None),
    }
    if typing.nanoseconds == "kept":
        return pa.timestamp("ns")  # DuckDB would cut those of a timestamp with a zone
    return kinds.get(typing.type, pa.string())


def plain_cast(text: pa.Array, typing: Typing) -> pa.Array | None:
    """The usual case: every cell that is not null is a bare number or in ISO 8601. Else None."""
    cells = text.drop_null() if text.null_count else text
    offsets, data = text_buffers(cells)
    is_number = typing.type in ("integer", "decimal")
    kind = arrow_type(typing)
    if pa.types.is_decimal(kind) and np.diff(offsets).max(initial=0) > kind.precision - kind.scale:
        return None  # Arrow lets too many digits wrap around
    if is_number:  # It would also read `0x1F`, `1e3` and `inf`
        is_bare = data.min(initial=ord("0")) >= ord("-") and data.max(initial=0) <= ord("9")
        is_plain = is_bare and not typing.decimal_comma and typing.unit != "%"
        is_plain = is_plain and (typing.lenient or not looks_like_code(cells).any())
    else:  # and `2024-01-31T10`
        is_plain = typing.type == "date" or (typing.type == "timestamp" and (np.diff(offsets) >= 16).all())
    if not is_plain:
        return None
    try:
        cells[:_FIRST_CELLS].cast(kind)  # Arrow is slow to fail: it writes a message for every cell
        values = text.cast(kind)
    except pa.ArrowInvalid:
        return None
    if is_number:
        return None if pa.types.is_floating(values.type) and pc.any(pc.is_inf(values)).as_py() else values
    return None if (pc.min(values).value or 0) < _FIRST_DAY * (1 if typing.type == "date" else DAY) else values


def _as_stored(stored: pa.Array, typing: Typing) -> pa.Array | None:
    """A column that its source has typed keeps its values, in a type that is wide enough to calculate with."""
    kind = stored.type
    if stored_type(kind) != typing.type:
        return None
    if pa.types.is_integer(kind):
        return stored.cast(pa.decimal128(_MOST_DIGITS) if kind == pa.uint64() else pa.int64())
    if pa.types.is_float32(kind):
        return as_text(stored).cast(pa.float64())  # 0.1 stays 0.1
    if pa.types.is_timestamp(kind) and typing.nanoseconds == "kept":
        return stored.cast(pa.timestamp("ns"))
    if pa.types.is_timestamp(kind):
        return stored.cast(pa.timestamp("us" if kind.unit == "ns" else kind.unit, kind.tz and "UTC"), safe=False)
    if pa.types.is_time(kind):
        return stored.cast(pa.time64("us"), safe=False)
    return None if pa.types.is_decimal256(kind) or (pa.types.is_decimal(kind) and kind.scale < 0) else stored


def _parsed(trimmed: pa.Array, typing: Typing) -> pa.Array:
    kind = arrow_type(typing)
    if not len(trimmed):
        return pa.nulls(0, kind)
    if typing.type == "boolean":
        is_true, is_false = parse_booleans(trimmed)
        if typing.lenient:
            is_true, is_false = is_true | as_numpy(pc.equal(trimmed, "1")), is_false | as_numpy(pc.equal(trimmed, "0"))
        return from_numpy(is_true, is_true | is_false)
    if typing.type in ("integer", "decimal"):
        return _numbers(trimmed, typing, kind)
    return _moments(trimmed, typing, kind)


def _moments(trimmed: pa.Array, typing: Typing, kind: pa.DataType) -> pa.Array:
    is_time = typing.type == "time"
    moments = parse_moments(trimmed, day_first=typing.day_first, clock_only=is_time, latest_year=typing.latest_year)
    ticks, fits = moments.micros, moments.fits
    if typing.type == "date":
        ticks = ((ticks + moments.offsets) // DAY).astype(np.int32)
    elif typing.local:
        ticks = ticks + moments.offsets
    if typing.nanoseconds == "kept":
        ticks, fits = ticks * 1000 + moments.nanos, fits & (np.abs(ticks) < NANOSECOND_REACH)
    if typing.has_infinity:
        signs = infinities(trimmed).astype(ticks.dtype)
        ticks, fits = np.where(signs, signs * np.iinfo(ticks.dtype).max, ticks), fits | (signs != 0)  # as in DuckDB
    return from_numpy(ticks, fits).view(kind)


def _numbers(trimmed: pa.Array, typing: Typing, kind: pa.DataType) -> pa.Array:
    numbers = parse_numbers(trimmed, decimal_comma=typing.decimal_comma, codes=typing.lenient, unit=typing.unit)
    fits = numbers.fits.copy()
    if pa.types.is_floating(kind):
        values = from_numpy(numbers.floats)
    else:
        # A typing that was made for other cells may lack the digits for these. They are never rounded.
        exact = kind if pa.types.is_decimal(kind) else pa.decimal128(_INT64_DIGITS)
        whole, fraction = exact.precision - exact.scale, exact.scale
        pattern = rf"^[-+]?0*\d{{0,{whole}}}(\.\d{{0,{fraction}}}0*)?$"
        fits[numbers.fits] = has_room = as_numpy(pc.match_substring_regex(numbers.plain, pattern))
        plain = where(numbers.plain, has_room)
        if numbers.scales.max(initial=0) > fraction:
            plain = pc.replace_substring_regex(plain, r"(\.\d+?)0+$", r"\1")
        values = plain.cast(pa.decimal256(76, fraction + 1)).cast(exact).cast(kind)
    return values.take(from_numpy(fits.cumsum() - 1, fits))
