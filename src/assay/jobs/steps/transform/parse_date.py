import datetime
import functools
from collections.abc import Callable
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.documents import MistakeError
from assay.errors import AssayError
from assay.jobs.flow import Flow
from assay.jobs.notation import agreed_hints
from assay.jobs.step import Converter, EachColumn, Names
from assay.jobs.wiring import Wiring
from assay.values.buffers import Bools, Ints, as_numpy, from_numpy, matches, where
from assay.values.centuries import CENTURY_DOUBT, settle_century
from assay.values.counted import Counted
from assay.values.date_masks import MILLISECONDS_A_DAY, DateMask, on_the_clock
from assay.values.moments import digits_past

_STORED = (
    "yyyy-MM-dd",
    "yyyy-MM-dd HH:mm:ss",
    "yyyy-MM-dd HH:mm:ss.S",
    "yyyy-MM-dd HH:mm:ssZ",
    "yyyy-MM-dd HH:mm:ss.SZ",
)
"""The masks that read a typed date or timestamp, once it is written as text."""
_PACKED = {"yyyyMMdd": r"[12]\d{7}", "yyMMdd": r"[1-9]\d{5}"}
"""The masks of whole numbers that spell a date, each with the pattern of such numbers."""
_JODA_YEARS_AHEAD = 19
_MOST_DAYS = 5_000_000
"""A larger number is taken for milliseconds since 1970, and not for days."""
_START_OF_YEAR_1 = -62_135_596_800_000
_END_OF_YEAR_9999 = 253_402_300_800_000
"""These are in milliseconds since 1970."""


class ParseDateStep(EachColumn):
    """Reads dates by masks, such as `d MMM yyyy HH:mm`. A cell that fits none becomes empty. `to-date` needs none.
    A time that is finer than a millisecond stops the job, and so do two-digit years whose century is in doubt. With
    `lossy`, times are cut, and such years lie at most 19 years ahead, as in Joda-Time."""

    masks: Names
    """In Joda-Time's letters: y M d E H k K h m s S a Z, and 'quoted text'. The first that fits is used."""
    numbers: bool = False
    """Reads other whole numbers as `yyyyMMdd` or `yyMMdd`, else as days since 1970 or, past 5,000,000, milliseconds."""
    zone: str = "UTC"
    """A time that names its offset is moved to this zone's clock. Others stay as written."""
    default: datetime.datetime | None = None
    """The date for cells that would be empty."""
    give: Literal["date", "fits", "text"] = "date"
    """What to make of a cell: its date, whether it fits a mask, or its text if it fits."""

    def watched(self, rows: Flow, made: list[str]) -> dict[str, str]:
        return super().watched(rows, made) if self.give == "date" else {}

    def advice(self) -> str:
        return "No cell fits the `masks`."

    def converter(self, column: str, rows: Flow, wiring: Wiring) -> Converter:
        kind = rows.type_of(column)
        is_stored = pa.types.is_timestamp(kind) or pa.types.is_date(kind)
        masks = [DateMask.of(mask) for mask in (_STORED if is_stored and self.give == "date" else self.masks)]
        try:
            on_the_clock(np.zeros(1, np.int64), self.zone)
        except pa.ArrowInvalid:
            raise MistakeError(f"There is no time zone {self.zone!r}. Name one as in Europe/Paris.", "zone") from None

        given = agreed_hints(rows, column).latest_year
        latest_year = given or datetime.date.today().year + _JODA_YEARS_AHEAD
        is_strict = self.give == "date" and not self.lossy

        def settle() -> None:
            nonlocal latest_year
            years = rows.part(wiring.when).counted(column).map(functools.partial(self._short_years, masks))
            if (settled := settle_century(set().union(*years), column)) is None:
                raise AssayError(f"It needs the values of {column!r}. {CENTURY_DOUBT}")
            latest_year = settled

        if is_strict and not given and (self.numbers or any(mask.short_year for mask in masks)):
            rows.before_rows(wiring.blamed(settle))

        def convert(text: pa.Array) -> pa.Array:
            encoded = text.dictionary_encode()
            distinct = self._read(encoded.dictionary, masks, latest_year)
            if is_strict and len(digits_past(encoded.dictionary.filter(distinct.is_valid()), 3).drop_null()):
                raise AssayError(f"A time in {column!r} is finer than a millisecond, and would be cut. Use to-date.")
            dates = distinct.take(encoded.indices)
            if self.give == "date":
                return dates.fill_null(pa.scalar(self.default, dates.type))
            return dates.is_valid() if self.give == "fits" else pc.if_else(dates.is_valid(), text, None)

        return convert

    def _short_years(self, masks: list[DateMask], values: Counted) -> set[int]:
        """Returns the two-digit years among the values. Each value is read by the first mask that it fits."""
        text = values.text
        years = set()
        for mask in masks:
            _, fits = mask.read(text, self.zone)
            years |= mask.short_years(where(text, fits))
            text = where(text, ~fits)
        if self.numbers:
            years |= DateMask.of("yyMMdd").short_years(where(text, matches(text, _PACKED["yyMMdd"])))
        return years

    def _read(self, text: pa.Array, masks: list[DateMask], latest_year: int) -> pa.Array:
        moments, is_read = np.zeros(len(text), np.int64), np.zeros(len(text), bool)

        def attempt(read: Callable[[pa.Array, str], tuple[Ints, Bools]], shape: str | None = None) -> None:
            tried = ~is_read if shape is None else ~is_read & matches(text, shape)
            if tried.any():
                moments[tried], is_read[tried] = read(where(text, tried), self.zone)

        for mask in masks:
            attempt(functools.partial(mask.read, latest_year=latest_year))
        if self.numbers and not is_read.all():
            for packed, shape in _PACKED.items():
                attempt(functools.partial(DateMask.of(packed).read, latest_year=latest_year), shape)
            attempt(_since_1970, r"-?\d{1,15}")
        return from_numpy(moments, is_read).view(pa.timestamp("ms"))


def _since_1970(text: pa.Array, zone: str) -> tuple[Ints, Bools]:
    numbers = as_numpy(text.cast(pa.int64()))
    days = numbers.clip(-_MOST_DAYS, _MOST_DAYS) * MILLISECONDS_A_DAY
    moments = np.where(numbers > _MOST_DAYS, on_the_clock(numbers.clip(0, _END_OF_YEAR_9999), zone), days)
    return moments, (moments >= _START_OF_YEAR_1) & (moments < _END_OF_YEAR_9999 - MILLISECONDS_A_DAY)
