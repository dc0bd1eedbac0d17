"""Two columns that say the same thing, or one a part of the other, and disagree."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.quality.findings.comparisons.invariants import MOST_BY_CHANCE, Invariant, RowMarks, SampledNumbers
from assay.quality.findings.comparisons.typed_rows import MOMENTS, NUMBERS, TypedRows, around
from assay.quality.findings.model import Reason
from assay.values.buffers import Bools, Floats, as_numpy, from_numpy, pattern_for

Unit = Literal["year", "month", "day"]

_NEIGHBOURS = 24
"""Each column is compared with this many of the nearest."""
_PROBES = 8
"""A pair of columns is tried on the whole sample only if it fits in half of this many rows."""
_MOST_BROKEN = 0.1
"""Columns that disagree more often say different things."""
_MOST_BROKEN_IN_WORDS = 0.02
"""Names are shortened and spelled in other ways for good reasons, which numbers are not."""
_NEAR_DAYS: dict[Unit, int] = {"year": 45, "month": 3, "day": 1}
"""A season, a week or another time zone ends about this many days from where the calendar's unit does."""
_CALENDAR_DAYS = 3_000_000
"""No date of a four-digit year is further from 1970."""
_DECIMAL = r"-?\d+\.\d+"
_MOST_NUMBERS_IN_TEXT = 3
"""A point has two coordinates, and perhaps a height."""
_SHORTEST_PART = 2
"""A single character is found in most texts."""
_FLAG_AFFIXES = re.compile(r"^(is|has)|(bool|boolean|flag|flg|ind|yn)$")


@dataclass(frozen=True)
class _Restatement(Invariant):
    part: str
    whole: str

    @property
    def columns(self) -> tuple[str, ...]:
        return self.part, self.whole

    @property
    def most_broken(self) -> float:
        return _MOST_BROKEN

    def _reason(self, relation: str) -> Reason:
        message = f"In nearly all other rows, {self.part} {relation} {self.whole}."
        return Reason("contradiction", message, f"restated in {sorted(self.columns)}")


@dataclass(frozen=True)
class DatePart(_Restatement):
    """A year, month or day beside its date."""

    unit: Unit

    def test(self, rows: TypedRows) -> RowMarks:
        stated, days = rows.numbers(self.part), rows.numbers(self.whole)
        is_tested = np.isfinite(stated) & (np.abs(days) < _CALENDAR_DAYS)
        is_broken = is_tested & (stated != _unit_of(days, self.unit))
        is_near = is_broken.copy()
        shifted = days[is_broken] + _NEAR_DAYS[self.unit] * np.array([[-1], [1]])
        is_near[is_broken] = (stated[is_broken] == _unit_of(shifted, self.unit)).any(axis=0)
        return RowMarks(is_tested, is_broken, is_near)

    def reason(self, column: str) -> Reason:
        return self._reason(f"is the {self.unit} of")

    def expected(self, rows: TypedRows, column: str) -> pa.Array:
        if column == self.whole:
            return super().expected(rows, column)
        return from_numpy(_unit_of(rows.numbers(self.whole), self.unit)).cast(pa.string())


def _unit_of(days: Floats, unit: Unit) -> Floats:
    dates = np.floor(np.where(np.abs(days) < _CALENDAR_DAYS, days, 0)).astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    if unit == "day":
        return np.asarray(dates - months + 1, float)
    years, month = np.divmod(months.astype(np.int64), 12)
    return (years + 1970 if unit == "year" else month + 1).astype(float)


@dataclass(frozen=True)
class NumberInText(_Restatement):
    """A latitude beside its point. Either may have more decimals."""

    position: int
    step: float

    def test(self, rows: TypedRows) -> RowMarks:
        pattern = rf"^(?:.*?{_DECIMAL}){{{self.position}}}.*?(?P<number>-?\d+\.(?P<decimals>\d+))"
        found = pc.extract_regex(rows.text(self.whole), pattern)
        within = as_numpy(pc.struct_field(found, "number").cast(pa.float64()).fill_null(np.nan))
        decimals = as_numpy(pc.utf8_length(pc.struct_field(found, "decimals")).fill_null(0))
        error = np.abs(rows.numbers(self.part) - within)
        is_broken = error > np.maximum(10.0**-decimals, self.step)
        return RowMarks(np.isfinite(error), is_broken, np.zeros(len(rows), bool))

    def reason(self, column: str) -> Reason:
        return self._reason("is one of the numbers in")


@dataclass(frozen=True)
class TextPart(_Restatement):
    """A code or name that another column holds too. Capitals, accents and punctuation may differ."""

    @property
    def most_broken(self) -> float:
        return _MOST_BROKEN_IN_WORDS

    def test(self, rows: TypedRows) -> RowMarks:
        part, whole = rows.text(self.part), rows.text(self.whole)
        is_tested = as_numpy(pc.and_(pc.not_equal(part, ""), pc.not_equal(whole, "")))
        is_broken = is_tested & as_numpy(pc.not_equal(part, whole))
        for spelled in (pc.utf8_lower, _letters_and_digits):
            rest = from_numpy(is_broken)
            is_broken[is_broken] = ~_contains(spelled(whole.filter(rest)), spelled(part.filter(rest)))
        return RowMarks(is_tested, is_broken, np.zeros(len(rows), bool))

    def reason(self, column: str) -> Reason:
        return self._reason("is found in")


