"""Reads a column as numbers: finds their statistics, and tells numbers from codes."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction

import pyarrow as pa
import pyarrow.compute as pc

from assay.profiling.distribution import Distribution, sorted_run
from assay.profiling.histogram import number_bins
from assay.profiling.number_notation import count_units, settle_mark, settle_unit
from assay.profiling.typed import Additive, Misfits, Trial, Typed
from assay.values.buffers import Bools, as_numpy, where
from assay.values.counted import Counted
from assay.values.numbers import Numbers, looks_like_code, parse_numbers
from assay.values.types import Typing, ValueType

SPELLING_WITH_COMMA = "1.234,5"
_SPELLING_WITH_POINT = "1,234.5"
_FLOAT_DIGITS = 15
_MOST_EXACT_DIGITS = 70
"""Numbers of up to this many digits can be subtracted in Arrow's widest decimals."""
_NARROW_RANGE = 10**6
"""Long numbers that differ by less than one part in this many lose too much of their spread as floats."""
_MOST_DECIMAL_PLACES = 9
"""Long numbers with more places than this were most likely written from floats."""
_INTEGER_BITS = {"SMALLINT": 15, "INTEGER": 31, "BIGINT": 63}
_CELLS_PER_STRAY_CODE = 50
"""Leading zeros in at least one of this many cells are no mistakes."""
_SHORTEST_PADDED_CODE = 4
_PADDED_SHARE = 0.95


@dataclass
class _Tally(Additive):
    """What one pass learns besides the numbers themselves. Counts are of cells."""

    invalid: Misfits
    codes: Counter[int] = field(default_factory=Counter)
    """The cells such as `007` that look like codes, counted by their length."""
    zeros: int = 0
    negatives: int = 0
    exponents: int = 0
    scales: list[int] = field(default_factory=list)
    extremes: list[Decimal] = field(default_factory=list)
    formatted: int = 0
    units: Counter[str] = field(default_factory=Counter)

    @property
    def scale(self) -> int:
        return max(self.scales)

    @property
    def digits(self) -> int:
        before_the_point = [value.adjusted() + 1 for value in self.extremes if value]
        return max([0, *before_the_point]) + self.scale


def read_numbers(trial: Trial) -> Typed | None:
    """Returns None if the column is not one of numbers. If they are in several units, its type is text."""
    mark = settle_mark(trial)
    decimal_comma = mark.is_comma
    tally, distribution = _read(trial, decimal_comma)
    if not distribution.rows or not trial.bears(tally.invalid.rows):
        return None
    if tally.codes and _is_code(tally.codes, trial.survey.lengths - trial.survey.suspects.lengths()):
        return None
    unit, mixture = settle_unit(trial, tally.units)
    if mixture:
        return Typed(Typing("text", trial.placeholders, ambiguity=mixture), ambiguities=[mixture])
    if unit is not None:
        tally, distribution = _read(trial, decimal_comma, unit)

    low, high = min(tally.extremes), max(tally.extremes)
    origin = Decimal(0)
    is_too_long = _FLOAT_DIGITS < tally.digits <= _MOST_EXACT_DIGITS and not tally.exponents
    if is_too_long and high - low < abs(high) / _NARROW_RANGE:
        # Floats cannot tell these values apart, but they can tell their distances from the lowest.
        origin = low
        _, distribution = _read(trial, decimal_comma, unit, pa.scalar(origin, pa.decimal256(75, tally.scale)))
    mean, stddev = map(_rounded, distribution.mean_and_stddev())
    is_whole = not tally.scale and not tally.exponents
    value_type: ValueType = trial.column.stored_type or ("integer" if is_whole else "decimal")
    digits = None if tally.exponents else tally.digits
    typing = Typing(
        value_type,
        trial.placeholders,
        decimal_comma,
        unit=unit,
        ambiguity=mark.ambiguity,
        has_doubtful_misfits=mark.has_doubtful_misfits,
        digits=digits,
        scale=tally.scale,
    )
    return Typed(
        typing,
        sql_type=_sql_type(tally, low, high),
        spelling=_spelling(tally, decimal_comma),
        invalid=tally.invalid,
        min=f"{low:f}",
        max=f"{high:f}",
        mean=None if mean is None else mean + float(origin),
        stddev=stddev,
        quartiles=tuple(float(quartile + Fraction(origin)) for quartile in distribution.quartiles()),
        zeros=tally.zeros,
        negatives=tally.negatives,
        histogram=number_bins(distribution, low, high, origin=origin, is_whole=is_whole),
        ambiguities=[mark.note] if mark.note else [],
        notes=[note] if (note := _units_note(tally, distribution.rows, unit)) else [],
    )


