"""The typed view of a column: its cells as the values that its profile read."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.values.buffers import (
    Bools,
    Floats,
    as_numpy,
    ends_may_be_space,
    from_numpy,
    is_blank,
    text_buffers,
    trim,
    where,
)
from assay.values.counted import as_text
from assay.values.moments import DAY, NANOSECOND_REACH, infinities, parse_moments
from assay.values.numbers import looks_like_code, parse_numbers
from assay.values.types import Typing, parse_booleans, stored_type

_INT64_DIGITS = 18
_MOST_DIGITS = 38
"""This is the widest decimal that DuckDB has."""
_FIRST_CELLS = 16
_SHORTEST_TIMESTAMP = len("2024-01-31T10:30")
_FIRST_DAY = -719_162
"""This is 0001-01-01, in days since 1970. Arrow also reads the year 0, which is no valid year here."""


class Converted(NamedTuple):
    values: pa.Array
    """Null where a cell is missing, a placeholder or unreadable."""
    unreadable: Bools
    """Marks the cells that hold something which is not a value of this type."""


def typed(stored: pa.Array, typing: Typing) -> pa.Array:
    """Converts cells to the same Arrow type in every batch. A missing, placeholder or invalid cell becomes null."""
    return convert(stored, typing).values


def as_numbers(cells: pa.Array, typing: Typing) -> Floats:
    """Gives numbers, booleans or dates as floats, with NaN for null. Dates are days since 1970."""
    values, per_unit = typed(cells, typing), 1
    if pa.types.is_date32(values.type):
        values = values.cast(pa.int32())
    elif pa.types.is_temporal(values.type):
        values, per_unit = values.cast(pa.timestamp("us"), safe=False).cast(pa.int64()), DAY
    numbers: Floats = as_numpy(values.cast(pa.float64(), safe=False).fill_null(np.nan)) / per_unit
    return numbers


def convert(stored: pa.Array, typing: Typing) -> Converted:
    """Works as `typed` does, and also says which cells could not be read."""
    if (kept := _as_stored(stored, typing)) is not None:
        if not pa.types.is_floating(kept.type):
            return _all_readable(kept)
        return Converted(pc.if_else(pc.is_finite(kept), kept, None), as_numpy(pc.is_inf(kept).fill_null(False)))
    text = filled_text(stored)
    if typing.type in ("text", "empty"):
        return _all_readable(pc.if_else(are_placeholders(text, typing), None, text) if typing.placeholders else text)
    if (values := plain_cast(text, typing)) is not None:
        return _all_readable(values)
    encoded = text.dictionary_encode()
    distinct = _parsed(trim(encoded.dictionary), typing)
    unreadable = pc.and_not(distinct.is_null(), are_placeholders(encoded.dictionary, typing))
    return Converted(distinct.take(encoded.indices), as_numpy(unreadable.take(encoded.indices).fill_null(False)))


def _all_readable(values: pa.Array) -> Converted:
    return Converted(values, np.zeros(len(values), bool))


def filled_text(stored: pa.Array) -> pa.Array:
    """Returns the cells as the text that a file would hold, with null for the empty and blank ones."""
    text = as_text(stored)
    offsets, data = text_buffers(text)
    is_missing = offsets[1:] == offsets[:-1]
    if len(data) and (data.min() <= ord(" ") or data.max() >= 128):
        at_start, at_end = ends_may_be_space(offsets, data)
        may_be_blank = at_start & at_end & ~is_missing
        if may_be_blank.any():
            is_missing[may_be_blank] = is_blank(where(text, may_be_blank).fill_null(""))
    return pc.if_else(from_numpy(is_missing), None, text) if is_missing.any() else text


def are_placeholders(text: pa.Array, typing: Typing) -> pa.Array:
    return pc.is_in(pc.utf8_trim_whitespace(text), pa.array(list(typing.placeholders), pa.string()))


def arrow_type(typing: Typing) -> pa.DataType:
    """Returns the Arrow type that text of this typing is converted to. Numbers are exact where they can be."""
    if typing.type in ("integer", "decimal"):
        if typing.digits is None or typing.digits > _MOST_DIGITS:
            return pa.float64()
        if typing.digits > _INT64_DIGITS:
            return pa.decimal128(_MOST_DIGITS, typing.scale)
        return pa.decimal64(_INT64_DIGITS, typing.scale) if typing.scale else pa.int64()
    if typing.nanoseconds == "kept":
        return pa.timestamp("ns")  # without a zone, or DuckDB would cut the nanoseconds off
    kinds = {
        "boolean": pa.bool_(),
        "date": pa.date32(),
        "time": pa.time64("us"),
        "timestamp": pa.timestamp("us", "UTC" if typing.in_utc else None),
    }
    return kinds.get(typing.type, pa.string())


def plain_cast(text: pa.Array, typing: Typing) -> pa.Array | None:
    """Converts by Arrow's own cast if every cell is null, a bare number or in ISO 8601. Otherwise it returns None."""
    cells = text.drop_null() if text.null_count else text
    kind = arrow_type(typing)
    is_number = typing.type in ("integer", "decimal")
    is_safe = _can_cast_numbers(cells, typing, kind) if is_number else _can_cast_moments(cells, typing)
    if not is_safe:
        return None
    try:
        cells[:_FIRST_CELLS].cast(kind)  # Arrow is slow to fail: it writes a message for every cell
        values = text.cast(kind)
    except pa.ArrowInvalid:
        return None
    if is_number:
        has_overflowed = pa.types.is_floating(values.type) and pc.any(pc.is_inf(values)).as_py()
        return None if has_overflowed else values
    earliest = _FIRST_DAY if typing.type == "date" else _FIRST_DAY * DAY
    return None if (pc.min(values).value or 0) < earliest else values


