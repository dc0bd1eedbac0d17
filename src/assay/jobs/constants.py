"""Reads the constants that a filter compares cells with, such as the bounds of `in-range`."""

from collections.abc import Sequence
from typing import Literal

import pyarrow as pa

from assay.documents import MistakeError
from assay.values.conversion import convert
from assay.values.moments import parse_moments
from assay.values.types import Typing

Compared = Literal["number", "date", "boolean"]
TYPINGS: dict[Compared, Typing] = {
    "number": Typing("decimal", lenient=True),
    "date": Typing("timestamp", has_infinity=True),
    "boolean": Typing("boolean", lenient=True),
}
_SPELLINGS = {"number": "a number such as -12.5", "date": "a date such as 2024-01-31", "boolean": "true or false"}
_FLOAT_DIGITS = 15
"""A float holds this many digits exactly. Longer constants are compared as decimals."""
_FEWEST_PLACES = 9
_MOST_PLACES = 30


def constants(texts: Sequence[str], kind: Compared, option: str) -> tuple[pa.Array, Typing]:
    """Returns the constants as typed values, and the typing that reads cells so that they compare exactly."""
    cells = pa.array([text.strip() for text in texts], pa.string())
    typing = TYPINGS[kind]
    if kind == "number" and max(sum(map(str.isdigit, text)) for text in texts) > _FLOAT_DIGITS:
        places = max(_FEWEST_PLACES, *(len(text.partition(".")[2]) for text in texts))
        typing = Typing("decimal", lenient=True, digits=38, scale=min(places, _MOST_PLACES))
    values = convert(cells, typing).values
    moments = parse_moments(cells)
    is_ambiguous = "," in "".join(texts) if kind == "number" else moments.is_two_way.any() or moments.short_years
    if values.null_count or is_ambiguous or moments.nanos.any():
        raise MistakeError(f"{option!r} takes {_SPELLINGS[kind]}.", option)
    return values, typing
