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
from assay.profiling.typed import Misfits, Trial, Typed
from assay.values.buffers import Bools, as_numpy, where
from assay.values.counted import Counted
from assay.values.numbers import Numbers, looks_like_code, parse_numbers
from assay.values.types import Typing, ValueType

SPELLING_WITH_COMMA, _SPELLING_WITH_POINT = "1.234,5", "1,234.5"
_FLOAT_DIGITS = 15


@dataclass
class _Tally:
    """What one pass learns besides the numbers themselves. Counts are of cells."""

    invalid: Misfits
    codes: Counter[int] = field(default_factory=Counter)
    """By length."""
    zeros: int = 0
    negatives: int = 0
    exponents: int = 0
    scales: list[int] = field(default_factory=list)
    extremes: list[Decimal] = field(default_factory=list)
    formatted: int = 0
    units: Counter[str] = field(default_factory=Counter)

    def __add__(self, other: "_Tally") -> "_Tally":
        return _Tally(**{name: value + getattr(other, name) for name, value in vars(self).items()})

    @property
    def scale(self) -> int:
        return max(self.scales)

    @property
    def digits(self) -> int:
        return max(max(value.adjusted() + 1, 0) if value else 0 for value in self.extremes) + self.scale


def read_numbers(trial: Trial) -> Typed | None:
    """The type is text, with a note, where the numbers are in several units."""
    mark = settle_mark(trial)
    decimal_comma = mark.is_comma
    tally, distribution = _read(trial, decimal_comma)
    if not distribution.rows or not trial.bears(tally.invalid.rows):
        return None
    if tally.codes and _is_code(tally.codes, trial.survey.lengths - trial.survey.suspects.lengths()):
        return None
    unit, mixture = settle_unit(trial, tally.units)
    if mixture:
        return Typed(Typing("text", trial.placeholders, ambiguity=mixture), notes=[mixture])
    if unit is not None:
        tally, distribution = _read(trial, decimal_comma, unit)

    low, high, origin = min(tally.extremes), max(tally.extremes), Decimal(0)
    if _FLOAT_DIGITS < tally.digits <= 70 and not tally.exponents and high - low < abs(high) / 10**6:
        origin = low  # floats could not tell these values apart, but can their distances from the lowest
        distribution = _read(trial, decimal_comma, unit, origin, pa.decimal256(75, tally.scale))[1]
    mean, stddev = distribution.mean_and_stddev()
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
        mean=None if (rounded := _rounded(mean)) is None else rounded + float(origin),
        stddev=_rounded(stddev),
        quartiles=tuple(float(quartile + Fraction(origin)) for quartile in distribution.quartiles()),
        zeros=tally.zeros,
        negatives=tally.negatives,
        histogram=number_bins(distribution, low, high, origin=origin, is_whole=is_whole),
        notes=[note for note in (mark.note, _units_note(tally, distribution.rows, unit)) if note],
    )


def _read(
    trial: Trial,
    decimal_comma: bool,
    unit: str | None = None,
    origin: Decimal | None = None,
    exact: pa.DataType | None = None,
) -> tuple[_Tally, Distribution]:
    top = trial.top

    def read_batch(values: Counted) -> tuple[_Tally, pa.RecordBatch]:
        numbers = parse_numbers(values.trimmed, decimal_comma=decimal_comma, unit=unit)
        tally, counts = _tally(values, numbers, top), values.counts[numbers.fits]
        if origin is None:
            return tally, sorted_run(numbers.floats, counts)
        distances = pc.subtract(numbers.plain.cast(exact), pa.scalar(origin, exact))
        return tally, sorted_run(as_numpy(distances.cast(pa.string()).cast(pa.float64())), counts)

    return trial.distribution(pa.float64(), read_batch)


def _tally(values: Counted, numbers: Numbers, top: int) -> _Tally:
    tally = _Tally(Misfits.among(values, numbers.fits, top))
    if tally.invalid.rows:
        tally.codes = values.where(looks_like_code(values.trimmed)).lengths()
    if not len(numbers.floats):
        return tally

    counts, floats = values.counts[numbers.fits], numbers.floats
    tally.zeros, tally.negatives = int(counts[floats == 0].sum()), int(counts[floats < 0].sum())
    tally.extremes = [_extreme(numbers, floats == floats.min(), min), _extreme(numbers, floats == floats.max(), max)]
    tally.scales, tally.exponents = [int(numbers.scales.max())], int(numbers.has_exponent)
    tally.formatted, tally.units = int(values.counts[numbers.is_formatted].sum()), count_units(values, numbers)
    return tally


def _extreme(numbers: Numbers, is_tied: Bools, pick: Callable[[Iterable[Decimal]], Decimal]) -> Decimal:
    """Floats find the extreme, and the text keeps its digits."""
    return pick(map(Decimal, sorted(where(numbers.plain, is_tied).to_pylist())))


def _is_code(codes: Counter[int], lengths: Counter[int]) -> bool:
    """Leading zeros make codes where they are common, or pad the values to one width. Else they are slips."""
    is_padded = sum(lengths[length] for length in codes if length > 3) >= 0.95 * lengths.total()
    is_one_width = len(lengths) == 1 and codes.total() > 1
    return 50 * codes.total() >= lengths.total() or is_padded or is_one_width


def _spelling(tally: _Tally, decimal_comma: bool) -> str | None:
    if not tally.formatted and not decimal_comma:
        return None
    units = tally.units.keys() - {""}
    unit = f" {units.pop()}" if len(units) == 1 else ""
    return (SPELLING_WITH_COMMA if decimal_comma else _SPELLING_WITH_POINT) + unit


def _rounded(number: float | None) -> float | None:
    """Without the last digits, which depend on the order of the sums."""
    return float(f"{number:.{_FLOAT_DIGITS}g}") if number is not None and math.isfinite(number) else None


def _sql_type(tally: _Tally, low: Decimal, high: Decimal) -> str:
    digits = max(tally.digits, 1)
    if tally.exponents or (tally.scale > 9 and digits > _FLOAT_DIGITS):
        return "DOUBLE PRECISION"
    for name, bits in ("SMALLINT", 15), ("INTEGER", 31), ("BIGINT", 63):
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
