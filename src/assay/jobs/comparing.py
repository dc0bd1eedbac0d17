"""Cells and the values that a job compares them with, as one ordered type."""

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


def constants(texts: Sequence[str], kind: Compared, option: str) -> tuple[pa.Array, Typing]:
    """The values, and the typing by which cells compare with them exactly."""
    cells, typing = pa.array([text.strip() for text in texts], pa.string()), TYPINGS[kind]
    if kind == "number" and max(sum(map(str.isdigit, text)) for text in texts) > _FLOAT_DIGITS:
        scale = max(9, *(len(text.partition(".")[2]) for text in texts))
        typing = Typing("decimal", lenient=True, digits=38, scale=min(scale, 30))
    values = convert(cells, typing).values
    moments = parse_moments(cells)
    is_doubtful = "," in "".join(texts) if kind == "number" else moments.is_two_way.any() or moments.short_years
    if values.null_count or is_doubtful or moments.nanos.any():
        raise MistakeError(f"{option!r} takes {_SPELLINGS[kind]}.", option)
    return values, typing
