"""Dates and times in their common spellings.

Values of one shape have their parts in the same places. So a regular expression reads each shape once, and NumPy
reads the digits of all its values together.
"""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.values.buffers import Bools, Ints, as_numpy, holds, is_ascii, text_buffers
from assay.values.calendar_words import FILLERS, HALF_DAYS, MONTHS, WEEKDAYS, ZONES
from assay.values.centuries import full_year
from assay.values.shapes import by_shape, code_points
from assay.values.types import USUAL_LATEST_YEAR

SECOND = 1_000_000
DAY = 86_400 * SECOND
NANOSECOND_REACH = 9_214_560_000 * SECOND
"""Nanoseconds in 64 bits reach this many microseconds to either side of 1970: from 1678 to 2261."""
_LONGEST = 60

# These patterns match shapes, with every letter written `a`.
_CLOCK = r"(?P<hour>99?):(?P<minute>99)(:(?P<second>99)([.,](?P<fraction>9+))?)?( ?(?P<half>a\.?a\.?)(?!a))?"
_ZONE = r"( ?(?P<zone>a{1,4}))?( ?(?P<offset>[-+]99)(:?(?P<offset_minutes>99))?)?"
_NAME, _YEAR = r"(?P<name>a{3,10})\.?", r"(?P<year>9999|99)"
_DATES = (
    r"(?P<year>9999)(?P<mark>[-/.]|\. )(?P<month>99?)(?P=mark)(?P<day>99?)\.?",
    rf"(?P<left>99?)(?P<mark>[-/])(?P<right>99?)(?P=mark){_YEAR}",
    r"(?P<left>99?)(?P<mark>\. ?)(?P<right>99?)(?P=mark)(?P<year>9999)",
    r"(?P<left>99)(?P<mark>\.)(?P<right>99)\.(?P<year>99)",  # not 1.2.10, which is a version
    rf"(?P<day>99?)((?P<filler>aa?)(?= ))?\.?[-/ ]?((?P<filler2>aa) )?{_NAME},?[-/ ]?((?P<filler3>aa) )?{_YEAR}",
    rf"{_NAME}[-/ ] ?(?P<day>99?)(?P<filler>aa)?(, ?|[-/ ]){_YEAR}",
    rf"(?P<year>9999)[-/ ]{_NAME}[-/ ](?P<day>99?)",
    r"(?P<year>9999)(?P<filler>a) ?(?P<month>99?)(?P<filler2>a) ?(?P<day>99?)(?P<filler3>a)",
    r"(?P<year>9999)(?P<month>99)(?P<day>99)",
)
# What may follow a date, under a piece that such a shape must hold. Only the patterns that may match get compiled.
_TIMES = {
    "": "",
    "9:99": rf"((?P<joint>a)|,? +|:| - | (?P<joint2>aa) ){_CLOCK}{_ZONE}",
    "9.99": " " + _CLOCK.replace(":(?P", r"\.(?P") + _ZONE,  # Oracle's 10.30.00
    "a999999": rf"(?P<joint>a)(?P<hour>99)(?P<minute>99)(?P<second>99){_ZONE}",
}
_WEEKDAY = r"((?P<weekday>a{2,10})\.?,? )??"
_UNIX_DATE = rf"{_WEEKDAY}{_NAME} +(?P<day>99?) {_CLOCK}{_ZONE} (?P<year>9999)"
_LABELS = {"year": "YYYY", "month": "MM", "day": "DD", "name": "Mon", "weekday": "Day"}


@dataclass(frozen=True)
class Layout:
    shape: str
    spans: Mapping[str, tuple[int, int]]

    def __hash__(self) -> int:
        return hash(self.shape)

    @property
    def has_date(self) -> bool:
        return "year" in self.spans

    @property
    def has_time(self) -> bool:
        return "hour" in self.spans

    @property
    def has_zone(self) -> bool:
        return "zone" in self.spans or "offset" in self.spans

    @property
    def has_nanos(self) -> bool:
        start, end = self.spans.get("fraction", (0, 0))
        return end - start > 6

    @property
    def has_short_year(self) -> bool:
        return self.has_date and self.spans["year"][1] - self.spans["year"][0] == 2

    @property
    def is_dotted(self) -> bool:
        return "left" in self.spans and self.shape[self.spans["left"][1]] == "."

    def spelling(self, day_first: bool) -> str:
        """The date part, as in `DD/MM/YYYY`."""
        labels = {**_LABELS, "left": "DD" if day_first else "MM", "right": "MM" if day_first else "DD"}
        labels["year"] = "YY" if self.has_short_year else "YYYY"
        text, position = "", None
        for (start, end), name in sorted((span, name) for name, span in self.spans.items() if name in labels):
            text += re.sub("[a9:]", "", self.shape[position or start : start]) + labels[name]
            position = end
        return " ".join(text.split())


