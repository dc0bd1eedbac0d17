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
_FEWEST_DIGITS = 3
_MICROSECOND_DIGITS = 6
_NANOSECOND_DIGITS = 9
_LARGEST_OFFSET_MINUTES = 16 * 60

# These patterns match shapes, in which every digit is `9` and every letter `a`. The groups `left` and `right` are a day
# and a month in either order. `filler` and `joint` are words without a meaning, such as `of` and the `T` of ISO 8601.
_CLOCK = r"(?P<hour>99?):(?P<minute>99)(:(?P<second>99)([.,](?P<fraction>9+))?)?( ?(?P<half>a\.?a\.?)(?!a))?"
_ZONE = r"( ?(?P<zone>a{1,4}))?( ?(?P<offset>[-+]99)(:?(?P<offset_minutes>99))?)?"
_NAME = r"(?P<name>a{3,10})\.?"
_YEAR = r"(?P<year>9999|99)"
_DATES = (
    r"(?P<year>9999)(?P<mark>[-/.]|\. )(?P<month>99?)(?P=mark)(?P<day>99?)\.?",  # 2024-01-31
    rf"(?P<left>99?)(?P<mark>[-/])(?P<right>99?)(?P=mark){_YEAR}",  # 31/1/24
    r"(?P<left>99?)(?P<mark>\. ?)(?P<right>99?)(?P=mark)(?P<year>9999)",  # 31.1.2024
    r"(?P<left>99)(?P<mark>\.)(?P<right>99)\.(?P<year>99)",  # 31.01.24, but not 1.2.10, which is a version
    # 31st of January, 2024
    rf"(?P<day>99?)((?P<filler>aa?)(?= ))?\.?[-/ ]?((?P<filler2>aa) )?{_NAME},?[-/ ]?((?P<filler3>aa) )?{_YEAR}",
    rf"{_NAME}[-/ ] ?(?P<day>99?)(?P<filler>aa)?(, ?|[-/ ]){_YEAR}",  # Jan 31, 2024
    rf"(?P<year>9999)[-/ ]{_NAME}[-/ ](?P<day>99?)",  # 2024-Jan-31
    r"(?P<year>9999)(?P<filler>a) ?(?P<month>99?)(?P<filler2>a) ?(?P<day>99?)(?P<filler3>a)",  # 2024年1月31日
    r"(?P<year>9999)(?P<month>99)(?P<day>99)",  # 20240131
)
# These may follow a date. Each is tried only on shapes that hold its key, so that few patterns have to be compiled.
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
class MomentLayout:
    """Where the parts of a date or time are in all values of one shape. `spans` has them by their group's name."""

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
        return self.width("fraction") > _MICROSECOND_DIGITS

    @property
    def has_short_year(self) -> bool:
        return self.width("year") == 2

    @property
    def has_open_order(self) -> bool:
        """Whether day and month are both numbers, and the spelling does not say which comes first."""
        return "left" in self.spans

    @property
    def is_dotted(self) -> bool:
        """Whether it is written as in `31.01.2024`."""
        _, end = self.spans.get("left", (0, 0))
        return self.has_open_order and self.shape[end] == "."

    def width(self, part: str) -> int:
        start, end = self.spans.get(part, (0, 0))
        return end - start

    def spelling(self, day_first: bool) -> str:
        """Returns how the date is written, as in `DD/MM/YYYY`. Any time of day is left out."""
        labels = {**_LABELS, "left": "DD" if day_first else "MM", "right": "MM" if day_first else "DD"}
        labels["year"] = "YY" if self.has_short_year else "YYYY"
        text = ""
        position = None
        for (start, end), name in sorted((span, name) for name, span in self.spans.items() if name in labels):
            text += re.sub("[a9:]", "", self.shape[position or start : start]) + labels[name]
            position = end
        return " ".join(text.split())


class Moments:
    """The dates or times that some values spell. Each array has one entry for each value. At first, none fits."""

    def __init__(self, size: int) -> None:
        self.fits: Bools = np.zeros(size, bool)
        self.micros: Ints = np.zeros(size, np.int64)
        """The microseconds since 1970, in UTC if the value names a zone. A time of day counts from midnight."""
        self.nanos: Ints = np.zeros(size, np.int64)
        """The nanoseconds past that microsecond."""
        self.offsets: Ints = np.zeros(size, np.int64)
        """The microseconds by which the value's own clock is ahead of UTC."""
        self.is_two_way: Bools = np.zeros(size, bool)
        """Marks the values that fit, and would be another date with day and month swapped."""
        self.fits_swapped_only: Bools = np.zeros(size, bool)
        self.fits_unswapped_only: Bools = np.zeros(size, bool)
        self.layouts: dict[MomentLayout, Ints] = {}
        """The positions of the values that fit, by layout."""
        self.short_years: set[int] = set()
        """The years that are written in two digits, from 0 to 99."""
        self.leading_numbers: set[int] = set()
        """The first numbers of the dates, such as 24/03/15, whose year might come first."""


