"""Values that do not fit the column's type, or its class."""

from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from assay.quality.findings.column import CODE_LISTS, Column
from assay.quality.findings.model import Reason, Suspects, suspect
from assay.values.buffers import Bools, matches, where
from assay.values.classes import DataClass
from assay.values.counted import Counted
from assay.values.moments import infinities, parse_moments
from assay.values.numbers import parse_numbers
from assay.values.types import parse_booleans

_MOST_VERIFIED = 20_000
"""Check digits and numbering plans are tested one value at a time, so only in columns with this many or fewer."""
_MOST_INVALID = 0.5
"""A column has the type of most of its cells."""
_FEWEST_CELLS = 20
_FEWEST_DIFFERENT = 5
_FIXED_SHARE = 0.95
_MOST_UNLISTED = 0.05
"""If more of the cells with well-formed codes are not on a list, it follows another list."""
_NOUNS = {"integer": "a number", "decimal": "a number", "boolean": "a yes or a no", "date": "a real date"}
_NOUNS |= {"timestamp": "a real date and time", "time": "a real time of day"}


def of_type(column: Column) -> Iterator[Suspects]:
    value_type = column.type if column.profile.invalid else _leaning(column)
    if not value_type:
        return
    fits = _test_of(column, value_type)
    if value_type == "integer":
        fits = _or_padded(fits, column.sample)
    if column.type == "text":
        invalid = column.total(lambda values: values.where(~fits(values.trimmed)).rows)
        if invalid >= _MOST_INVALID * column.filled:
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


def _or_padded(fits: Callable[[pa.Array], Bools], sample: pa.Array) -> Callable[[pa.Array], Bools]:
    """Where nearly all numbers have one width, zeros that fill a number up to it are right."""
    widths = Counter(map(len, where(sample, matches(sample, r"\d+")).to_pylist()))
    for width, cells in widths.most_common(1):
        if cells >= _FIXED_SHARE * len(sample):
            pattern = rf"\d{{{width}}}"
            return lambda text: fits(text) | matches(text, pattern)
    return fits


def _leaning(column: Column) -> str | None:
    """Returns the type of most cells, in a column that the profile calls text because too many are wrong."""
    if column.type != "text" or column.filled < _FEWEST_CELLS:
        return None
    sample = column.sample

    def are_most(pattern: str, share: float = 1) -> bool:
        return int(matches(sample, pattern).sum()) > share * _MOST_INVALID * len(sample)

    if not are_most(r".*\d.*"):
        return None
    # Leading zeros and several points, as in 01.2 and 1.2.3, are marks of codes.
    are_codes = are_most(r"0\d+(\.\d+)?|\d+(\.\d+){2,}", share=0.05)
    if not are_codes and are_most(r"-?\d+\.\d+", share=0.5):
        value_type = "decimal"
    elif not are_codes and are_most(r"-?\d+") and _are_numbers_among_words(sample):
        value_type = "integer"
    else:
        value_type = "time" if are_most(r"\d\d?:\d\d.*") else "date"
    fitting = np.count_nonzero(_test_of(column, value_type)(sample))
    return value_type if fitting > _MOST_INVALID * len(sample) else None


def _are_numbers_among_words(sample: pa.Array) -> bool:
    """Numbers beside many such as `12a` and `B-12` are codes, and a few beside words are answers to a question."""
    is_number = matches(sample, r"-?\d+")
    codes = where(sample, ~is_number & matches(sample, r".*\d.*"))
    are_codes = 2 * len(codes) > np.count_nonzero(~is_number) and len(codes.unique()) >= _FEWEST_DIFFERENT
    return not are_codes and len(where(sample, is_number).unique()) >= _FEWEST_DIFFERENT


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
    if data_class and data_class.closed and not _follows_another_list(column, data_class):
        is_verified = not is_left_unverified(column)
        reason = Reason("wrong_class", f"Not a valid {data_class.label}.")
        yield Suspects(reason, lambda values: _outside(data_class, _unusual(values, column.filled), is_verified))


def _unusual(values: Counted, cells: int) -> Counted:
    """Leaves out a value that fills most of its column, as `RoW` for the rest of the world may among countries."""
    return values.where(values.counts <= _MOST_INVALID * cells)


def is_left_unverified(column: Column) -> bool:
    data_class = column.data_class
    return bool(data_class and data_class.closed and data_class.verify and column.profile.distinct > _MOST_VERIFIED)


def _follows_another_list(column: Column, data_class: DataClass) -> bool:
    """Italy's provinces and the codes of football teams overlap those of countries. A cell may also list several."""
    if data_class.name not in CODE_LISTS or column.values is None:
        return False
    values = column.values.where(matches(column.values.trimmed, r"\pL{2,3}([,;|/] ?\pL{2,3})*"))
    unlisted = values.where(~data_class.fits(values.trimmed))
    return len(unlisted) > 1 and unlisted.rows > _MOST_UNLISTED * values.rows


def _outside(data_class: DataClass, values: Counted, is_verified: bool) -> pa.RecordBatch:
    fits = data_class.fits(values.trimmed) if is_verified else matches(values.trimmed, data_class.shape)
    return suspect(where(values.text, ~fits))