@dataclass(frozen=True)
class Moments:
    """One entry for each value given."""

    fits: Bools
    micros: Ints
    """Since 1970, in UTC where the value names a zone; since midnight for a time of day."""
    nanos: Ints
    """The nanoseconds past that microsecond."""
    offsets: Ints
    """The microseconds by which the value's own clock is ahead of UTC."""
    is_two_way: Bools
    """Fits, and would be another date with day and month swapped."""
    fits_swapped_only: Bools
    fits_unswapped_only: Bools
    layouts: dict[Layout, Ints]
    """The positions of the values that fit, by layout."""
    short_years: frozenset[int]
    """The years that are written in two digits, from 0 to 99."""
    leading_numbers: frozenset[int]
    """The first numbers of the dates, such as 24/03/15, whose year might come first."""


def _patterns(shape: str, *, clock_only: bool) -> list[str]:
    if clock_only:
        return [_CLOCK + _ZONE]
    times = [time for piece, time in _TIMES.items() if piece in shape]
    dates = [date for date in _DATES if "aaa" in shape or _NAME not in date]
    if "9:99" in shape:  # a date alone has no colon
        return [*(_WEEKDAY + date + time for time in times[1:] for date in dates), _UNIX_DATE]
    return [_WEEKDAY + date + time for time in times for date in dates]


def compile_patterns() -> None:
    """Ahead of need, for a process that many others are forked from."""
    for pattern in (
        _CLOCK + _ZONE,
        _UNIX_DATE,
        *(_WEEKDAY + date + time for time in _TIMES.values() for date in _DATES),
    ):
        re.compile(pattern)


@functools.lru_cache(4096)
def _layout_of(shape: str, clock_only: bool) -> Layout | None:
    shape = shape.lower().replace("\u202f", " ").replace("\xa0", " ")
    if len(shape) > _LONGEST or shape.count("9") < 3 or (clock_only and ":" not in shape):
        return None
    for pattern in _patterns(shape, clock_only=clock_only):
        if match := re.fullmatch(pattern, shape):
            return Layout(shape, {name: match.span(name) for name, part in match.groupdict().items() if part})
    return None


def parse_moments(
    text: pa.Array, *, day_first: bool = False, clock_only: bool = False, latest_year: int = USUAL_LATEST_YEAR
) -> Moments:
    """`text` is trimmed and has no nulls. `clock_only` reads times of day instead of dates and timestamps."""
    fits, two_way, swapped_only, unswapped_only = np.zeros((4, len(text)), bool)
    micros, nanos, offsets = (np.zeros(len(text), np.int64) for _ in range(3))
    short_years: set[int] = set()
    leading_numbers: set[int] = set()
    layouts: dict[Layout, Ints] = {}
    for shape, positions in by_shape(text):
        if not (layout := _layout_of(shape, clock_only)):
            continue
        parts = _Parts(text if len(positions) == len(text) else text.take(positions), layout)
        moment = parts.time_of_day() if layout.has_time else np.zeros(len(positions), np.int64)
        if layout.has_zone:
            offsets[positions] = offset = parts.offset()
            moment -= offset
        if layout.has_nanos:
            nanos[positions] = parts.fraction(9) % 1000
        is_real = parts.readable
        if "left" in layout.spans:
            year, left, right = parts.year(latest_year), parts.number("left"), parts.number("right")
            day, month = (left, right) if day_first else (right, left)
            (days, is_date), (_, is_swapped_date) = _days(year, month, day), _days(year, day, month)
            two_way[positions] = is_real & is_date & is_swapped_date & (day != month)
            swapped_only[positions] = is_real & is_swapped_date & ~is_date
            unswapped_only[positions] = is_real & is_date & ~is_swapped_date
            moment, is_real = moment + days * DAY, is_real & is_date
        elif layout.has_date:
            month = parts.word("name", MONTHS) if "name" in layout.spans else parts.number("month")
            days, is_date = _days(parts.year(latest_year), month, parts.number("day"))
            moment, is_real = moment + days * DAY, parts.readable & is_date
        else:
            moment %= DAY
        fits[positions], micros[positions] = is_real, moment
        if layout.has_short_year:
            in_either_order = is_real | swapped_only[positions]
            short_years.update(np.unique(parts.number("year")[in_either_order]).tolist())
            if "left" in layout.spans:
                leading_numbers.update(np.unique(parts.number("left")[in_either_order]).tolist())
        if is_real.any():
            layouts[layout] = np.concatenate([layouts.get(layout, positions[:0]), positions[is_real]])
    years, leading = frozenset(short_years), frozenset(leading_numbers)
    return Moments(fits, micros, nanos, offsets, two_way, swapped_only, unswapped_only, layouts, years, leading)