def _patterns(shape: str, *, clock_only: bool) -> list[str]:
    if clock_only:
        return [_CLOCK + _ZONE]
    times = [time for piece, time in _TIMES.items() if piece in shape]
    dates = [date for date in _DATES if "aaa" in shape or _NAME not in date]
    if "9:99" in shape:  # a date alone has no colon
        return [*(_WEEKDAY + date + time for time in times if time for date in dates), _UNIX_DATE]
    return [_WEEKDAY + date + time for time in times for date in dates]


def compile_patterns() -> None:
    """Fills the cache of regular expressions ahead of need, in a process that many others are forked from."""
    dates = [_WEEKDAY + date + time for time in _TIMES.values() for date in _DATES]
    for pattern in [_CLOCK + _ZONE, _UNIX_DATE, *dates]:
        re.compile(pattern)


@functools.lru_cache(4096)
def _layout_of(shape: str, clock_only: bool) -> MomentLayout | None:
    shape = shape.lower().replace("\u202f", " ").replace("\xa0", " ")
    if len(shape) > _LONGEST or shape.count("9") < _FEWEST_DIGITS or (clock_only and ":" not in shape):
        return None
    for pattern in _patterns(shape, clock_only=clock_only):
        if match := re.fullmatch(pattern, shape):
            return MomentLayout(shape, {name: match.span(name) for name, part in match.groupdict().items() if part})
    return None


def parse_moments(
    text: pa.Array, *, day_first: bool = False, clock_only: bool = False, latest_year: int = USUAL_LATEST_YEAR
) -> Moments:
    """Reads dates and timestamps or, with `clock_only`, times of day. `text` must be trimmed and have no nulls."""
    moments = Moments(len(text))
    for shape, positions in by_shape(text):
        if layout := _layout_of(shape, clock_only):
            parts = _Parts(text if len(positions) == len(text) else text.take(positions), layout)
            _fill_in(moments, positions, parts, day_first, latest_year)
    return moments


def _fill_in(moments: Moments, positions: Ints, parts: "_Parts", day_first: bool, latest_year: int) -> None:
    """Reads the values of one shape, and enters them at their positions."""
    layout = parts.layout
    micros = parts.time_of_day() if layout.has_time else np.zeros(len(positions), np.int64)
    if layout.has_zone:
        offset = parts.offset()
        moments.offsets[positions] = offset
        micros -= offset
    if layout.has_nanos:
        moments.nanos[positions] = parts.fraction(_NANOSECOND_DIGITS) % 1000

    if layout.has_date:
        year = parts.year(latest_year)
        day, month = parts.day_and_month(day_first)
        days, is_date = _days(year, month, day)
        micros += days * DAY
        fits = parts.readable & is_date
        if layout.has_open_order:
            _, is_swapped_date = _days(year, month=day, day=month)
            fits_swapped = parts.readable & is_swapped_date
            moments.is_two_way[positions] = fits & fits_swapped & (day != month)
            moments.fits_swapped_only[positions] = fits_swapped & ~fits
            moments.fits_unswapped_only[positions] = fits & ~fits_swapped
    else:
        micros %= DAY  # an offset may have moved a time of day past midnight
        fits = parts.readable
    moments.fits[positions] = fits
    moments.micros[positions] = micros

    if layout.has_short_year:
        in_either_order = fits | moments.fits_swapped_only[positions]
        moments.short_years.update(np.unique(parts.number("year")[in_either_order]).tolist())
        if layout.has_open_order:
            moments.leading_numbers.update(np.unique(parts.number("left")[in_either_order]).tolist())
    if fits.any():  # shapes that differ only in their capitals share a layout
        moments.layouts[layout] = np.concatenate([moments.layouts.get(layout, positions[:0]), positions[fits]])


def infinities(text: pa.Array) -> Ints:
    """Returns 1 for `infinity`, -1 for `-infinity`, and 0 for any other value."""
    return np.select([as_numpy(pc.equal(text, word)) for word in ("infinity", "-infinity")], [1, -1])


def digits_past(text: pa.Array, places: int) -> pa.Array:
    """Returns the digits of each fraction of a second after so many places, less trailing zeros, or null."""
    if not holds(text, ".") and not holds(text, ","):
        return pa.nulls(len(text), pa.string())
    pattern = rf"\d[:.]\d\d[.,]\d{{{places}}}"
    is_finer = pc.match_substring_regex(text, pattern + "0*[1-9]")  # much quicker than the capture
    return pc.struct_field(pc.extract_regex(pc.if_else(is_finer, text, None), pattern + r"(?P<digits>\d*[1-9])"), 0)


