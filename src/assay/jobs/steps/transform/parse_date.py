import datetime
from collections.abc import Callable
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.documents import MistakeError
from assay.jobs.flow import Flow
from assay.jobs.step import EachColumn, Names
from assay.jobs.wiring import Wiring
from assay.values.buffers import Bools, Ints, as_numpy, from_numpy, matches, where
from assay.values.date_masks import MILLISECONDS_A_DAY, DateMask, on_the_clock

_STORED = (
    "yyyy-MM-dd",
    "yyyy-MM-dd HH:mm:ss",
    "yyyy-MM-dd HH:mm:ss.S",
    "yyyy-MM-dd HH:mm:ssZ",
    "yyyy-MM-dd HH:mm:ss.SZ",
)
_MOST_DAYS = 5_000_000
_YEARS_1_TO_9999 = (-62_135_596_800_000, 253_402_300_800_000)


class ParseDate(EachColumn):
    """Reads dates by masks, such as `d MMM yyyy HH:mm`. A cell that fits none becomes empty. `to-date` needs none."""

    masks: Names
    """In Joda-Time's letters: y M d E H k K h m s S a Z, and 'quoted text'. The first that fits is used."""
    numbers: bool = False
    """Reads other whole numbers as `yyyyMMdd` or `yyMMdd`, else as days since 1970 or, past 5,000,000, milliseconds."""
    zone: str = "UTC"
    """A time that names its offset is moved to this zone's clock. Others stay as written."""
    default: datetime.datetime | None = None
    """For cells that would be empty."""
    give: Literal["date", "fits", "text"] = "date"
    """The date; whether the cell fits; or its text, if it fits."""

    def converter(self, column: str, rows: Flow, wiring: Wiring) -> Callable[[pa.Array], pa.Array]:
        kind = rows.schema.field(column).type
        is_stored = pa.types.is_timestamp(kind) or pa.types.is_date(kind)
        masks = [DateMask.of(mask) for mask in (_STORED if is_stored and self.give == "date" else self.masks)]
        try:
            on_the_clock(np.zeros(1, np.int64), self.zone)
        except pa.ArrowInvalid:
            raise MistakeError(f"There is no time zone {self.zone!r}. Name one as in Europe/Paris.", "zone") from None

        def convert(text: pa.Array) -> pa.Array:
            encoded = text.dictionary_encode()
            dates = self._read(encoded.dictionary, masks).take(encoded.indices)
            if self.give == "date":
                return dates.fill_null(pa.scalar(self.default, dates.type))
            return dates.is_valid() if self.give == "fits" else pc.if_else(dates.is_valid(), text, None)

        return convert

    def _read(self, text: pa.Array, masks: list[DateMask]) -> pa.Array:
        moments, is_read = np.zeros(len(text), np.int64), np.zeros(len(text), bool)

        def attempt(read: Callable[[pa.Array, str], tuple[Ints, Bools]], shape: str | None = None) -> None:
            if (tried := ~is_read if shape is None else ~is_read & matches(text, shape)).any():
                moments[tried], is_read[tried] = read(where(text, tried), self.zone)

        for mask in masks:
            attempt(mask.read)
        if self.numbers and not is_read.all():
            attempt(DateMask.of("yyyyMMdd").read, r"[12]\d{7}")
            attempt(DateMask.of("yyMMdd").read, r"[1-9]\d{5}")
            attempt(_since_1970, r"-?\d{1,15}")
        return from_numpy(moments, is_read).view(pa.timestamp("ms"))


def _since_1970(text: pa.Array, zone: str) -> tuple[Ints, Bools]:
    numbers = as_numpy(text.cast(pa.int64()))
    days = numbers.clip(-_MOST_DAYS, _MOST_DAYS) * MILLISECONDS_A_DAY
    moments = np.where(numbers > _MOST_DAYS, on_the_clock(numbers.clip(0, _YEARS_1_TO_9999[1]), zone), days)
    return moments, (moments >= _YEARS_1_TO_9999[0]) & (moments < _YEARS_1_TO_9999[1] - MILLISECONDS_A_DAY)