def infinities(text: pa.Array) -> Ints:
    """1 for `infinity`, -1 for `-infinity`, and 0 for any other value."""
    return np.select([as_numpy(pc.equal(text, word)) for word in ("infinity", "-infinity")], [1, -1])


def digits_past(text: pa.Array, places: int) -> pa.Array:
    """The digits of each time's fraction of a second after so many places, without trailing zeros. Else null."""
    if not holds(text, ".") and not holds(text, ","):
        return pa.nulls(len(text), pa.string())
    pattern = rf"\d[:.]\d\d[.,]\d{{{places}}}"
    is_finer = pc.match_substring_regex(text, pattern + "0*[1-9]")  # much quicker than the capture
    return pc.struct_field(pc.extract_regex(pc.if_else(is_finer, text, None), pattern + r"(?P<digits>\d*[1-9])"), 0)


class _Parts:
    """Reads the parts of values that share a layout. `readable` is cleared where a part makes no sense."""

    def __init__(self, text: pa.Array, layout: Layout) -> None:
        self._text, self._spans = text, layout.spans
        characters = text_buffers(text)[1] if is_ascii(text) else code_points(text)
        self._characters = characters.reshape(len(text), -1)
        self.readable = np.ones(len(text), bool)
        self.word("weekday", WEEKDAYS)
        for name in ("filler", "filler2", "filler3", "joint", "joint2"):
            self.word(name, FILLERS)

    def number(self, name: str, *, skip: int = 0, most_digits: int = 4) -> Ints:
        start, end = self._spans.get(name, (0, 0))
        number = np.zeros(len(self._text), np.int64)
        for position in range(start + skip, min(end, start + most_digits)):
            digits = self._characters[:, position] - np.uint8(ord("0"))
            self.readable &= digits < 10
            number *= 10
            number += digits
        return number

    def word(self, name: str, meanings: Mapping[str, int]) -> Ints:
        if name not in self._spans:
            return np.zeros(1, np.int64)
        words = pc.utf8_slice_codeunits(self._text, *self._spans[name]).dictionary_encode()
        found = [meanings.get(word.lower().replace(".", "")) for word in words.dictionary.to_pylist()]
        self.readable &= np.array([meaning is not None for meaning in found])[as_numpy(words.indices)]
        numbers: Ints = np.array([meaning or 0 for meaning in found], np.int64)[as_numpy(words.indices)]
        return numbers

    def year(self, latest_year: int) -> Ints:
        year, (start, end) = self.number("year"), self._spans["year"]
        if end - start == 2:
            year = full_year(year, latest_year)
        elif self._spans.get("month", (0, 0))[0] == end:  # eight digits in a row are more often a number
            self.readable &= (year >= 1900) & (year < 2100)
        return year

    def time_of_day(self) -> Ints:
        hour, minute, second = self.number("hour"), self.number("minute"), self.number("second")
        if "half" in self._spans:
            self.readable &= hour <= 12
            hour = hour % 12 + self.word("half", HALF_DAYS)
        self.readable &= (hour < 24) & (minute < 60) & (second < 60)
        micros: Ints = self.fraction(6) + (3600 * hour + 60 * minute + second) * SECOND
        return micros

    def fraction(self, places: int) -> Ints:
        start, end = self._spans.get("fraction", (0, 0))
        digits: Ints = self.number("fraction", most_digits=places) * 10 ** max(0, places - (end - start))
        return digits

    def offset(self) -> Ints:
        minutes = self.word("zone", ZONES)
        if "offset" in self._spans:
            size = 60 * self.number("offset", skip=1) + self.number("offset_minutes")
            self.readable &= size <= 16 * 60
            minutes = minutes + np.where(self._characters[:, self._spans["offset"][0]] == ord("-"), -size, size)
        micros: Ints = minutes * 60 * SECOND
        return micros


@functools.cache
def _month_starts() -> Ints:
    """Days since 1970 for the first of each month from year 0 to year 10000."""
    return (np.arange(120_001) - 1970 * 12).astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)


def _days(year: Ints, month: Ints, day: Ints) -> tuple[Ints, Bools]:
    months = year * 12 + month - 1
    days = _month_starts().take(months, mode="clip") + day - 1
    is_real = (year > 0) & (month >= 1) & (month <= 12) & (day >= 1)
    return days, is_real & (days < _month_starts().take(months + 1, mode="clip"))


def iso_text(micros: int, value_type: str, *, in_utc: bool, nanos: int = 0) -> str:
    text = str(np.datetime64(micros, "us"))
    text = f"{text}{nanos:03}" if nanos else text.removesuffix(".000000")
    date, time = text.split("T")
    return date if value_type == "date" else (time if value_type == "time" else text) + ("Z" if in_utc else "")
