"""Reads a column as numbers: settles its decimal mark, and tells numbers from codes."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.profiling.distribution import Distribution, sorted_run
from assay.profiling.histogram import number_bins
from assay.profiling.typed import Misfits, Trial, Typed
from assay.values.buffers import Bools, as_numpy, where
from assay.values.counted import Counted
from assay.values.numbers import UNIT, Numbers, looks_like_code, mark_evidence, parse_numbers
from assay.values.types import Typing, ValueType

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
    decimal_comma, ambiguity = settle_mark(trial)
    tally, distribution = _read(trial, decimal_comma)
    if not distribution.rows or not trial.bears(tally.invalid.rows):
        return None
    if tally.codes and _is_code(tally.codes, trial.survey.lengths - trial.survey.suspects.lengths()):
        return None

    low, high, origin = min(tally.extremes), max(tally.extremes), Decimal(0)
    if _FLOAT_DIGITS < tally.digits <= 70 and not tally.exponents and high - low < abs(high) / 10**6:
        origin = low  # floats could not tell these values apart, but can their distances from the lowest
        distribution = _read(trial, decimal_comma, origin, pa.decimal256(75, tally.scale))[1]
    mean, stddev = distribution.mean_and_stddev()
    is_whole = not tally.scale and not tally.exponents
    value_type: ValueType = trial.column.stored_type or ("integer" if is_whole else "decimal")
    digits = None if tally.exponents else tally.digits
    return Typed(
        Typing(value_type, trial.placeholders, decimal_comma, ambiguity=ambiguity, digits=digits, scale=tally.scale),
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
        notes=[note for note in (ambiguity, _units_note(tally, distribution.rows)) if note],
    )


def settle_mark(trial: Trial) -> tuple[bool, str | None]:
    """Whether the comma is the decimal mark, and a note if that is a guess."""
    hints = trial.hints
    if trial.column.stored_type or hints.decimal_comma is not None:
        return bool(hints.decimal_comma) and not trial.column.stored_type, None
    sampled = mark_evidence(trial.survey.sample)
    if sampled["point"] and not sampled["comma"]:
        return False, None
    evidence: Counter[str] = sum(trial.map(mark_evidence), Counter())
    either_way = evidence["1,234"] + evidence["1.234"]
    # A few slips of the pen must not turn thousands into fractions.
    if evidence["comma"] > evidence["point"] and 30 * evidence["comma"] >= either_way:
        if evidence["1.234"] and hints.reading.format in ("json", "jsonl", "xlsx"):  # their own numbers have points
            return False, _ambiguity("1.234", "a fraction")
        return True, None
    if evidence["point"] or not either_way:
        return False, None
    if (neighbours_use_comma := hints.neighbours_use_comma()) is not None:
        return neighbours_use_comma, None
    may_be_thousands = hints.is_continental or (evidence["bare"] and hints.reading.delimiter in ("\t", "|"))
    if not evidence["1,234"] and not may_be_thousands:
        return False, None
    example = "1,234" if evidence["1,234"] else "1.234"
    # A program that writes 472 for 472.000 also drops the last zero of one fraction in ten, and none lacks it.
    if evidence["bare"] and 2 * either_way > evidence["bare"] and trial.survey.distinct - evidence["bare"] >= 40:
        return example == "1.234", None
    decimal_comma = hints.is_continental and example == "1,234"
    reading = "a fraction" if decimal_comma or example == "1.234" else "thousands"
    return decimal_comma, _ambiguity(example, reading)


def _ambiguity(example: str, reading: str) -> str:
    return (
        f"Numbers such as {example} are ambiguous, and were read as {reading}. "
        "Pass --decimal-comma or --decimal-point to settle it."
    )


def _read(
    trial: Trial, decimal_comma: bool, origin: Decimal | None = None, exact: pa.DataType | None = None
) -> tuple[_Tally, Distribution]:
    top = trial.top

    def read_batch(values: Counted) -> tuple[_Tally, pa.RecordBatch]:
        numbers = parse_numbers(values.trimmed, decimal_comma=decimal_comma)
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
    if numbers.is_formatted.any():
        formatted = values.where(numbers.is_formatted)
        tally.formatted = formatted.rows
        units = pc.struct_field(pc.extract_regex(formatted.trimmed, f"(?P<unit>{UNIT}|$)"), 0).dictionary_encode()
        cells = np.bincount(as_numpy(units.indices), formatted.counts).astype(int).tolist()
        tally.units = Counter({unit: n for unit, n in zip(units.dictionary.to_pylist(), cells, strict=True) if unit})
    return tally


def _extreme(numbers: Numbers, is_tied: Bools, pick: Callable[[Iterable[Decimal]], Decimal]) -> Decimal:
    """Floats find the extreme, and the text keeps its digits."""
    return pick(map(Decimal, sorted(where(numbers.plain, is_tied).to_pylist())))


def _is_code(codes: Counter[int], lengths: Counter[int]) -> bool:
    """Leading zeros make codes where they are common, or pad the values to one width. Else they are slips."""
    return (
        50 * codes.total() >= lengths.total()
        or sum(lengths[length] for length in codes if length > 3) >= 0.95 * lengths.total()
    )


def _spelling(tally: _Tally, decimal_comma: bool) -> str | None:
    if not tally.formatted and not decimal_comma:
        return None
    unit = f" {next(iter(tally.units))}" if len(tally.units) == 1 else ""
    return ("1.234,5" if decimal_comma else "1,234.5") + unit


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


def _units_note(tally: _Tally, cells: int) -> str | None:
    if not tally.units:
        return None
    if len(tally.units) > 1:
        return f"The numbers carry different units ({', '.join(sorted(tally.units))}). Statistics ignore them."
    ((unit, with_unit),) = tally.units.items()
    return None if with_unit == cells else f"Only {with_unit:,} of {cells:,} numbers carry the unit {unit}."