def _can_cast_numbers(cells: pa.Array, typing: Typing, kind: pa.DataType) -> bool:
    """Rules out the cells that Arrow would read and Assay would not, such as `0x1F`, `1e3`, `inf` and `007`."""
    offsets, data = text_buffers(cells)
    if typing.decimal_comma or typing.unit == "%":
        return False
    if pa.types.is_decimal(kind) and np.diff(offsets).max(initial=0) > kind.precision - kind.scale:
        return False  # Arrow lets too many digits wrap around
    is_bare = bool(data.min(initial=ord("0")) >= ord("-") and data.max(initial=0) <= ord("9"))
    return is_bare and (typing.lenient or not looks_like_code(cells).any())


def _can_cast_moments(cells: pa.Array, typing: Typing) -> bool:
    """Rules out times of day, and timestamps as short as `2024-01-31T10`, which only Arrow would read."""
    if typing.type == "timestamp":
        offsets, _ = text_buffers(cells)
        return bool((np.diff(offsets) >= _SHORTEST_TIMESTAMP).all())
    return typing.type == "date"


def _as_stored(stored: pa.Array, typing: Typing) -> pa.Array | None:
    """Returns a column that its source has typed, in a type wide enough to calculate with, or else None."""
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
            is_true |= as_numpy(pc.equal(trimmed, "1"))
            is_false |= as_numpy(pc.equal(trimmed, "0"))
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
        fits = fits & (np.abs(ticks) < NANOSECOND_REACH)
        ticks = ticks * 1000 + moments.nanos
    if typing.has_infinity:
        signs = infinities(trimmed).astype(ticks.dtype)
        ticks = np.where(signs, signs * np.iinfo(ticks.dtype).max, ticks)  # this is how DuckDB holds infinity
        fits = fits | (signs != 0)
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
        has_room = as_numpy(pc.match_substring_regex(numbers.plain, pattern))
        fits[numbers.fits] = has_room
        plain = where(numbers.plain, has_room)
        if numbers.scales.max(initial=0) > fraction:
            plain = pc.replace_substring_regex(plain, r"(\.\d+?)0+$", r"\1")
        values = plain.cast(pa.decimal256(76, fraction + 1)).cast(exact).cast(kind)
    return values.take(from_numpy(fits.cumsum() - 1, valid=fits))  # puts nulls between the values that fit
