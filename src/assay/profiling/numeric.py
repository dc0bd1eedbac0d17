"""Reads a column as numbers: settles its decimal mark, and tells numbers from codes."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.profiling.distribution import Distribution, sorted_run
from assay.profiling.histogram import number_bins
from assay.profiling.typed import Trial, Typed
from assay.values.buffers import Bools, as_numpy, text_buffers, where
from assay.values.counted import Counted
from assay.values.numbers import UNIT, Numbers, looks_like_code, mark_evidence, parse_numbers
from assay.values.types import Typing, ValueType

_FLOAT_DIGITS = 15


@dataclass
class _Tally:
    """What one pass learns besides the numbers themselves. Counts are of cells."""

    invalid: int = 0
    invalid_values: list[Counted] = field(default_factory=list)
    codes: int = 0
    lengths: Counter[int] = field(default_factory=Counter)
    code_lengths: set[int] = field(default_factory=set)
    zeros: int = 0
    negatives: int = 0
    whole_digits: int = 0
    scale: int = 0
    has_exponent: bool = False
    extremes: list[Decimal] = field(default_factory=list)
    formatted: int = 0
    units: Counter[str] = field(default_factory=Counter)

    def add(self, other: "_Tally") -> None:
        for name in (
            "invalid",
            "invalid_values",
            "codes",
            "lengths",
            "zeros",
            "negatives",
            "extremes",
            "formatted",
            "units",
        ):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.code_lengths |= other.code_lengths
        self.whole_digits, self.scale = max(self.whole_digits, other.whole_digits), max(self.scale, other.scale)
        self.has_exponent |= other.has_exponent


def read_numbers(trial: Trial) -> Typed | None:
    decimal_comma, ambiguity = _settle_mark(trial)
    tally, distribution = _read(trial, decimal_comma)
    if not distribution.rows or _is_code(tally) or not trial.bears(tally.invalid):
        return None

    low, high, origin = min(tally.extremes), max(tally.extremes), Decimal(0)
    digits = tally.whole_digits + tally.scale
    if _FLOAT_DIGITS < digits <= 70 and not tally.has_exponent and high - low < abs(high) / 10**6:
        origin = low  # floats could not tell these values apart, but can their distances from the lowest
        distribution = _read(trial, decimal_comma, origin, pa.decimal256(75, tally.scale))[1]
    mean, stddev = distribution.mean_and_stddev()
    is_whole = not tally.scale and not tally.has_exponent
    value_type: ValueType = trial.column.stored_type or ("integer" if is_whole else "decimal")
    return Typed(
        Typing(value_type, trial.placeholders, decimal_comma=decimal_comma, ambiguity=ambiguity),
        sql_type=_sql_type(tally, low, high),
        spelling=("1.234,5" if decimal_comma else "1,234.5") if tally.formatted or decimal_comma else None,
        invalid=tally.invalid,
        invalid_values=Counted.joined(tally.invalid_values).commonest(trial.top),
        min=f"{low:f}",
        max=f"{high:f}",
        mean=_rounded(mean + float(origin)),
        stddev=_rounded(stddev),
        quartiles=tuple(float(quartile + Fraction(origin)) for quartile in distribution.quartiles()),
        zeros=tally.zeros,
        negatives=tally.negatives,
        histogram=number_bins(distribution, low, high, origin=origin, is_whole=is_whole),
        notes=[note for note in (ambiguity, _units_note(tally, distribution.rows)) if note],
    )


def _settle_mark(trial: Trial) -> tuple[bool, str | None]:
    """Whether the comma is the decimal mark, and a note if that is a guess."""
    hints = trial.hints
    if trial.column.stored_type or hints.decimal_comma is not None:
        return bool(hints.decimal_comma) and not trial.column.stored_type, None
    evidence: Counter[str] = sum(trial.map(mark_evidence), Counter())
    either_way = evidence["1,234"] + evidence["1.234"]
    # A few slips of the pen must not turn thousands into fractions.
    if evidence["comma"] > evidence["point"] and 30 * evidence["comma"] >= either_way:
        return True, None
    if evidence["point"] or not either_way:
        return False, None
    if (neighbours_use_comma := hints.neighbours_use_comma()) is not None:
        return neighbours_use_comma, None
    if not evidence["1,234"] and not hints.is_continental:
        return False, None
    example = "1,234" if evidence["1,234"] else "1.234"
    decimal_comma = hints.is_continental and example == "1,234"
    reading = "a fraction" if decimal_comma or example == "1.234" else "thousands"
    return decimal_comma, (
        f"Numbers such as {example} are ambiguous, and were read as {reading}. "
        "Pass --decimal-comma or --decimal-point to settle it."
    )


def _read(
    trial: Trial, decimal_comma: bool, origin: Decimal | None = None, exact: pa.DataType | None = None
) -> tuple[_Tally, Distribution]:
    def read_batch(values: Counted) -> tuple[_Tally, pa.RecordBatch]:
        numbers = parse_numbers(values.trimmed, decimal_comma=decimal_comma)
        tally, counts = _tally(values, numbers, trial.top), values.counts[numbers.fits]
        if origin is None:
            return tally, sorted_run(numbers.floats, counts)
        distances = pc.subtract(numbers.plain.cast(exact), pa.scalar(origin, exact))
        return tally, sorted_run(as_numpy(distances.cast(pa.string()).cast(pa.float64())), counts)

    total = _Tally()

    def runs() -> Iterator[pa.RecordBatch]:
        for tally, run in trial.map(read_batch):
            total.add(tally)
            yield run

    return total, Distribution(trial.column.engine, pa.float64(), runs())


def _tally(values: Counted, numbers: Numbers, top: int) -> _Tally:
    tally, misfits = _Tally(), values.where(~numbers.fits)
    if len(misfits):
        tally.invalid, tally.invalid_values = misfits.rows, [misfits.commonest(top)]
    lengths = np.diff(text_buffers(values.trimmed)[0])
    tally.lengths = Counter(dict(enumerate(np.bincount(np.minimum(lengths, 40), values.counts).tolist())))
    if len(misfits) and (is_code := looks_like_code(misfits.trimmed)).any():
        tally.codes = int(misfits.counts[is_code].sum())
        tally.code_lengths = set(lengths[~numbers.fits][is_code].tolist())
    if not len(numbers.floats):
        return tally

    counts, floats = values.counts[numbers.fits], numbers.floats
    tally.zeros, tally.negatives = int(counts[floats == 0].sum()), int(counts[floats < 0].sum())
    tally.extremes = [_extreme(numbers, floats == floats.min(), min), _extreme(numbers, floats == floats.max(), max)]
    tally.whole_digits = max(max(value.adjusted() + 1, 0) if value else 0 for value in tally.extremes)
    tally.scale, tally.has_exponent = int(numbers.scales.max()), numbers.has_exponent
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


def _is_code(tally: _Tally) -> bool:
    """Leading zeros make codes where they are common, or pad the values to one width. Else they are slips."""
    cells = tally.lengths.total()
    as_wide = sum(tally.lengths[length] for length in tally.code_lengths)
    return 50 * tally.codes >= cells or as_wide >= 0.95 * cells


def _rounded(number: float | None) -> float | None:
    """Without the last digits, which depend on the order of the sums."""
    return float(f"{number:.{_FLOAT_DIGITS}g}") if number is not None and math.isfinite(number) else None


def _sql_type(tally: _Tally, low: Decimal, high: Decimal) -> str:
    digits = max(tally.whole_digits + tally.scale, 1)
    if tally.has_exponent or (tally.scale > 9 and digits > _FLOAT_DIGITS):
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