class _Parts:
    """Reads the parts of values that share a layout. `readable` is cleared where a part makes no sense."""

    def __init__(self, text: pa.Array, layout: MomentLayout) -> None:
        self.layout = layout
        self._text = text
        self._spans = layout.spans
        characters = text_buffers(text)[1] if is_ascii(text) else code_points(text)
        self._characters = characters.reshape(len(text), -1)
        self.readable = np.ones(len(text), bool)
        self.word("weekday", WEEKDAYS)
        for name in ("filler", "filler2", "filler3", "joint", "joint2"):
            self.word(name, FILLERS)

    def number(self, name: str, *, skip: int = 0, most_digits: int = 4) -> Ints:
        """Reads a part's digits, after `skip` characters. A part that the layout lacks reads as 0."""
        start, end = self._spans.get(name, (0, 0))
        number = np.zeros(len(self._text), np.int64)
        for position in range(start + skip, min(end, start + most_digits)):
            digits = self._characters[:, position] - np.uint8(ord("0"))
            self.readable &= digits < 10
            number *= 10
            number += digits
        return number

    def word(self, name: str, meanings: Mapping[str, int]) -> Ints:
        """Returns the number that a part's word stands for. A part that the layout lacks reads as 0."""
        if name not in self._spans:
            return np.zeros(1, np.int64)
        words = pc.utf8_slice_codeunits(self._text, *self._spans[name]).dictionary_encode()
        found = [meanings.get(word.lower().replace(".", "")) for word in words.dictionary.to_pylist()]
        self.readable &= np.array([meaning is not None for meaning in found])[as_numpy(words.indices)]
        numbers: Ints = np.array([meaning or 0 for meaning in found], np.int64)[as_numpy(words.indices)]
        return numbers

    def year(self, latest_year: int) -> Ints:
        year = self.number("year")
        if self.layout.has_short_year:
            return full_year(year, latest_year)
        _, year_end = self._spans["year"]
        month_start, _ = self._spans.get("month", (0, 0))
        if month_start == year_end:  # eight digits in a row are more often a number, so the year must be a likely one
            self.readable &= (year >= 1900) & (year < 2100)
        return year

    def day_and_month(self, day_first: bool) -> tuple[Ints, Ints]:
        if self.layout.has_open_order:
            left, right = self.number("left"), self.number("right")
            return (left, right) if day_first else (right, left)
        month = self.word("name", MONTHS) if "name" in self._spans else self.number("month")
        return self.number("day"), month

    def time_of_day(self) -> Ints:
        hour, minute, second = self.number("hour"), self.number("minute"), self.number("second")
        if "half" in self._spans:
            self.readable &= hour <= 12
            hour = hour % 12 + self.word("half", HALF_DAYS)
        self.readable &= (hour < 24) & (minute < 60) & (second < 60)
        micros: Ints = self.fraction(_MICROSECOND_DIGITS) + (3600 * hour + 60 * minute + second) * SECOND
        return micros

    def fraction(self, places: int) -> Ints:
        """Returns the first digits of the fraction of a second, filled up with zeros to so many places."""
        missing_places = max(0, places - self.layout.width("fraction"))
        digits: Ints = self.number("fraction", most_digits=places) * 10**missing_places
        return digits

    def offset(self) -> Ints:
        minutes = self.word("zone", ZONES)
        if "offset" in self._spans:
            size = 60 * self.number("offset", skip=1) + self.number("offset_minutes")
            self.readable &= size <= _LARGEST_OFFSET_MINUTES
            sign_at, _ = self._spans["offset"]
            minutes = minutes + np.where(self._characters[:, sign_at] == ord("-"), -size, size)
        micros: Ints = minutes * 60 * SECOND
        return micros


@functools.cache
def _month_starts() -> Ints:
    """Returns the days since 1970 of the first of each month, from the year 0 to beyond the year 10000.

    Converting dates is slow, so only 400 years are converted. After that the calendar repeats.
    """
    months = np.arange(400 * 12 + 1) - 1970 * 12
    starts = months.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
    cycle_days = starts[-1] - starts[0]
    all_starts: Ints = np.add.outer(np.arange(26) * cycle_days, starts[:-1]).ravel()
    return all_starts


def _days(year: Ints, month: Ints, day: Ints) -> tuple[Ints, Bools]:
    """Returns the days since 1970, and marks the dates that exist."""
    months = year * 12 + month - 1
    days = _month_starts().take(months, mode="clip") + day - 1
    is_real = (year > 0) & (month >= 1) & (month <= 12) & (day >= 1)
    return days, is_real & (days < _month_starts().take(months + 1, mode="clip"))


def iso_text(micros: int, value_type: str, *, in_utc: bool, nanos: int = 0) -> str:
    """Returns a date, a time or a timestamp in ISO 8601, with a fraction of a second only if it has one."""
    text = str(np.datetime64(micros, "us"))
    text = f"{text}{nanos:03}" if nanos else text.removesuffix(".000000")
    date, time = text.split("T")
    if value_type == "date":
        return date
    zone = "Z" if in_utc else ""
    return time + zone if value_type == "time" else text + zone