def _contains(wholes: pa.Array, parts: pa.Array) -> Bools:
    whole, part = (each.to_numpy(zero_copy_only=False).astype(np.dtypes.StringDType()) for each in (wholes, parts))
    return np.strings.find(whole, part) >= 0


def _letters_and_digits(text: pa.Array) -> pa.Array:
    text = pc.utf8_lower(pc.utf8_normalize(text, "NFKD"))
    return pc.replace_substring_regex(text, pattern_for(text, r"[^\pL\pN]"), "")


@dataclass(frozen=True)
class TwinFlag(_Restatement):
    """`active` beside `is_active`. Only the headers can tell that they are twins if one is true in every row."""

    def test(self, rows: TypedRows) -> RowMarks:
        difference = rows.numbers(self.part) - rows.numbers(self.whole)
        return RowMarks(np.isfinite(difference), np.abs(difference) > 0, np.zeros(len(rows), bool))

    def reason(self, column: str) -> Reason:
        return self._reason("says the same as")


def find(sample: TypedRows) -> Iterator[Invariant]:
    yield from _twin_flags(sample)
    for each in (*_date_parts(sample), *_parts_of_text(sample)):
        outcome = each.test(sample)
        if outcome.is_convincing and not _holds_by_chance(each, sample.where(outcome.is_tested, each.columns)):
            yield each


def _holds_by_chance(restatement: _Restatement, rows: TypedRows) -> bool:
    """Tells whether it holds between different rows too. A year may do so, since most tables span only a few."""
    part, whole = (rows.batch[name] for name in restatement.columns)
    mixed = pa.record_batch([pa.concat_arrays([part[1:], part[:1]]), whole], names=restatement.columns)
    is_year = isinstance(restatement, DatePart) and restatement.unit == "year"
    return not is_year and restatement.test(TypedRows(mixed, rows.typings)).holding > 2 * MOST_BY_CHANCE * len(rows)


def _date_parts(sample: TypedRows) -> Iterator[DatePart]:
    """Gives each part the date that it fits best, since the other dates of a row often share its year."""
    names = sample.names("integer", *MOMENTS)
    best: dict[str, tuple[int, DatePart]] = {}
    for position, whole in enumerate(names):
        if sample.typings[whole].type == "integer" or len(sample.batch[whole].unique()) < _PROBES:
            continue
        parts = [name for name in around(names, position, _NEIGHBOURS) if sample.typings[name].type == "integer"]
        for unit in get_args(Unit) if parts else ():
            units = _unit_of(sample.numbers(whole), unit)
            for part in parts:
                fitting = int(np.count_nonzero(sample.numbers(part) == units))
                if fitting > max(best[part][0] if part in best else 0, _PROBES):
                    best[part] = fitting, DatePart(part, whole, unit)
    return (each for _, each in best.values())


def _parts_of_text(sample: TypedRows) -> Iterator[_Restatement]:
    names = sample.names("text", "date", *NUMBERS)
    if not sample.names("text"):
        return
    first = TypedRows(sample.batch[:_PROBES], sample.typings)
    probes = {name: pc.utf8_lower(first.text(name)).to_pylist() for name in names}
    for position, whole in enumerate(names):
        if sample.typings[whole].type != "text":
            continue
        has_numbers = any(re.search(_DECIMAL, text) for text in probes[whole])
        for part in around(names, position, _NEIGHBOURS):
            pairs = list(zip(probes[part], probes[whole], strict=True))
            if has_numbers and sample.typings[part].type == "decimal":
                yield from _numbers_in_text(sample, first, part, whole)
            elif 2 * sum(len(one) >= _SHORTEST_PART and one in other for one, other in pairs) >= _PROBES:
                yield TextPart(part, whole)


def _numbers_in_text(sample: TypedRows, first: TypedRows, part: str, whole: str) -> Iterator[NumberInText]:
    step = SampledNumbers.of(sample.numbers(part)).step
    for position in range(_MOST_NUMBERS_IN_TEXT):
        each = NumberInText(part, whole, position, step)
        if 2 * each.test(first).holding >= _PROBES:
            yield each


def _twin_flags(sample: TypedRows) -> Iterator[TwinFlag]:
    """The flag that varies takes the blame, since the other has nothing to mend."""
    first_named: dict[str, str] = {}
    for name in sample.names("boolean", "integer"):
        stem = _FLAG_AFFIXES.sub("", re.sub(r"[\W_]", "", name.lower()))
        twin = first_named.setdefault(stem, name)
        if not stem or twin == name:
            continue
        values = {each: np.unique(SampledNumbers.of(sample.numbers(each)).numbers).tolist() for each in (twin, name)}
        flag = TwinFlag(*sorted(values, key=lambda each: -len(values[each])))
        if {*values[twin], *values[name]} <= {0, 1} and flag.test(sample).is_convincing:
            yield flag