def _read(
    trial: Trial, decimal_comma: bool, unit: str | None = None, origin: pa.Scalar | None = None
) -> tuple[_Tally, Distribution]:
    """Makes one pass over the column. With an `origin`, the distribution holds the exact distances from it."""
    top = trial.top

    def read_batch(values: Counted) -> tuple[_Tally, pa.RecordBatch]:
        numbers = parse_numbers(values.trimmed, decimal_comma=decimal_comma, unit=unit)
        keys = numbers.floats
        if origin is not None:
            distances = pc.subtract(numbers.plain.cast(origin.type), origin)
            keys = as_numpy(distances.cast(pa.string()).cast(pa.float64()))
        return _tally(values, numbers, top), sorted_run(keys, values.counts[numbers.fits])

    return trial.distribution(pa.float64(), read_batch)


def _tally(values: Counted, numbers: Numbers, top: int) -> _Tally:
    tally = _Tally(Misfits.among(values, numbers.fits, top))
    if tally.invalid.rows:
        tally.codes = values.where(looks_like_code(values.trimmed)).lengths()
    if not len(numbers.floats):
        return tally

    counts = values.counts[numbers.fits]
    floats = numbers.floats
    tally.zeros = int(counts[floats == 0].sum())
    tally.negatives = int(counts[floats < 0].sum())
    tally.extremes = [_extreme(numbers, floats == floats.min(), min), _extreme(numbers, floats == floats.max(), max)]
    tally.scales = [int(numbers.scales.max())]
    tally.exponents = int(numbers.has_exponent)
    tally.formatted = int(values.counts[numbers.is_formatted].sum())
    tally.units = count_units(values, numbers)
    return tally


def _extreme(numbers: Numbers, is_tied: Bools, pick: Callable[[Iterable[Decimal]], Decimal]) -> Decimal:
    """Picks among the numbers that tie as floats by their text, which keeps all their digits."""
    return pick(map(Decimal, sorted(where(numbers.plain, is_tied).to_pylist())))


def _is_code(codes: Counter[int], lengths: Counter[int]) -> bool:
    """Leading zeros make a column one of codes if they are common, or pad the values to one width.

    Both arguments count cells by length: those that look like codes, and all.
    """
    as_long = sum(lengths[length] for length in codes if length >= _SHORTEST_PADDED_CODE)
    is_padded = as_long >= _PADDED_SHARE * lengths.total()
    is_one_width = len(lengths) == 1 and codes.total() > 1
    return _CELLS_PER_STRAY_CODE * codes.total() >= lengths.total() or is_padded or is_one_width


def _spelling(tally: _Tally, decimal_comma: bool) -> str | None:
    if not tally.formatted and not decimal_comma:
        return None
    units = tally.units.keys() - {""}
    unit = f" {units.pop()}" if len(units) == 1 else ""
    return (SPELLING_WITH_COMMA if decimal_comma else _SPELLING_WITH_POINT) + unit


def _rounded(number: float | None) -> float | None:
    """Drops the last digits, which depend on the order in which the numbers were added up."""
    return float(f"{number:.{_FLOAT_DIGITS}g}") if number is not None and math.isfinite(number) else None


def _sql_type(tally: _Tally, low: Decimal, high: Decimal) -> str:
    digits = max(tally.digits, 1)
    if tally.exponents or (tally.scale > _MOST_DECIMAL_PLACES and digits > _FLOAT_DIGITS):
        return "DOUBLE PRECISION"
    for name, bits in _INTEGER_BITS.items():
        if not tally.scale and -(2**bits) <= low and high < 2**bits:
            return name
    return f"DECIMAL({digits},{tally.scale})"


def _units_note(tally: _Tally, cells: int, usual: str | None) -> str | None:
    if usual is not None:
        return "A few numbers differ from the others in their unit. They count as invalid."
    units = sorted(tally.units.keys() - {""})
    if not units or not tally.units[""]:
        return None
    return f"Only {tally.units.total() - tally.units['']:,} of {cells:,} numbers carry the unit {' or '.join(units)}."
