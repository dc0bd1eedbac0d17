"""Values that do not fit the column's type, or its class."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from assay.quality.findings.column import Column
from assay.quality.findings.model import Reason, Suspects, suspect
from assay.values.buffers import Bools, matches, where
from assay.values.classes import DataClass
from assay.values.counted import Counted
from assay.values.moments import infinities, parse_moments
from assay.values.numbers import parse_numbers
from assay.values.types import parse_booleans

_MOST_VERIFIED = 20_000
"""Check digits and numbering plans are tested one value at a time, so only in columns with this many or fewer."""
_MOST_INVALID = 0.35
_NOUNS = {"integer": "a number", "decimal": "a number", "boolean": "a yes or a no", "date": "a real date"}
_NOUNS |= {"timestamp": "a real date and time", "time": "a real time of day"}


def of_type(column: Column) -> Iterator[Suspects]:
    value_type = column.type if column.profile.invalid else _leaning(column)
    if not value_type:
        return
    fits = _test_of(column, value_type)
    if column.type == "text":
        invalid = column.total(lambda values: values.where(~fits(values.trimmed)).rows)
        if invalid > _MOST_INVALID * column.filled:
            return

    def padded(values: Counted) -> pa.RecordBatch:
        return suspect(where(values.text, matches(values.trimmed, r"0\d+") & ~fits(values.trimmed)))

    if value_type == "integer":
        yield Suspects(
            Reason("rare_format", "The number starts with a zero, unlike the rest of the column.", "leading_zero"),
            padded,
        )
    reason = Reason("wrong_type", f"Not {_NOUNS[value_type]}, unlike the rest of the column.")
    yield Suspects(reason, lambda values: suspect(where(values.text, ~fits(values.trimmed))))


def _leaning(column: Column) -> str | None:
    """The type of a column that the profile calls text because too many of its cells are wrong."""
    if column.type != "text" or column.is_prose or column.filled < 50:
        return None
    sample, most = column.sample, (1 - _MOST_INVALID) * len(column.sample)
    if np.count_nonzero(matches(sample, r".*\d.*")) < most:
        return None
    # Whole numbers beside other text are as likely codes: 12, 12a, B-12.
    if np.count_nonzero(matches(sample, r"-?\d+\.\d+")) >= most / 2 and not matches(sample, r"\d+(\.\d+){2,}").any():
        value_type = "decimal"
    elif np.count_nonzero(matches(sample, r"\d\d?:\d\d.*")) >= most:
        value_type = "time"
    else:
        value_type = "date"
    return value_type if np.count_nonzero(_test_of(column, value_type)(sample)) >= most else None


def _test_of(column: Column, value_type: str) -> Callable[[pa.Array], Bools]:
    typing = column.typing

    def is_moment(text: pa.Array) -> Bools:
        moments = parse_moments(text, day_first=typing.day_first, clock_only=value_type == "time")
        fits = moments.fits | (infinities(text) != 0) if typing.has_infinity else moments.fits
        return fits | moments.fits_swapped_only if column.type == "text" or typing.has_doubtful_misfits else fits

    def is_number(text: pa.Array) -> Bools:
        fits = parse_numbers(text, decimal_comma=typing.decimal_comma).fits
        if typing.has_doubtful_misfits:
            return fits | parse_numbers(text, decimal_comma=not typing.decimal_comma).fits
        return fits

    if value_type == "boolean":
        return lambda text: np.logical_or(*parse_booleans(text))
    return is_number if value_type in ("integer", "decimal") else is_moment


def of_class(column: Column) -> Iterator[Suspects]:
    data_class = column.data_class
    if data_class and data_class.closed:
        is_verified = column.profile.distinct <= _MOST_VERIFIED
        reason = Reason("wrong_class", f"Not a valid {data_class.label}.")
        yield Suspects(reason, lambda values: _outside(data_class, values, is_verified))


def _outside(data_class: DataClass, values: Counted, is_verified: bool) -> pa.RecordBatch:
    fits = data_class.fits(values.trimmed) if is_verified else matches(values.trimmed, data_class.shape)
    return suspect(where(values.text, ~fits))
