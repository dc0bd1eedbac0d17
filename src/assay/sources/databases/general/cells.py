"""Turns what a driver gives, Python objects or Arrow arrays of any type, into a column's type or else into text."""

import contextlib
import json
import re
from collections.abc import Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from assay.sources.columns import plain_column
from assay.values.counted import as_text

_UNSUITED = (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError, OverflowError, TypeError)


def in_type(cells: Sequence[Any] | pa.Array, kind: pa.DataType) -> pa.Array:
    """Returns the cells in that type if it holds each of them exactly, and otherwise as text."""
    values = cells if isinstance(cells, pa.Array) else _array_of(cells, kind)
    if values.type == kind:
        return values
    if pa.types.is_string(kind):
        return _text_of(values)
    with contextlib.suppress(*_UNSUITED):
        if pa.types.is_decimal(kind) and not pa.types.is_decimal(values.type):  # Arrow would round a float
            return _text_of(values).cast(kind)
        is_parsed = pa.types.is_timestamp(kind) and pa.types.is_string(values.type)
        return (_parsable(values, kind) if is_parsed else values).cast(kind)
    return _text_of(values)


def _array_of(cells: Sequence[Any], kind: pa.DataType) -> pa.Array:
    """Arrow is left to infer the type, since it would cut a fraction off to fit one that it was given."""
    first = next((cell for cell in cells if cell is not None), "")
    with contextlib.suppress(*_UNSUITED):
        if pa.types.is_decimal(kind) and isinstance(first, Decimal):
            return pa.array(cells, kind)
        if isinstance(first, str) or not (pa.types.is_string(kind) or pa.types.is_decimal(kind)):
            return pa.array(cells)
    return pa.array([None if cell is None else _spelled(cell) for cell in cells], pa.string())


def _text_of(values: pa.Array) -> pa.Array:
    return as_text(plain_column(values))


def _parsable(text: pa.Array, kind: pa.DataType) -> pa.Array:
    """Arrow refuses more digits than a timestamp's unit has, even zeros. A watermark asks for whole seconds."""
    spare_digits = r"()\.\d+(Z?)$" if kind.unit == "s" else r"(\.\d{6})0+(Z?)$"
    return pc.replace_substring_regex(text, spare_digits, r"\1\2")


def _spelled(cell: Any) -> str:
    match cell:
        case str():
            return cell
        case bool() | dict() | list() | tuple():
            return _json(cell)
        case Decimal():
            return format(cell, "f")
        case bytes() | bytearray() | memoryview():
            return cell.hex()
        case timedelta():
            return f"PT{Decimal(cell // timedelta(microseconds=1)).scaleb(-6).normalize():f}S"
    if re.fullmatch(r"<.* at 0x\w+>", text := str(cell)):
        raise ValueError(f"a column holds objects of the type {type(cell).__name__}, which have no text")
    return text


def _json(cell: Any) -> str:
    match cell:
        case dict():
            return "{" + ",".join(f"{_json(_spelled(key))}:{_json(value)}" for key, value in cell.items()) + "}"
        case list() | tuple():
            return f"[{','.join(map(_json, cell))}]"
        case Decimal():
            return _spelled(cell)
    return json.dumps(cell, ensure_ascii=False, default=_spelled)
